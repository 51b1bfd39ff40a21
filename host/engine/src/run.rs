//! One conversation's way through an engine.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tenter_core::{Definition, Fault, Taint, Timed};
use tokio_util::sync::CancellationToken;
use tracing::{Span, info_span};

use crate::emit::Recorder;
use crate::memory::{Counts, Memory, Side};
use crate::plugin::Plugin;
use crate::registry::Author;
use crate::{Approver, Engine, Facts, JournalError};

type Observer = Arc<dyn Fn(&Timed) + Send + Sync>;

/// Who is there to ask and to watch.
#[derive(Clone)]
#[must_use]
pub struct RunOptions {
    pub(crate) approver: Option<Arc<dyn Approver>>,
    pub(crate) observer: Option<Observer>,
    pub(crate) front_end: String,
    asks_elsewhere: bool,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { approver: None, observer: None, front_end: "library".into(), asks_elsewhere: false }
    }
}

impl RunOptions {
    /// Who answers when the gate asks. With no one, `ask` refuses.
    pub fn approver(self, approver: impl Approver + 'static) -> Self {
        Self { approver: Some(Arc::new(approver)), ..self }
    }

    /// Tells plugins that a person can be asked, by a loop that does so itself.
    #[doc(hidden)]
    pub fn asks_elsewhere(self, asks_elsewhere: bool) -> Self {
        Self { asks_elsewhere, ..self }
    }

    /// Is called with each event once the journal has it. It must not emit one itself.
    pub fn on_event(self, observer: impl Fn(&Timed) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// What plugins and the journal are told that the run is driven by. By default `library`.
    pub fn front_end(self, name: impl Into<String>) -> Self {
        Self { front_end: name.into(), ..self }
    }
}

/// What one conversation has built up: plugin state, taint, notes and counts.
pub struct Run {
    id: String,
    pub(crate) engine: Engine,
    pub(crate) options: RunOptions,
    /// One lock for each plugin, held for a whole call, so that its calls never overlap.
    pub(crate) turns: Vec<tokio::sync::Mutex<()>>,
    pub(crate) recorder: Mutex<Recorder>,
    memory: Mutex<Memory>,
    pub(crate) span: Span,
    cancelled: CancellationToken,
    failure: OnceLock<String>,
}

impl Engine {
    /// Begins a run, with no taint and no plugin state.
    pub fn start(&self, options: RunOptions) -> Run {
        self.run(format!("{:016x}", rand::random::<u64>()), options, false)
    }

    /// Takes up a run from the journal, with its taint and plugin state. No one else can until
    /// it is finished or dropped.
    pub fn resume(&self, id: &str, options: RunOptions) -> Result<Run, JournalError> {
        let journal = self.journal().ok_or(JournalError::Off)?;
        let saved = journal.claim(id, &self.workspace().root().to_string_lossy())?;
        let run = self.run(id.to_owned(), options, true);
        let memory = Memory::restore(saved);
        if memory.is_err() {
            run.leave_unsaved();
        }
        *run.memory() = memory.map_err(|error| journal.damaged(error))?;
        let taint = run.taint();
        run.recorder().taint = taint;
        Ok(run)
    }

    /// Takes up the run `id`, or begins it if the journal has none by that name.
    pub fn open(&self, id: &str, options: RunOptions) -> Result<Run, JournalError> {
        match self.resume(id, options.clone()) {
            Err(JournalError::NoSuchRun(_)) => {
                let (run, journal) = (
                    self.run(id.to_owned(), options, false),
                    self.journal().ok_or(JournalError::Off)?,
                );
                *run.memory() = Memory::restore(journal.remains(id)?)
                    .map_err(|error| journal.damaged(error))?;
                Ok(run)
            }
            resumed => resumed,
        }
    }

    fn run(&self, id: String, options: RunOptions, journalled: bool) -> Run {
        Run {
            span: info_span!("run", run_id = id, front_end = options.front_end),
            id,
            engine: self.clone(),
            options,
            turns: self.plugins().map(|_| Default::default()).collect(),
            recorder: Mutex::new(Recorder::new(journalled)),
            memory: Mutex::default(),
            cancelled: CancellationToken::new(),
            failure: OnceLock::new(),
        }
    }
}

impl Run {
    /// Names the run.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The engine that it runs in.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// What the run has been exposed to.
    pub fn taint(&self) -> Taint {
        self.memory().taint
    }

    /// Whether there is a person to ask.
    pub fn can_ask(&self) -> bool {
        self.options.approver.is_some() || self.options.asks_elsewhere
    }

    /// Sets what plugins are told of the loop.
    pub fn set_facts(&self, facts: Facts) {
        self.memory().facts = facts;
    }

    /// What one side of `plugin` has kept.
    pub fn plugin_state(&self, plugin: &str, side: Side) -> BTreeMap<String, String> {
        self.memory()
            .state(side, plugin)
            .entries()
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect()
    }

    /// Replaces that, as a test of the plugin would.
    pub fn set_plugin_state(&self, plugin: &str, side: Side, state: BTreeMap<String, String>) {
        self.memory().keep_state(side, plugin, state.into());
    }

    /// The definitions of the `wanted` tools, to show a model.
    ///
    /// A plugin or a server writes its own tools' descriptions, so an untrusted one's raise the run's taint.
    pub fn offer(&self, wanted: impl Fn(&str) -> bool) -> Vec<Definition> {
        let inner = &self.engine.inner;
        let all = inner.tools.all();
        let offered = all.iter().filter(|tool| wanted(&tool.definition.name)).inspect(|tool| {
            match tool.author {
                Author::Host => {}
                Author::Plugin(index) => self.heard_from(&inner.plugins[index]),
                Author::Source(_) => self.memory().taint.mark_untrusted(),
            }
        });
        offered.map(|tool| tool.definition.clone()).collect()
    }

    /// Starts the counts of retries and repeats again, for a new prompt.
    pub fn reset_counts(&self) {
        self.memory().counts = Counts::default();
    }

    /// What plugins want the model told in its next request, each under its plugin's name.
    pub fn drain_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.memory().notes)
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

    /// Why no further tool will start: the journal cannot be written, or `on-doom-loop` vetoed.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    pub(crate) fn fail(&self, why: String) {
        let _ = self.failure.set(why);
    }

    pub(crate) fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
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
