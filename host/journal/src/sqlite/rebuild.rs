//! Fills a new journal with what can be read of a damaged one.

use std::collections::{BTreeSet, HashMap, HashSet};

use rusqlite::Connection;
use tenter_core::Event;

use super::chain::{self, Body, ChainEnd, Digest, EventRow};
use super::pieces::{self, Piece};
use super::pruning_marks::MARKS_RUN;
use super::salvage::DamagedCopy;
use super::taint_files::TaintFiles;
use super::{health, verify, write};
use crate::entry::{PRUNED, STATE_SAVED};
use crate::error::StoreError;
use crate::saved::{self, RUN_KEY};

/// The front end of a run whose entries were kept and whose row was lost.
const UNKNOWN_FRONT_END: &str = "unknown";

/// Copies everything that is sound from `old` to the empty journal `new`, and sees to it that no
/// run's taint is lowered.
pub(super) fn rebuild(
    old: &DamagedCopy,
    new: &Connection,
    taint_files: &TaintFiles,
) -> Result<(), StoreError> {
    copy_runs(old, new)?;
    copy_pieces(old, new)?;
    let used_pieces = copy_events(old, new, taint_files)?;
    delete_other_pieces(new, &used_pieces)?;
    copy_saved(old, new, taint_files)?;
    // A run goes on from what is left of its state, though its entries tell of another.
    let mut chain = ChainEnd::find(new)?;
    for run in verify::changed_states(new)?.into_iter().filter_map(|flaw| flaw.run_id) {
        chain.add_record(&run, STATE_SAVED)?;
    }
    #[cfg(feature = "service")]
    super::ledger::salvage(old, new)?;

    if !taint_files.are_complete() {
        // An older Tenter wrote this journal, so its `saved` table was the only copy of the taint.
        if health::check_integrity(old.connection(), "integrity_check(saved)").is_err() {
            taint_runs_without_saved_taint(new, taint_files)?;
            taint_files.taint_unknown_runs()?;
        }
        taint_files.mark_complete()?;
    }
    Ok(())
}

/// The owner is copied too, so that a live process keeps its claim.
fn copy_runs(old: &DamagedCopy, new: &Connection) -> Result<(), StoreError> {
    type RunRow = (String, i64, String, String, Option<String>);
    old.scan(
        "runs",
        "id, started_ms, workspace, front_end, owner",
        |row| RunRow::try_from(row),
        |(id, started_ms, workspace, front_end, owner)| {
            write::insert_run(new, &id, started_ms as u64, &workspace, &front_end, owner.as_deref())
        },
    )
}

fn copy_pieces(old: &DamagedCopy, new: &Connection) -> Result<(), StoreError> {
    type PieceRow = (Option<Digest>, String);
    // The digest is worked out again. A changed piece gets a new one, which no entry refers to.
    old.scan(
        "pieces",
        "before, text",
        |row| PieceRow::try_from(row),
        |(before, text)| Piece::new(before, &text).insert(new).map(drop),
    )
}

/// Calls `keep` with each readable row of `events`, apart from those that fail their hash.
///
/// The first row after a gap cannot be checked, since the hash before it is lost, and is kept.
fn scan_events(
    old: &DamagedCopy,
    mut keep: impl FnMut(EventRow) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    let mut previous_seq = 0;
    // The previous row's hash as stored and as worked out. They differ if that row was damaged.
    let mut previous_hashes = [Digest::default(); 2];
    old.scan("events", chain::COLUMNS, EventRow::read, |row| {
        let expected = previous_hashes.map(|previous| row.expected_hash(&previous));
        let follows_gap = row.seq.checked_sub(1) != Some(previous_seq);
        previous_seq = row.seq;
        previous_hashes = [row.hash, expected[0]];
        if follows_gap || expected.contains(&row.hash) { keep(row) } else { Ok(()) }
    })
}

/// Copies the entries into a new chain, and returns the pieces that they use.
///
/// Up to the first lost entry, each gets the number and hash that it had, so a head from there still verifies.
fn copy_events(
    old: &DamagedCopy,
    new: &Connection,
    taint_files: &TaintFiles,
) -> Result<HashSet<Digest>, StoreError> {
    let mut last_pruned_record = HashMap::new();
    let mut runs_with_bodies = HashSet::new();
    scan_events(old, |row| {
        match row.body {
            Body::Stored(_) if row.kind == PRUNED => {
                last_pruned_record.insert(row.run, row.seq);
            }
            Body::Stored(_) => {
                runs_with_bodies.insert(row.run);
            }
            Body::Emptied(_) => {}
        }
        Ok(())
    })?;

    let mut chain = ChainEnd::find(new)?;
    let mut used_pieces = HashSet::new();
    let mut lost_pruned_record = BTreeSet::new();
    scan_events(old, |row| {
        let EventRow { seq, run, time_ms, kind, mut body, .. } = row;
        let is_pruned = last_pruned_record.get(&run).is_some_and(|record| seq < *record);
        match &body {
            // This also finishes a prune that was cut short.
            _ if is_pruned => body = Body::Emptied(body.digest()),
            // No `pruned` record could explain this row, since its run has bodies too.
            Body::Emptied(_) if runs_with_bodies.contains(&run) => return Ok(()),
            Body::Emptied(_) => {
                lost_pruned_record.insert(run.clone());
            }
            Body::Stored(_) if kind == PRUNED || kind == STATE_SAVED => {}
            Body::Stored(text) => {
                match pieces::check(new, text, &mut used_pieces) {
                    Err(StoreError::Damaged(_) | StoreError::TooDeep) => return Ok(()),
                    checked => checked?,
                }
                if kind == "taint_raised"
                    && let Ok(Event::TaintRaised(taint)) = serde_json::from_str(text)
                {
                    taint_files.raise(&run, taint)?;
                }
                let workspace = write::UNKNOWN_WORKSPACE;
                write::insert_run(new, &run, time_ms as u64, workspace, UNKNOWN_FRONT_END, None)?;
            }
        }
        chain.add_row(run, time_ms, kind, body)
    })?;
    for run in lost_pruned_record {
        chain.add_record(&run, PRUNED)?;
    }
    Ok(used_pieces)
}

/// A piece that no entry uses may lack the pieces before it, and a writer would take those for granted.
fn delete_other_pieces(new: &Connection, used: &HashSet<Digest>) -> Result<(), StoreError> {
    let mut select = new.prepare("SELECT digest FROM pieces")?;
    let all: Vec<Digest> = select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let mut delete = new.prepare("DELETE FROM pieces WHERE digest = ?")?;
    for digest in all.iter().filter(|digest| !used.contains(*digest)) {
        delete.execute([digest])?;
    }
    Ok(())
}

fn copy_saved(
    old: &DamagedCopy,
    new: &Connection,
    taint_files: &TaintFiles,
) -> Result<(), StoreError> {
    type SavedRow = (String, String, Vec<u8>);
    let has_second_copy = taint_files.are_complete();
    old.scan(
        "saved",
        "run, key, CAST(value AS BLOB)",
        |row| SavedRow::try_from(row),
        |(run, key, value)| {
            if run == MARKS_RUN {
                return Ok(());
            }
            let value = String::from_utf8(value).unwrap_or_default();
            if key == RUN_KEY {
                match saved::parse_taint(&value) {
                    Ok(taint) => taint_files.raise(&run, taint)?,
                    Err(_) if has_second_copy => {}
                    Err(_) => taint_files.raise(&run, saved::full_taint())?,
                }
            }
            match health::check_saved_value(&key, &value) {
                Ok(()) => write::save(new, &run, &key, &value),
                Err(_) => Ok(()),
            }
        },
    )
}

/// Fully taints each run that is known by its row or its entries, and whose saved taint was lost.
fn taint_runs_without_saved_taint(
    new: &Connection,
    taint_files: &TaintFiles,
) -> Result<(), StoreError> {
    let mut select = new.prepare(
        "SELECT id FROM runs UNION SELECT run FROM events EXCEPT SELECT run FROM saved WHERE key = ?",
    )?;
    for run in select.query_map([RUN_KEY], |row| row.get::<_, String>(0))? {
        taint_files.raise(&run?, saved::full_taint())?;
    }
    Ok(())
}
