//! Reading runs and entries a page at a time.

use rusqlite::{Connection, OptionalExtension, Row, Rows, params};
use serde_json::json;

use super::chain::Digest;
use super::{pieces, pruning_marks, read};
use crate::entry::STATE_SAVED;
use crate::error::StoreError;
use crate::scan::LazyBody;
use crate::store::{EntryQuery, Page, bigint};
use crate::{Bookmark, LazyEntry, RunHeader, Written};

/// How many rows one page reads.
pub(crate) const PAGE_ROWS: usize = 100;

pub(super) fn runs(
    connection: &Connection,
    since_ms: u64,
    after_rowid: i64,
) -> Result<Page<RunHeader>, StoreError> {
    let mut select = connection.prepare_cached(
        "SELECT rowid, id, workspace, front_end FROM runs WHERE rowid > ? ORDER BY rowid",
    )?;
    let mut page = page_of(select.query([after_rowid])?, |row| {
        Ok(RunHeader { run_id: row.get(1)?, workspace: row.get(2)?, front_end: row.get(3)? })
    });
    page.items.retain(|run| {
        let Ok(run) = run else { return true };
        match read::last_entry(connection, &run.run_id) {
            Ok(last) => last.is_some_and(|last| last.time_ms >= since_ms),
            // Reading the run's entries will report the damage, and give those before it.
            Err(_) => true,
        }
    });
    Ok(page)
}

pub(super) fn entries(
    connection: &Connection,
    EntryQuery { run, period_ms, types }: &EntryQuery<'_>,
    after_seq: i64,
) -> Result<Page<LazyEntry>, StoreError> {
    const ENTRIES: &str = "
        SELECT seq, time_ms, type, body FROM events
        WHERE run = ? AND seq > ? AND time_ms >= ? AND time_ms < ?
            AND type IN (SELECT value FROM json_each(?)) AND body IS NOT NULL
        ORDER BY seq";
    let after_seq = after_seq.max(pruning_marks::get(connection, run)? - 1);
    let [since, until] = [period_ms.start, period_ms.end].map(bigint);
    let mut select = connection.prepare_cached(ENTRIES)?;
    let rows = select.query(params![run, after_seq, since, until, json!(types).to_string()])?;
    Ok(page_of(rows, |row| {
        let (seq, time_ms, kind, text): (i64, i64, String, String) = row.try_into()?;
        let body = if pieces::needs_expanding(&text) {
            LazyBody::Parsed(pieces::expand(connection, &text)?)
        } else {
            LazyBody::Json(text)
        };
        Ok(LazyEntry { seq: seq as u64, time_ms: time_ms as u64, kind, body })
    }))
}

pub(super) fn written_after(
    connection: &Connection,
    bookmark: &mut Bookmark,
    skipped_types: &[&str],
) -> Result<Vec<Written>, StoreError> {
    // An entry is told from its twins, which have its time and type, by how many come before it.
    const NEXT: &str = "
        SELECT seq, hash, type, workspace, front_end, (
            SELECT count(*) FROM events AS twin
            WHERE twin.run = events.run AND twin.seq BETWEEN events.seq - 1000 AND events.seq - 1
                AND twin.time_ms = events.time_ms AND twin.type = events.type)
        FROM events CROSS JOIN runs ON runs.id = events.run
        WHERE seq > ? AND body IS NOT NULL AND type NOT IN (SELECT value FROM json_each(?))
        ORDER BY seq";
    let mut hash_at = connection.prepare_cached("SELECT hash FROM events WHERE seq = ?")?;
    let hash: Option<Digest> = hash_at.query_row([bookmark.seq], |row| row.get(0)).optional()?;
    if hash.is_none_or(|hash| hex::encode(hash) != bookmark.hash) {
        *bookmark = Bookmark::default();
    }
    let mut select = connection.prepare_cached(NEXT)?;
    let skipped_types = [skipped_types, &[STATE_SAVED]].concat();
    let mut rows = select.query(params![bookmark.seq, json!(skipped_types).to_string()])?;
    let mut written = Vec::new();
    while written.len() < PAGE_ROWS
        && let Some(row) = rows.next()?
    {
        let (seq, hash, kind, workspace, front_end, twins): (i64, Digest, String, _, _, i64) =
            row.try_into()?;
        *bookmark = Bookmark { seq, hash: hex::encode(hash) };
        if let Some(entry) = read::entry(connection, seq)? {
            let run = RunHeader { run_id: entry.run_id.clone(), workspace, front_end };
            written.push(Written { run, key: format!("{}/{kind}/{twins}", entry.time_ms), entry });
        }
    }
    Ok(written)
}

/// Reads one page of `rows`, whose first column is the cursor.
fn page_of<T>(mut rows: Rows<'_>, read: impl Fn(&Row<'_>) -> Result<T, StoreError>) -> Page<T> {
    let mut page = Page { items: Vec::new(), next: None };
    while page.items.len() < PAGE_ROWS {
        match rows.next() {
            Ok(Some(row)) => {
                page.next = row.get(0).ok();
                page.items.push(read(row));
            }
            Ok(None) => return Page { next: None, ..page },
            // SQLite cannot step past a damaged part of the file, so nothing follows this error.
            Err(error) => {
                page.items.push(Err(error.into()));
                return Page { next: None, ..page };
            }
        }
    }
    page
}
