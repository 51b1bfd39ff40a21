//! Puts recorded runs to another config, to find what it would have decided otherwise.
//!
//! The run keeps its recorded course: what the model would have done next is not known.

mod course;
mod stand_in;

use serde::{Deserialize, Serialize};
use tenter_core::{Hook, ToolCall};

use self::course::Course;
use crate::record::HookCall;
use crate::scope::Past;
use crate::{Builder, Engine, Entry, Error, Journal, JournalError, RunInfo, RunOptions};

/// An engine that runs no tool and writes no journal.
pub struct Rehearsal(Engine);

/// What came of trying one run.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Rehearsed {
    /// In the order of the run.
    pub changes: Vec<Changed>,
    /// It was recorded as digests, so a text that a hook changed or stopped could not be tried.
    pub partial: bool,
}

/// One decision that would have been another.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Changed {
    /// Its run.
    pub run_id: String,
    /// Its entry in the journal.
    pub seq: u64,
    /// What was decided about: a call, a result, a message, a reply or an answer.
    pub hook: Hook,
    /// The call as the model made it, if it is about one.
    pub call: Option<ToolCall>,
    /// What was decided, in words.
    pub then: String,
    /// What would be.
    pub now: String,
}

impl Builder {
    /// Builds a [`Rehearsal`] in place of an engine.
    pub async fn rehearsal(mut self) -> Result<Rehearsal, Error> {
        self.hooks_only = true;
        self.journal(false).build().await.map(Rehearsal)
    }
}

impl Rehearsal {
    /// Tries one run of `journal`.
    pub async fn try_run(
        &mut self,
        journal: &Journal,
        run: &RunInfo,
    ) -> Result<Rehearsed, JournalError> {
        let (mut past, mut partial) = (Past::default(), false);
        for entry in journal.entries(&run.run_id)? {
            let entry = entry?;
            partial |= entry.is_digested();
            if let Some(call) = record(&entry) {
                past.seeds.entry((call.plugin, call.hook)).or_default().push_back(call.scope.seed);
            }
        }
        let mut course = Course::new(self.0.start(RunOptions::default().front_end(&run.front_end)));
        course.run.memory().past = Some(past);
        for entry in journal.entries(&run.run_id)? {
            let entry = entry?;
            course.run.memory().past.iter_mut().for_each(|past| past.time_ms = entry.time_ms);
            match (record(&entry), entry.event()) {
                (Some(call), _) => course.note(call),
                (_, Some(event)) => course.follow(&entry, event).await,
                _ => {}
            }
        }
        Ok(Rehearsed { changes: course.changed, partial })
    }
}

fn record(entry: &Entry) -> Option<HookCall> {
    HookCall::deserialize(&entry.body).ok().filter(|_| !entry.is_digested())
}
