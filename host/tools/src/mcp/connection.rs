//! The connection to one server, which is made again if it ends. Errors read on from the server's name.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::{Client, Url, redirect};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientCapabilities, ClientConfig, Implementation,
    ProtocolVersion, Tool,
};
use rmcp::service::{NotificationContext, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, RoleClient, ServiceError, ServiceExt};
use rustix::process::Pid;
use serde_json::{Value, json};
use tenter_engine::{Arguments, cut};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;

use crate::shell::Group;

const MAX_TOOLS: usize = 1024;
/// Servers that are fetched as they start can take this long, whatever the limit on a call.
const START_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) enum Transport {
    Process {
        program: OsString,
        arguments: Vec<String>,
        variables: Vec<(OsString, OsString)>,
        folder: PathBuf,
    },
    Http {
        url: Url,
        token_env: Option<String>,
    },
}

pub(super) struct Link {
    pub(super) name: String,
    transport: Transport,
    timeout: Duration,
    live: Mutex<Option<Arc<Live>>>,
    /// Held while it is listed, so that it is never started twice.
    listing: tokio::sync::Mutex<()>,
    changed: Arc<AtomicBool>,
}

struct Live {
    service: RunningService<RoleClient, Listener>,
    _process: Option<(Group, Child)>,
}

/// Raises the flag again if a listing is cancelled.
struct Unfinished<'a>(Option<&'a AtomicBool>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.0.inspect(|changed| changed.store(true, SeqCst));
    }
}

struct Listener(Arc<AtomicBool>);

impl ClientHandler for Listener {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.store(true, SeqCst);
    }

    fn get_info(&self) -> ClientConfig {
        let info = ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("tenter", env!("CARGO_PKG_VERSION")),
        );
        info.with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

impl Link {
    pub(super) fn new(name: String, transport: Transport, timeout: Duration) -> Self {
        Self {
            name,
            transport,
            timeout,
            live: Mutex::default(),
            listing: Default::default(),
            changed: Arc::default(),
        }
    }

    pub(super) fn has_changed(&self) -> bool {
        self.changed.load(SeqCst)
            || self.listing.try_lock().is_err()
            || self.live().as_ref().is_some_and(|live| live.service.is_transport_closed())
    }

    /// Only this connects, and a connection takes calls only once it has been listed.
    pub(super) async fn list(&self) -> Result<Vec<Tool>, String> {
        let _alone = self.listing.lock().await;
        self.changed.store(false, SeqCst);
        let mut unfinished = Unfinished(Some(&self.changed));
        let list = async {
            let live = match self.running() {
                Some(live) => live,
                None => Arc::new(self.connect().await?),
            };
            match live
                .service
                .list_all_tools()
                .await
                .map_err(|error| format!("did not list its tools: {error}"))?
            {
                tools if tools.len() > MAX_TOOLS => Err(format!("has over {MAX_TOOLS} tools")),
                tools => Ok((live, tools)),
            }
        };
        let listed = timeout(START_TIMEOUT, list)
            .await
            .unwrap_or_else(|_| Err("did not list its tools in time".into()));
        unfinished.0 = None;
        *self.live() = listed.as_ref().ok().map(|(live, _)| live.clone());
        listed.map(|(_, tools)| tools)
    }

    /// Dropping the future tells the server to cancel.
    pub(super) async fn call(&self, tool: &str, arguments: &Arguments) -> Result<Value, String> {
        let Some(live) = self.running() else {
            self.changed.store(true, SeqCst);
            return Err("is not running, so the call was not sent; it will be started again".into());
        };
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.clone());
        match timeout(self.timeout, live.service.call_tool_once(request)).await {
            Err(_) => Err(format!(
                "gave no answer in {} ms, the limit `timeout_ms`",
                self.timeout.as_millis()
            )),
            Ok(Ok(CallToolResponse::Complete(result))) => Ok(json!(result)),
            Ok(Ok(_)) => Err("asked for more than Tenter offers a server".into()),
            Ok(Err(ServiceError::McpError(error))) => Err(format!("answered: {}", error.message)),
            Ok(Err(ServiceError::UnexpectedResponse)) => {
                Err("gave an answer of the wrong kind".into())
            }
            Ok(Err(error)) => {
                // A newer connection may have taken its place.
                if self.live().take_if(|current| Arc::ptr_eq(current, &live)).is_some() {
                    self.changed.store(true, SeqCst);
                }
                Err(format!(
                    "has gone away ({error}), so the call may have had effects; it will be started again"
                ))
            }
        }
    }

    fn live(&self) -> MutexGuard<'_, Option<Arc<Live>>> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn running(&self) -> Option<Arc<Live>> {
        self.live().clone().filter(|live| !live.service.is_transport_closed())
    }

    async fn connect(&self) -> Result<Live, String> {
        let listener = Listener(self.changed.clone());
        let live = match &self.transport {
            Transport::Process { program, arguments, variables, folder } => {
                let mut command = Command::new(program);
                command
                    .args(arguments)
                    .current_dir(folder)
                    .env_clear()
                    .envs(env::var_os("PATH").map(|path| ("PATH", path)))
                    .envs(variables.iter().cloned());
                command
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .stderr(Stdio::piped())
                    .process_group(0);
                let mut child = command.spawn().map_err(|error| {
                    format!("cannot be started as {}: {error}", program.display())
                })?;
                let group = Group(child.id().and_then(|id| Pid::from_raw(id as i32)));
                let pipes = child.stdout.take().zip(child.stdin.take()).ok_or("has no pipes")?;
                let complaint = tokio::spawn(last_words(child.stderr.take()));
                match listener.serve(pipes).await {
                    Ok(service) => Live { service, _process: Some((group, child)) },
                    Err(error) => {
                        drop(group);
                        return Err(format!(
                            "did not start: {error}; it said: {}",
                            complaint.await.unwrap_or_default()
                        ));
                    }
                }
            }
            Transport::Http { url, token_env } => {
                let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                if let Some(name) = token_env {
                    settings =
                        settings.auth_header(env::var(name).map_err(|_| {
                            format!("needs the variable `{name}`, which is not set")
                        })?);
                }
                // A redirect could carry the token to another host.
                let client = Client::builder().redirect(redirect::Policy::none());
                let client =
                    if url.scheme() == "http" { client.tls_certs_only([]) } else { client }
                        .build()
                        .map_err(|error| error.to_string())?;
                let service = listener
                    .serve(StreamableHttpClientTransport::with_client(client, settings))
                    .await;
                Live {
                    service: service.map_err(|error| format!("cannot be reached: {error}"))?,
                    _process: None,
                }
            }
        };
        Ok(live)
    }
}

/// Reads all of a server's stderr, so that it never blocks on it, and keeps the two ends.
async fn last_words(stderr: Option<ChildStderr>) -> String {
    let (Some(mut stderr), mut words, mut buffer) = (stderr, String::new(), [0; 4096]) else {
        return String::new();
    };
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        words += &String::from_utf8_lossy(&buffer[..count]);
        cut(&mut words, 1000);
    }
    words.trim().to_owned()
}
