//! A scratch workspace with a `TENTER_HOME` of its own, and what the binary does in it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::Text;
use super::guests::{TENTER, kept};

const SCRIPTED: &str = "\n[model]\nprovider = 'script'\npath = '../replies.jsonl'\n";

pub struct Project {
    _top: TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
}

impl Project {
    /// With no config and an empty cache.
    pub fn empty() -> Self {
        Self::empty_in(&std::env::temp_dir())
    }

    /// Like [`Self::empty`], in a new folder inside `parent`.
    pub fn empty_in(parent: &Path) -> Self {
        let top = tempfile::tempdir_in(parent).unwrap();
        let path = top.path().canonicalize().unwrap();
        let (root, home) = (path.join("my project"), path.join("tenter home"));
        fs::create_dir(&root).unwrap();
        fs::create_dir(&home).unwrap();
        Self { _top: top, root, home }
    }

    /// With the cache that all tests share. Unless `config` names a model, that is a script.
    pub fn new(config: &str) -> Self {
        let project = Self::empty();
        symlink(kept("home/cache"), project.home.join("cache")).unwrap();
        project.configure(config);
        project
    }

    pub fn configure(&self, config: &str) {
        let model = if config.contains("[model]") { "" } else { SCRIPTED };
        self.write("tenter.toml", format!("{config}{model}"));
        self.script(&[]);
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        symlink(target, self.path(path)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    /// Any program, run in the workspace with none of this machine's settings.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().stdin(Stdio::null());
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("TMPDIR", "/tmp");
        command.env("HOME", self.root.with_file_name("user")).env("TENTER_HOME", &self.home);
        command
    }

    /// The binary, with the config named.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(TENTER);
        command.args(arguments).args(["--config", "tenter.toml"]);
        command
    }

    /// The binary, with `folder` as its `/etc/tenter`. The machine's own `/etc` is left as it is.
    pub fn administered(&self, folder: &str) -> Command {
        let mut command = self.program("bwrap");
        command.args(["--dev-bind", "/", "/", "--tmpfs", "/etc"]);
        command.args(["--ro-bind-try", "/etc/ssl", "/etc/ssl", "--ro-bind"]);
        command.arg(self.path(folder)).args(["/etc/tenter", TENTER]);
        command
    }

    pub fn tenter(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// The binary, left to find the config.
    pub fn bare(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.program(TENTER).args(arguments))
    }

    /// The decision on one call.
    #[track_caller]
    pub fn explain(&self, call: &Value) -> Value {
        let arguments = call["arguments"].to_string();
        self.tenter(&["explain", call["tool"].text(), &arguments, "--json"]).ok().json()
    }

    /// Has the model give these replies, and then a plain answer.
    pub fn script(&self, replies: &[Value]) {
        let answer = json!({ "text": "Done." });
        let lines = replies.iter().chain([&answer]).map(|reply| format!("{reply}\n"));
        self.write("../replies.jsonl", lines.collect::<String>());
    }

    pub fn play(&self, replies: &[Value]) -> Ran {
        self.script(replies);
        self.tenter(&["run", "Go.", "--json"])
    }

    /// The only run in the journal.
    #[track_caller]
    pub fn run_id(&self) -> String {
        self.tenter(&["log", "--json"]).ok().json()["run_id"].text().to_owned()
    }

    /// Changes the journal behind Tenter's back.
    #[track_caller]
    pub fn sql(&self, statements: &str) {
        rusqlite::Connection::open(self.home.join("journal.db"))
            .unwrap()
            .execute_batch(statements)
            .unwrap();
    }

    /// Its events.
    pub fn journal(&self) -> Ran {
        self.tenter(&["log", &self.run_id(), "--json"]).ok()
    }

    pub fn resume(&self, prompt: &[&str]) -> Ran {
        self.tenter(&[&["resume", "--json", &self.run_id()], prompt].concat())
    }

    /// A run that completes, in which each call is a reply of its own.
    #[track_caller]
    pub fn run(&self, calls: &[Value]) -> Ran {
        self.play(&calls.iter().map(|call| json!({ "calls": [call] })).collect::<Vec<_>>()).ok()
    }

    /// A run that completes, in which the calls are one reply.
    #[track_caller]
    pub fn run_together(&self, calls: &[Value]) -> Ran {
        self.play(&[json!({ "calls": calls })]).ok()
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked at"), "{stderr}");
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn all(&self, kind: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["type"] == kind).collect()
    }

    pub fn decisions(&self) -> Vec<Value> {
        self.all("tool_judged")
    }

    pub fn results(&self) -> Vec<Value> {
        self.all("tool_finished")
    }

    pub fn statuses(&self) -> Vec<String> {
        self.results().iter().map(|result| result["status"].text().to_owned()).collect()
    }

    /// The last event, which must be the run's only terminal one.
    #[track_caller]
    pub fn ending(&self) -> Value {
        let last = self.events().pop().unwrap();
        assert_eq!(self.all("run_finished"), std::slice::from_ref(&last));
        last
    }
}
