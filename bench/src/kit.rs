//! What every measurement starts from.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use tempfile::TempDir;
use tenter_engine::{Builder, Compiler, Config, Engine, ToolCall};
use tenter_sandbox::{Allocation, Limits, Plugin, Sandbox};

pub(crate) const STARTER: &str = include_str!("../../host/authoring/assets/starter.toml");

/// A hook must pass the first and refuse the second.
pub(crate) const COMMANDS: [&str; 2] =
    ["git push --quiet origin topic", "git push --force origin topic"];

#[derive(Args)]
pub(crate) struct Kit {
    /// The folder of built hooks and peers
    #[arg(long = "kit")]
    pub(crate) folder: PathBuf,
    /// Take so few samples that the figures mean nothing
    #[arg(long)]
    pub(crate) quick: bool,
}

/// A repository with a config, and beside it a journal of its own.
pub(crate) struct Project {
    top: TempDir,
    pub(crate) config: Config,
}

pub(crate) fn tenter() -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name("tenter"))
}

/// What `command` prints. It is an error if the command fails.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub(crate) fn shell(command: &str) -> ToolCall {
    ToolCall::new("1", "shell", [("command".into(), json!(command))].into_iter().collect())
}

impl Kit {
    pub(crate) fn scaled(&self, count: usize) -> usize {
        if self.quick { count.div_ceil(500) } else { count }
    }

    pub(crate) async fn plugin(&self, language: &str) -> Result<Plugin> {
        let sandbox = Sandbox::new(
            Compiler::Process(tenter()?),
            Some(self.folder.join("home/cache")),
            Allocation::Pooled,
        )?;
        let wasm = fs::read(self.folder.join(format!("{language}-hook.wasm")))?;
        Ok(sandbox.load(wasm.into(), Limits::default(), "{}", &|_| {}).await?)
    }

    /// With `plugins` copies of the Rust hook, and `rules` rules of which only the last matches.
    pub(crate) fn project(&self, plugins: usize, rules: usize, more: &str) -> Result<Project> {
        let plugins = self.plugins(plugins);
        let deny = (0..rules / 5).map(|n| format!("read(**/secret{n}/**)"));
        let allow = (rules / 5 + 1..rules)
            .map(|n| format!("execute(git task{n} *)"))
            .chain(["execute(git push *)".into()]);
        let text = format!(
            "{more}\n{plugins}[gate]\ndeny = {}\nallow = {}\n",
            json!(Vec::from_iter(deny)),
            json!(Vec::from_iter(allow))
        );
        self.project_with(&text)
    }

    /// The tables of `count` copies of the Rust hook.
    pub(crate) fn plugins(&self, count: usize) -> String {
        let hook = json!(self.folder.join("rust-hook.wasm"));
        (0..count).map(|n| format!("[[plugin]]\nname = 'p{n}'\npath = {hook}\n")).collect()
    }

    /// With a config that has this `text`.
    pub(crate) fn project_with(&self, text: &str) -> Result<Project> {
        let top = tempfile::tempdir()?;
        let at = |path| top.path().join(path);
        ["work/.git", "home"].into_iter().try_for_each(|folder| fs::create_dir_all(at(folder)))?;
        symlink(self.folder.join("home/cache"), at("home/cache"))?;
        fs::write(at("work/.git/HEAD"), "ref: refs/heads/topic\n")?;
        fs::write(at("work/tenter.toml"), text)?;
        Ok(Project { config: Config::read(at("work/tenter.toml"))?, top })
    }
}

impl Project {
    pub(crate) fn root(&self) -> PathBuf {
        self.top.path().join("work")
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.top.path().join("home")
    }

    pub(crate) fn builder(&self) -> Result<Builder> {
        let builder = Engine::builder(&self.config, Compiler::Process(tenter()?))
            .workspace(self.root())
            .home(self.home());
        Ok(builder.tools(tenter_tools::built_in(&self.config, Vec::new())?))
    }

    pub(crate) async fn engine(&self, journal: bool) -> Result<Engine> {
        Ok(self.builder()?.journal(journal).build().await?)
    }
}
