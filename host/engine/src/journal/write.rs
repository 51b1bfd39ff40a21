//! Adding to the journal, which only the process that has claimed a run may do for it.

use std::collections::HashSet;
use std::sync::{MutexGuard, PoisonError};

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::pieces::{self, Digest};
use super::{Journal, JournalError, Owner, Trouble};

/// What stands in the journal for a secret.
pub(crate) const SCRUBBED: &str = "[provider key]";

/// What one transaction adds. After a crash, the journal has all of it or none.
pub(crate) struct Append<'a> {
    pub(crate) run: &'a str,
    /// The workspace and front end of a run that the journal does not know yet.
    pub(crate) new: Option<(&'a str, &'a str)>,
    pub(crate) time_ms: u64,
    /// Each is an object with a `type`.
    pub(crate) entries: Vec<Value>,
    pub(crate) saved: Vec<(String, String)>,
    /// Gives up the claim on the run.
    pub(crate) last: bool,
}

impl Journal {
    pub(crate) fn append(&self, append: Append<'_>) -> Result<(), JournalError> {
        let Append { run, new, time_ms, entries, saved, last } = append;
        let time_ms = time_ms as i64;
        let appended = self.with(|mut connection| {
            let journal = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if let Some((workspace, front_end)) = new {
                let row = params![run, time_ms, workspace, front_end, self.owner()?];
                journal.prepare_cached("INSERT INTO runs VALUES (?, ?, ?, ?, ?)")?.execute(row)?;
            }
            self.add_entries(&journal, run, time_ms, entries)?;
            for (key, value) in saved {
                journal
                    .prepare_cached("INSERT OR REPLACE INTO saved VALUES (?, ?, ?)")?
                    .execute(params![run, key, self.scrubbed(value)])?;
            }
            if last {
                journal
                    .prepare_cached("UPDATE runs SET owner = NULL WHERE id = ?")?
                    .execute([run])?;
            }
            Ok(journal.commit()?)
        });
        if last && appended.is_err() {
            self.abandoned().insert(run.to_owned());
        }
        appended
    }

    pub(super) fn add_entries(
        &self,
        journal: &Connection,
        run: &str,
        time_ms: i64,
        entries: Vec<Value>,
    ) -> Result<(), Trouble> {
        let mut last =
            journal.prepare_cached("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1")?;
        let (mut seq, mut hash): (i64, Digest) =
            last.query_row([], |row| row.try_into()).optional()?.unwrap_or_default();
        for mut entry in entries {
            pieces::each_string(&mut entry, &mut |text| {
                *text = self.scrubbed(std::mem::take(text));
                pieces::put_away(journal, text)
            })?;
            // Again, for the keys of objects.
            let (kind, body) =
                (entry["type"].as_str().unwrap_or_default(), self.scrubbed(entry.to_string()));
            seq += 1;
            hash = link(&hash, &Sha256::digest(&body).into(), seq, run, time_ms, kind);
            journal
                .prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, NULL, ?)")?
                .execute(params![seq, run, time_ms, kind, body, hash])?;
        }
        Ok(())
    }

    fn scrubbed(&self, text: String) -> String {
        self.secrets.iter().fold(text, |text, secret| {
            if text.contains(secret) { text.replace(secret, SCRUBBED) } else { text }
        })
    }

    /// Makes this process the writer of a run, and gives what was saved of it.
    pub(crate) fn claim(
        &self,
        run: &str,
        workspace: &str,
    ) -> Result<Vec<(String, String)>, JournalError> {
        self.with(|mut connection| {
            let journal = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let (found, owner): (String, Option<String>) = journal
                .query_row("SELECT workspace, owner FROM runs WHERE id = ?", [run], |row| {
                    row.try_into()
                })
                .optional()?
                .ok_or_else(|| JournalError::NoSuchRun(run.into()))?;
            if found != workspace {
                return Err(JournalError::Elsewhere { run: run.into(), workspace: found }.into());
            }
            if self.is_owned(owner.as_deref())? && !self.abandoned().contains(run) {
                return Err(JournalError::Busy(run.into()).into());
            }
            journal.execute("UPDATE runs SET owner = ? WHERE id = ?", [self.owner()?, run])?;
            let saved = saved_of(&journal, run)?;
            journal.commit()?;
            self.abandoned().remove(run);
            Ok(saved)
        })
    }

    /// What pruning has left of a run.
    pub(crate) fn remains(&self, run: &str) -> Result<Vec<(String, String)>, JournalError> {
        self.with(|connection| saved_of(&connection, run))
    }

    fn abandoned(&self) -> MutexGuard<'_, HashSet<String>> {
        self.abandoned.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn damaged(&self, error: serde_json::Error) -> JournalError {
        super::worded(error.into(), &self.home)
    }

    pub(super) fn is_owned(&self, owner: Option<&str>) -> Result<bool, Trouble> {
        Ok(owner.map_or(Ok(false), |name| Owner::is_alive(&self.home, name))?)
    }

    /// Only called with the connection locked, so no two threads make one.
    fn owner(&self) -> Result<&str, Trouble> {
        if let Some(owner) = self.owner.get() {
            return Ok(&owner.name);
        }
        let owner = Owner::new(&self.home)?;
        Ok(&self.owner.get_or_init(|| owner).name)
    }
}

fn saved_of(journal: &Connection, run: &str) -> Result<Vec<(String, String)>, Trouble> {
    let mut select = journal.prepare("SELECT key, value FROM saved WHERE run = ?")?;
    Ok(select.query_map([run], |row| row.try_into())?.collect::<Result<_, _>>()?)
}

pub(super) fn link(
    before: &Digest,
    body: &Digest,
    seq: i64,
    run: &str,
    time_ms: i64,
    kind: &str,
) -> Digest {
    Sha256::new()
        .chain_update(before)
        .chain_update(body)
        .chain_update(format!("{seq} {run} {time_ms} {kind}"))
        .finalize()
        .into()
}
