//! `tenter plugin new`, `build` and `test`

mod build;
mod cases;
mod component;
mod language;
mod new;
mod probe;
mod test;
mod toolchain;
mod trial;

pub(crate) use build::build;
pub(crate) use language::Language;
pub(crate) use new::new;
pub(crate) use probe::try_each_hook;
pub(crate) use test::test;
