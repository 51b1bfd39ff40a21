//! Reading runs and their entries.

use std::iter;

use tokio_postgres::Row;

use super::PostgresStore;
use super::connection::Connection;
use super::ledger::without_nul;
use crate::error::StoreError;
use crate::scan::LazyBody;
use crate::store::{Entries, EntryQuery, Page, StoredRun, bigint};
use crate::{Entry, LazyEntry, RunHeader, json};

/// How many rows one statement reads.
pub(super) const PAGE_ROWS: i64 = 100;

/// Picks the runs that have had an entry since they began or were last pruned.
pub(super) const HAS_ENTRIES: &str = "last_type NOT IN ('', 'pruned')";

pub(super) fn runs(
    connection: &Connection<'_>,
    only: Option<&str>,
) -> Result<Vec<StoredRun>, StoreError> {
    let select = format!(
        "SELECT id, started_ms, workspace, front_end,
            EXISTS (SELECT FROM events WHERE run = id AND type = 'run_started'),
            (SELECT body FROM events WHERE run = id AND type = 'message_accepted' ORDER BY seq LIMIT 1),
            (SELECT body FROM events WHERE run = id AND seq = runs.seq AND type = 'run_finished')
         FROM runs WHERE {HAS_ENTRIES}"
    );
    let rows = match only {
        Some(id) => connection.query(&format!("{select} AND id = $1"), &[&without_nul(id)])?,
        None => connection.query(&format!("{select} ORDER BY position DESC"), &[])?,
    };
    // One damaged run must not hide the others from a list.
    let body_if_readable = |row: &Row, column: usize| json::parse(row.try_get(column).ok()?).ok();
    let run = |row: &Row| {
        Ok(StoredRun {
            id: row.try_get(0)?,
            started_ms: row.try_get::<_, i64>(1)? as u64,
            workspace: row.try_get(2)?,
            front_end: row.try_get(3)?,
            is_claimed: false,
            has_start_event: row.try_get(4)?,
            first_message: body_if_readable(row, 5),
            finished: body_if_readable(row, 6),
        })
    };
    rows.iter().map(run).collect()
}

pub(super) fn run_ids_from(
    connection: &Connection<'_>,
    start: &str,
    limit: u32,
) -> Result<Vec<String>, StoreError> {
    let select =
        format!("SELECT id FROM runs WHERE id >= $1 AND {HAS_ENTRIES} ORDER BY id LIMIT $2");
    let rows = connection.query(&select, &[&start, &i64::from(limit)])?;
    rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

pub(super) fn entries<'a>(
    store: &'a PostgresStore,
    run: &str,
    after_seq: u64,
    skipped_types: &[&str],
) -> Entries<'a> {
    const NEXT: &str = "
        SELECT seq, time_ms, body FROM events WHERE run = $1 AND seq > $2 AND type <> ALL ($3)
        ORDER BY seq LIMIT $4";
    let run = run.to_owned();
    let skipped: Vec<String> = skipped_types.iter().map(|kind| (*kind).to_owned()).collect();
    let mut cursor = Some(bigint(after_seq));
    let pages = iter::from_fn(move || {
        let after = cursor.take()?;
        let page = store.read(|connection| {
            let rows = connection.query(NEXT, &[&run, &after, &skipped, &PAGE_ROWS])?;
            Ok(page_of(&rows, |row| entry_in(row, &run)))
        });
        let page = page.unwrap_or_else(|error| Page { items: vec![Err(error)], next: None });
        cursor = page.next;
        Some(page.items)
    });
    Box::new(pages.flatten())
}

pub(super) fn entry(
    connection: &Connection<'_>,
    run: &str,
    seq: u64,
) -> Result<Option<Entry>, StoreError> {
    const ENTRY: &str = "SELECT seq, time_ms, body FROM events WHERE run = $1 AND seq = $2";
    connection
        .query(ENTRY, &[&run, &bigint(seq)])?
        .first()
        .map(|row| entry_in(row, run))
        .transpose()
}

fn entry_in(row: &Row, run: &str) -> Result<Entry, StoreError> {
    Ok(Entry {
        seq: row.try_get::<_, i64>(0)? as u64,
        time_ms: row.try_get::<_, i64>(1)? as u64,
        body: json::parse(row.try_get(2)?)?,
        run_id: run.to_owned(),
    })
}

pub(super) fn page_of_runs(
    connection: &Connection<'_>,
    since_ms: u64,
    after_position: i64,
) -> Result<Page<RunHeader>, StoreError> {
    let select = format!(
        "SELECT position, id, workspace, front_end FROM runs
         WHERE position > $1 AND last_ms >= $2 AND {HAS_ENTRIES} ORDER BY position LIMIT $3"
    );
    let rows = connection.query(&select, &[&after_position, &bigint(since_ms), &PAGE_ROWS])?;
    Ok(page_of(&rows, |row| {
        Ok(RunHeader {
            run_id: row.try_get(1)?,
            workspace: row.try_get(2)?,
            front_end: row.try_get(3)?,
        })
    }))
}

pub(super) fn page_of_entries(
    connection: &Connection<'_>,
    EntryQuery { run, period_ms, types }: &EntryQuery<'_>,
    after_seq: i64,
) -> Result<Page<LazyEntry>, StoreError> {
    const ENTRIES: &str = "
        SELECT seq, time_ms, type, body FROM events
        WHERE run = $1 AND seq > $2 AND time_ms >= $3 AND time_ms < $4 AND type = ANY ($5)
        ORDER BY seq LIMIT $6";
    let [since, until] = [period_ms.start, period_ms.end].map(bigint);
    let rows = connection.query(ENTRIES, &[run, &after_seq, &since, &until, types, &PAGE_ROWS])?;
    Ok(page_of(&rows, |row| {
        Ok(LazyEntry {
            seq: row.try_get::<_, i64>(0)? as u64,
            time_ms: row.try_get::<_, i64>(1)? as u64,
            kind: row.try_get(2)?,
            body: LazyBody::Json(row.try_get(3)?),
        })
    }))
}

/// The page of `rows`, whose first column is the cursor.
fn page_of<T>(rows: &[Row], read: impl Fn(&Row) -> Result<T, StoreError>) -> Page<T> {
    let last = rows.last().filter(|_| rows.len() as i64 == PAGE_ROWS);
    Page { items: rows.iter().map(read).collect(), next: last.and_then(|row| row.try_get(0).ok()) }
}
