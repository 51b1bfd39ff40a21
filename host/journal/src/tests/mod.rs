//! Tests of the whole crate, on real SQLite files.

mod claims;
mod entries;
mod health;
mod pruning;
mod repairing;
mod saved_state;
mod scanning;

use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::error::StoreError;
use crate::{Batch, Journal, JournalError, NewRun, Options, Saved, saved};

const WORKSPACE: &str = "/project";
/// The time of the entries that tests write, unless they need another.
const LONG_AGO: u64 = 1000;

/// A run's taint, as the pair of `private` and `untrusted`.
type Flags = (bool, bool);
const CLEAN: Flags = (false, false);
const PRIVATE: Flags = (true, false);
const UNTRUSTED: Flags = (false, true);
const FULL: Flags = (true, true);

/// A scratch `TENTER_HOME`.
struct Home {
    path: PathBuf,
    _folder: TempDir,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("tenter home"), _folder: folder }
    }

    /// A home with the journal that the first release wrote.
    fn with_format_1_sample() -> Self {
        let home = Self::new();
        fs::create_dir(&home.path).unwrap();
        fs::write(home.file(), fs::read(format_1_sample("journal.db")).unwrap()).unwrap();
        home
    }

    fn open(&self) -> Journal {
        Journal::open(&self.path, Options::default()).unwrap()
    }

    fn file(&self) -> PathBuf {
        self.path.join("journal.db")
    }

    fn size(&self) -> u64 {
        self.file().metadata().unwrap().len()
    }

    fn connect(&self) -> Connection {
        Connection::open(self.file()).unwrap()
    }

    fn sql(&self, statements: &str) {
        self.connect().execute_batch(statements).unwrap();
    }

    fn number(&self, query: &str) -> i64 {
        self.connect().query_row(query, [], |row| row.get(0)).unwrap()
    }

    fn truncate(&self, length: u64) {
        OpenOptions::new().write(true).open(self.file()).unwrap().set_len(length).unwrap();
    }

    /// The database and its log, as text to search.
    fn stored_text(&self) -> String {
        let bytes = ["journal.db", "journal.db-wal"]
            .map(|name| fs::read(self.path.join(name)).unwrap_or_default());
        String::from_utf8_lossy(&bytes.concat()).into_owned()
    }

    /// The sorted names in a folder of the home.
    fn list(&self, folder: &str) -> Vec<String> {
        let files = fs::read_dir(self.path.join(folder)).unwrap();
        let mut names: Vec<String> =
            files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

/// Cargo runs a crate's tests in its folder.
fn format_1_sample(name: &str) -> PathBuf {
    Path::new("../../tests/data/format-1").join(name)
}

fn new_run(id: &str) -> NewRun {
    NewRun { id: id.into(), workspace: WORKSPACE.into(), front_end: "test".into() }
}

fn note(text: &str) -> Value {
    json!({ "type": "note", "text": text })
}

fn batch(entries: Vec<Value>) -> Batch {
    Batch { time_ms: LONG_AGO, entries, saved: Saved::new() }
}

fn saved_taint((private, untrusted): Flags) -> Saved {
    let state = json!({ "taint": { "private": private, "untrusted": untrusted }, "notes": ["n"] });
    vec![("run".into(), state.to_string())]
}

/// Adds `entries` and saves `taint`, as one call of a hook process would.
fn write(journal: &Journal, run: &str, entries: Vec<Value>, taint: Flags) {
    let (writer, _) = journal.resume_or_start(new_run(run)).unwrap();
    writer.finish(Batch { saved: saved_taint(taint), ..batch(entries) }).unwrap();
}

/// The taint that the run would go on with.
fn taint(journal: &Journal, run: &str) -> Flags {
    let (_, saved) = journal.resume_or_start(new_run(run)).unwrap();
    let taint = saved::taint_of(&saved).unwrap().unwrap_or_default();
    (taint.is_private(), taint.is_untrusted())
}

fn bodies(journal: &Journal, run: &str) -> Vec<Value> {
    journal.entries(run).unwrap().map(|entry| entry.unwrap().body).collect()
}

fn run_ids(journal: &Journal) -> Vec<String> {
    journal.runs().unwrap().into_iter().map(|run| run.run_id).collect()
}

#[track_caller]
fn assert_verifies(journal: &Journal) {
    assert_eq!(journal.verify(None).unwrap().flaw, None);
}

/// The cause of a [`JournalError::Storage`].
#[track_caller]
fn storage_error<T>(result: Result<T, JournalError>) -> StoreError {
    match result {
        Err(JournalError::Storage { source, .. }) => *source.downcast().unwrap(),
        Err(other) => panic!("expected a storage error, and got: {other}"),
        Ok(_) => panic!("expected a storage error"),
    }
}
