//! `shell`: a native process with the user's rights. The gate is its only fence.

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use rustix::process::{Pid, Signal, kill_process_group};
use tenter_engine::{
    Approved, Context, Definition, Effect, EffectError, Output, Tool, ToolCall, Workspace,
    async_trait, shell_effects,
};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio::time::timeout;

use crate::{OUTPUT_BYTES, definition};

/// Each of these would have bash, or a program that the gate knows, run or mean something other than the text that was judged.
const STEERS_BASH: &[&str] = &[
    "BASH_ENV",
    "ENV",
    "SHELLOPTS",
    "BASHOPTS",
    "CDPATH",
    "GLOBIGNORE",
    "POSIXLY_CORRECT",
    "BASH_COMPAT",
    "PS4",
    "RIPGREP_CONFIG_PATH",
    "LC_ALL",
];
/// How long to wait for output from a process that has left the group and still holds the pipe.
const DRAIN: Duration = Duration::from_millis(200);

pub(crate) struct Shell {
    pub(crate) timeout: Duration,
    pub(crate) hidden_env: Vec<String>,
}

#[async_trait]
impl Tool for Shell {
    fn definition(&self) -> Definition {
        definition("shell", "Run a bash command in the workspace", &["command"])
    }

    fn effects(
        &self,
        call: &ToolCall,
        workspace: &Workspace,
    ) -> Result<Option<Vec<Effect>>, EffectError> {
        shell_effects(call.text("command").unwrap_or_default(), workspace).map(Some)
    }

    async fn run(&self, approved: Approved, context: &Context<'_>) -> Output {
        let command = approved.call().text("command").unwrap_or_default();
        let ran = self.bash(command, context.workspace().root()).await;
        ran.unwrap_or_else(|error| Output::error(format!("bash could not be run: {error}")))
    }
}

impl Shell {
    async fn bash(&self, script: &str, folder: &Path) -> io::Result<Output> {
        let inherited = env::vars_os().filter(|(name, _)| {
            let name = name.to_string_lossy();
            !(name.starts_with("BASH_FUNC_")
                || STEERS_BASH.contains(&&*name)
                || self.hidden_env.iter().any(|hidden| *hidden == name))
        });
        // One pipe for both streams keeps their lines in order.
        let (reader, writer) = io::pipe()?;
        let mut child = Command::new("bash")
            .args(["--noprofile", "--norc", "-c", "--", script])
            .current_dir(folder)
            .env_clear()
            .envs(inherited)
            .env("PWD", folder)
            // A glob's matches were judged in this order.
            .env("LC_COLLATE", "C")
            .envs(env::var_os("LC_ALL").map(|locale| ("LANG", locale)))
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(0)
            .spawn()?;
        let group = Group(child.id().and_then(|id| Pid::from_raw(id as i32)));
        let mut reader = pipe::Receiver::from_owned_fd(reader.into())?;

        let mut kept = Ends::default();
        let exited = async {
            tokio::select! {
                status = child.wait() => status,
                () = kept.read_all(&mut reader) => child.wait().await,
            }
        };
        let status = timeout(self.timeout, exited).await.ok().transpose()?;
        drop(group);
        let _ = timeout(DRAIN, kept.read_all(&mut reader)).await;

        let ending = match status.map(|status| (status.code(), status.signal())) {
            Some((Some(0), _)) => None,
            Some((Some(code), _)) => Some(format!("exit code {code}")),
            Some((None, signal)) => Some(format!("ended by signal {}", signal.unwrap_or_default())),
            None => Some(format!(
                "stopped after {} ms, the limit `tools.shell_timeout_ms`",
                self.timeout.as_millis()
            )),
        };
        let mut output = kept.into_output();
        output.exit_code = status.and_then(|status| status.code());
        if let Some(ending) = ending {
            let gap = if output.text.is_empty() || output.text.ends_with('\n') { "" } else { "\n" };
            output.text += &format!("{gap}[{ending}]");
            output.failed = true;
        }
        Ok(output)
    }
}

/// Ends a command's whole process group when it exits, times out or is cancelled.
pub(crate) struct Group(pub(crate) Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// The start and the end of a stream of any length.
#[derive(Default)]
struct Ends {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Ends {
    /// Each end, with room to spare for the notes that are added.
    const KEPT: usize = OUTPUT_BYTES / 2 - 128;

    async fn read_all(&mut self, reader: &mut pipe::Receiver) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = reader.read(&mut buffer).await {
            let (first, rest) = buffer[..count].split_at(count.min(Self::KEPT - self.head.len()));
            self.head.extend(first);
            self.tail.extend(rest);
            let excess = self.tail.len().saturating_sub(Self::KEPT);
            self.tail.drain(..excess);
            self.left_out += excess as u64;
        }
    }

    fn into_output(mut self) -> Output {
        if self.left_out > 0 {
            self.head.extend(format!("\n[… {} bytes left out …]\n", self.left_out).bytes());
        }
        self.head.extend(self.tail);
        let mut output = Output::ok(String::from_utf8_lossy(&self.head));
        output.cut = self.left_out > 0;
        output
    }
}
