//! The commands for reviewers: what a plugin can do, pinning it, and what it did.

mod abilities;
mod html;
mod inspect;
mod lock;
mod log;
mod replay;
mod report;
mod time;
mod timeline;
mod upkeep;

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path};

use anyhow::Context;

use crate::failure::Failure;

pub(crate) use inspect::inspect;
pub(crate) use lock::lock;
pub(crate) use log::{Filter, log};
pub(crate) use replay::replay;
pub(crate) use report::report;
pub(crate) use time::{moment, past_moment};
pub(crate) use upkeep::{head_hash, prune, verify};

/// By rename, so that no symlink is followed and no old permissions are kept.
fn write_anew(file: &Path, text: &str, mode: u32) -> Result<(), Failure> {
    let write = || {
        let folder = path::absolute(file)?.with_file_name("");
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)?;
        draft.write_all(text.as_bytes())?;
        draft.persist(file)?;
        anyhow::Ok(())
    };
    write()
        .with_context(|| format!("{} cannot be written", file.display()))
        .map_err(Failure::failed)
}
