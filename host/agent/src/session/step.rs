//! One reply of the model, and the calls in it.

use tenter_engine::{Event, Hook, Proposal, RegionsPoint, TextPoint};

use super::compaction::Unread;
use super::inference::Ask;
use super::{Answered, Halt, Session, feedback};
use crate::Finish;
use crate::reply::Reply;

/// How often one request is made again after a compaction.
const MAX_OVERFLOWS: u32 = 2;
/// Past this many, calls are not even given a refusal each.
const MAX_CALLS: usize = 4096;

/// A reply that has passed `after-inference`, and is not stored yet.
pub(super) struct Draft {
    pub(super) reply: Reply,
    /// Its text has not been shown, since a hook could still change it.
    pub(super) held: bool,
    round: u32,
}

impl Draft {
    /// The events that show and store it.
    pub(super) fn into_events(self) -> Vec<Event> {
        let text = Some(self.reply.text()).filter(|text| self.held && !text.is_empty());
        let Reply { parts, rewritten_by, .. } = self.reply;
        let stored = Event::Replied { round: self.round, parts, rewritten_by };
        text.map(|text| Event::TextDelta { text }).into_iter().chain([stored]).collect()
    }
}

impl Session {
    pub(super) async fn step(&mut self) -> Result<Option<Answered>, Halt> {
        self.record(vec![Event::StepStarted { step: self.state.step + 1 }]);
        if let Some(snapshots) = &mut self.snapshots {
            snapshots.step_started().await;
        }
        let held = [Hook::AfterInference, Hook::OnCompletion]
            .into_iter()
            .any(|hook| self.run().may_rewrite(hook));
        let mut reply = self.ask(held).await?;
        let proposals = reply.proposals(&self.state.call_ids);

        if proposals.len() > MAX_CALLS {
            return Err(Halt::Failed(format!(
                "the model sent over {MAX_CALLS} calls in one reply"
            )));
        }

        let tool_names: Vec<String> =
            proposals.iter().map(|proposal| proposal.call().name.clone()).collect();
        let cost = self.agent.0.model.cost(reply.usage);
        let point = TextPoint::AfterInference { tool_names: &tool_names, usage: reply.usage, cost };
        let reviewed = self.unless_cancelled(self.run().review_text(point, reply.text())).await?;
        if let Some(text) = feedback(reviewed.stop)? {
            return self.end_step(Vec::new(), Some(Event::Noted { text })).await;
        }
        reply.rewrite(reviewed.value, reviewed.rewritten_by);

        let finish = reply.finish;
        let draft = Draft { reply, held, round: self.state.round };
        match finish {
            Some(Finish::Refusal) => Err(Halt::Failed("the provider refused to answer".into())),
            _ if !proposals.is_empty() => {
                self.record(draft.into_events());
                let proposals = (1..)
                    .zip(proposals)
                    .map(|(place, proposal)| self.admit(place, proposal))
                    .collect();
                // The engine has emitted these itself.
                for result in self.run().dispatch(proposals).await {
                    self.state.apply(&Event::ToolFinished(result));
                }
                self.end_step(Vec::new(), None).await
            }
            Some(Finish::Length) => Err(Halt::Failed(
                "the answer was cut off at the model's token limit; raise `model.max_tokens`"
                    .into(),
            )),
            _ => self.end_stage(draft).await,
        }
    }

    async fn ask(&mut self, held: bool) -> Result<Reply, Halt> {
        let mut overflows = 0;
        loop {
            self.revise_regions(RegionsPoint::BeforeInference, None).await?;
            let notes = self.run().drain_notes().into_iter().map(|text| Event::Noted { text });
            self.record(notes.collect());
            let refreshed = self.unless_cancelled(self.run().engine().refresh_tools()).await?;
            refreshed.map_err(|error| Halt::Failed(error.to_string()))?;
            let tools = self.tools();
            match self.infer(Ask::Step { tools: &tools, held }).await {
                Err(Halt::Overflow(error)) if overflows < MAX_OVERFLOWS => {
                    self.record(vec![Event::Retrying { error: error.clone(), wait_ms: 0 }]);
                    let spared = overflows == 0 && self.compact(0, Unread::Keep).await?;
                    if !spared && !self.compact(0, Unread::Summarise).await? {
                        return Err(Halt::Failed(format!(
                            "{error}; there is nothing left to summarise"
                        )));
                    }
                    overflows += 1;
                }
                other => return other,
            }
        }
    }

    /// A model can name a tool that it was not offered, so hiding one is not enough.
    fn admit(&self, place: u32, proposal: Proposal) -> Proposal {
        let (limit, stage) = (self.agent.0.settings.max_calls_per_reply, self.stage());
        if place > limit.get() {
            proposal.refuse(format!("a reply may hold at most {limit} calls"))
        } else if !stage.has_tool(&proposal.call().name) {
            let reason =
                format!("the stage `{}` has no tool {:?}", stage.name, proposal.call().name);
            proposal.refuse(reason)
        } else {
            proposal
        }
    }

    /// Records the step's end between `before` and `after`, for a run that goes on.
    pub(super) async fn end_step(
        &mut self,
        mut before: Vec<Event>,
        after: Option<Event>,
    ) -> Result<Option<Answered>, Halt> {
        before.extend(self.close_step().await.into_iter().chain(after));
        self.record(before);
        Ok(None)
    }

    pub(super) async fn close_step(&mut self) -> Option<Event> {
        self.state.open_step?;
        let changed_files = match &mut self.snapshots {
            Some(snapshots) => snapshots.step_finished().await,
            None => None,
        };
        self.step_finished(changed_files)
    }

    pub(super) fn step_finished(&self, changed_files: Option<Vec<String>>) -> Option<Event> {
        let (spent, step, round) = (self.state.open_step?, self.state.step, self.state.round);
        Some(Event::StepFinished {
            step,
            round,
            usage: spent.usage,
            cost: spent.cost,
            changed_files,
        })
    }
}
