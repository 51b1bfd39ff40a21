//! What a plugin keeps between calls.

use std::collections::BTreeMap;
use std::sync::Arc;

/// What an entry costs beside its text, so that a flood of empty ones is bounded too.
pub(crate) const ENTRY_OVERHEAD: usize = 64;

/// One plugin's keys and values in one run. A clone is a cheap snapshot.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct State {
    entries: Arc<BTreeMap<String, Arc<str>>>,
    bytes: usize,
}

impl State {
    /// The value kept under `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(AsRef::as_ref)
    }

    /// Sets or removes `key`, and gives the size of the whole state.
    pub(crate) fn set(&mut self, key: String, value: Option<String>) -> usize {
        let cost = |value: &str| ENTRY_OVERHEAD + key.len() + value.len();
        let entries = Arc::make_mut(&mut self.entries);
        self.bytes -= entries.remove(&key).as_deref().map_or(0, cost);
        if let Some(value) = value {
            self.bytes += cost(&value);
            entries.insert(key, value.into());
        }
        self.bytes
    }
}
