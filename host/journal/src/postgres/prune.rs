//! Deletes the entries of old runs. Each run's chain then starts at a `pruned` record, which holds the
//! hash that it follows.

use serde_json::json;

use super::connection::Connection;
use super::read::HAS_ENTRIES;
use super::write::{ChainEnd, saved_state};
use crate::entry::PRUNED;
use crate::error::StoreError;
use crate::store::bigint;
use crate::{Batch, now_ms, saved};

pub(super) fn prunable(
    connection: &Connection<'_>,
    before_ms: u64,
) -> Result<Vec<String>, StoreError> {
    let select =
        format!("SELECT id FROM runs WHERE last_ms < $1 AND {HAS_ENTRIES} ORDER BY position");
    let rows = connection.query(&select, &[&bigint(before_ms)])?;
    rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

pub(super) fn prune(
    connection: &Connection<'_>,
    before_ms: u64,
) -> Result<Vec<String>, StoreError> {
    let mut pruned = Vec::new();
    for run in prunable(connection, before_ms)? {
        if connection.write(|| prune_run(connection, &run, before_ms))? {
            pruned.push(run);
        }
    }
    Ok(pruned)
}

/// Returns false if the run has had an entry since it was listed.
fn prune_run(connection: &Connection<'_>, run: &str, before_ms: u64) -> Result<bool, StoreError> {
    let Some(mut end) = ChainEnd::lock_if_older(connection, run, before_ms)? else {
        return Ok(false);
    };
    let kept = saved::kept_by_pruning(&saved_state(connection, run)?);
    connection.query("DELETE FROM saved WHERE run = $1", &[&run])?;
    connection.query("DELETE FROM events WHERE run = $1", &[&run])?;
    let record = json!({ "type": PRUNED, "previous": hex::encode(end.hash) });
    end.add(Batch { time_ms: now_ms(), entries: vec![record], saved: kept })?;
    Ok(true)
}
