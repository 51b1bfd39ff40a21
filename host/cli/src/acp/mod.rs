//! `tenter acp`: the loop as an agent for editors.

mod asking;
mod session;
mod updates;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, LoadSessionRequest, NewSessionRequest, PromptRequest,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, ByteStreams, Client, Error, UntypedMessage, on_receive_notification, on_receive_request,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};
use tokio_util::sync::CancellationToken;

use self::session::Session;
use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::signals;

type Editor = ConnectionTo<Client>;
type Reply = Result<Value, Error>;

struct Server {
    options: Options,
    sessions: Mutex<HashMap<String, Arc<Session>>>,
    /// Whether the editor can show a form.
    has_forms: Mutex<bool>,
}

pub(crate) async fn serve(options: &Options) -> Result<Exit, Failure> {
    let server = Arc::new(Server {
        options: options.clone(),
        sessions: Mutex::default(),
        has_forms: Mutex::default(),
    });
    let (requests, notices) = (server.clone(), server.clone());
    let connection = Agent
        .v1()
        .on_receive_request(
            async move |request: UntypedMessage, responder, editor| {
                requests.request(request, responder, editor)
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |cancel: CancelNotification, _| {
                notices.session(&cancel.session_id.0).iter().for_each(|session| session.cancel());
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(ByteStreams::new(
            tokio::io::stdout().compat_write(),
            tokio::io::stdin().compat(),
        ));
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    signals::on_stop(move || drop(guard)).map_err(Failure::failed)?;
    let ended = stop.run_until_cancelled(connection).await;

    let sessions =
        std::mem::take(&mut *server.sessions.lock().unwrap_or_else(PoisonError::into_inner));
    for session in sessions.values() {
        session.close().await;
    }
    ended.map_or(Ok(Exit::Cancelled), |ended| ended.map(|()| Exit::Done).map_err(Failure::failed))
}

impl Server {
    /// It holds up every later message, so what takes time is done in a task.
    fn request(
        self: &Arc<Self>,
        UntypedMessage { method, params, .. }: UntypedMessage,
        responder: Responder,
        editor: Editor,
    ) -> Result<(), Error> {
        let server = self.clone();
        match &*method {
            "initialize" => {
                *self.has_forms.lock().unwrap_or_else(PoisonError::into_inner) =
                    params["clientCapabilities"]["elicitation"]["form"].is_object();
                responder.respond(json!({
                    "protocolVersion": 1,
                    "agentInfo": { "name": "tenter", "version": env!("CARGO_PKG_VERSION") },
                    "agentCapabilities": { "loadSession": true, "promptCapabilities": { "embeddedContext": true } },
                    "authMethods": [],
                    "_meta": { "steering": { "supported": true } },
                }))
            }
            "session/new" => later(responder, async move {
                let request: NewSessionRequest = parse(params)?;
                let session =
                    server.open(None, &request.cwd, json!(request.mcp_servers), editor).await?;
                Ok(json!({ "sessionId": session.id }))
            }),
            "session/load" => later(responder, async move {
                let request: LoadSessionRequest = parse(params)?;
                server
                    .open(
                        Some(&request.session_id.0),
                        &request.cwd,
                        json!(request.mcp_servers),
                        editor,
                    )
                    .await?
                    .replay()?;
                Ok(json!({}))
            }),
            // Begun at once, so that a steer or a cancel that follows finds it.
            "session/prompt" => {
                match self.addressed(params).and_then(|(session, text)| session.prompt(text)) {
                    Ok(work) => later(responder, work),
                    Err(error) => responder.respond_with_error(error),
                }
            }
            "_session/steering" => match self.addressed(params) {
                Ok((session, text)) => later(responder, session.steer(text)),
                Err(error) => responder.respond_with_error(error),
            },
            _ => responder.respond_with_error(Error::method_not_found()),
        }
    }

    async fn open(
        &self,
        id: Option<&str>,
        folder: &Path,
        servers: Value,
        editor: Editor,
    ) -> Result<Arc<Session>, Error> {
        if let Some(session) = id.and_then(|id| self.session(id).ok()) {
            return Ok(session);
        }
        let has_forms = *self.has_forms.lock().unwrap_or_else(PoisonError::into_inner);
        let session = Session::open(&self.options, id, folder, &servers, editor, has_forms).await;
        let session = Arc::new(session.map_err(|failure| failed(failure.message()))?);
        let mut sessions = self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(sessions.entry(session.id.clone()).or_insert(session).clone())
    }

    fn session(&self, id: &str) -> Result<Arc<Session>, Error> {
        let sessions = self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        sessions
            .get(id)
            .cloned()
            .ok_or_else(|| Error::invalid_params().data(format!("there is no session {id:?}")))
    }

    /// A steer has the shape of a prompt.
    fn addressed(&self, params: Value) -> Result<(Arc<Session>, String), Error> {
        let request: PromptRequest = parse(params)?;
        let text: Vec<String> = request.prompt.iter().map(as_text).collect();
        Ok((self.session(&request.session_id.0)?, text.join("\n")))
    }
}

fn later(
    responder: Responder,
    work: impl Future<Output = Reply> + Send + 'static,
) -> Result<(), Error> {
    tokio::spawn(async move { responder.respond_with_result(work.await) });
    Ok(())
}

fn parse<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    serde_json::from_value(params).map_err(|error| Error::invalid_params().data(error.to_string()))
}

fn failed(message: impl Into<String>) -> Error {
    Error::new(i32::from(Error::internal_error().code), message)
}

fn as_text(block: &ContentBlock) -> String {
    let block = json!(block);
    match (block["text"].as_str(), block["resource"]["text"].as_str(), block["uri"].as_str()) {
        (Some(text), ..) => text.to_owned(),
        (_, Some(text), _) => format!("<file uri={}>\n{text}\n</file>", block["resource"]["uri"]),
        (.., Some(uri)) => uri.to_owned(),
        _ => format!("[content of the type {} is left out]", block["type"]),
    }
}
