//! Forgets old runs, and says so in the chain.

use std::collections::HashSet;

use rusqlite::{Connection, TransactionBehavior, params};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::pieces::{self, Digest};
use super::{Journal, JournalError, Trouble};
use crate::now_ms;

pub(super) const PRUNED: &str = "pruned";

impl Journal {
    /// Removes all that runs said and did, if their last event was before `before_ms` and no process has them.
    ///
    /// Their taint and each entry's time, type and digest stay, so that the chain and its heads still verify. Gives the runs' ids.
    pub fn prune(&self, before_ms: u64) -> Result<Vec<String>, JournalError> {
        const OLD: &str = "SELECT id, owner FROM runs WHERE (SELECT time_ms FROM events WHERE run = id ORDER BY seq DESC LIMIT 1) < ?";
        self.with(|mut connection| {
            let journal = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let old: Vec<(String, Option<String>)> = journal
                .prepare(OLD)?
                .query_map([before_ms as i64], |row| row.try_into())?
                .collect::<Result<_, _>>()?;
            let mut pruned = Vec::new();
            for (run, owner) in old {
                if !self.is_owned(owner.as_deref())? {
                    empty(&journal, &run)?;
                    self.add_entries(
                        &journal,
                        &run,
                        now_ms() as i64,
                        vec![json!({ "type": PRUNED })],
                    )?;
                    pruned.push(run);
                }
            }
            if pruned.is_empty() {
                return Ok(pruned);
            }
            drop_unused_pieces(&journal)?;
            journal.commit()?;
            // Otherwise the text would stay in free pages and in the log.
            connection.execute_batch("VACUUM")?;
            let is_busy =
                connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
            if is_busy { Err(Trouble::StillRead) } else { Ok(pruned) }
        })
    }
}

fn empty(journal: &Connection, run: &str) -> Result<(), Trouble> {
    let mut select =
        journal.prepare("SELECT seq, body FROM events WHERE run = ? AND body IS NOT NULL")?;
    let digests = select.query_map([run], |row| {
        Ok((row.get::<_, i64>(0)?, Digest::from(Sha256::digest(row.get::<_, String>(1)?))))
    })?;
    for (seq, digest) in digests.collect::<Result<Vec<_>, _>>()? {
        journal.execute(
            "UPDATE events SET body = NULL, digest = ? WHERE seq = ?",
            params![digest, seq],
        )?;
    }
    // Another agent may go on with the session, and its model still holds what tainted it.
    journal.execute("DELETE FROM saved WHERE run = ? AND key != 'run'", [run])?;
    journal.execute(
        "UPDATE saved SET value = json_object('taint', value -> 'taint') WHERE run = ?",
        [run],
    )?;
    journal.execute("DELETE FROM runs WHERE id = ?", [run])?;
    Ok(())
}

fn drop_unused_pieces(journal: &Connection) -> Result<(), Trouble> {
    let mut used = HashSet::new();
    for body in journal
        .prepare("SELECT body FROM events WHERE body IS NOT NULL")?
        .query_map([], |row| row.get::<_, String>(0))?
    {
        pieces::each_string(&mut serde_json::from_str::<Value>(&body?)?, &mut |text| {
            pieces::walk(journal, text, |digest, _| used.insert(digest))
        })?;
    }
    let all: Vec<Digest> = journal
        .prepare("SELECT digest FROM pieces")?
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    for digest in all.iter().filter(|digest| !used.contains(*digest)) {
        journal.execute("DELETE FROM pieces WHERE digest = ?", [digest])?;
    }
    Ok(())
}
