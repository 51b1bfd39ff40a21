//! What plugins are told about where a run stands.

use std::collections::{BTreeMap, VecDeque};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;
use tenter_core::{Hook, MessageKind, Taint, Usage};
use tenter_sandbox::Scope;

use crate::Run;

/// What only the loop knows, for [`Run::set_facts`] to pass on to plugins.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Facts {
    /// The stage, which plugins are also filtered by. It starts as `main`.
    pub stage: String,
    /// Its place in the config, from 0.
    pub stage_index: u32,
    /// Model requests made so far.
    pub round: u32,
    /// The model's name.
    pub model: Option<String>,
    /// Tokens used so far.
    pub usage: Usage,
    /// Their price.
    pub cost: f64,
}

impl Default for Facts {
    fn default() -> Self {
        let usage = Usage::default();
        Self { stage: "main".into(), stage_index: 0, round: 0, model: None, usage, cost: 0.0 }
    }
}

/// What a scope depends on beside the run.
#[derive(Default)]
pub(crate) struct Occasion<'a> {
    pub(crate) plugin: &'a str,
    /// `None` in a tool.
    pub(crate) hook: Option<Hook>,
    pub(crate) git_branch: Option<&'a str>,
    pub(crate) message: Option<MessageKind>,
}

#[derive(Serialize)]
struct Metadata<'a> {
    time_ms: u64,
    seed: u32,
    workspace: &'a str,
    git_branch: Option<&'a str>,
    front_end: &'a str,
    model: Option<&'a str>,
    max_retries: u32,
    usage: Usage,
    cost: f64,
    taint: Taint,
    can_ask: bool,
    message: Option<MessageKind>,
}

/// What a rehearsal puts in place of the clock, the branch and chance.
#[derive(Default)]
pub(crate) struct Past {
    pub(crate) time_ms: u64,
    pub(crate) git_branch: Option<String>,
    /// In the order in which each plugin had them at each hook.
    pub(crate) seeds: BTreeMap<(String, Hook), VecDeque<u64>>,
}

/// Milliseconds since 1970.
#[doc(hidden)]
pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

impl Run {
    pub(crate) fn git_branch(&self) -> Option<String> {
        let recorded = self.memory().past.as_ref().and_then(|past| past.git_branch.clone());
        recorded.or_else(|| self.engine.workspace().git_branch())
    }

    pub(crate) fn scope(&self, occasion: &Occasion<'_>) -> Scope {
        let mut memory = self.memory();
        let time_ms = memory.past.as_ref().map_or_else(now_ms, |past| past.time_ms);
        let seed = memory.past.as_mut().and_then(|past| {
            past.seeds.get_mut(&(occasion.plugin.to_owned(), occasion.hook?))?.pop_front()
        });
        let facts = &memory.facts;
        let retries = occasion.hook.and_then(|hook| memory.counts.retries.get(&hook));
        let mut scope = Scope::default();
        scope.run_id = self.id().to_owned();
        scope.stage.clone_from(&facts.stage);
        scope.stage_index = facts.stage_index;
        scope.round = facts.round;
        scope.retries = retries.copied().unwrap_or(0);
        // JSON readers keep 53 bits of a number.
        (scope.time_ms, scope.seed) =
            (time_ms, seed.unwrap_or_else(|| rand::random::<u64>() >> 11));
        let metadata = Metadata {
            time_ms,
            seed: scope.seed as u32,
            workspace: &self.engine.workspace().root().to_string_lossy(),
            git_branch: occasion.git_branch,
            front_end: &self.options.front_end,
            model: facts.model.as_deref(),
            max_retries: self.engine.inner.bounds.max_retries,
            usage: facts.usage,
            cost: facts.cost,
            taint: memory.taint,
            can_ask: self.can_ask(),
            message: occasion.message,
        };
        scope.metadata = serde_json::to_string(&metadata).unwrap_or_default();
        scope
    }
}
