//! A run's events go to the journal first, and then to whoever watches.

use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use tenter_core::{Ending, Event, Summary, Taint, Timed};
use tokio::time::Instant;

use crate::journal::Append;
use crate::repeats::Streak;
use crate::{Run, now_ms};

pub(crate) struct Recorder {
    /// The journal has a row for the run.
    journalled: bool,
    /// A write has failed. None follows it, so that the journal holds a run's start with no gap.
    broken: bool,
    /// The first accepted message that the journal lacks.
    first_lost_message: Option<u64>,
    /// Entries that go to the journal with the next event, and to no observer.
    kept: Vec<Value>,
    /// As it was last announced.
    pub(crate) taint: Taint,
    finished: bool,
    last_event: Instant,
}

impl Recorder {
    pub(crate) fn new(journalled: bool) -> Self {
        Self {
            journalled,
            broken: false,
            first_lost_message: None,
            kept: Vec::new(),
            taint: Taint::default(),
            finished: false,
            last_event: Instant::now(),
        }
    }
}

impl Run {
    /// Journals an event along with the run's state, and passes it to the observer.
    ///
    /// If the journal cannot be written, that becomes the run's [`failure`](Self::failure).
    pub fn emit(&self, event: Event) {
        self.emit_all(vec![event]);
    }

    /// Emits several, of which a crash leaves all or none.
    pub fn emit_all(&self, events: Vec<Event>) {
        let mut recorder = self.recorder();
        if !recorder.finished {
            if events.iter().any(|event| {
                matches!(event, Event::MessageDelivered(_) | Event::StageEntered { .. })
            }) {
                // With new instructions, making a call again is no longer a repeat.
                self.memory().counts.streak = Streak::default();
            }
            let events = self.stamp(&mut recorder, events);
            if events.iter().any(|timed| !timed.event.is_passing()) {
                self.store(&mut recorder, &events, false);
            }
            if let (true, Some(Event::MessageAccepted(message))) =
                (recorder.broken, events.last().map(|timed| &timed.event))
            {
                recorder.first_lost_message.get_or_insert(message.id);
            }
            self.show(&mut recorder, &events);
        }
    }

    /// Emits `events` and then the terminal one, after which none is emitted and the run can be
    /// resumed. A run that cannot record its answer has failed, and the summary then says so.
    pub fn finish(&self, mut events: Vec<Event>, mut summary: Summary) -> Summary {
        let mut recorder = self.recorder();
        if std::mem::replace(&mut recorder.finished, true) {
            return summary;
        }
        self.reset_counts();
        events.push(Event::RunFinished(summary.clone()));
        let mut events = self.stamp(&mut recorder, events);
        self.store(&mut recorder, &events, true);
        if let (Ending::Completed { .. }, Some(error)) = (&summary.ending, self.failure()) {
            summary.ending = Ending::Failed { error: error.to_owned() };
        }
        if recorder.broken {
            // A resume delivers those that the journal holds, so they are not handed back too.
            summary.undelivered.retain(|message| {
                recorder.first_lost_message.is_some_and(|lost| message.id >= lost)
            });
        }
        if let Some(last) = events.last_mut() {
            last.event = Event::RunFinished(summary.clone());
        }
        self.show(&mut recorder, &events);
        summary
    }

    /// The time since its last event.
    #[doc(hidden)]
    pub fn quiet_for(&self) -> Duration {
        self.recorder().last_event.elapsed()
    }

    /// Keeps what the journal has of this run from being overwritten.
    pub(crate) fn leave_unsaved(&self) {
        self.recorder().broken = true;
    }

    pub(crate) fn keep_entry(&self, entry: Value) {
        self.recorder().kept.push(entry);
    }

    /// Gives events their time, after one for any rise in taint.
    fn stamp(&self, recorder: &mut Recorder, events: Vec<Event>) -> Vec<Timed> {
        let (time_ms, taint) = (now_ms(), self.taint());
        let raised = (std::mem::replace(&mut recorder.taint, taint) != taint)
            .then_some(Event::TaintRaised(taint));
        raised.into_iter().chain(events).map(|event| Timed::new(event, time_ms)).collect()
    }

    fn store(&self, recorder: &mut Recorder, events: &[Timed], last: bool) {
        let Some(journal) = self.engine.journal() else { return };
        if recorder.broken && !last {
            return;
        }
        let workspace = self.engine.workspace().root().to_string_lossy();
        let mut append = Append {
            run: self.id(),
            new: None,
            time_ms: events.first().map_or_else(now_ms, |timed| timed.time_ms),
            entries: Vec::new(),
            saved: Vec::new(),
            last,
        };
        // A broken run still tries to give up its claim.
        if !recorder.broken {
            append.new = (!recorder.journalled).then_some((&workspace, &self.options.front_end));
            let (config, digest) = self.engine.config_entry();
            let is_new =
                std::mem::replace(&mut self.memory().configured, digest.clone()) != *digest;
            let events = events
                .iter()
                .filter(|timed| !timed.event.is_passing())
                .map(|timed| json!(timed.event));
            append.entries = is_new
                .then(|| config.clone())
                .into_iter()
                .chain(recorder.kept.drain(..))
                .chain(events)
                .collect();
            append.saved = self.memory().take_unsaved();
        }
        match journal.append(append) {
            Ok(()) => recorder.journalled = true,
            Err(error) => {
                recorder.broken = true;
                self.fail(format!("{error}; mend that, then resume the run"));
            }
        }
    }

    fn show(&self, recorder: &mut Recorder, events: &[Timed]) {
        recorder.last_event = Instant::now();
        if let Some(observer) = &self.options.observer {
            events.iter().for_each(|timed| observer(timed));
        }
    }

    /// Held through journal and observer, so that both get events in one order.
    pub(crate) fn recorder(&self) -> MutexGuard<'_, Recorder> {
        self.recorder.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let mut recorder = self.recorder();
        if (recorder.journalled || !recorder.kept.is_empty()) && !recorder.finished {
            self.store(&mut recorder, &[], true);
        }
    }
}
