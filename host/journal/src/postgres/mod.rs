//! The store that many replicas share. Each run has a chain of its own, and a chain of seals covers
//! the ends of those.

mod connection;
mod ledger;
mod prune;
mod read;
mod seals;
mod verify;
mod write;

use std::path::PathBuf;

use tokio_postgres::Config;
use tokio_postgres::config::Host;

use self::connection::{Connection, LONG_WAIT, Pool, SHORT_WAIT, with_causes};
use crate::error::StoreError;
use crate::ledger::Database;
use crate::store::{Entries, EntryQuery, LocalStore, Page, PrunedRuns, Store, StoredRun};
use crate::{Entry, JournalError, LazyEntry, RunHeader, Verified};

const FORMAT: u32 = 1;

pub(crate) struct PostgresStore {
    pool: Pool,
    /// The database's host and name, for messages. The URL itself can hold a password.
    location: PathBuf,
}

impl PostgresStore {
    pub(crate) fn connect(url: &str) -> Result<Self, JournalError> {
        // The driver has no `verify-full`, and its `require` verifies in full here.
        let url = url.trim().replace("sslmode=verify-full", "sslmode=require");
        let unparsed = |error| with_causes(error).at("at the database URL".as_ref());
        let mut config: Config = url.parse().map_err(unparsed)?;
        if config.get_application_name().is_none() {
            config.application_name("tenter");
        }
        let host = match config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        };
        let name = config.get_dbname().unwrap_or_default();
        let location = PathBuf::from(format!("postgres://{host}/{name}"));

        let pool = Pool::new(config).map_err(|error| error.at(&location))?;
        let found = pool.with(SHORT_WAIT, format).map_err(|error| error.at(&location))?;
        if found > FORMAT {
            return Err(JournalError::Newer { path: location, found, known: FORMAT });
        }
        Ok(Self { pool, location })
    }

    pub(crate) fn location(&self) -> PathBuf {
        self.location.clone()
    }

    /// Runs `work` for a command or a page.
    fn read<T>(
        &self,
        work: impl FnOnce(&Connection<'_>) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.pool.with(LONG_WAIT, |connection| {
            work(connection).map_err(|error| match format(connection) {
                Ok(0) => StoreError::Other("it has no journal; `tenter serve` makes one".into()),
                _ => error,
            })
        })
    }
}

/// The format of the database's journal, which is 0 if it has none.
fn format(connection: &Connection<'_>) -> Result<u32, StoreError> {
    // Unlike `to_regclass`, a query of the catalog sees a table that another replica has just made.
    const HAS_TABLE: &str = "
        SELECT 1 FROM pg_tables
        WHERE tablename = 'journal_format' AND schemaname = ANY (current_schemas(false))";
    if connection.query(HAS_TABLE, &[])?.is_empty() {
        return Ok(0);
    }
    let row = connection.query("SELECT version FROM journal_format", &[])?.pop();
    Ok(row.map_or(Ok(0), |row| row.try_get::<_, i64>(0))? as u32)
}

impl Store for PostgresStore {
    fn as_local(&self) -> Result<&dyn LocalStore, StoreError> {
        Err(StoreError::NotLocal)
    }

    fn as_database(&self) -> &dyn Database {
        self
    }

    fn runs(&self, only: Option<&str>) -> Result<Vec<StoredRun>, StoreError> {
        self.read(|connection| read::runs(connection, only))
    }

    fn run_ids_from(&self, start: &str, limit: u32) -> Result<Vec<String>, StoreError> {
        self.read(|connection| read::run_ids_from(connection, start, limit))
    }

    fn entries(
        &self,
        run: &str,
        after_seq: u64,
        skipped_types: &[&str],
    ) -> Result<Entries<'_>, StoreError> {
        Ok(read::entries(self, run, after_seq, skipped_types))
    }

    fn page_of_runs(&self, since_ms: u64, cursor: i64) -> Result<Page<RunHeader>, StoreError> {
        self.read(|connection| read::page_of_runs(connection, since_ms, cursor))
    }

    fn page_of_entries(
        &self,
        query: &EntryQuery<'_>,
        cursor: i64,
    ) -> Result<Page<LazyEntry>, StoreError> {
        self.read(|connection| read::page_of_entries(connection, query, cursor))
    }

    fn entry(&self, run: &str, seq: u64) -> Result<Option<Entry>, StoreError> {
        self.read(|connection| read::entry(connection, run, seq))
    }

    fn verify(&self, kept_head: Option<&str>) -> Result<Verified, StoreError> {
        // With a role that can only read, the head is as old as the servers' last seal.
        let _ = self.seal();
        self.read(|connection| connection.snapshot(|| verify::verify(connection, kept_head)))
    }

    fn verify_run(&self, run: &str) -> Result<Verified, StoreError> {
        self.read(|connection| connection.snapshot(|| verify::verify_run(connection, run)))
    }

    fn prunable(&self, before_ms: u64) -> Result<Vec<String>, StoreError> {
        self.read(|connection| prune::prunable(connection, before_ms))
    }

    fn prune(&self, before_ms: u64) -> Result<PrunedRuns, StoreError> {
        let ids = self.read(|connection| prune::prune(connection, before_ms))?;
        Ok(PrunedRuns { ids, erasure_pending: false })
    }
}
