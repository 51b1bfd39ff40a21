//! What a place that stores runs must be able to do. A new kind of store implements [`Store`].

use std::ops::Range;

use serde_json::Value;

use crate::error::StoreError;
use crate::{Bookmark, Entry, LazyEntry, RunHeader, Saved, Verified, Written};

/// What the journal needs to know to begin a run.
#[derive(Debug, Clone)]
pub struct NewRun {
    /// The run's id.
    pub id: String,
    /// The folder that the run works in. It can be resumed only from there.
    pub workspace: String,
    /// The front end that begins the run, such as `cli`.
    pub front_end: String,
}

/// What one transaction adds to a run. After a crash, the journal has all of it or none.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    /// The time that every entry of the batch is given, in milliseconds since 1970.
    pub time_ms: u64,
    /// The entries to add. Each is a JSON object with a `type`.
    pub entries: Vec<Value>,
    /// The saved state that has changed. Keys that are not listed keep their values.
    pub saved: Saved,
}

/// A request to become the only writer of a run.
pub(crate) struct Claim<'a> {
    pub(crate) run: &'a str,
    pub(crate) workspace: &'a str,
    /// The front end to begin the run with if it does not exist. With `None`, it has to exist.
    pub(crate) start_as: Option<&'a str>,
}

/// A batch, and what happens to the run's claim in the same transaction.
pub(crate) struct Append<'a> {
    pub(crate) run: &'a str,
    /// Set for the first batch of a run that is not stored yet. That batch creates and claims the run.
    pub(crate) create: Option<&'a NewRun>,
    /// The entries and saved state, already checked and scrubbed of secrets.
    pub(crate) batch: Batch,
    /// Whether to release the claim after the batch.
    pub(crate) release: bool,
}

/// What a store knows about a run without reading all its entries.
pub(crate) struct StoredRun {
    pub(crate) id: String,
    pub(crate) started_ms: u64,
    pub(crate) workspace: String,
    pub(crate) front_end: String,
    /// Whether a live process holds the run's claim.
    pub(crate) is_claimed: bool,
    /// Whether the run has a `run_started` entry.
    pub(crate) has_start_event: bool,
    /// The run's first `message_accepted` entry, if it has one that can be read.
    pub(crate) first_message: Option<Value>,
    /// The run's last entry, if that is a `run_finished` that can be read.
    pub(crate) finished: Option<Value>,
}

/// Entries in order. Each is read only when it is reached, since one can hold a whole conversation.
pub(crate) type Entries<'a> =
    Box<dyn Iterator<Item = Result<Entry, StoreError>> + Send + Sync + 'a>;

/// Which entries a scan reads.
pub(crate) struct EntryQuery<'a> {
    pub(crate) run: &'a str,
    pub(crate) period_ms: Range<u64>,
    pub(crate) types: &'a [&'a str],
}

/// One part of a long list. An item that cannot be read is an error in its place.
pub(crate) struct Page<T> {
    pub(crate) items: Vec<Result<T, StoreError>>,
    /// The cursor from which to read the next page, if there may be one. The first cursor is 0.
    pub(crate) next: Option<i64>,
}

/// What only a store on this machine can do: know when a process ends, and order all runs' entries.
///
/// A run has at most one claim. A claim ends when it is released or when its process ends.
pub(crate) trait LocalStore {
    /// Claims a run, and returns its saved state. The state of a pruned run is what pruning left.
    ///
    /// It fails with `Busy` if the run is claimed, even through this same store, with `Elsewhere` if
    /// the run has another workspace, and with `NoSuchRun`.
    fn claim(&self, claim: Claim<'_>) -> Result<Saved, StoreError>;

    /// Adds a batch in one transaction. It fails, and adds nothing, unless this store holds the claim.
    fn append(&self, append: Append<'_>) -> Result<(), StoreError>;

    /// Ends this store's claim on `run`, if it holds one. A run with no entries is then forgotten.
    fn release(&self, run: &str);

    /// The entries of all runs that have the type `kind` and are numbered above `after_seq`.
    fn entries_of_type(&self, kind: &str, after_seq: u64) -> Result<Entries<'_>, StoreError>;

    /// See [`Journal::written_after`](crate::Journal::written_after).
    fn written_after(
        &self,
        bookmark: &mut Bookmark,
        skipped_types: &[&str],
    ) -> Result<Vec<Written>, StoreError>;
}

/// Runs, their entries and their saved state, shared by any number of threads and processes.
pub(crate) trait Store: Send + Sync {
    /// The same store, if it is on this machine.
    fn as_local(&self) -> Result<&dyn LocalStore, StoreError>;

    /// The same store, as the ledger writes to it.
    #[cfg(feature = "service")]
    fn as_database(&self) -> &dyn crate::ledger::Database;

    /// The run `only`, or else every run, the newest first.
    fn runs(&self, only: Option<&str>) -> Result<Vec<StoredRun>, StoreError>;

    /// The first `limit` run ids, in sorted order, that are not less than `start`.
    fn run_ids_from(&self, start: &str, limit: u32) -> Result<Vec<String>, StoreError>;

    /// The entries of `run` that are numbered above `after_seq`, apart from those of `skipped_types`.
    fn entries(
        &self,
        run: &str,
        after_seq: u64,
        skipped_types: &[&str],
    ) -> Result<Entries<'_>, StoreError>;

    /// One page of the runs whose last entry was written at or after `since_ms`, the oldest first.
    fn page_of_runs(&self, since_ms: u64, cursor: i64) -> Result<Page<RunHeader>, StoreError>;

    /// One page of the entries that `query` names, in order.
    fn page_of_entries(
        &self,
        query: &EntryQuery<'_>,
        cursor: i64,
    ) -> Result<Page<LazyEntry>, StoreError>;

    /// The entry of `run` with the number `seq`, or `None` if there is none or it is pruned.
    fn entry(&self, run: &str, seq: u64) -> Result<Option<Entry>, StoreError>;

    /// Checks the hash chain, and that it passes through `kept_head` if one is given.
    fn verify(&self, kept_head: Option<&str>) -> Result<Verified, StoreError>;

    /// Checks the entries of one run.
    fn verify_run(&self, run: &str) -> Result<Verified, StoreError>;

    /// The ids of the unclaimed runs whose last entry was written before `before_ms`.
    fn prunable(&self, before_ms: u64) -> Result<Vec<String>, StoreError>;

    /// Removes the content of the [prunable](Self::prunable) runs, and keeps their taint.
    fn prune(&self, before_ms: u64) -> Result<PrunedRuns, StoreError>;
}

/// What [`Store::prune`] did.
pub(crate) struct PrunedRuns {
    pub(crate) ids: Vec<String>,
    /// Whether the store could not yet erase its last copy of the removed text.
    pub(crate) erasure_pending: bool,
}

/// A time or a count as a database holds it. One that is too large becomes the largest.
pub(crate) fn bigint(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
