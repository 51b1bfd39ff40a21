//! What all runs of one config share.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, io};

use serde::Deserialize;
use serde_json::Value;
use tenter_effects::Workspace;
use tenter_gate::Gate;
use tenter_sandbox::LoadError;
use toml::Spanned;

use crate::plugin::{Plugin, Settings};
use crate::registry::Registry;
use crate::{
    Config, ConfigError, Journal, JournalError, Lock, PluginInfo, Resolver, ToolSource, record,
};

/// Why an engine was not built. There is no partly guarded engine.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its case and fields mean")]
pub enum Error {
    /// A mistake in the config, or a plugin that it names and that will not load.
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("the workspace {} cannot be opened: {source}", path.display())]
    Workspace { path: PathBuf, source: io::Error },
    #[error("there is no folder for Tenter's own files; set `TENTER_HOME`")]
    NoHome,
    #[error("the tool {name:?} {problem}")]
    Tool { name: String, problem: String },
    #[error("the server `{name}` {problem}")]
    Source { name: String, problem: String },
    #[error("{} {problem}", path.display())]
    LockFile { path: PathBuf, problem: String },
    #[error("{} pins something else:\n  {}\nreview that, then run `tenter lock`", path.display(), differences.join("\n  "))]
    Unpinned { path: PathBuf, differences: Vec<String> },
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("a plugin {0}")]
    Sandbox(#[from] LoadError),
}

/// The `[engine]` table.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Bounds {
    pub(crate) max_retries: u32,
    pub(crate) max_repeats: NonZeroU32,
    pub(crate) max_reflections: u32,
    pub(crate) max_parallel_calls: NonZeroU32,
    pub(crate) hook_result_kib: NonZeroU32,
    pub(crate) result_kib: NonZeroU32,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            max_retries: 3,
            max_repeats: const { NonZeroU32::new(3).expect("it is not zero") },
            max_reflections: 8,
            max_parallel_calls: const { NonZeroU32::new(8).expect("it is not zero") },
            hook_result_kib: const { NonZeroU32::new(256).expect("it is not zero") },
            result_kib: const { NonZeroU32::new(50).expect("it is not zero") },
        }
    }
}

pub(crate) struct Inner {
    pub(crate) config: Config,
    pub(crate) workspace: Workspace,
    pub(crate) journal: Option<Journal>,
    pub(crate) bounds: Bounds,
    pub(crate) gate: Gate,
    pub(crate) resolver: Box<dyn Resolver>,
    pub(crate) plugins: Vec<Plugin>,
    pub(crate) tools: Registry,
    pub(crate) sources: Vec<Box<dyn ToolSource>>,
    pub(crate) unstarted: Vec<String>,
    pub(crate) lock: Option<Lock>,
    pub(crate) record: record::Settings,
    pub(crate) config_entry: OnceLock<(Value, String)>,
}

/// Plugins, rules and tools, loaded and checked. Clones are cheap, and serve any number of runs at once.
#[derive(Clone)]
pub struct Engine {
    pub(crate) inner: Arc<Inner>,
}

impl Engine {
    /// Where its runs are kept, unless that was turned off.
    pub fn journal(&self) -> Option<&Journal> {
        self.inner.journal.as_ref()
    }

    /// How long a person has to answer.
    pub fn ask_timeout(&self) -> Duration {
        self.inner.gate.ask_timeout()
    }

    /// The folder that runs work in.
    pub fn workspace(&self) -> &Workspace {
        &self.inner.workspace
    }

    /// The plugins, in the order in which they are asked.
    pub fn plugins(&self) -> impl Iterator<Item = &PluginInfo> {
        self.inner.plugins.iter().map(|plugin| &plugin.info)
    }

    /// What in the rules is valid, and most likely a mistake.
    pub fn warnings(&self) -> Vec<ConfigError> {
        let names = self.tool_names();
        let tools: Vec<&str> = names.iter().map(String::as_str).collect();
        let warnings =
            self.inner.gate.warnings(self.inner.unstarted.is_empty().then_some(&tools)).into_iter();
        warnings
            .map(|found| self.inner.config.error(found.span, found.problem).fix(found.fix))
            .collect()
    }

    /// Checks that each plugin's `stages` filter names only `stages`. A misspelt one would turn it off.
    #[doc(hidden)]
    pub fn check_stages<'a>(
        &self,
        stages: impl Iterator<Item = &'a str>,
    ) -> Result<(), ConfigError> {
        let stages: Vec<String> = stages.map(str::to_owned).collect();
        self.check_filter("stage", |settings| &settings.stages, &stages, |_| false)
    }

    pub(crate) fn check_tool_filters(&self) -> Result<(), ConfigError> {
        self.check_filter(
            "tool",
            |settings| &settings.tools,
            &self.tool_names(),
            |name| self.may_have_tool(name),
        )
    }

    fn check_filter(
        &self,
        what: &str,
        filter: fn(&Settings) -> &Option<Vec<Spanned<String>>>,
        known: &[String],
        may_exist: impl Fn(&str) -> bool,
    ) -> Result<(), ConfigError> {
        let mut listed = self
            .inner
            .plugins
            .iter()
            .filter_map(|plugin| filter(&plugin.settings).as_ref())
            .flatten();
        let Some(name) =
            listed.find(|name| !known.contains(name.get_ref()) && !may_exist(name.get_ref()))
        else {
            return Ok(());
        };
        let error = self
            .inner
            .config
            .error(name.span(), format!("there is no {what} `{}`", name.get_ref()));
        Err(error.suggest(name.get_ref(), known.iter().map(String::as_str)))
    }
}

/// Where Tenter keeps its own files: `$TENTER_HOME`, or else `~/.tenter`.
pub fn default_home() -> Result<PathBuf, Error> {
    let named = env::var_os("TENTER_HOME").filter(|home| !home.is_empty());
    named.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".tenter"))).ok_or(Error::NoHome)
}
