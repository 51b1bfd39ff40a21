//! Tenter inside other agents, as their command hook.
//!
//! These agents let a call through when a hook crashes, is slow or says something that they do not
//! expect. So each answer is one of a few fixed shapes, none of which approves, and every failure blocks.

mod answer;
mod install;
mod limits;
mod payload;
mod process;
mod results;
mod session;
mod settings;
mod tools;

use clap::ValueEnum;

pub(crate) use install::install;
pub(crate) use limits::Limits;
pub(crate) use process::hook;
pub(crate) use settings::{all_settings, installed_settings};

/// An agent that is not ours.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Foreign {
    Claude,
    Codex,
    Gemini,
}

/// What an agent's event is, in our terms.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Moment {
    Prompt,
    BeforeTool,
    AfterTool,
    /// Claude Code has an event of its own for this, at which nothing can be replaced.
    AfterFailure,
    Stop,
}

impl Foreign {
    fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// Those that Tenter listens to.
    fn events(self) -> &'static [(&'static str, Moment)] {
        const CLAUDE: &[(&str, Moment)] = &[
            ("UserPromptSubmit", Moment::Prompt),
            ("PreToolUse", Moment::BeforeTool),
            ("PostToolUse", Moment::AfterTool),
            ("Stop", Moment::Stop),
            ("PostToolUseFailure", Moment::AfterFailure),
        ];
        match self {
            Self::Claude => CLAUDE,
            Self::Codex => &CLAUDE[..4],
            Self::Gemini => &[
                ("BeforeAgent", Moment::Prompt),
                ("BeforeTool", Moment::BeforeTool),
                ("AfterTool", Moment::AfterTool),
                ("AfterAgent", Moment::Stop),
            ],
        }
    }
}
