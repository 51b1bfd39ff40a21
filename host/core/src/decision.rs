//! What was decided about a call, and on what grounds.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Effect, Step, ToolCall};

/// Whether a call may run. Ordered by strictness, so `max` gives the verdict that wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It runs.
    Allow,
    /// It runs if a person says so.
    Ask,
    /// It does not run.
    Deny,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}

/// Why an effect got its verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// A rule matched.
    Rule {
        /// The rule as written.
        rule: String,
        /// Its line in the config.
        line: usize,
    },
    /// No rule matched.
    Default,
    /// The effect cannot be predicted.
    Unknown,
    /// The path is Tenter's own: its config, a plugin, the lock file or its home.
    Protected,
    /// A program is handed a path that is closed to unasked reading or writing.
    Operand {
        /// That path.
        path: String,
    },
    /// The run holds both private data and untrusted content, and this could send data out.
    Taint,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule { rule, line } => write!(f, "rule `{rule}` on line {line}"),
            Self::Default => f.write_str("no rule matches, so the default applies"),
            Self::Unknown => f.write_str("no rule can match what is not known"),
            Self::Protected => f.write_str("Tenter's own files are protected"),
            Self::Operand { path } => write!(f, "it is handed `{path}`, which is guarded"),
            Self::Taint => f.write_str("this run has seen private data and untrusted content"),
        }
    }
}

/// An effect beside the gate's verdict on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RuledEffect {
    /// What the call will do.
    #[serde(flatten)]
    pub effect: Effect,
    /// The gate's verdict on that alone.
    pub verdict: Verdict,
    /// Its grounds.
    pub basis: Basis,
}

impl RuledEffect {
    /// `effect` got `verdict` because of `basis`.
    pub fn new(effect: Effect, verdict: Verdict, basis: Basis) -> Self {
        Self { effect, verdict, basis }
    }
}

/// What hooks and gate made of one call. This is a report: holding one lets nothing run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// The verdict on the whole call. A veto or a fault is [`Verdict::Deny`].
    pub verdict: Verdict,
    /// Why, in words.
    pub reason: String,
    /// The final call, after any rewrites.
    #[serde(flatten)]
    pub call: ToolCall,
    /// What the final call would do, each with what the rules say of it.
    pub effects: Vec<RuledEffect>,
    /// What each plugin said, in order.
    pub trail: Vec<Step>,
}

impl Decision {
    /// A decision with no effects and no trail, for the caller to fill in.
    pub fn new(call: ToolCall, verdict: Verdict, reason: impl Into<String>) -> Self {
        Self { verdict, reason: reason.into(), call, effects: Vec::new(), trail: Vec::new() }
    }
}

/// What a run has been exposed to. There is no way to lower a flag.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Taint {
    private: bool,
    untrusted: bool,
}

impl Taint {
    /// A read has reached a `private` path.
    pub fn is_private(self) -> bool {
        self.private
    }

    /// The run has taken in content from the network or an untrusted plugin.
    pub fn is_untrusted(self) -> bool {
        self.untrusted
    }

    /// Raises the `private` flag.
    pub fn mark_private(&mut self) {
        self.private = true;
    }

    /// Raises the `untrusted` flag.
    pub fn mark_untrusted(&mut self) {
        self.untrusted = true;
    }
}
