//! Reading runs and their entries.

use std::path::Path;

use rusqlite::{Connection, OptionalExtension, params, params_from_iter};
use serde_json::Value;

use super::database::Database;
use super::{owner, pieces, pruning_marks};
use crate::Entry;
use crate::entry::{PRUNED, STATE_SAVED};
use crate::error::StoreError;
use crate::store::{Entries, StoredRun, bigint};

/// The type and time of a run's last entry.
pub(super) struct LastEntry {
    seq: i64,
    pub(super) time_ms: u64,
    kind: String,
}

/// The last entry of `run`, or `None` if it has had none since it began or was last pruned.
pub(super) fn last_entry(
    connection: &Connection,
    run: &str,
) -> Result<Option<LastEntry>, StoreError> {
    let last: Option<(i64, i64, String)> = connection
        .prepare_cached(
            "SELECT seq, time_ms, type FROM events WHERE run = ? AND type <> ? ORDER BY seq DESC LIMIT 1",
        )?
        .query_row([run, STATE_SAVED], |row| row.try_into())
        .optional()?;
    Ok(match last {
        Some((seq, time_ms, kind)) if kind != PRUNED => {
            Some(LastEntry { seq, time_ms: time_ms as u64, kind })
        }
        _ => None,
    })
}

/// The number and the stored body of the last row of `run`, whatever its type.
pub(super) fn last_body(
    connection: &Connection,
    run: &str,
) -> Result<Option<(i64, String)>, StoreError> {
    const LAST: &str =
        "SELECT seq, CAST(body AS BLOB) FROM events WHERE run = ? ORDER BY seq DESC LIMIT 1";
    let last: Option<(i64, Option<Vec<u8>>)> =
        connection.prepare_cached(LAST)?.query_row([run], |row| row.try_into()).optional()?;
    Ok(last.and_then(|(seq, body)| Some((seq, String::from_utf8(body?).ok()?))))
}

pub(super) fn runs(
    connection: &Connection,
    home: &Path,
    only: Option<&str>,
) -> Result<Vec<StoredRun>, StoreError> {
    let which = if only.is_some() { "WHERE id = ?" } else { "ORDER BY rowid DESC" };
    let mut select = connection.prepare(&format!(
        "SELECT id, started_ms, workspace, front_end, owner FROM runs {which}"
    ))?;
    let mut rows = select.query(params_from_iter(only))?;
    let mut runs = Vec::new();
    while let Some(row) = rows.next()? {
        let id: String = row.get("id")?;
        let owner: Option<String> = row.get("owner")?;
        let is_claimed = owner::is_alive(home, owner.as_deref())?;
        let finished = match last_entry(connection, &id)? {
            Some(last) if last.kind == "run_finished" => body_if_readable(connection, last.seq),
            // The run's process was killed between claiming it and writing to it.
            None if !is_claimed => continue,
            _ => None,
        };
        let first_message = first_of_type(connection, &id, "message_accepted")?;
        runs.push(StoredRun {
            started_ms: row.get::<_, i64>("started_ms")? as u64,
            workspace: row.get("workspace")?,
            front_end: row.get("front_end")?,
            is_claimed,
            has_start_event: first_of_type(connection, &id, "run_started")?.is_some(),
            first_message: first_message.and_then(|seq| body_if_readable(connection, seq)),
            finished,
            id,
        });
    }
    Ok(runs)
}

/// The number of the first entry of `run` that has the type `kind` and is not pruned.
fn first_of_type(
    connection: &Connection,
    run: &str,
    kind: &str,
) -> Result<Option<i64>, StoreError> {
    const FIRST: &str = "
        SELECT seq FROM events WHERE run = ? AND seq >= ? AND type = ? AND body IS NOT NULL
        ORDER BY seq LIMIT 1";
    let pruned_below = pruning_marks::get(connection, run)?;
    let mut select = connection.prepare_cached(FIRST)?;
    Ok(select.query_row(params![run, pruned_below, kind], |row| row.get(0)).optional()?)
}

/// Ignores errors, so that one damaged run does not hide the others from a list.
fn body_if_readable(connection: &Connection, seq: i64) -> Option<Value> {
    let entry = entry(connection, seq).ok()??;
    Some(entry.body)
}

pub(super) fn run_ids_from(
    connection: &Connection,
    start: &str,
    limit: u32,
) -> Result<Vec<String>, StoreError> {
    let mut select = connection.prepare("SELECT id FROM runs WHERE id >= ? ORDER BY id LIMIT ?")?;
    let ids = select.query_map(params![start, limit], |row| row.get(0))?;
    Ok(ids.collect::<Result<_, _>>()?)
}

pub(super) fn entries<'a>(
    database: &'a Database,
    run: &str,
    after_seq: u64,
    skipped_types: &[&str],
) -> Result<Entries<'a>, StoreError> {
    let seqs = database.read(|connection| {
        let mut select = connection.prepare_cached(
            "SELECT seq, type FROM events WHERE run = ? AND seq > ? AND body IS NOT NULL ORDER BY seq",
        )?;
        let mut seqs = Vec::new();
        for row in select.query_map(params![run, bigint(after_seq)], |row| row.try_into())? {
            let (seq, kind): (i64, String) = row?;
            if !skipped_types.contains(&kind.as_str()) {
                seqs.push((seq, run.to_owned()));
            }
        }
        Ok(seqs)
    })?;
    Ok(read_lazily(database, seqs))
}

pub(super) fn entries_of_type<'a>(
    database: &'a Database,
    kind: &str,
    after_seq: u64,
) -> Result<Entries<'a>, StoreError> {
    let seqs = database.read(|connection| {
        let mut select = connection.prepare_cached(
            "SELECT seq, run FROM events WHERE seq > ? AND type = ? AND body IS NOT NULL ORDER BY seq",
        )?;
        let seqs = select.query_map(params![after_seq as i64, kind], |row| row.try_into())?;
        Ok(seqs.collect::<Result<_, _>>()?)
    })?;
    Ok(read_lazily(database, seqs))
}

/// Reads each of the listed entries when it is reached, and skips any that is pruned by then.
///
/// Each is listed by its number and its run. A repair can renumber entries meanwhile, and the run
/// keeps another run's entry from being returned.
fn read_lazily(database: &Database, listed: Vec<(i64, String)>) -> Entries<'_> {
    Box::new(listed.into_iter().filter_map(|(seq, run)| {
        match database.read(|connection| entry(connection, seq)) {
            Ok(Some(entry)) if entry.run_id == run => Some(Ok(entry)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        }
    }))
}

/// The entry with the number `seq`, or `None` if it is pruned.
pub(super) fn entry(connection: &Connection, seq: i64) -> Result<Option<Entry>, StoreError> {
    let row: Option<(String, i64, String)> = connection
        .prepare_cached("SELECT run, time_ms, body FROM events WHERE seq = ? AND body IS NOT NULL")?
        .query_row([seq], |row| row.try_into())
        .optional()?;
    let Some((run_id, time_ms, body)) = row else { return Ok(None) };
    if seq < pruning_marks::get(connection, &run_id)? {
        return Ok(None);
    }
    let body = pieces::expand(connection, &body)?;
    Ok(Some(Entry { body, time_ms: time_ms as u64, run_id, seq: seq as u64 }))
}
