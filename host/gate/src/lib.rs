//! Judges a call by its effects, and is the only maker of [`Approved`].
//!
//! [`Gate::rule`] is a pure function of the rules, the call's effects and the run's taint. This
//! crate never knows about wasmtime, and does no I/O.

mod approved;
mod command;
mod gate;
mod host;
mod path;
mod rule;
mod settings;
#[cfg(test)]
mod tests;

pub use approved::{Admission, Approved, Pending};
pub use gate::{Gate, Request, Ruling};
pub use rule::RuleError;
pub use settings::{Places, Settings};
