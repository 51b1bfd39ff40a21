//! The loop.

use std::collections::HashSet;

use tenter_engine::{Config, ConfigError, Ending, Engine, Event, Proposal, Run, Usage};

use crate::inference::infer;
use crate::settings::{Bounds, Stage};
use crate::{Finish, Message, Model, Request};

/// A model and a stage, ready for any number of runs.
pub struct Agent {
    model: Model,
    stage: Stage,
    bounds: Bounds,
}

impl Agent {
    /// Reads the config's `[agent]` and `[[stage]]` tables, and checks them against `engine`'s tools.
    pub fn new(config: &Config, engine: &Engine, model: Model) -> Result<Self, ConfigError> {
        Ok(Self {
            model,
            stage: Stage::read(config, engine)?,
            bounds: config.table("agent")?.unwrap_or_default(),
        })
    }

    /// Checks those tables as [`Self::new`] would, with no model at hand.
    pub fn check(config: &Config, engine: &Engine) -> Result<(), ConfigError> {
        Stage::read(config, engine)?;
        config.table::<Bounds>("agent").map(drop)
    }

    /// Works on `prompt` until the model answers without calls. The run's last event says the same.
    pub async fn run(&self, run: &Run, prompt: &str) -> Ending {
        run.emit(&Event::RunStarted { run_id: run.id().to_owned() });
        let mut usage = Usage::default();
        let ending = self.rounds(run, prompt, &mut usage).await;
        run.emit(&Event::RunFinished { ending: ending.clone(), usage });
        ending
    }

    async fn rounds(&self, run: &Run, prompt: &str, usage: &mut Usage) -> Ending {
        run.set_stage(self.stage.name(), 0);
        let tools = run.offer(|name| self.stage.has_tool(name));
        let mut messages = vec![Message::User { text: prompt.to_owned() }];
        let mut used_ids = HashSet::new();

        for round in 0..self.bounds.max_rounds.get() {
            let request =
                Request { system: self.stage.prompt(), messages: &messages, tools: &tools, round };
            let reply = match run.until_cancelled(infer(&self.model, &request, run)).await {
                None => return Ending::Cancelled,
                Some(Err(error)) => return Ending::Failed { error: error.to_string() },
                Some(Ok(reply)) => reply,
            };
            run.set_round(round + 1);
            *usage += reply.usage;

            let proposals = reply.proposals(&mut used_ids);
            match reply.finish {
                _ if !proposals.is_empty() => {}
                Some(Finish::Length) => return Ending::Failed { error: "the answer was cut off at the model's token limit; raise `model.max_tokens`".into() },
                Some(Finish::Refusal) => return Ending::Failed { error: "the provider refused to answer".into() },
                _ => return Ending::Completed { answer: reply.text },
            }
            let calls = proposals.iter().map(|proposal| proposal.call().clone()).collect();
            messages.push(Message::Assistant { text: reply.text, calls });
            let proposals =
                (1..).zip(proposals).map(|(place, proposal)| self.admit(place, proposal)).collect();
            messages.extend(run.dispatch(proposals).await.into_iter().map(Message::from));
            messages.extend(run.drain_notes().into_iter().map(|text| Message::User { text }));
        }
        Ending::Failed {
            error: format!(
                "no answer after {} rounds; raise `agent.max_rounds`",
                self.bounds.max_rounds
            ),
        }
    }

    /// A model can name a tool that it was not offered, so hiding one is not enough.
    fn admit(&self, place: u32, proposal: Proposal) -> Proposal {
        let limit = self.bounds.max_calls_per_reply;
        if place > limit.get() {
            proposal.refuse(format!("a reply may hold at most {limit} calls"))
        } else if !self.stage.has_tool(&proposal.call().name) {
            let reason =
                format!("the stage `{}` has no tool {:?}", self.stage.name(), proposal.call().name);
            proposal.refuse(reason)
        } else {
            proposal
        }
    }
}
