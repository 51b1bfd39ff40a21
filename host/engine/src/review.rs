//! The hook points of the loop: those that are shown a text, and those that are shown regions.

use serde_json::json;
use tenter_core::{Event, Fault, Hook, MessageKind, Mode, Region, Usage, estimate_tokens};
use tenter_sandbox::{Change, Input};

use crate::chain::{Stop, Subject, text_of};
use crate::plugin::Plugin;
use crate::{Engine, Grant, Run};

/// A hook point that is shown a text.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum TextPoint<'a> {
    /// `on-user-message`
    UserMessage(MessageKind),
    /// `after-inference`
    AfterInference {
        /// The tools that the reply calls.
        tool_names: &'a [String],
        /// The tokens of its request.
        usage: Usage,
        /// Their price.
        cost: f64,
    },
    /// `after-compaction`
    AfterCompaction,
    /// `on-completion`
    Completion,
    /// `on-error`
    Error,
}

/// A hook point that is shown the context.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum RegionsPoint {
    /// `on-stage-enter`
    StageEnter,
    /// `before-inference`
    BeforeInference,
    /// `on-stage-exit`
    StageExit,
}

impl From<RegionsPoint> for Hook {
    fn from(point: RegionsPoint) -> Self {
        match point {
            RegionsPoint::StageEnter => Self::OnStageEnter,
            RegionsPoint::BeforeInference => Self::BeforeInference,
            RegionsPoint::StageExit => Self::OnStageExit,
        }
    }
}

/// What came out of a chain of hooks.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Reviewed<T> {
    /// With every change that was made before any stop.
    pub value: T,
    /// The plugins that made them. Label the value with these for a model.
    pub rewritten_by: Vec<String>,
    /// Why the chain ended early, if it did.
    pub stop: Option<Stop>,
}

impl Run {
    /// Takes `text` through the hooks at `point`.
    pub async fn review_text(&self, point: TextPoint<'_>, text: String) -> Reviewed<String> {
        let metadata = match point {
            TextPoint::AfterInference { usage, cost, .. } => {
                json!({ "usage": usage, "cost": cost }).to_string()
            }
            _ => String::new(),
        };
        self.review(Worded { point, text, metadata: &metadata }, |worded| worded.text).await
    }

    /// Takes the context through the hooks at `point`.
    pub async fn review_regions(
        &self,
        point: RegionsPoint,
        regions: Vec<Region>,
    ) -> Reviewed<Vec<Region>> {
        self.review(Context { point, regions }, |context| context.regions).await
    }

    /// Whether any plugin would be asked at `hook` in this stage.
    pub fn listens(&self, hook: Hook) -> bool {
        !self.listening(hook, None).is_empty()
    }

    /// Whether one of those could change what it is shown, which must then be held back until it has.
    pub fn may_rewrite(&self, hook: Hook) -> bool {
        let edits =
            |plugin: &&Plugin| plugin.may(Grant::Modify) && plugin.info.mode != Mode::Monitor;
        self.listening(hook, None).iter().any(edits)
    }

    pub(crate) async fn review<S: Subject, T>(&self, subject: S, value: fn(S) -> T) -> Reviewed<T> {
        let hook = subject.input().hook();
        let chained = self.chain(subject).await;
        if chained.stop.is_none() {
            self.memory().counts.retries.remove(&hook);
        }
        let trail = chained.record.hushed_trail();
        if !trail.is_empty() {
            self.emit(Event::HooksAnswered { hook, trail });
        }
        Reviewed {
            value: value(chained.subject),
            rewritten_by: self.editors(&chained.edits),
            stop: chained.stop,
        }
    }
}

struct Worded<'a> {
    point: TextPoint<'a>,
    text: String,
    metadata: &'a str,
}

impl Subject for Worded<'_> {
    fn input(&self) -> Input<'_> {
        let Self { point, text, metadata } = self;
        match *point {
            TextPoint::UserMessage(_) => Input::UserMessage(text),
            TextPoint::AfterInference { tool_names, usage, .. } => {
                Input::AfterInference { text, tool_names, tokens_used: usage.total(), metadata }
            }
            TextPoint::AfterCompaction => Input::Compaction(text),
            TextPoint::Completion => Input::Completion(text),
            TextPoint::Error => Input::Error(text),
        }
    }

    fn changed(&self, change: Change, _: &Plugin, _: &Engine) -> Result<Option<Self>, Fault> {
        let text = text_of(change)?;
        Ok((text != self.text).then_some(Self { text, ..*self }))
    }

    fn message_kind(&self) -> Option<MessageKind> {
        match self.point {
            TextPoint::UserMessage(kind) => Some(kind),
            _ => None,
        }
    }
}

struct Context {
    point: RegionsPoint,
    regions: Vec<Region>,
}

impl Subject for Context {
    fn input(&self) -> Input<'_> {
        match self.point {
            RegionsPoint::StageEnter => Input::StageEnter(&self.regions),
            RegionsPoint::BeforeInference => Input::BeforeInference(&self.regions),
            RegionsPoint::StageExit => Input::StageExit(&self.regions),
        }
    }

    fn changed(&self, change: Change, plugin: &Plugin, _: &Engine) -> Result<Option<Self>, Fault> {
        let Change::Regions(replacements) = change else {
            return Err(Fault::malformed("it is not a list of regions"));
        };
        let mut regions = self.regions.clone();
        for Region { name, text, .. } in replacements {
            let region = regions.iter_mut().find(|region| region.name == name);
            let Some(region) = region.filter(|_| name != Region::CONVERSATION) else {
                let name: String = name.chars().take(64).collect();
                return Err(Fault::malformed(format!(
                    "{name:?} is not a region that hooks can replace"
                )));
            };
            if let Some(limit) = region.max_tokens.filter(|limit| estimate_tokens(&text) > *limit) {
                return Err(Fault::RegionBudget { region: name, limit });
            }
            if region.text != text && !region.rewritten_by.contains(&plugin.info.name) {
                region.rewritten_by.push(plugin.info.name.clone());
            }
            region.text = text;
        }
        Ok((regions != self.regions).then_some(Self { point: self.point, regions }))
    }
}
