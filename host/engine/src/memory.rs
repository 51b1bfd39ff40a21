//! What a run builds up, and how the journal saves it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tenter_core::{Hook, Taint};
use tenter_sandbox::State;

use crate::Facts;
use crate::repeats::Streak;
use crate::scope::Past;

const KEY: &str = "run";

/// A plugin's hooks and its tools keep separate state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Side {
    /// All its hooks.
    Hooks,
    /// All its tools.
    Tools,
}

impl Side {
    /// By name, so that state finds its plugin again in a config whose order has changed.
    fn key(self, plugin: &str) -> String {
        match self {
            Self::Hooks => format!("hooks/{plugin}"),
            Self::Tools => format!("tools/{plugin}"),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    pub(crate) taint: Taint,
    /// Labelled, and waiting for the model's next request.
    pub(crate) notes: Vec<String>,
    pub(crate) counts: Counts,
    /// What a person has allowed for the rest of the run.
    pub(crate) remembered: Arc<BTreeSet<String>>,
    /// The digest of the config's last entry in the journal.
    pub(crate) configured: String,
    #[serde(skip)]
    pub(crate) past: Option<Past>,
    #[serde(skip)]
    pub(crate) facts: Facts,
    #[serde(skip)]
    states: BTreeMap<String, State>,
    #[serde(skip)]
    unsaved_states: BTreeSet<String>,
    /// The fields above that are not skipped, as they were last saved.
    #[serde(skip)]
    saved: String,
}

/// What starts again with each prompt.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Counts {
    /// Retries granted in a row at each hook point.
    pub(crate) retries: BTreeMap<Hook, u32>,
    pub(crate) streak: Streak,
    pub(crate) reflections: u32,
}

impl Memory {
    pub(crate) fn restore(saved: Vec<(String, String)>) -> serde_json::Result<Self> {
        let mut saved: BTreeMap<String, String> = saved.into_iter().collect();
        let mut memory: Self = serde_json::from_str(saved.remove(KEY).as_deref().unwrap_or("{}"))?;
        for (key, value) in saved {
            memory.states.insert(key, serde_json::from_str(&value)?);
        }
        Ok(memory)
    }

    /// The keys and values that have changed since the last time.
    pub(crate) fn take_unsaved(&mut self) -> Vec<(String, String)> {
        let states = std::mem::take(&mut self.unsaved_states).into_iter();
        let mut unsaved: Vec<_> =
            states.map(|key| (key.clone(), json(&self.states[&key]))).collect();
        let now = json(self);
        if now != self.saved {
            self.saved.clone_from(&now);
            unsaved.push((KEY.into(), now));
        }
        unsaved
    }

    pub(crate) fn state(&self, side: Side, plugin: &str) -> State {
        self.states.get(&side.key(plugin)).cloned().unwrap_or_default()
    }

    pub(crate) fn keep_state(&mut self, side: Side, plugin: &str, state: State) {
        let key = side.key(plugin);
        if self.states.get(&key).map_or(!state.is_empty(), |old| *old != state) {
            self.unsaved_states.insert(key.clone());
            self.states.insert(key, state);
        }
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
