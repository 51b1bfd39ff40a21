//! The full record of a hook call: all that it depended on, and all that came of it.
//!
//! It holds what a later hook may have redacted, so it goes to the journal and to no observer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tenter_core::{Effect, Fault, Hook, Outcome, Region, ToolCall};
use tenter_sandbox::{Change, Input, Limits, Report, Scope, State, Subject};

use crate::plugin::Plugin;
use crate::{Engine, PluginInfo};

pub(crate) const HOOK_CALLED: &str = "hook_called";
pub(crate) const CONFIGURED: &str = "configured";

/// The `[journal]` table.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    hooks: Detail,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Detail {
    #[default]
    Full,
    Digests,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct HookCall {
    pub(crate) plugin: String,
    pub(crate) sha256: String,
    pub(crate) hook: Hook,
    pub(crate) scope: Scope,
    /// The digest of its state before the call. The state itself follows from the writes before it.
    pub(crate) state: String,
    pub(crate) input: Shown,
    pub(crate) did: Did,
}

/// An [`Input`] that owns its parts.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Shown {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) text: String,
    #[serde(skip_serializing_if = "is_default")]
    regions: Vec<Region>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) call: Option<ToolCall>,
    #[serde(skip_serializing_if = "is_default")]
    effects: Vec<Effect>,
    #[serde(skip_serializing_if = "is_default")]
    call_metadata: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) metadata: String,
    #[serde(skip_serializing_if = "is_default")]
    tool_names: Vec<String>,
    /// Tokens, or repeats.
    #[serde(skip_serializing_if = "is_default")]
    count: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) failed: bool,
}

/// What the guest did, before it was held to its grants. A replay must give the same.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Did {
    pub(crate) outcome: Option<Outcome<Change>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) fault: Option<Fault>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) writes: BTreeMap<String, Option<String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    notes: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    require_approval: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    untrusted: bool,
    pub(crate) fuel: Option<u64>,
}

/// A plugin as it was set up for the hook calls that follow.
#[derive(Deserialize)]
pub(crate) struct Setup {
    pub(crate) name: String,
    pub(crate) config: String,
    pub(crate) limits: Limits,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn digest(value: &impl Serialize) -> String {
    format!("{:x}", Sha256::digest(serde_json::to_vec(value).unwrap_or_default()))
}

impl Shown {
    fn of(input: Input<'_>) -> Self {
        let about = |subject: Subject<'_>| Self {
            call: Some(subject.call.clone()),
            effects: subject.effects.into(),
            call_metadata: subject.metadata.into(),
            ..Self::default()
        };
        match input {
            Input::UserMessage(text)
            | Input::Compaction(text)
            | Input::Completion(text)
            | Input::Error(text) => Self { text: text.into(), ..Self::default() },
            Input::StageEnter(regions)
            | Input::BeforeInference(regions)
            | Input::StageExit(regions) => Self { regions: regions.into(), ..Self::default() },
            Input::AfterInference { text, tool_names, tokens_used, metadata } => Self {
                text: text.into(),
                tool_names: tool_names.into(),
                count: tokens_used,
                metadata: metadata.into(),
                ..Self::default()
            },
            Input::ToolCall(call) => about(call),
            Input::ToolResult { call, text, failed, metadata } => {
                Self { text: text.into(), failed, metadata: metadata.into(), ..about(call) }
            }
            Input::DoomLoop { call, repeats } => Self { count: repeats.into(), ..about(call) },
            _ => Self::default(),
        }
    }

    pub(crate) fn input(&self, hook: Hook) -> Option<Input<'_>> {
        let Self { text, regions, metadata, tool_names, count, failed, .. } = self;
        let call = || Some(Subject::new(self.call.as_ref()?, &self.effects, &self.call_metadata));
        Some(match hook {
            Hook::OnUserMessage => Input::UserMessage(text),
            Hook::OnStageEnter => Input::StageEnter(regions),
            Hook::BeforeInference => Input::BeforeInference(regions),
            Hook::AfterInference => {
                Input::AfterInference { text, tool_names, tokens_used: *count, metadata }
            }
            Hook::OnToolCall => Input::ToolCall(call()?),
            Hook::OnToolResult => {
                Input::ToolResult { call: call()?, text, failed: *failed, metadata }
            }
            Hook::OnDoomLoop => {
                Input::DoomLoop { call: call()?, repeats: u32::try_from(*count).ok()? }
            }
            Hook::AfterCompaction => Input::Compaction(text),
            Hook::OnStageExit => Input::StageExit(regions),
            Hook::OnCompletion => Input::Completion(text),
            Hook::OnError => Input::Error(text),
            _ => return None,
        })
    }
}

impl Did {
    pub(crate) fn of(report: &Report<Outcome<Change>>, before: &State) -> Self {
        let after = &report.state;
        let changed = after
            .entries()
            .filter(|(key, value)| before.get(key) != Some(value))
            .map(|(key, value)| (key.into(), Some(value.into())));
        let removed = before
            .entries()
            .filter(|(key, _)| after.get(key).is_none())
            .map(|(key, _)| (key.into(), None));
        Self {
            outcome: report.answer.clone().ok(),
            fault: report.answer.as_ref().err().cloned(),
            writes: changed.chain(removed).collect(),
            notes: report.notes.clone(),
            require_approval: report.require_approval.clone(),
            untrusted: report.untrusted,
            fuel: report.fuel,
        }
    }
}

impl Engine {
    /// The journal's entry for one hook call.
    pub(crate) fn hook_entry(
        &self,
        plugin: &Plugin,
        scope: Scope,
        state: &State,
        input: Input<'_>,
        report: &Report<Outcome<Change>>,
    ) -> Value {
        let (name, sha256) = (plugin.info.name.clone(), plugin.info.sha256.clone());
        let call = HookCall {
            plugin: name,
            sha256,
            hook: input.hook(),
            scope,
            state: digest(state),
            input: Shown::of(input),
            did: Did::of(report, state),
        };
        let mut entry = json!(call);
        if self.inner.record.hooks == Detail::Digests {
            entry["input"] = json!({ "sha256": digest(&call.input) });
            entry["did"] = json!({ "sha256": digest(&call.did), "fuel": call.did.fuel });
        }
        entry["type"] = HOOK_CALLED.into();
        (entry["fuel_limit"], entry["micros"]) =
            (report.fuel_limit.into(), (report.elapsed.as_micros() as u64).into());
        entry
    }

    /// The journal's entry for the config, which a run gets first and whenever it has changed.
    pub(crate) fn config_entry(&self) -> &(Value, String) {
        self.inner.config_entry.get_or_init(|| {
            let describe = |plugin: &Plugin| {
                let PluginInfo { name, path, sha256, may, mode, trusted, .. } = &plugin.info;
                let (config, limits) = (&plugin.config, plugin.settings.limits);
                json!({ "name": name, "path": path, "sha256": sha256, "may": may, "mode": mode, "trusted": trusted, "config": config, "limits": limits })
            };
            let plugins: Value = self.inner.plugins.iter().map(describe).collect();
            let entry = json!({ "type": CONFIGURED, "config_sha256": format!("{:x}", Sha256::digest(self.inner.config.text())), "plugins": plugins });
            let digest = digest(&entry);
            (entry, digest)
        })
    }
}
