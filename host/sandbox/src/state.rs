//! What a plugin keeps between calls.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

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

    /// Every key and value.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|(key, value)| (&**key, &**value))
    }

    /// Whether nothing is kept.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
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

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.entries.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BTreeMap::deserialize(deserializer).map(Self::from)
    }
}

impl From<BTreeMap<String, String>> for State {
    fn from(entries: BTreeMap<String, String>) -> Self {
        let mut state = Self::default();
        for (key, value) in entries {
            state.set(key, Some(value));
        }
        state
    }
}
