//! The values that Tenter's layers hand to each other: calls, effects, outcomes, faults and events.
//!
//! This crate never knows about I/O or wasmtime. The JSON form of its types is what
//! `tenter --json` prints.

mod call;
mod decision;
mod effect;
mod event;
mod fault;
mod hook;
mod text;
mod trail;

pub use call::{Arguments, CallResult, Definition, Output, Status, ToolCall};
pub use decision::{Basis, Decision, RuledEffect, Taint, Verdict};
pub use effect::{Command, Effect, Host, ResolvedPath};
pub use event::{Ending, Event, Usage};
pub use fault::Fault;
pub use hook::{Hook, Mode, Outcome, Region};
pub use text::{closest, cut};
pub use trail::{Level, LogLine, Said, Step};
