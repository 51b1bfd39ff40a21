//! Takes one event along the engine's path, in the run that stands for the agent's session.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, anyhow};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tenter_engine::{
    Allocation, Basis, CallResult, Config, Decision, Effect, Event, Facts, MessageKind, Mode, Run,
    RunOptions, Status, Stop, TextPoint, UserMessage, Verdict, cut, default_home, rewrite_label,
};

use super::answer::Answer;
use super::payload::Payload;
use super::settings::all_settings;
use super::tools::Mapped;
use super::{Foreign, Moment, results};
use crate::args::Options;
use crate::failure::Failure;
use crate::setup;
use crate::trust::is_trusted;

const UNTRUSTED: &str =
    "a plugin would change it, but the config is not trusted; ask the user to run `tenter trust`";

struct Session<'a> {
    run: Run,
    agent: Foreign,
    payload: &'a Payload,
    may_rewrite: bool,
}

pub(super) async fn answer(
    options: &Options,
    agent: Foreign,
    moment: Moment,
    payload: &Payload,
) -> Result<Answer, Failure> {
    let workspace = payload.workspace(agent, options.config.as_deref());
    let config = Config::read(options.config_in(&workspace))?;
    let concerns_tool = !matches!(moment, Moment::Prompt | Moment::Stop);
    let mapped = concerns_tool
        .then(|| Mapped::new(agent, payload))
        .transpose()
        .map_err(|why| Failure::unusable(anyhow!(why)))?;
    let builder = setup::silent(&config)?
        .workspace(&workspace)
        .advisory()
        .allocation(Allocation::OnDemand)
        .protect(all_settings(&workspace));
    let engine =
        mapped.iter().cloned().fold(builder, |builder, tool| builder.tool(tool)).build().await?;

    let named = Sha256::new()
        .chain_update(&payload.session_id)
        .chain_update([0])
        .chain_update(workspace.as_os_str().as_encoded_bytes());
    let id = format!("{}-{:.16}", agent.name(), format!("{:x}", named.finalize()));
    let _turn = wait_for_turn(&default_home()?, &id)
        .context("its turn cannot be waited for")
        .map_err(Failure::failed)?;
    let run = engine.open(
        &id,
        RunOptions::default().front_end(agent.name()).asks_elsewhere(agent == Foreign::Claude),
    )?;
    let mut facts = Facts::default();
    facts.model = payload.model.as_ref().and_then(Value::as_str).map(str::to_owned);
    run.set_facts(facts);

    let session = Session { run, agent, payload, may_rewrite: is_trusted(options, &config) };
    let answer = match (moment, &mapped) {
        (Moment::BeforeTool, Some(mapped)) => session.before_tool(mapped).await,
        (_, Some(mapped)) => session.after_tool(moment, mapped).await,
        (Moment::Stop, _) => session.stop().await,
        _ => session.prompt().await,
    };
    session.run.failure().map_or(Ok(answer), |failure| Err(Failure::failed(anyhow!("{failure}"))))
}

/// Agents run hooks side by side, and each must see what the one before it did.
fn wait_for_turn(home: &Path, id: &str) -> std::io::Result<File> {
    let folder = home.join("turns");
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    // Sessions share a few files, so that none is left behind for each.
    let file = File::create(folder.join(&id[id.len() - 2..]))?;
    file.lock().map(|()| file)
}

impl Session<'_> {
    async fn prompt(&self) -> Answer {
        let Some(text) = self.payload.prompt.clone() else {
            return Answer::Refuse("the event has no `prompt`".into());
        };
        let reviewed =
            self.run.review_text(TextPoint::UserMessage(MessageKind::Prompt), text).await;
        match reviewed.stop {
            Some(Stop::Refused(reason) | Stop::Retry(reason)) => Answer::Refuse(reason),
            None if !reviewed.rewritten_by.is_empty() => {
                let label = rewrite_label(&reviewed.rewritten_by, "it to");
                Answer::Refuse(format!(
                    "a prompt cannot be changed here, so send it again yourself.\n{label}{}",
                    reviewed.value
                ))
            }
            None => {
                let message = UserMessage::new(0, MessageKind::Prompt, reviewed.value);
                let answer = self.notes();
                self.run.emit_all(vec![
                    Event::MessageAccepted(message.clone()),
                    Event::MessageDelivered(message),
                ]);
                answer
            }
        }
    }

    async fn before_tool(&self, mapped: &Mapped) -> Answer {
        let decision = self.run.release(self.run.judge(mapped.call.clone()).await);
        let answer = self.express(&decision, mapped);
        let mut events =
            vec![Event::ToolProposed(mapped.call.clone()), Event::ToolJudged(decision)];
        if let Answer::Refuse(reason) = &answer {
            events.push(Event::ToolFinished(CallResult::new(
                &mapped.call,
                Status::Refused,
                reason,
            )));
        }
        self.run.emit_all(events);
        answer
    }

    /// What the agent's protocol cannot say safely becomes a refusal that says what to do instead.
    fn express(&self, decision: &Decision, mapped: &Mapped) -> Answer {
        let reason = decision.reason.clone();
        let input = match decision.proposed.as_ref().map(|_| mapped.unmap(&decision.call.arguments))
        {
            _ if decision.verdict == Verdict::Deny => return Answer::Refuse(reason),
            None => None,
            Some(_) if !self.may_rewrite => return Answer::Refuse(UNTRUSTED.into()),
            Some(Some(input)) if self.agent != Foreign::Codex => Some(input),
            Some(input) => {
                let wanted = Value::from(input.unwrap_or_else(|| decision.call.arguments.clone()));
                return Answer::Refuse(format!(
                    "a plugin narrows this call; make it again as {wanted}"
                ));
            }
        };
        match decision.verdict {
            Verdict::Ask if self.agent == Foreign::Claude => Answer::Ask { reason, input },
            Verdict::Ask if !asks_only_of_unknown(decision) => Answer::Refuse(format!(
                "this needs a person's approval ({reason}), which cannot be asked for here; do it another way, or ask the user to do it"
            )),
            _ => input.map_or(Answer::Silence, Answer::Rewrite),
        }
    }

    async fn after_tool(&self, moment: Moment, mapped: &Mapped) -> Answer {
        let mut output = results::output(self.agent, moment, self.payload);
        output.untrusted = mapped.is_untrusted();
        let original = output.text.clone();
        let mut result = self.run.review_result(&mapped.call, output).await;
        // A long result is cut before hooks see it, and what they did not see must not get past them.
        let is_guarded = result.trail.iter().any(|step| step.mode != Mode::Monitor);
        let answer = match moment {
            Moment::AfterTool if is_guarded && result.text != original => {
                match (self.may_rewrite, result.status) {
                    (false, _) => results::withhold(
                        self.payload,
                        format!("The result is withheld: {UNTRUSTED}"),
                    ),
                    (_, Status::Withheld) => results::withhold(self.payload, result.text.clone()),
                    _ => results::replace(self.payload, result.text.clone()),
                }
            }
            _ => self.notes(),
        };
        cut(&mut result.text, 50 << 10);
        self.run.emit(Event::ToolFinished(result));
        answer
    }

    async fn stop(&self) -> Answer {
        if !self.payload.stop_hook_active {
            self.run.reset_counts();
        }
        let text = self
            .payload
            .last_assistant_message
            .clone()
            .or_else(|| self.payload.prompt_response.clone());
        let reviewed = self.run.review_text(TextPoint::Completion, text.unwrap_or_default()).await;
        match reviewed.stop {
            Some(Stop::Retry(feedback)) => Answer::Refuse(feedback),
            Some(Stop::Refused(reason)) => Answer::Tell(reason),
            None if reviewed.rewritten_by.is_empty() => Answer::Silence,
            None => Answer::Tell(
                rewrite_label(&reviewed.rewritten_by, "the answer to") + &reviewed.value,
            ),
        }
    }

    fn notes(&self) -> Answer {
        Some(self.run.drain_notes())
            .filter(|notes| !notes.is_empty())
            .map_or(Answer::Silence, |notes| Answer::Context(notes.join("\n")))
    }
}

/// Whether no rule, plugin or taint has asked, and only shell that cannot be followed.
fn asks_only_of_unknown(decision: &Decision) -> bool {
    let mut asking = decision.effects.iter().filter(|ruled| ruled.verdict == Verdict::Ask);
    let is_the_reason = |effect: &Effect| decision.reason.starts_with(&effect.to_string());
    asking.clone().any(|ruled| is_the_reason(&ruled.effect))
        && asking.all(|ruled| ruled.basis == Basis::Unknown)
}
