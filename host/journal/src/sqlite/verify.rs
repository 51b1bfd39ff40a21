//! Checks the hash chain, and the saved state that it covers.

use std::collections::{BTreeMap, HashSet};

use rusqlite::{Connection, Row};

use super::chain::{Body, COLUMNS, ChainEnd, Digest, EventRow};
use super::{pieces, pruning_marks, read, write};
use crate::chain::{CHANGED, HEAD_NOT_FOUND, MISSING, is_kept_head};
use crate::entry::PRUNED;
use crate::error::StoreError;
use crate::saved_digest::{self, STATE_CHANGED};
use crate::{Flaw, Verified};

const UNREADABLE: &str = "it cannot be read, or a long text of it has changed";
const PARTLY_PRUNED: &str = "it says that its run was pruned, and only a part of that is gone";
const EMPTIED: &str = "its body is gone, and no pruning is recorded";

pub(super) fn verify(
    connection: &Connection,
    kept_head: Option<&str>,
) -> Result<Verified, StoreError> {
    let mut select = connection.prepare(&format!("SELECT {COLUMNS} FROM events ORDER BY seq"))?;
    let mut rows = select.query([])?;
    let mut progress = Progress::default();
    let mut passed_kept_head = is_kept_head(kept_head, &progress.hash);
    while let Some(row) = rows.next()? {
        if let Err(problem) = progress.check_next(connection, row) {
            let flaw = Flaw { seq: progress.count + 1, run_id: row.get("run").ok(), problem };
            return Ok(progress.finish(Some(flaw)));
        }
        passed_kept_head = passed_kept_head || is_kept_head(kept_head, &progress.hash);
    }

    let first_emptied = progress.unexplained_empty.iter().min_by_key(|(_, seq)| **seq);
    let flaw = match first_emptied {
        Some((run, seq)) => Some(Flaw { seq: *seq, run_id: Some(run.clone()), problem: EMPTIED }),
        None if passed_kept_head => changed_states(connection)?.into_iter().next(),
        None => Some(Flaw { seq: progress.count + 1, run_id: None, problem: HEAD_NOT_FOUND }),
    };
    Ok(progress.finish(flaw))
}

/// A flaw for each run whose saved state is not the one that its last entry tells of.
pub(super) fn changed_states(connection: &Connection) -> Result<Vec<Flaw>, StoreError> {
    let mut select = connection.prepare("SELECT DISTINCT run FROM events")?;
    let mut changed = Vec::new();
    for run in select.query_map([], |row| row.get::<_, String>(0))? {
        changed.extend(changed_state(connection, &run?)?);
    }
    Ok(changed)
}

fn changed_state(connection: &Connection, run: &str) -> Result<Option<Flaw>, StoreError> {
    let Some((seq, body)) = read::last_body(connection, run)? else { return Ok(None) };
    let Some(recorded) = saved_digest::in_body(&body) else { return Ok(None) };
    let state = write::saved_state(connection, run);
    let is_unchanged = state.is_ok_and(|state| saved_digest::of(&state) == recorded);
    let flaw = Flaw { seq: seq as u64, run_id: Some(run.to_owned()), problem: STATE_CHANGED };
    Ok((!is_unchanged).then_some(flaw))
}

/// Checks each entry of `run` against the hash before it, and that the chain has no gap. Only if
/// something is wrong is the whole chain read, to say what.
pub(super) fn verify_run(connection: &Connection, run: &str) -> Result<Verified, StoreError> {
    let end = ChainEnd::find(connection)?;
    let count: i64 = connection.query_row("SELECT count(*) FROM events", [], |row| row.get(0))?;
    if count != end.seq || !is_run_sound(connection, run).unwrap_or(false) {
        return verify(connection, None);
    }
    let flaw = changed_state(connection, run)?;
    Ok(Verified { events: count as u64, head: hex::encode(end.hash), flaw, pruned: Vec::new() })
}

fn is_run_sound(connection: &Connection, run: &str) -> Result<bool, StoreError> {
    let mut select = connection.prepare(&format!(
        "SELECT {COLUMNS}, (SELECT hash FROM events AS earlier WHERE earlier.seq = events.seq - 1)
         FROM events WHERE run = ? ORDER BY seq"
    ))?;
    let mut rows = select.query([run])?;
    let mut progress = Progress::default();
    while let Some(row) = rows.next()? {
        progress.count = row.get::<_, i64>("seq")?.saturating_sub(1) as u64;
        progress.hash = row.get::<_, Option<Digest>>(7)?.unwrap_or_default();
        if progress.check_next(connection, row).is_err() {
            return Ok(false);
        }
    }
    Ok(progress.unexplained_empty.is_empty())
}

/// What is known from the rows that have passed so far.
#[derive(Default)]
struct Progress {
    count: u64,
    /// The hash of the last row that passed.
    hash: Digest,
    sound_pieces: HashSet<Digest>,
    /// For each run, its first entry that has no body and that no `pruned` record has followed yet.
    unexplained_empty: BTreeMap<String, u64>,
    /// The runs that have an entry with a body, not counting `pruned` records.
    runs_with_bodies: HashSet<String>,
    pruned_runs: Vec<String>,
}

impl Progress {
    /// Checks the next row. The error is the `problem` of the [`Flaw`].
    fn check_next(&mut self, connection: &Connection, row: &Row<'_>) -> Result<(), &'static str> {
        let row = EventRow::read(row).map_err(|_| UNREADABLE)?;
        let seq = row.seq as u64;
        if seq != self.count + 1 {
            return Err(MISSING);
        }
        if row.expected_hash(&self.hash) != row.hash {
            return Err(CHANGED);
        }
        match row.body {
            Body::Emptied(_) => {
                self.unexplained_empty.entry(row.run).or_insert(seq);
            }
            Body::Stored(_) if row.kind == PRUNED => {
                // Without this, a `pruned` record could excuse the removal of one chosen entry. While
                // a prune is under way the remaining bodies are all hidden, so nothing can be chosen.
                let mark = pruning_marks::get(connection, &row.run).map_err(|_| UNREADABLE)?;
                let is_under_way = row.seq <= mark;
                if self.runs_with_bodies.contains(&row.run) && !is_under_way {
                    return Err(PARTLY_PRUNED);
                }
                self.unexplained_empty.remove(&row.run);
                self.pruned_runs.push(row.run);
            }
            Body::Stored(body) => {
                pieces::check(connection, &body, &mut self.sound_pieces).map_err(|_| UNREADABLE)?;
                self.runs_with_bodies.insert(row.run);
            }
        }
        self.count = seq;
        self.hash = row.hash;
        Ok(())
    }

    fn finish(self, flaw: Option<Flaw>) -> Verified {
        let head = hex::encode(self.hash);
        Verified { events: self.count, head, pruned: self.pruned_runs, flaw }
    }
}
