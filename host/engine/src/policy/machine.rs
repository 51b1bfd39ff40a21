//! The baselines that hold for every project on a machine.

use std::env;
use std::path::{self, Path, PathBuf};

use tenter_core::MACHINE_FOLDER;

use crate::config::{Config, ConfigError};

/// The files of the machine's baselines: `/etc/tenter/baseline.toml` if it is there, and the one
/// that `TENTER_BASELINE` names. The variable can add a baseline, and never replace the other.
pub fn machine_baselines() -> Vec<PathBuf> {
    let fixed = Path::new(MACHINE_FOLDER).join("baseline.toml");
    // A file that is there and cannot be read must block, so only a sure absence counts as none.
    let is_absent = tenter_disk::is_absent(&fixed);
    let named = env::var_os("TENTER_BASELINE").and_then(|file| path::absolute(file).ok());
    let mut files: Vec<PathBuf> = (!is_absent).then_some(fixed).into_iter().chain(named).collect();
    files.dedup();
    files
}

pub(super) fn read(file: &Path) -> Result<Config, ConfigError> {
    Config::read(file).map_err(|error| match error.span() {
        Some(_) => error,
        None => error.fix("this is the machine's baseline, so ask its administrator"),
    })
}
