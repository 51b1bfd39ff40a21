//! Checks the hash chain.

use std::collections::{BTreeMap, HashSet};

use rusqlite::{Connection, Row};
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::pieces::{self, Digest, hex};
use super::prune::PRUNED;
use super::write::link;
use super::{Journal, JournalError, Trouble};

/// What a check of the chain found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// How many entries, from the first, are sound.
    pub events: u64,
    /// The hash of the last of those. Keep it elsewhere, to check against later.
    pub head: String,
    /// The runs that have been pruned.
    pub pruned: Vec<String>,
    /// The first thing that is wrong.
    pub flaw: Option<Flaw>,
}

/// Where the chain is broken.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Flaw {
    /// The number of the first bad entry.
    pub seq: u64,
    /// Its run, if that is known.
    pub run_id: Option<String>,
    /// What is wrong with it.
    pub problem: &'static str,
}

#[derive(Default)]
struct Walk {
    count: u64,
    hash: Digest,
    sound_pieces: HashSet<Digest>,
    /// For each run, its first entry with no body that no `pruned` entry has owned up to yet.
    emptied: BTreeMap<String, u64>,
    /// Runs that have a body, other than that of a `pruned` entry.
    whole: HashSet<String>,
    pruned: Vec<String>,
}

impl Journal {
    /// Checks every entry. `kept_head` is a head from an earlier check, which the chain must still pass through.
    ///
    /// Without one, this shows damage, and not the work of someone who can write the file.
    pub fn verify(&self, kept_head: Option<&str>) -> Result<Verified, JournalError> {
        self.with(|mut connection| {
            let journal = connection.transaction()?;
            let mut select = journal.prepare("SELECT seq, run, time_ms, type, body, digest, hash FROM events ORDER BY seq")?;
            let (mut rows, mut walk, mut flaw) = (select.query([])?, Walk::default(), None);
            let is_kept = |walk: &Walk| kept_head.is_none_or(|head| head.trim().eq_ignore_ascii_case(&hex(&walk.hash)));
            let mut passed_head = is_kept(&walk);
            while let Some(row) = rows.next()? {
                if let Some(problem) = walk.step(&journal, row).unwrap_or(Some("it cannot be read, or a long text of it has changed")) {
                    flaw = Some(Flaw { seq: walk.count + 1, run_id: row.get(1).ok(), problem });
                    break;
                }
                passed_head = passed_head || is_kept(&walk);
            }
            let emptied = walk.emptied.iter().min_by_key(|(_, seq)| **seq).filter(|_| flaw.is_none());
            let emptied = emptied.map(|(run, seq)| Flaw { seq: *seq, run_id: Some(run.clone()), problem: "its body is gone, and no pruning is recorded" });
            let problem = "the given head is not in the chain, so the end was cut off or the chain written anew";
            let cut = (!passed_head).then_some(Flaw { seq: walk.count + 1, run_id: None, problem });
            Ok(Verified { events: walk.count, head: hex(&walk.hash), pruned: walk.pruned, flaw: flaw.or(emptied).or(cut) })
        })
    }
}

impl Walk {
    fn step(
        &mut self,
        journal: &Connection,
        row: &Row<'_>,
    ) -> Result<Option<&'static str>, Trouble> {
        let (seq, run, time_ms, kind, body, digest, hash): (
            i64,
            String,
            i64,
            String,
            Option<String>,
            Option<Digest>,
            Digest,
        ) = row.try_into()?;
        if seq as u64 != self.count + 1 {
            return Ok(Some("it is missing"));
        }
        let digest =
            body.as_ref().map_or(digest.unwrap_or_default(), |body| Sha256::digest(body).into());
        if link(&self.hash, &digest, seq, &run, time_ms, &kind) != hash {
            return Ok(Some("it was changed or moved"));
        }
        match body {
            None => _ = self.emptied.entry(run).or_insert(seq as u64),
            Some(_) if kind == PRUNED && self.whole.contains(&run) => {
                return Ok(Some(
                    "it says that its run was pruned, and only a part of that is gone",
                ));
            }
            Some(_) if kind == PRUNED => {
                self.emptied.remove(&run);
                self.pruned.push(run);
            }
            Some(body) => {
                self.whole.insert(run);
                pieces::each_string(&mut serde_json::from_str::<Value>(&body)?, &mut |text| {
                    pieces::walk(journal, text, |digest, _| self.sound_pieces.insert(digest))
                })?;
            }
        }
        (self.count, self.hash) = (self.count + 1, hash);
        Ok(None)
    }
}
