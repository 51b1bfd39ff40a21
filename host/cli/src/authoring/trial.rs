//! Puts one case to a plugin, by the engine's own path.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, anyhow, bail};
use serde::Serialize;
use serde_json::{Value, json};
use tenter_engine::{
    Answer as Approval, Approver, Decision, Engine, Event, Hook, LogLine, MessageKind, Output,
    Region, RegionsPoint, Run, RunOptions, Said, Status, Step, TextPoint, ToolCall, Usage,
    async_trait,
};

use super::cases::{Answer, Case};

/// What the plugin did.
#[derive(Serialize)]
pub(super) struct Seen {
    pub(super) outcome: Answer,
    /// Its reason, feedback or fault, or a tool's text.
    pub(super) says: String,
    /// What it was given that it could change, and what that came to.
    pub(super) was: Value,
    pub(super) becomes: Value,
    pub(super) asks: bool,
    pub(super) fuel: Option<u64>,
    pub(super) memory_bytes: u64,
    pub(super) micros: u64,
    pub(super) logs: Vec<LogLine>,
}

/// A run, and the events that it has had since the last case.
pub(super) struct Trial {
    pub(super) run: Run,
    events: Arc<Mutex<Vec<Event>>>,
}

/// A case's tool is the plugin's own, and reaches only what the file of cases grants it.
struct Yes;

#[async_trait]
impl Approver for Yes {
    async fn approve(&self, _: &Run, _: &Decision) -> Approval {
        Approval::Once
    }
}

impl Trial {
    pub(super) fn new(engine: &Engine) -> Self {
        let events = Arc::<Mutex<Vec<Event>>>::default();
        let theirs = events.clone();
        let options = RunOptions::default().front_end("test").approver(Yes);
        let run = engine.start(options.on_event(move |timed| {
            theirs.lock().unwrap_or_else(PoisonError::into_inner).push(timed.event.clone())
        }));
        Self { run, events }
    }

    /// The full name of the case's tool, if that is the plugin's own. It may have any prefix that a config could give it.
    pub(super) fn own_tool(&self, case: &Case, plugin: &str) -> Option<String> {
        let name = case.tool.as_deref()?;
        let full = [name, name.split_once("__").map_or(name, |(_, own)| own)]
            .map(|own| format!("{plugin}__{own}"));
        full.into_iter().find(|full| self.run.engine().tool_names().contains(full))
    }

    pub(super) async fn put(&self, case: &Case, plugin: &str) -> anyhow::Result<Seen> {
        let tool = case.tool.as_deref().unwrap_or_default();
        let own_tool = self.own_tool(case, plugin);
        let call = ToolCall::new("1", own_tool.as_deref().unwrap_or(tool), case.arguments.clone());
        if own_tool.is_some() && case.hook.is_none() {
            return self.call_tool(call, plugin).await;
        }
        let hook = case.hook.unwrap_or(Hook::OnToolCall);
        if !self.run.listens(hook) {
            bail!("the plugin does not export `{hook}`; add it to wit/world.wit");
        }
        let (was, becomes, trail) = self.fire(hook, case, call).await?;
        let step = trail
            .into_iter()
            .next()
            .context("the plugin was not asked; check its `tools` and `stages`")?;
        let (outcome, says) = match step.said {
            Said::Allow => (Answer::Allow, String::new()),
            Said::Modify { .. } => (Answer::Modify, String::new()),
            Said::Cancel { reason } => (Answer::Cancel, reason),
            Said::Retry { feedback } => (Answer::Retry, feedback),
            Said::Fault { message, .. } => (Answer::Fault, message),
            other => bail!("the plugin said {other:?}"),
        };
        let becomes = if outcome == Answer::Modify { becomes } else { was.clone() };
        let Step { fuel, memory_bytes, micros, logs, require_approval, .. } = step;
        Ok(Seen {
            outcome,
            says,
            was,
            becomes,
            asks: require_approval.is_some(),
            fuel,
            memory_bytes,
            micros,
            logs,
        })
    }

    /// Gives what the hooks were shown, what they made of it, and what each said.
    pub(super) async fn fire(
        &self,
        hook: Hook,
        case: &Case,
        call: ToolCall,
    ) -> anyhow::Result<(Value, Value, Vec<Step>)> {
        let (run, text) = (&self.run, case.text.clone());
        let tool_names: Vec<String> = case.tool.iter().cloned().collect();
        let point = match hook {
            Hook::OnToolCall => {
                let decision = run.judge(call).await.decision().clone();
                if decision.trail.is_empty() && decision.effects.is_empty() {
                    return Err(anyhow!(decision.reason));
                }
                return Ok((json!(case.arguments), json!(decision.call.arguments), decision.trail));
            }
            Hook::OnToolResult => {
                let result = run
                    .review_result(
                        &call,
                        if case.failed { Output::error(&text) } else { Output::ok(&text) },
                    )
                    .await;
                let unlabelled = result.text.split_once('\n').map_or("", |(_, text)| text);
                return Ok((json!(text), json!(unlabelled), result.trail));
            }
            Hook::OnDoomLoop => {
                return Ok((
                    Value::Null,
                    json!(run.review_repeat(&call, 3).await.value),
                    self.trail(),
                ));
            }
            Hook::OnStageEnter => {
                return Ok(self.show_regions(RegionsPoint::StageEnter, case).await);
            }
            Hook::BeforeInference => {
                return Ok(self.show_regions(RegionsPoint::BeforeInference, case).await);
            }
            Hook::OnStageExit => return Ok(self.show_regions(RegionsPoint::StageExit, case).await),
            Hook::OnUserMessage => TextPoint::UserMessage(MessageKind::Prompt),
            Hook::AfterInference => TextPoint::AfterInference {
                tool_names: &tool_names,
                usage: Usage::default(),
                cost: 0.0,
            },
            Hook::AfterCompaction => TextPoint::AfterCompaction,
            Hook::OnCompletion => TextPoint::Completion,
            _ => TextPoint::Error,
        };
        Ok((json!(text), json!(run.review_text(point, text).await.value), self.trail()))
    }

    async fn show_regions(&self, point: RegionsPoint, case: &Case) -> (Value, Value, Vec<Step>) {
        let own = case
            .regions
            .keys()
            .map(String::as_str)
            .filter(|name| ![Region::SYSTEM, Region::CONVERSATION].contains(name));
        let names = [Region::SYSTEM].into_iter().chain(own).chain([Region::CONVERSATION]);
        let regions = names
            .map(|name| Region::new(name, case.regions.get(name).cloned().unwrap_or_default()))
            .collect();
        let regions = self.run.review_regions(point, regions).await.value.into_iter();
        let given = regions
            .filter(|region| !region.text.is_empty() || case.regions.contains_key(&region.name));
        (
            json!(case.regions),
            given.map(|region| (region.name, region.text)).collect(),
            self.trail(),
        )
    }

    async fn call_tool(&self, call: ToolCall, plugin: &str) -> anyhow::Result<Seen> {
        let result = self.run.execute(self.run.judge(call).await).await;
        let ran = self.take_events().into_iter().find_map(|event| match event {
            Event::PluginRan(ran) => Some(ran),
            _ => None,
        });
        let ran = ran.context(result.text.clone())?;
        let label = format!("[plugin {plugin}] ");
        let says =
            result.text.split_once(&label).map_or(&*result.text, |(_, text)| text).to_owned();
        let outcome = match result.status {
            _ if ran.fault.is_some() => Answer::Fault,
            Status::Completed => Answer::Ok,
            _ => Answer::Error,
        };
        let (was, becomes) = (json!(says), json!(says));
        Ok(Seen {
            outcome,
            says,
            was,
            becomes,
            asks: false,
            fuel: ran.fuel,
            memory_bytes: ran.memory_bytes,
            micros: ran.micros,
            logs: ran.logs,
        })
    }

    fn trail(&self) -> Vec<Step> {
        let last = self.take_events().into_iter().rev().find_map(|event| match event {
            Event::HooksAnswered { trail, .. } => Some(trail),
            _ => None,
        });
        last.unwrap_or_default()
    }

    fn take_events(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
