//! One file for each command.

mod check;
mod demo;
mod explain;
mod init;
mod run;
mod trust;

pub(crate) use check::{check, exports};
pub(crate) use demo::demo;
pub(crate) use explain::explain;
pub(crate) use init::init;
pub(crate) use run::{Start, run};
pub(crate) use trust::trust;
