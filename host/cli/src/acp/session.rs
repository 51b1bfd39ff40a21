//! An editor's session is a run in the journal, and each prompt resumes it.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agent_client_protocol::{Error, UntypedMessage};
use serde_json::{Value, json};
use tenter_agent::{Agent, Handle, Model, Questions, SteerError};
use tenter_engine::{Ending, Engine, Event, JournalError, RunOptions, Summary};
use tenter_tools::McpServer;
use tokio_util::sync::CancellationToken;

use super::updates::Updates;
use super::{Editor, Reply, asking, failed};
use crate::args::Options;
use crate::failure::Failure;
use crate::setup;
use crate::trust::trusted_config_in;

pub(super) struct Session {
    pub(super) id: String,
    pub(super) editor: Editor,
    pub(super) engine: Engine,
    pub(super) questions: Questions,
    pub(super) has_forms: bool,
    agent: Agent,
    /// Of the prompt that is at work.
    handle: Mutex<Option<Handle>>,
    /// Cancelled once the latest steer has its answer. Each waits for the one before it.
    last_steer: Mutex<Option<CancellationToken>>,
    /// Held by that prompt.
    busy: Arc<tokio::sync::Mutex<()>>,
}

impl Session {
    /// `servers` are the editor's own MCP servers. They are trusted to start, and their tools are gated like any other.
    pub(super) async fn open(
        options: &Options,
        id: Option<&str>,
        folder: &Path,
        servers: &Value,
        editor: Editor,
        has_forms: bool,
    ) -> Result<Self, Failure> {
        let (config, questions) = (trusted_config_in(options, folder)?, Questions::default());
        let model = Model::from_config(&config)?;
        let servers = servers
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|server| editors_server(server, folder));
        let engine = servers
            .fold(setup::whole(&config, &questions, folder)?, |builder, server| {
                builder.source(server)
            })
            .build()
            .await?;
        let id = match id {
            Some(id) => engine.journal().ok_or(JournalError::Off)?.find(id)?,
            None => engine.start(RunOptions::default()).id().to_owned(),
        };
        let agent = Agent::new(&config, &engine, model)?;
        Ok(Self {
            id,
            editor,
            engine,
            questions,
            has_forms,
            agent,
            handle: Mutex::default(),
            last_steer: Mutex::default(),
            busy: Arc::default(),
        })
    }

    pub(super) fn replay(&self) -> Result<(), Error> {
        let events =
            self.engine.journal().map_or(Ok(Vec::new()), |journal| journal.events(&self.id));
        let updates = Updates::new(self.agent.context_tokens(), false);
        events
            .map_err(|error| failed(error.to_string()))?
            .iter()
            .for_each(|timed| self.show(&updates, &timed.event));
        Ok(())
    }

    pub(super) fn prompt(
        self: Arc<Self>,
        text: String,
    ) -> Result<impl Future<Output = Reply>, Error> {
        let busy = self
            .busy
            .clone()
            .try_lock_owned()
            .map_err(|_| failed("a prompt is at work already; steer it or cancel it"))?;
        let (session, updates) = (self.clone(), Updates::new(self.agent.context_tokens(), true));
        let options = RunOptions::default()
            .front_end("acp")
            .approver(self.questions.clone())
            .on_event(move |timed| {
                session.show(&updates, &timed.event);
                if let Event::QuestionAsked(inquiry) = &timed.event {
                    tokio::spawn(asking::ask(session.clone(), inquiry.clone()));
                }
            });
        let run = self.engine.open(&self.id, options).map_err(|error| failed(error.to_string()))?;
        let work = self.agent.resume(run, Some(text)).map_err(|error| failed(error.to_string()))?;
        *self.handle() = Some(work.handle());
        Ok(async move {
            let summary = work.finish().await;
            self.handle().take();
            drop(busy);
            reply(summary)
        })
    }

    /// One that comes too late is handed back, for the editor to send as a prompt.
    pub(super) fn steer(&self, text: String) -> impl Future<Output = Reply> + use<> {
        let (handle, done) = (self.handle().clone(), CancellationToken::new());
        let earlier =
            self.last_steer.lock().unwrap_or_else(PoisonError::into_inner).replace(done.clone());
        async move {
            let _done = done.drop_guard();
            if let Some(earlier) = earlier {
                earlier.cancelled().await;
            }
            match async { handle.ok_or(SteerError::Ended)?.steer(&text).await }.await {
                Ok(_) => Ok(json!({ "outcome": "injected" })),
                Err(SteerError::Ended) => {
                    Ok(json!({ "outcome": "promptRequired", "reason": "noRunningTurn" }))
                }
                Err(error) => Err(failed(error.to_string())),
            }
        }
    }

    pub(super) fn cancel(&self) {
        self.handle().iter().for_each(Handle::cancel);
    }

    /// Waits until its run has its last event.
    pub(super) async fn close(&self) {
        self.cancel();
        drop(self.busy.lock().await);
    }

    fn show(&self, updates: &Updates, event: &Event) {
        for update in updates.of(event, self.engine.workspace()) {
            let notice = UntypedMessage::new(
                "session/update",
                json!({ "sessionId": self.id, "update": update }),
            );
            let _ = notice.and_then(|notice| self.editor.send_notification(notice));
        }
    }

    fn handle(&self) -> MutexGuard<'_, Option<Handle>> {
        self.handle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn reply(Summary { ending, usage, cost, undelivered, .. }: Summary) -> Reply {
    let undelivered: Vec<String> = undelivered.into_iter().map(|message| message.text).collect();
    let meta = json!({ "tenter": { "undelivered": undelivered, "usage": usage, "cost": cost } });
    match ending {
        Ending::Failed { error } => Err(failed(error).data(meta)),
        Ending::Completed { .. } => Ok(json!({ "stopReason": "end_turn", "_meta": meta })),
        _ => Ok(json!({ "stopReason": "cancelled", "_meta": meta })),
    }
}

fn editors_server(server: &Value, folder: &Path) -> Option<McpServer> {
    let list = |key: &str| server[key].as_array().into_iter().flatten();
    let arguments = list("args").filter_map(Value::as_str).map(str::to_owned).collect();
    let variables = list("env")
        .filter_map(|pair| Some((pair["name"].as_str()?.into(), pair["value"].as_str()?.into())))
        .collect();
    Some(McpServer::process(
        server["name"].as_str()?,
        server["command"].as_str()?,
        arguments,
        variables,
        folder,
    ))
}
