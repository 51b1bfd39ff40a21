//! Follows one recorded run, and puts each of its decisions to the new hooks and rules.

use std::collections::HashMap;

use serde_json::{Value, json};
use tenter_core::{
    Basis, CallResult, Decision, Ending, Event, Hook, MessageKind, Mode, Output, Said, Status,
    ToolCall, Usage, Verdict,
};

use super::Changed;
use super::stand_in::StandIn;
use crate::record::{HookCall, Shown};
use crate::registry::Author;
use crate::{Entry, Reviewed, Run, Stop, TextPoint};

/// What hooks are told of the latest reply, beside its text.
#[derive(Default)]
struct Reply {
    tool_names: Vec<String>,
    usage: Usage,
    cost: f64,
}

pub(super) struct Course {
    pub(super) run: Run,
    proposed: HashMap<String, ToolCall>,
    judged: HashMap<String, Decision>,
    /// The first plugin of each chain and what it was shown, which is the text before any rewrite.
    /// A chain is known by its hook and the id of any call.
    first_shown: HashMap<(Hook, String), (String, Shown)>,
    reply: Reply,
    pub(super) changed: Vec<Changed>,
}

impl Course {
    pub(super) fn new(run: Run) -> Self {
        Self {
            run,
            proposed: HashMap::new(),
            judged: HashMap::new(),
            first_shown: HashMap::new(),
            reply: Reply::default(),
            changed: Vec::new(),
        }
    }

    pub(super) fn note(&mut self, HookCall { plugin, hook, scope, input, .. }: HookCall) {
        let metadata: Value = serde_json::from_str(&scope.metadata).unwrap_or_default();
        self.run
            .memory()
            .past
            .iter_mut()
            .for_each(|past| past.git_branch = metadata["git_branch"].as_str().map(str::to_owned));
        self.run.memory().facts.model = metadata["model"].as_str().map(str::to_owned);
        let chain = (hook, input.call.as_ref().map(|call| call.id.clone()).unwrap_or_default());
        // When the first plugin is asked again, a new chain has begun.
        if self.first_shown.get(&chain).is_none_or(|(first, _)| *first == plugin) {
            self.first_shown.insert(chain, (plugin, input));
        }
    }

    fn take_shown(&mut self, hook: Hook, call: &str) -> Option<Shown> {
        self.first_shown.remove(&(hook, call.to_owned())).map(|(_, shown)| shown)
    }

    pub(super) async fn follow(&mut self, entry: &Entry, event: Event) {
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
                let Some(shown) = stopped.then(|| self.take_shown(hook, "")).flatten() else {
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
            Event::TokensUsed { usage, cost } => {
                (self.reply.usage, self.reply.cost) = (usage, cost);
                let facts = &mut self.run.memory().facts;
                facts.usage += usage;
                return facts.cost += cost;
            }
            Event::Replied { round, parts, .. } => {
                self.run.memory().facts.round = round;
                self.reply.tool_names = parts
                    .iter()
                    .filter_map(|part| Some(part.content.call()?.name.clone()))
                    .collect();
                // A last reply is recorded as `on-completion` left it.
                let text = match self.first_shown.get(&(Hook::OnCompletion, String::new())) {
                    Some((_, shown)) => shown.text.clone(),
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
        let shown = self.take_shown(Hook::OnToolResult, &then.id);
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
        let original = self.take_shown(hook, "").map_or_else(|| then.clone(), |shown| shown.text);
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
            Hook::AfterInference => TextPoint::AfterInference {
                tool_names: &self.reply.tool_names,
                usage: self.reply.usage,
                cost: self.reply.cost,
            },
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
