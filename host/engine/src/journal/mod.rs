//! Every run's events and latest state, in one SQLite file.

mod file;
mod owner;
mod pieces;
mod prune;
mod read;
mod verify;
mod write;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rusqlite::Connection;

use self::owner::Owner;
pub use self::read::{Entry, RunInfo, RunStatus};
pub use self::verify::{Flaw, Verified};
pub(crate) use self::write::{Append, SCRUBBED};

/// Why the journal could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its case and fields mean")]
pub enum JournalError {
    #[error("the journal {} cannot be used: {source}", path.display())]
    Storage { path: PathBuf, source: Box<dyn std::error::Error + Send + Sync> },
    #[error(
        "the journal {} has format {found}, and this Tenter reads up to {known}; upgrade Tenter",
        path.display()
    )]
    Newer { path: PathBuf, found: u32, known: u32 },
    #[error("this engine keeps no journal")]
    Off,
    #[error("there is no run {0:?}; `tenter log` lists them")]
    NoSuchRun(String),
    #[error("several runs start with {0:?}; give more of the id")]
    Ambiguous(String),
    #[error("the run {0} is still going; wait for it, or stop it first")]
    Busy(String),
    #[error("the run {run} works in {workspace}; resume it from there")]
    Elsewhere { run: String, workspace: String },
}

/// What goes wrong below the level at which the file's path is known.
#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it holds a damaged record: {0}")]
    Json(#[from] serde_json::Error),
    #[error("a long text in it is damaged; run `tenter verify`")]
    Piece,
    #[error(
        "the runs are pruned, but their text stays on the disk until another process stops reading"
    )]
    StillRead,
    #[error(transparent)]
    Worded(#[from] JournalError),
}

/// The journal under one `TENTER_HOME`. Any number of processes can have it open.
pub struct Journal {
    pub(crate) home: PathBuf,
    /// Never written.
    pub(crate) secrets: Vec<String>,
    /// The process makes only a few calls, and another like it will follow.
    pub(crate) brief: bool,
    connection: Mutex<Connection>,
    /// Made by the first run that this process writes.
    owner: OnceLock<Owner>,
    /// Runs that it has let go of, though it could not write that down.
    abandoned: Mutex<HashSet<String>>,
}

impl Journal {
    /// Opens the journal in the folder `home`, and makes both if need be.
    pub fn open(home: impl AsRef<Path>) -> Result<Self, JournalError> {
        let home = home.as_ref().to_owned();
        let connection = file::open(&home).map_err(|trouble| worded(trouble, &home))?;
        Ok(Self {
            home,
            secrets: Vec::new(),
            brief: false,
            connection: Mutex::new(connection),
            owner: OnceLock::new(),
            abandoned: Mutex::default(),
        })
    }

    /// Opens one that is there already, so that a wrong folder is not taken for an empty journal.
    pub fn existing(home: impl AsRef<Path>) -> Result<Self, JournalError> {
        let home = home.as_ref();
        home.join(file::NAME).metadata().map_err(|error| worded(error.into(), home))?;
        Self::open(home)
    }

    /// Where the bytes of a plugin that has been used are kept, for a replay.
    pub(crate) fn kept_plugin(home: &Path, sha256: &str) -> PathBuf {
        home.join("plugins").join(sha256.replace(['/', '.'], "_")).with_extension("wasm")
    }

    fn with<T>(
        &self,
        work: impl FnOnce(MutexGuard<'_, Connection>) -> Result<T, Trouble>,
    ) -> Result<T, JournalError> {
        work(self.connection.lock().unwrap_or_else(PoisonError::into_inner))
            .map_err(|trouble| worded(trouble, &self.home))
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if self.brief {
            file::before_closing(
                self.connection.get_mut().unwrap_or_else(PoisonError::into_inner),
                &self.home,
            );
        }
    }
}

fn worded(trouble: Trouble, home: &Path) -> JournalError {
    match trouble {
        Trouble::Worded(error) => error,
        other => JournalError::Storage { path: home.join(file::NAME), source: other.into() },
    }
}
