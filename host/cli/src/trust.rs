//! Which configs may be acted on.
//!
//! A config can name servers to start and where a key is sent, so one that came with a repository
//! must be read by a person first. Trust is for one text at one path.

use std::fs::{self, DirBuilder};
use std::io::{self, IsTerminal};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use sha2::{Digest, Sha256};
use tenter_engine::{Config, default_home};

use crate::args::Options;
use crate::failure::Failure;
use crate::terminal::{confirm, safe};

/// Reads the config for a command that acts on it, and asks at a terminal if it is not trusted yet.
pub(crate) fn trusted_config(options: &Options) -> Result<Config, Failure> {
    trusted_config_in(options, Path::new(""))
}

/// The same for the config that is found in `folder`, unless one is named.
pub(crate) fn trusted_config_in(options: &Options, folder: &Path) -> Result<Config, Failure> {
    let config = Config::read(options.config_in(folder))?;
    if is_trusted(options, &config) {
        return Ok(config);
    }
    let problem = match record(&config)?.exists() {
        true => "has changed since it was trusted",
        false => "is not trusted yet",
    };
    if io::stdin().is_terminal() && io::stderr().is_terminal() {
        let text: String =
            safe(config.text()).lines().map(|line| format!("  │ {line}\n")).collect();
        if confirm(&format!(
            "{text}This config {problem}. It can start programs and says where your key is sent. Trust it?"
        )) {
            trust(&config)?;
            return Ok(config);
        }
    }
    Err(config.error(None, problem).fix("read it, since it can start programs and says where your key is sent; then run `tenter trust`").into())
}

/// One that is named with `--config` always is.
pub(crate) fn is_trusted(options: &Options, config: &Config) -> bool {
    let recorded = || fs::read_to_string(record(config).ok()?).ok();
    options.config.is_some() || recorded() == Some(digest(config))
}

pub(crate) fn trust(config: &Config) -> Result<(), Failure> {
    let record = record(config)?;
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(record.with_file_name(""))
        .and_then(|()| fs::write(&record, digest(config)))
        .with_context(|| format!("{} cannot be written", record.display()))
        .map_err(Failure::failed)
}

/// Its folder is resolved and its own name is not, since its relative paths start at that folder.
fn record(config: &Config) -> Result<PathBuf, Failure> {
    let folder = config.locate(".").canonicalize().map_err(Failure::failed)?;
    let path = folder.join(config.path().file_name().unwrap_or_default());
    let name = format!("{:x}", Sha256::digest(path.as_os_str().as_encoded_bytes()));
    Ok(default_home()?.join("trusted").join(name))
}

fn digest(config: &Config) -> String {
    format!("{:x}", Sha256::digest(config.text().replace("\r\n", "\n")))
}
