//! What was decided about a call, and on what grounds.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Arguments, Effect, Step, ToolCall};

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
    /// A recursive program would open a path that is more closed than the folder around it.
    Beneath {
        /// The first such path.
        path: String,
    },
    /// A recursive program would open more files than can be checked.
    Vast,
    /// The address is this machine's or a private network's, and no rule names it.
    Local,
    /// A person has allowed exactly this for the rest of the run.
    Remembered,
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
            Self::Beneath { path } => write!(
                f,
                "it would reach `{path}`, which is guarded; leave that out, or name a narrower path"
            ),
            Self::Vast => f.write_str("it holds too many files to check; name a narrower folder"),
            Self::Local => f.write_str("a local address needs a rule that names it"),
            Self::Remembered => f.write_str("the user allowed it for this run"),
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
    /// The arguments as the model gave them, if a plugin has rewritten them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposed: Option<Arguments>,
    /// It asks, and a yes can stand for the rest of the run.
    #[serde(default)]
    pub rememberable: bool,
    /// What the final call would do, each with what the rules say of it.
    pub effects: Vec<RuledEffect>,
    /// What each plugin said, in order.
    pub trail: Vec<Step>,
}

impl Decision {
    /// A decision with no effects and no trail, for the caller to fill in.
    pub fn new(call: ToolCall, verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            reason: reason.into(),
            call,
            proposed: None,
            rememberable: false,
            effects: Vec::new(),
            trail: Vec::new(),
        }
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
