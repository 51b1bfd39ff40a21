//! Adding to one run's chain.

use sha2::{Digest as _, Sha256};
use tokio_postgres::Row;

use super::connection::Connection;
use crate::chain::{Digest, link};
use crate::error::StoreError;
use crate::store::bigint;
use crate::{Batch, NewRun, Saved, saved_digest};

/// The end of one run's chain. Its row stays locked until the transaction ends.
pub(super) struct ChainEnd<'a> {
    connection: &'a Connection<'a>,
    run: &'a str,
    /// The number of the last entry, or 0 if there is none.
    pub(super) seq: i64,
    pub(super) hash: Digest,
}

impl<'a> ChainEnd<'a> {
    /// Locks the chain of `run`, which begins at `time_ms` if it is new.
    pub(super) fn lock(
        connection: &'a Connection<'a>,
        NewRun { id, workspace, front_end }: &'a NewRun,
        time_ms: u64,
    ) -> Result<Self, StoreError> {
        const BEGIN_RUN: &str = "
            INSERT INTO runs (id, started_ms, workspace, front_end, seq, hash, last_ms, last_type, needs_seal)
            VALUES ($1, $2, $3, $4, 0, $5, $2, '', false) ON CONFLICT (id) DO NOTHING";
        loop {
            if let Some(end) = Self::lock_if_older(connection, id, u64::MAX)? {
                return Ok(end);
            }
            let no_hash = Digest::default();
            connection
                .query(BEGIN_RUN, &[id, &bigint(time_ms), workspace, front_end, &&no_hash[..]])?;
        }
    }

    /// Locks the chain of `run`, if there is one and it was last written before `before_ms`.
    pub(super) fn lock_if_older(
        connection: &'a Connection<'a>,
        run: &'a str,
        before_ms: u64,
    ) -> Result<Option<Self>, StoreError> {
        const LOCK: &str = "SELECT seq, hash FROM runs WHERE id = $1 AND last_ms <= $2 FOR UPDATE";
        let latest = bigint(before_ms.saturating_sub(1));
        let Some(row) = connection.query(LOCK, &[&run, &latest])?.pop() else { return Ok(None) };
        Ok(Some(Self { connection, run, seq: row.try_get(0)?, hash: digest_in(&row, 1)? }))
    }

    /// The run's saved state, and the end of its last entry's body, in one round trip.
    fn saved_and_last_body(&self) -> Result<(Saved, Option<String>), StoreError> {
        const BOTH: &str = "
            SELECT key, value FROM saved WHERE run = $1
            UNION ALL SELECT NULL, right(body, 100) FROM events WHERE run = $1 AND seq = $2";
        let (mut saved, mut last_body) = (Saved::new(), None);
        for row in self.connection.query(BOTH, &[&self.run, &self.seq])? {
            match row.try_get(0)? {
                Some(key) => saved.push((key, row.try_get(1)?)),
                None => last_body = row.try_get(1)?,
            }
        }
        Ok((saved, last_body))
    }

    pub(super) fn add(&mut self, mut batch: Batch) -> Result<(), StoreError> {
        // One statement, since each one more is a round trip while the run is locked.
        const ADD: &str = "
            WITH added AS (
                INSERT INTO events
                SELECT $1::text, $2::bigint + place, $3::bigint, type, body, hash
                FROM unnest($4::text[], $5::text[], $6::bytea[]) WITH ORDINALITY AS new (type, body, hash, place)
            ), state AS (
                INSERT INTO saved SELECT $1, key, value FROM unnest($7::text[], $8::text[]) AS new (key, value)
                ON CONFLICT (run, key) DO UPDATE SET value = excluded.value
            )
            UPDATE runs
            SET seq = $2 + cardinality($4), hash = $6[cardinality($4)], last_ms = $3,
                last_type = $4[cardinality($4)], needs_seal = true
            WHERE id = $1 AND cardinality($4) > 0";
        let (saved, last_body) = self.saved_and_last_body()?;
        saved_digest::add_to(&mut batch, &saved, last_body.as_deref());
        let (seq_before, time_ms) = (self.seq, bigint(batch.time_ms));
        let (mut kinds, mut bodies, mut hashes) = (Vec::new(), Vec::new(), Vec::new());
        for entry in &batch.entries {
            let (kind, body) = (entry["type"].as_str().unwrap_or_default(), entry.to_string());
            self.seq += 1;
            self.hash =
                link(&self.hash, &Sha256::digest(&body).into(), self.seq, self.run, time_ms, kind);
            kinds.push(kind);
            bodies.push(body);
            hashes.push(self.hash.to_vec());
        }
        let (keys, values): (Vec<&String>, Vec<&String>) =
            batch.saved.iter().map(|(key, value)| (key, value)).unzip();
        let added = self.connection.query(
            ADD,
            &[&self.run, &seq_before, &time_ms, &kinds, &bodies, &hashes, &keys, &values],
        );
        added.map(drop)
    }
}

pub(super) fn saved_state(connection: &Connection<'_>, run: &str) -> Result<Saved, StoreError> {
    let rows = connection.query("SELECT key, value FROM saved WHERE run = $1", &[&run])?;
    rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
}

/// The digest in a column. One that is absent or of another length reads as zeros, which match no hash.
pub(super) fn digest_in(row: &Row, column: usize) -> Result<Digest, StoreError> {
    let bytes: Option<&[u8]> = row.try_get(column)?;
    Ok(bytes.and_then(|bytes| bytes.try_into().ok()).unwrap_or_default())
}
