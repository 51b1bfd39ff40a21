//! Puts recorded runs to another config, to find what it would have decided otherwise.
//!
//! The run keeps its recorded course: what the model would have done next is not known.

mod stand_in;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenter_core::{
    Basis, CallResult, Decision, Ending, Event, Hook, MessageKind, Mode, Output, Said, Status,
    ToolCall, Usage, Verdict,
};

use self::stand_in::StandIn;
use crate::record::{HookCall, Shown};
use crate::registry::Author;
use crate::scope::Past;
use crate::{Builder, Engine, Entry, Error, Reviewed, Run, RunOptions, Stop, TextPoint};

/// An engine that runs no tool and writes no journal.
pub struct Rehearsal(Engine);

/// One decision that would have been another.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Changed {
    /// Its run.
    pub run_id: String,
    /// Its entry in the journal.
    pub seq: u64,
    /// What was decided about: a call, a result, a message, a reply or an answer.
    pub hook: Hook,
    /// The call as the model made it, if it is about one.
    pub call: Option<ToolCall>,
    /// What was decided, in words.
    pub then: String,
    /// What would be.
    pub now: String,
}

impl Builder {
    /// Builds a [`Rehearsal`] in place of an engine.
    pub async fn rehearsal(mut self) -> Result<Rehearsal, Error> {
        self.hooks_only = true;
        self.journal(false).build().await.map(Rehearsal)
    }
}

impl Rehearsal {
    /// `entries` are all those of one run, which `front_end` drove.
    pub async fn differences(&mut self, entries: &[Entry], front_end: &str) -> Vec<Changed> {
        let records: Vec<Option<HookCall>> = entries
            .iter()
            .map(|entry| {
                HookCall::deserialize(&entry.body)
                    .ok()
                    .filter(|_| entry.body["input"]["sha256"].is_null())
            })
            .collect();
        let mut past = Past::default();
        for call in records.iter().flatten() {
            past.seeds
                .entry((call.plugin.clone(), call.hook))
                .or_default()
                .push_back(call.scope.seed);
        }
        let run = self.0.start(RunOptions::default().front_end(front_end));
        run.memory().past = Some(past);

        let mut course = Course {
            run,
            proposed: HashMap::new(),
            judged: HashMap::new(),
            first_shown: HashMap::new(),
            changed: Vec::new(),
        };
        for (entry, record) in entries.iter().zip(records) {
            course.run.memory().past.iter_mut().for_each(|past| past.time_ms = entry.time_ms);
            match (record, entry.event()) {
                (Some(call), _) => course.note(call),
                (_, Some(event)) => course.follow(entry, event).await,
                _ => {}
            }
        }
        course.changed
    }
}

struct Course {
    run: Run,
    proposed: HashMap<String, ToolCall>,
    judged: HashMap<String, Decision>,
    /// What the first plugin of each chain was shown, which is the text before any rewrite.
    first_shown: HashMap<Hook, Shown>,
    changed: Vec<Changed>,
}

impl Course {
    fn note(&mut self, HookCall { hook, scope, input, .. }: HookCall) {
        let metadata: Value = serde_json::from_str(&scope.metadata).unwrap_or_default();
        self.run
            .memory()
            .past
            .iter_mut()
            .for_each(|past| past.git_branch = metadata["git_branch"].as_str().map(str::to_owned));
        self.first_shown.entry(hook).or_insert(input);
    }

    async fn follow(&mut self, entry: &Entry, event: Event) {
        let (hook, call, then, now) = match event {
            Event::ToolProposed(call) => return drop(self.proposed.insert(call.id.clone(), call)),
            Event::StageEntered { stage, .. } => return self.run.memory().facts.stage = stage,
            Event::TaintRaised(taint) if taint.is_untrusted() => {
                return self.run.memory().taint.mark_untrusted();
            }
            Event::ToolJudged(decision) => {
                let Some(call) =
                    self.proposed.remove(&decision.call.id).filter(|_| was_judged(&decision))
                else {
                    return;
                };
                let Some(now) = self.judge(&call, &decision).await else { return };
                (Hook::OnToolCall, Some(call), describe(&decision), describe(&now))
            }
            Event::ToolFinished(result) => {
                let Some((call, then, now)) = self.result(result).await else { return };
                (Hook::OnToolResult, Some(call), then.into(), now)
            }
            Event::HooksAnswered { hook, trail } => {
                // One that passed is put to the new hooks at its own event.
                let stopped = trail.last().is_some_and(|step| {
                    step.mode != Mode::Monitor
                        && !matches!(step.said, Said::Allow | Said::Modify { .. })
                });
                let Some(shown) = stopped.then(|| self.first_shown.remove(&hook)).flatten() else {
                    return;
                };
                let Some(None) = self.review(hook, shown.text).await.map(|reviewed| reviewed.stop)
                else {
                    return;
                };
                (hook, None, "stopped".into(), "passed".into())
            }
            Event::MessageAccepted(message) => {
                return self.passed(entry, Hook::OnUserMessage, message.text).await;
            }
            Event::Replied { parts, .. } => {
                // A last reply is recorded as `on-completion` left it.
                let text = match self.first_shown.get(&Hook::OnCompletion) {
                    Some(shown) => shown.text.clone(),
                    None => parts.iter().filter_map(|part| part.content.text()).collect(),
                };
                return self.passed(entry, Hook::AfterInference, text).await;
            }
            Event::RunFinished(summary) => match summary.ending {
                Ending::Completed { answer } => {
                    return self.passed(entry, Hook::OnCompletion, answer).await;
                }
                _ => return,
            },
            _ => return,
        };
        self.changed.push(Changed {
            run_id: entry.run_id.clone(),
            seq: entry.seq,
            hook,
            call,
            then,
            now,
        });
    }

    /// The new decision, if it is another.
    async fn judge(&mut self, call: &ToolCall, then: &Decision) -> Option<Decision> {
        self.judged.insert(call.id.clone(), then.clone());
        self.run
            .engine
            .inner
            .tools
            .replace(Author::Host, vec![Box::new(StandIn(then.clone()))])
            .ok()?;
        let now = self.run.release(self.run.judge(call.clone()).await);
        let was_asked = then.verdict == Verdict::Allow
            && then.effects.iter().any(|ruled| ruled.basis == Basis::Remembered);
        let same_verdict = now.verdict == then.verdict || was_asked && now.verdict == Verdict::Ask;
        (!same_verdict || now.verdict != Verdict::Deny && now.call != then.call).then_some(now)
    }

    async fn result(&mut self, then: CallResult) -> Option<(ToolCall, &'static str, String)> {
        let shown = self.first_shown.remove(&Hook::OnToolResult);
        if !matches!(then.status, Status::Completed | Status::Failed | Status::Withheld) {
            return None;
        }
        let decision = self.judged.remove(&then.id)?;
        let call = shown
            .as_ref()
            .and_then(|shown| shown.call.clone())
            .unwrap_or_else(|| decision.call.clone());
        let was_rewritten = then
            .trail
            .iter()
            .any(|step| matches!(step.said, Said::Modify { .. }) && step.mode != Mode::Monitor);
        let mut output = match shown {
            Some(shown) => {
                let mut output =
                    if shown.failed { Output::error(shown.text) } else { Output::ok(shown.text) };
                output.exit_code = serde_json::from_str::<Value>(&shown.metadata)
                    .ok()
                    .and_then(|metadata| metadata["exit_code"].as_i64()?.try_into().ok());
                output
            }
            // With digests only, what was taken out is not known.
            None if was_rewritten || then.status == Status::Withheld => return None,
            None => Output::ok(&then.text),
        };
        output.failed |= then.status == Status::Failed;
        let original = output.text.clone();
        self.run
            .engine
            .inner
            .tools
            .replace(Author::Host, vec![Box::new(StandIn(decision))])
            .ok()?;
        let now = self.run.review_result(&call, output).await;

        let word = |status, rewritten| {
            if status == Status::Withheld {
                "withheld"
            } else if rewritten {
                "rewritten"
            } else {
                "passed"
            }
        };
        let words = (word(then.status, was_rewritten), word(now.status, now.text != original));
        let unlabelled = now.text.split_once('\n').map_or("", |(_, text)| text);
        match words {
            ("rewritten", "rewritten")
                if then.text.len() < 50 << 10 && !then.text.contains(unlabelled) =>
            {
                Some((call, words.0, "rewritten in another way".into()))
            }
            _ => (words.0 != words.1).then(|| (call, words.0, words.1.into())),
        }
    }

    /// A text that went through as `then`.
    async fn passed(&mut self, entry: &Entry, hook: Hook, then: String) {
        let original =
            self.first_shown.remove(&hook).map_or_else(|| then.clone(), |shown| shown.text);
        let Some(reviewed) = self.review(hook, original.clone()).await else { return };
        let now = match reviewed.stop {
            Some(Stop::Refused(why) | Stop::Retry(why)) => format!("stopped: {why}"),
            None if reviewed.value == then => return,
            None if reviewed.value == original => "passed".into(),
            None => format!("rewritten by {}", reviewed.rewritten_by.join(" and ")),
        };
        let then = if then == original { "passed" } else { "rewritten" }.into();
        self.changed.push(Changed {
            run_id: entry.run_id.clone(),
            seq: entry.seq,
            hook,
            call: None,
            then,
            now,
        });
    }

    async fn review(&self, hook: Hook, text: String) -> Option<Reviewed<String>> {
        let point = match hook {
            Hook::OnUserMessage => TextPoint::UserMessage(MessageKind::Prompt),
            Hook::AfterInference => {
                TextPoint::AfterInference { tool_names: &[], usage: Usage::default(), cost: 0.0 }
            }
            Hook::OnCompletion => TextPoint::Completion,
            _ => return None,
        };
        Some(self.run.review_text(point, text).await)
    }
}

/// Whether hooks or rules decided it, and not its schema, its stage or a repeat.
fn was_judged(decision: &Decision) -> bool {
    let by_rules = decision.effects.iter().any(|ruled| ruled.verdict == Verdict::Deny)
        || decision.reason.starts_with("call(");
    decision.verdict != Verdict::Deny
        || by_rules
        || decision.trail.iter().any(|step| !matches!(step.said, Said::Allow | Said::Modify { .. }))
}

fn describe(decision: &Decision) -> String {
    let rewrite = decision
        .proposed
        .as_ref()
        .map(|_| format!(" as {}", json!(decision.call.arguments)))
        .unwrap_or_default();
    format!("{}{rewrite}: {}", decision.verdict, decision.reason)
}
