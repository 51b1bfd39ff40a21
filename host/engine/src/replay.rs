//! Runs recorded hook calls again, with no model and no tool.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tenter_core::{Fault, Hook};
use tenter_sandbox::{Allocation, Compiler, Invocation, Plugin, Sandbox, State};

use crate::journal::SCRUBBED;
use crate::record::{CONFIGURED, Did, HookCall, Setup, digest};
use crate::{Entry, Error, Journal};

/// A replay must not differ because this machine is slower, so it is given this many times the time.
const PATIENCE: NonZeroU32 = NonZeroU32::new(30).expect("it is not zero");

/// One recorded hook call, and whether it came out the same.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Replayed {
    /// Its entry in the journal.
    pub seq: u64,
    /// The plugin's name.
    pub plugin: String,
    /// Where it was asked.
    pub hook: Option<Hook>,
    /// What came of it.
    #[serde(flatten)]
    pub finding: Finding,
}

/// What a replay of one call found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "finding", content = "why", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finding {
    /// The same outcome, writes, notes and fuel.
    Same,
    /// It ran out of time, which depends on the machine, so it was not run again.
    TimedOut,
    /// What differed.
    Different(String),
    /// Why it cannot be run again.
    Unreplayable(String),
}

struct Replay<'a> {
    journal: &'a Journal,
    sandbox: Sandbox,
    setups: Vec<Setup>,
    loaded: HashMap<String, Plugin>,
    /// Every state that a plugin has had, by its digest.
    states: HashMap<String, State>,
}

impl Journal {
    /// Runs each hook call of `run` again, with the bytes, config, state, clock and seed that it had.
    pub async fn replay(&self, run: &str, compiler: Compiler) -> Result<Vec<Replayed>, Error> {
        let sandbox = Sandbox::new(compiler, Some(self.home.join("cache")), Allocation::Pooled)?;
        let states = HashMap::from([(digest(&State::default()), State::default())]);
        let mut replay =
            Replay { journal: self, sandbox, setups: Vec::new(), loaded: HashMap::new(), states };
        let mut found = Vec::new();
        for entry in self.entries(run)? {
            let entry = entry?;
            if entry.body["type"] == CONFIGURED {
                replay.setups = Deserialize::deserialize(&entry.body["plugins"])
                    .map_err(|error| self.damaged(error))?;
                replay.loaded.clear();
            } else if entry.is_sensitive() {
                let (plugin, hook) = (
                    entry.body["plugin"].as_str().unwrap_or_default().to_owned(),
                    Hook::deserialize(&entry.body["hook"]).ok(),
                );
                let finding = replay.call(&entry).await.unwrap_or_else(Finding::Unreplayable);
                found.push(Replayed { seq: entry.seq, plugin, hook, finding });
            }
        }
        Ok(found)
    }
}

impl Replay<'_> {
    async fn call(&mut self, entry: &Entry) -> Result<Finding, String> {
        if entry.is_digested() {
            return Err("only its digests were kept".into());
        }
        let call = HookCall::deserialize(&entry.body)
            .map_err(|error| format!("its record is damaged: {error}"))?;
        let state = self
            .states
            .get(&call.state)
            .cloned()
            .ok_or("the state that it had is not in the record")?;
        self.note_writes(&state, &call.did);
        if matches!(call.did.fault, Some(Fault::Timeout { .. })) {
            return Ok(Finding::TimedOut);
        }
        let input = call.input.input(call.hook).ok_or("its record has no input")?;
        let did = Did::of(
            &self
                .plugin(&call)
                .await?
                .invoke(Invocation::new(&call.scope, state.clone()), input)
                .await,
            &state,
        );
        let (then, now) = (json!(call.did), json!(did));
        let mut keys =
            then.as_object().into_iter().chain(now.as_object()).flat_map(|fields| fields.keys());
        match keys.find(|key| then[key] != now[key]) {
            None => Ok(Finding::Same),
            Some(_) if entry.body.to_string().contains(SCRUBBED) => {
                Err("it was shown a provider's key, which is not kept".into())
            }
            Some(key) if key == "fuel" => Ok(Finding::Different(format!(
                "it spent {} fuel, and now spends {}",
                then[key], now[key]
            ))),
            Some(key) => Ok(Finding::Different(format!("its `{key}` is not the same"))),
        }
    }

    fn note_writes(&mut self, state: &State, did: &Did) {
        if !did.writes.is_empty() {
            let kept = state
                .entries()
                .filter(|(key, _)| !did.writes.contains_key(*key))
                .map(|(key, value)| (key.to_owned(), value.to_owned()));
            let written =
                did.writes.iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?)));
            let after = State::from(kept.chain(written).collect::<BTreeMap<_, _>>());
            self.states.insert(digest(&after), after);
        }
    }

    async fn plugin(&mut self, call: &HookCall) -> Result<&Plugin, String> {
        if !self.loaded.contains_key(&call.plugin) {
            let setup = self
                .setups
                .iter()
                .find(|setup| setup.name == call.plugin)
                .ok_or("its config is not in the record")?;
            let file = Journal::kept_plugin(&self.journal.home, &call.sha256);
            let bytes = fs::read(&file)
                .map_err(|error| format!("{} cannot be read: {error}", file.display()))?;
            let mut limits = setup.limits;
            limits.timeout_ms = limits.timeout_ms.saturating_mul(PATIENCE);
            let plugin = self
                .sandbox
                .load(bytes.into(), limits, &setup.config, &|_| {})
                .await
                .map_err(|error| format!("the plugin {error}"))?;
            self.loaded.insert(call.plugin.clone(), plugin);
        }
        Some(&self.loaded[&call.plugin])
            .filter(|plugin| plugin.digest() == call.sha256)
            .ok_or_else(|| "the kept plugin has other bytes".into())
    }
}
