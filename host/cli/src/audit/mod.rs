//! The commands for reviewers: what a plugin can do, pinning it, and what it did.

mod abilities;
mod html;
mod inspect;
mod lock;
mod log;
mod replay;
mod report;
mod time;
mod upkeep;

pub(crate) use inspect::inspect;
pub(crate) use lock::lock;
pub(crate) use log::{Filter, log};
pub(crate) use replay::replay;
pub(crate) use report::report;
pub(crate) use time::moment;
pub(crate) use upkeep::{prune, verify};
