//! Looking runs up.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenter_core::{Ending, Event, Timed};

use super::prune::PRUNED;
use super::{Journal, JournalError, Trouble, pieces};
use crate::record::{CONFIGURED, HOOK_CALLED};

/// One entry of the chain.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// An object with a `type`.
    #[serde(flatten)]
    pub body: Value,
    /// When it was written, in milliseconds since 1970.
    pub time_ms: u64,
    /// Its run.
    pub run_id: String,
    /// Its place among the entries of all runs, from 1.
    pub seq: u64,
}

impl Entry {
    /// `None` for a record, which is no event.
    pub fn event(&self) -> Option<Event> {
        Event::deserialize(&self.body).ok()
    }

    /// Whether it is the record of a hook call of which only digests were kept.
    pub(crate) fn is_digested(&self) -> bool {
        self.is_sensitive() && self.body["input"]["sha256"].is_string()
    }

    /// Whether it is the record of a hook call, and so can hold what a hook redacted.
    pub fn is_sensitive(&self) -> bool {
        self.body["type"] == HOOK_CALLED
    }
}

/// A run, as a list shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RunInfo {
    /// Names the run.
    pub run_id: String,
    /// When it began, in milliseconds since 1970.
    pub started_ms: u64,
    /// The folder that it works in.
    pub workspace: String,
    /// What began it, such as `cli`.
    pub front_end: String,
    /// Where it stands.
    pub status: RunStatus,
    /// Its first message, if one was accepted.
    pub prompt: Option<String>,
}

/// Where a run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunStatus {
    /// A live process has it.
    Running,
    /// Its process went away with no last event.
    Interrupted,
    /// It is a session of another agent, which has no end that Tenter is told of.
    Open,
    /// The model gave an answer.
    Completed,
    /// It could not go on.
    Failed,
    /// A person stopped it.
    Cancelled,
}

impl Journal {
    /// Every run, the newest first.
    pub fn runs(&self) -> Result<Vec<RunInfo>, JournalError> {
        const RUNS: &str = "
            SELECT id, started_ms, workspace, front_end, owner,
                (SELECT body FROM events WHERE run = id AND type = 'message_accepted' AND body IS NOT NULL ORDER BY seq LIMIT 1),
                (SELECT iif(type = 'run_finished', body, NULL) FROM events WHERE run = id ORDER BY seq DESC LIMIT 1),
                NOT EXISTS (SELECT 1 FROM events WHERE run = id AND type = 'run_started')
            FROM runs ORDER BY rowid DESC";
        self.with(|connection| {
            let mut statement = connection.prepare(RUNS)?;
            let rows = statement.query_and_then([], |row| {
                // One damaged run should not hide the others.
                let event = |column| {
                    serde_json::from_value(
                        expand(&connection, &row.get::<_, String>(column).ok()?).ok()?,
                    )
                    .ok()
                };
                let status = match event(6) {
                    _ if self.is_owned(row.get::<_, Option<String>>(4)?.as_deref())? => {
                        RunStatus::Running
                    }
                    Some(Event::RunFinished(summary)) => match summary.ending {
                        Ending::Completed { .. } => RunStatus::Completed,
                        Ending::Cancelled => RunStatus::Cancelled,
                        _ => RunStatus::Failed,
                    },
                    _ if row.get(7)? => RunStatus::Open,
                    _ => RunStatus::Interrupted,
                };
                let prompt = match event(5) {
                    Some(Event::MessageAccepted(message)) => Some(message.text),
                    _ => None,
                };
                Ok(RunInfo {
                    run_id: row.get(0)?,
                    started_ms: row.get::<_, i64>(1)? as u64,
                    workspace: row.get(2)?,
                    front_end: row.get(3)?,
                    status,
                    prompt,
                })
            })?;
            rows.collect()
        })
    }

    /// The id of the one run whose id is, or starts with, `start`.
    pub fn find(&self, start: &str) -> Result<String, JournalError> {
        self.with(|connection| {
            let ids: Vec<String> = connection
                .prepare("SELECT id FROM runs WHERE id >= ? ORDER BY id LIMIT 2")?
                .query_map([start], |row| row.get(0))?
                .collect::<Result<_, _>>()?;
            let mut ids = ids.into_iter().filter(|id| id.starts_with(start) && !start.is_empty());
            match (ids.next(), ids.next()) {
                (None, _) => Err(JournalError::NoSuchRun(start.into()).into()),
                (Some(id), Some(_)) if id != start => {
                    Err(JournalError::Ambiguous(start.into()).into())
                }
                (Some(id), _) => Ok(id),
            }
        })
    }

    /// A run's events, in order.
    pub fn events(&self, run: &str) -> Result<Vec<Timed>, JournalError> {
        const EVENTS: &str = "SELECT body, time_ms FROM events WHERE run = ? AND body IS NOT NULL AND type NOT IN (?, ?, ?) ORDER BY seq";
        self.with(|connection| {
            let mut select = connection.prepare(EVENTS)?;
            let events = select.query_and_then([run, HOOK_CALLED, CONFIGURED, PRUNED], |row| {
                let (body, time_ms): (String, i64) = row.try_into()?;
                Ok(Timed::new(serde_json::from_value(expand(&connection, &body)?)?, time_ms as u64))
            })?;
            events.collect()
        })
    }

    /// All of a run's entries, in order: its events, and the records of its config and of each hook call.
    ///
    /// Each is put together only when it is reached, since every record can hold a whole conversation.
    pub fn entries(
        &self,
        run: &str,
    ) -> Result<impl Iterator<Item = Result<Entry, JournalError>> + use<'_>, JournalError> {
        let rows: Vec<(i64, i64, String)> = self.with(|connection| {
            let mut select = connection.prepare("SELECT seq, time_ms, body FROM events WHERE run = ? AND body IS NOT NULL ORDER BY seq")?;
            Ok(select.query_map([run], |row| row.try_into())?.collect::<Result<_, _>>()?)
        })?;
        let run_id = run.to_owned();
        Ok(rows.into_iter().map(move |(seq, time_ms, body)| {
            let mut body = self.with(|connection| expand(&connection, &body))?;
            // The entry has this key itself.
            body.as_object_mut().and_then(|fields| fields.shift_remove("run_id"));
            Ok(Entry { body, time_ms: time_ms as u64, run_id: run_id.clone(), seq: seq as u64 })
        }))
    }
}

fn expand(journal: &Connection, body: &str) -> Result<Value, Trouble> {
    let mut body = serde_json::from_str(body)?;
    pieces::each_string(&mut body, &mut |text| pieces::bring_back(journal, text))?;
    Ok(body)
}
