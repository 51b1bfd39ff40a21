//! What one conversation builds up: plugin state, taint, notes and retry counts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;
use tenter_core::{Definition, Event, Fault, Hook, Taint};
use tenter_sandbox::{Scope, State};
use tokio_util::sync::CancellationToken;

use crate::plugin::Plugin;
use crate::{Approver, Engine};

type Observer = Arc<dyn Fn(&Event) + Send + Sync>;

/// Who is there to ask and to watch.
#[derive(Clone, Default)]
#[must_use]
pub struct RunOptions {
    pub(crate) approver: Option<Arc<dyn Approver>>,
    observer: Option<Observer>,
}

impl RunOptions {
    /// Who answers when the gate asks. With no one, `ask` refuses.
    pub fn approver(self, approver: impl Approver + 'static) -> Self {
        Self { approver: Some(Arc::new(approver)), ..self }
    }

    /// Is called with each event as it happens.
    pub fn on_event(self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }
}

/// A plugin's hooks and its tools keep separate state.
#[derive(Default)]
pub(crate) struct States {
    pub(crate) hooks: State,
    pub(crate) tools: State,
}

pub(crate) struct Memory {
    pub(crate) taint: Taint,
    /// Retries granted in a row at each hook point.
    pub(crate) retries: BTreeMap<Hook, u32>,
    pub(crate) stage: String,
    stage_index: u32,
    round: u32,
    notes: Vec<String>,
}

/// One conversation's way through an [`Engine`].
pub struct Run {
    id: String,
    pub(crate) engine: Engine,
    pub(crate) options: RunOptions,
    /// One lock for each plugin, held for a whole call, so that its calls never overlap.
    pub(crate) states: Vec<tokio::sync::Mutex<States>>,
    memory: Mutex<Memory>,
    cancelled: CancellationToken,
}

impl Run {
    pub(crate) fn new(engine: Engine, options: RunOptions) -> Self {
        let memory = Memory {
            taint: Taint::default(),
            retries: BTreeMap::new(),
            stage: "main".into(),
            stage_index: 0,
            round: 0,
            notes: Vec::new(),
        };
        Self {
            id: format!("{:016x}", rand::random::<u64>()),
            states: engine.plugins().map(|_| Default::default()).collect(),
            engine,
            options,
            memory: Mutex::new(memory),
            cancelled: CancellationToken::new(),
        }
    }

    /// Names the run.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What the run has been exposed to.
    pub fn taint(&self) -> Taint {
        self.memory().taint
    }

    /// Sets the stage that hooks are told of and filtered by. It starts as `main`.
    pub fn set_stage(&self, name: &str, index: u32) {
        let mut memory = self.memory();
        (memory.stage, memory.stage_index) = (name.to_owned(), index);
    }

    /// Sets the count of model requests that hooks are told of.
    pub fn set_round(&self, round: u32) {
        self.memory().round = round;
    }

    /// The definitions of the `wanted` tools, to show a model.
    ///
    /// A plugin writes its own tools' descriptions, so an untrusted one's raise the run's taint.
    pub fn offer(&self, wanted: impl Fn(&str) -> bool) -> Vec<Definition> {
        let inner = &self.engine.inner;
        let offered = inner.tools.iter().filter(|tool| wanted(&tool.definition.name));
        offered
            .inspect(|tool| {
                tool.plugin.into_iter().for_each(|index| self.heard_from(&inner.plugins[index]))
            })
            .map(|tool| tool.definition.clone())
            .collect()
    }

    /// What plugins want the model told in its next request, each under its plugin's name.
    pub fn drain_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.memory().notes)
    }

    /// Passes an event to the run's observer.
    pub fn emit(&self, event: &Event) {
        if let Some(observer) = &self.options.observer {
            observer(event);
        }
    }

    /// Stops the hooks, prompts and tools of this run. Each call still gets its result.
    pub fn cancel(&self) {
        self.cancelled.cancel();
    }

    /// Whether [`Self::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.is_cancelled()
    }

    /// Runs `work`, unless the run is cancelled first.
    pub async fn until_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.cancelled.cancelled() => None,
            done = work => Some(done),
        }
    }

    pub(crate) fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Where the run stands, for a plugin at `hook` or in a tool.
    pub(crate) fn scope(&self, hook: Option<Hook>, git_branch: Option<&str>) -> Scope {
        let memory = self.memory();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut scope = Scope::default();
        scope.run_id.clone_from(&self.id);
        scope.stage.clone_from(&memory.stage);
        scope.stage_index = memory.stage_index;
        scope.round = memory.round;
        scope.retries = hook.and_then(|hook| memory.retries.get(&hook).copied()).unwrap_or(0);
        scope.metadata = json!({
            "time_ms": now.as_millis() as u64,
            "workspace": self.engine.workspace().root().to_string_lossy(),
            "git_branch": git_branch,
            "max_retries": self.engine.inner.bounds.max_retries,
            "can_ask": self.options.approver.is_some(),
            "taint": memory.taint,
        })
        .to_string();
        scope
    }

    /// Something that `plugin` wrote is on its way to the model.
    pub(crate) fn heard_from(&self, plugin: &Plugin) {
        if !plugin.info.trusted {
            self.memory().taint.mark_untrusted();
        }
    }

    /// Readies a plugin's words for the model: labelled, and counted towards taint.
    pub(crate) fn quote(&self, plugin: &Plugin, words: &str) -> String {
        self.heard_from(plugin);
        plugin.label(words)
    }

    /// Words a plugin's fault for the model.
    pub(crate) fn blame(&self, plugin: &Plugin, fault: &Fault) -> String {
        if fault.quotes_plugin() {
            self.heard_from(plugin);
        }
        format!("plugin `{}` {fault}", plugin.info.name)
    }

    /// Applies a call's `add-note` and `mark-untrusted`.
    pub(crate) fn take_notes(&self, plugin: &Plugin, notes: Vec<String>, untrusted: bool) {
        let notes: Vec<String> = notes.iter().map(|note| self.quote(plugin, note)).collect();
        let mut memory = self.memory();
        memory.notes.extend(notes);
        if untrusted {
            memory.taint.mark_untrusted();
        }
    }
}
