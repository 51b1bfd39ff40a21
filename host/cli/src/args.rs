//! The command line.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand};
use tenter_engine::Hook;

use crate::authoring::Language;

/// Runs an LLM agent's hooks and tools as WebAssembly components.
///
/// Hooks run under fuel limits before the policy gate, so a plugin can narrow a tool call and can
/// never approve one.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done, 1 the run failed, 2 bad usage, config or plugin, 130 cancelled"
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Args)]
pub(crate) struct Options {
    /// Use this config instead of ./tenter.toml
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Print JSON (for runs and logs, one value a line)
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

impl Options {
    pub(crate) fn config_path(&self) -> PathBuf {
        self.config.clone().unwrap_or_else(|| "tenter.toml".into())
    }
}

#[derive(Args, Default)]
pub(crate) struct Work {
    /// Compare the workspace's files around each step, and record which it changed
    #[arg(long)]
    pub(crate) snapshots: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write a starter config with stock plugins
    Init,
    /// Let commands act on the config in this folder, until it changes
    Trust,
    /// Watch a whole run, with no key or network, in a temporary folder
    Demo,
    /// Run the agent in the current folder
    Run {
        /// What to ask of it
        prompt: String,
        #[command(flatten)]
        work: Work,
    },
    /// Carry on a run that crashed, failed, was cancelled or is complete
    Resume {
        /// Its id, or the start of it
        run: String,
        /// What to ask of it now
        prompt: Option<String>,
        #[command(flatten)]
        work: Work,
    },
    /// List the runs in the journal, or show one
    Log {
        /// A run's id, or the start of it
        run: Option<String>,
    },
    /// Validate the config, its plugins and its rules, and fill the compile cache
    Check,
    /// Show what hooks and gate make of one call, without running it
    Explain {
        /// The tool, such as `shell`
        tool: String,
        /// Its arguments, such as '{"command": "git push"}'
        #[arg(value_name = "JSON")]
        arguments: String,
    },
    /// Work on a plugin
    #[command(subcommand)]
    Plugin(PluginCommand),
}

#[derive(Subcommand)]
pub(crate) enum PluginCommand {
    /// Start a project, with bindings, test cases and a README
    New {
        /// Its folder, whose last part names the plugin
        name: PathBuf,
        #[arg(long, value_enum, ignore_case = true)]
        lang: Language,
        /// A hook to implement; repeat it for several [default: on-tool-call]
        #[arg(long, value_parser = PossibleValuesParser::new(Hook::ALL.iter().map(|hook| hook.name())))]
        hook: Vec<String>,
        /// Offer tools to the model
        #[arg(long)]
        tools: bool,
    },
    /// Build a project into a component, and check it against the contract
    Build {
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// Where to put NAME.wasm [default: FOLDER]
        #[arg(long, value_name = "FOLDER")]
        out: Option<PathBuf>,
    },
    /// Run a project's test cases against its component, in the real sandbox
    Test {
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// The file of cases [default: FOLDER/tests.toml]
        #[arg(long, value_name = "FILE")]
        cases: Option<PathBuf>,
        /// The component [default: FOLDER/NAME.wasm]
        #[arg(long, value_name = "FILE")]
        plugin: Option<PathBuf>,
    },
}
