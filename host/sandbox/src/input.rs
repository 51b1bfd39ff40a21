//! What a plugin is given.

use serde::{Deserialize, Serialize};
use tenter_core::{Effect, Hook, Region, ToolCall};

use crate::State;

/// Where in a run a call happens: the contract's `scope`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scope {
    /// Names the run.
    pub run_id: String,
    /// The stage's name.
    pub stage: String,
    /// The stage's place in the config, from 0.
    pub stage_index: u32,
    /// Model requests made so far.
    pub round: u32,
    /// Retries already granted at this hook point.
    pub retries: u32,
    /// A JSON object of further facts.
    pub metadata: String,
    /// What the guest's clock says for the whole call, in milliseconds since 1970.
    pub time_ms: u64,
    /// The source of the guest's randomness.
    pub seed: u64,
}

/// All that a call depends on beside its input. The same invocation gives the same report.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Invocation<'a> {
    /// Where in the run it happens.
    pub scope: &'a Scope,
    /// What the plugin has kept so far.
    pub state: State,
}

impl<'a> Invocation<'a> {
    /// A call in `scope`, by a plugin that has kept `state`.
    pub fn new(scope: &'a Scope, state: State) -> Self {
        Self { scope, state }
    }
}

/// A tool call as a hook is shown it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Subject<'a> {
    /// The call.
    pub call: &'a ToolCall,
    /// What it will do.
    pub effects: &'a [Effect],
    /// A JSON object of further facts.
    pub metadata: &'a str,
}

impl<'a> Subject<'a> {
    /// `call`, which will have `effects`.
    pub fn new(call: &'a ToolCall, effects: &'a [Effect], metadata: &'a str) -> Self {
        Self { call, effects, metadata }
    }
}

/// One hook point with its arguments. `wit/plugin.wit` says what each means.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the contract documents each case")]
pub enum Input<'a> {
    UserMessage(&'a str),
    StageEnter(&'a [Region]),
    BeforeInference(&'a [Region]),
    AfterInference { text: &'a str, tool_names: &'a [String], tokens_used: u64, metadata: &'a str },
    ToolCall(Subject<'a>),
    ToolResult { call: Subject<'a>, text: &'a str, failed: bool, metadata: &'a str },
    DoomLoop { call: Subject<'a>, repeats: u32 },
    Compaction(&'a str),
    StageExit(&'a [Region]),
    Completion(&'a str),
    Error(&'a str),
}

impl Input<'_> {
    /// The hook that takes this input.
    pub fn hook(&self) -> Hook {
        match self {
            Self::UserMessage(_) => Hook::OnUserMessage,
            Self::StageEnter(_) => Hook::OnStageEnter,
            Self::BeforeInference(_) => Hook::BeforeInference,
            Self::AfterInference { .. } => Hook::AfterInference,
            Self::ToolCall(_) => Hook::OnToolCall,
            Self::ToolResult { .. } => Hook::OnToolResult,
            Self::DoomLoop { .. } => Hook::OnDoomLoop,
            Self::Compaction(_) => Hook::AfterCompaction,
            Self::StageExit(_) => Hook::OnStageExit,
            Self::Completion(_) => Hook::OnCompletion,
            Self::Error(_) => Hook::OnError,
        }
    }
}

/// What a `modify` carries. Nothing about it has been checked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Change {
    /// Replacement text, or from `on-tool-call` what should be a JSON object.
    Text(String),
    /// Regions to replace.
    Regions(Vec<Region>),
}
