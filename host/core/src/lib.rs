//! The values that Tenter's layers hand to each other: calls, effects, outcomes, faults and events.
//!
//! This crate never knows about I/O or wasmtime. The JSON form of its types is what
//! `tenter --json` prints.

// Programs outside this project use these types, so each must be able to grow.
#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs)]

mod call;
mod conversation;
mod decision;
mod effect;
mod event;
mod fault;
mod grounds;
mod hook;
mod host;
mod origin;
mod question;
mod relay;
mod source;
pub mod text;
mod trail;

pub use call::{Arguments, CallResult, Definition, Output, Status, ToolCall, argument_at};
pub use conversation::{Content, MessageKind, Part, Region, StopReason, Usage, UserMessage};
pub use decision::{Decision, RuledEffect, Taint, Verdict};
pub use effect::{Analysis, Command, Confinement, Effect, ResolvedPath, Sweep};
pub use event::{Ending, Event, Summary, Timed};
pub use fault::Fault;
pub use grounds::{Basis, Demand, Grounds, Invalid, NotAnObject, Refusal};
pub use hook::{Hook, Mode, Outcome};
pub use host::Host;
pub use origin::{Origin, Quote};
pub use question::{Asked, Closing, Inquiry, Question};
pub use relay::{CallProgress, Relayed, ResultData};
pub use source::{PolicyRule, Source};
pub use trail::{Level, LogLine, PluginRun, Said, Step};

/// The folder of the administrator's files: the machine's baseline and `records.toml`. No call may write it.
pub const MACHINE_FOLDER: &str = "/etc/tenter";
