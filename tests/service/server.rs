//! A project with a database, the servers that are started on it, and their clients.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, redirect};
use rustix::process::{Pid, Signal, kill_process};
use tokio::runtime::Runtime;

use super::postgres::Postgres;
use crate::support::*;

/// A key in the form that `stock:redact` looks for.
pub const SECRET: &str = concat!("ghp", "_aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5");

/// `lookup` is allowed, `refund` asks and `drop` is denied.
pub const SHOP: &str =
    "[gate]\nallow = ['call(lookup)']\nask = ['call(refund)']\ndeny = ['call(drop)']\n";

/// The results of `crm` are private, and those of `web` are untrusted.
pub const TAINTING_TOOLS: &str =
    "[[tool]]\nname = 'crm'\nresult = 'private'\n[[tool]]\nname = 'web'\nresult = 'untrusted'\n";

pub fn budget(calls: usize) -> String {
    format!(
        "[[plugin]]\nname = 'budget'\npath = 'stock:budget'\ntrusted = true\nlimits.timeout_ms = 60_000\nconfig.calls = {calls}\n"
    )
}

#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Sqlite,
    Postgres,
}

pub struct Site {
    pub project: Project,
    pub postgres: Option<Postgres>,
}

impl Site {
    pub fn new(store: Store, config: &str) -> Self {
        Self {
            project: Project::new(config),
            postgres: (store == Store::Postgres).then(Postgres::start),
        }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.project.command(arguments);
        command.envs(self.postgres.iter().map(|postgres| ("TENTER_DATABASE_URL", &postgres.url)));
        command
    }

    pub fn tenter(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn token(&self, name: &str, role: &str) -> String {
        self.tenter(&["token", "create", name, "--role", role]).ok().stdout.trim().to_owned()
    }

    pub fn serve(&self, flags: &[&str]) -> Server {
        Server::start(self, self.command(&["serve", "--json", "--listen=127.0.0.1:0"]).args(flags))
    }

    /// Changes the database behind Tenter's back.
    #[track_caller]
    pub fn sql(&self, statements: &str) {
        match &self.postgres {
            Some(postgres) => drop(postgres.sql(statements)),
            None => self.project.sql(statements),
        }
    }

    /// All that the database holds, as text to search.
    pub fn stored_text(&self) -> String {
        let Some(postgres) = &self.postgres else {
            let files = ["journal.db", "journal.db-wal"].map(|name| self.project.home.join(name));
            return String::from_utf8_lossy(
                &files.map(|file| fs::read(file).unwrap_or_default()).concat(),
            )
            .into();
        };
        let tables = postgres.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'");
        postgres
            .sql(&tables.lines().map(|table| format!("SELECT * FROM {table};")).collect::<String>())
    }
}

/// A running `tenter serve`, which is killed when this is dropped.
pub struct Server {
    pub process: Child,
    pub url: String,
    /// The first line that it printed.
    pub announced: Value,
    log: PathBuf,
}

impl Server {
    pub fn start(site: &Site, command: &mut Command) -> Self {
        let log = site.project.home.with_file_name(format!("server-{}.log", fastrand::u64(..)));
        let command = command.stdout(Stdio::piped()).stderr(File::create(&log).unwrap());
        let mut process = command.spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let announced: Value = serde_json::from_str(&line).unwrap_or_default();
        let Some(url) = announced["url"].as_str() else {
            panic!("it did not start: {line}{}", fs::read_to_string(log).unwrap());
        };
        Self { process, url: url.to_owned(), announced, log }
    }

    pub fn client(&self, token: &str) -> Client {
        Client { url: self.url.clone(), token: token.to_owned() }
    }

    /// Each whole line of its log so far.
    pub fn log(&self) -> Vec<Value> {
        let text = fs::read_to_string(&self.log).unwrap();
        let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    pub fn logged(&self, event: &str) -> Vec<Value> {
        self.log().into_iter().filter(|line| line["event"] == event).collect()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A site with one server, an agent named `bot` and a reviewer named `ann`.
pub struct Served {
    pub server: Server,
    pub agent: Client,
    pub reviewer: Client,
    pub site: Site,
}

impl Served {
    pub fn new(store: Store, config: &str) -> Self {
        Self::with_flags(store, config, &[])
    }

    pub fn with_flags(store: Store, config: &str, flags: &[&str]) -> Self {
        let site = Site::new(store, config);
        let server = site.serve(flags);
        let agent = server.client(&site.token("bot", "agent"));
        let reviewer = server.client(&site.token("ann", "reviewer"));
        Self { server, agent, reviewer, site }
    }

    /// Answers the ask in a verdict.
    #[track_caller]
    pub fn answer(&self, verdict: &Value, answer: Value) -> Reply {
        self.reviewer.post(&format!("/v1/asks/{}/answer", verdict["ask"]["id"].text()), answer)
    }
}

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub token: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

/// Sends a request. `None` if no whole reply came.
pub fn try_send(request: RequestBuilder) -> Option<Reply> {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(async {
        let response = request.send().await.ok()?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Some(Reply { status, headers, text: response.text().await.ok()? })
    })
}

#[track_caller]
pub fn send(request: RequestBuilder) -> Reply {
    try_send(request).expect("no reply came")
}

impl Client {
    /// A request with the client's token, unless that is empty.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        static HTTP: LazyLock<reqwest::Client> = LazyLock::new(|| {
            let builder = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none());
            // A port can pass from one test's server to another's.
            builder.pool_max_idle_per_host(0).timeout(PATIENCE).build().unwrap()
        });
        let request = HTTP.request(method, format!("{}{path}", self.url));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        send(self.request(Method::GET, path))
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Reply {
        send(self.request(Method::POST, path).body(body.to_string()))
    }

    pub fn with_key(&self, path: &str, key: &str, body: &Value) -> RequestBuilder {
        self.request(Method::POST, path).header("Idempotency-Key", key).body(body.to_string())
    }

    #[track_caller]
    pub fn open(&self, opening: Value) -> Run {
        let id = self.post("/v1/runs", opening).ok()["id"].text().to_owned();
        Run { client: self.clone(), id }
    }
}

impl Reply {
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// Asserts the status and the code of an error, and returns its message.
    #[track_caller]
    pub fn fails(&self, status: u16, code: &str) -> String {
        let problem: Value = serde_json::from_str(&self.text).expect(&self.text);
        assert_eq!((self.status, problem["code"].as_str()), (status, Some(code)), "{problem}");
        problem["error"].text().to_owned()
    }
}

#[derive(Clone)]
pub struct Run {
    pub client: Client,
    pub id: String,
}

pub fn call_of(id: &str, tool: &str, arguments: Value) -> Value {
    json!({ "id": id, "tool": tool, "arguments": arguments })
}

impl Run {
    pub fn path(&self, route: &str) -> String {
        format!("/v1/runs/{}/{route}", self.id)
    }

    #[track_caller]
    pub fn post(&self, route: &str, body: Value) -> Reply {
        self.client.post(&self.path(route), body)
    }

    /// The reply to a call with the id `1`.
    #[track_caller]
    pub fn judge(&self, tool: &str, arguments: Value) -> Value {
        self.post("calls", call_of("1", tool, arguments)).ok()
    }

    #[track_caller]
    pub fn verdict(&self, tool: &str, arguments: Value) -> String {
        self.judge(tool, arguments)["verdict"].text().to_owned()
    }

    #[track_caller]
    pub fn result(&self, tool: &str, text: &str) -> Value {
        self.post("results", json!({ "call": call_of("1", tool, json!({})), "text": text })).ok()
    }

    #[track_caller]
    pub fn show(&self) -> Value {
        self.client.get(&format!("/v1/runs/{}", self.id)).ok()
    }

    /// Sends one call `count` times at once, to this run's server and to `other` in turn, and says
    /// how many were allowed.
    pub fn allowed_in_a_race(
        &self,
        other: &Server,
        count: usize,
        tool: &str,
        arguments: Value,
    ) -> usize {
        let elsewhere = Self { client: other.client(&self.client.token), id: self.id.clone() };
        std::thread::scope(|scope| {
            let runs = [self, &elsewhere].into_iter().cycle().take(count);
            let calls: Vec<_> =
                runs.map(|run| scope.spawn(|| run.verdict(tool, arguments.clone()))).collect();
            calls.into_iter().map(|call| call.join().unwrap()).filter(|it| it == "allow").count()
        })
    }

    /// The run's events of one type.
    #[track_caller]
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        loop {
            let after = events.last().map_or(json!(0), |last| last["seq"].clone());
            let page = self.client.get(&self.path(&format!("events?after={after}"))).ok();
            match page["events"].as_array().unwrap().as_slice() {
                [] => return events.into_iter().filter(|event| event["type"] == kind).collect(),
                more => events.extend_from_slice(more),
            }
        }
    }
}
