//! Builds the plugins, rules and tools of a config into an engine.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use serde::Deserialize;
use tenter_core::Definition;
use tenter_effects::Workspace;
use tenter_gate::Gate;
use tenter_sandbox::{Allocation, Compiler, LoadError, Progress, Sandbox};

use crate::network::SystemResolver;
use crate::places::{Disk, places};
use crate::plugin::{self, Plugin, is_name};
use crate::plugin_tool::PluginTool;
use crate::schema::Schema;
use crate::{Config, ConfigError, Journal, JournalError, PluginInfo, Resolver, Tool};

/// Providers refuse a longer tool name.
const MAX_TOOL_NAME: usize = 64;
const MAX_PLUGIN_TOOLS: usize = 128;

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

pub(crate) struct Registered {
    pub(crate) definition: Definition,
    pub(crate) schema: Schema,
    pub(crate) tool: Box<dyn Tool>,
    /// The plugin that wrote its definition, if one did.
    pub(crate) plugin: Option<usize>,
}

pub(crate) struct Inner {
    config: Config,
    workspace: Workspace,
    journal: Option<Journal>,
    pub(crate) bounds: Bounds,
    pub(crate) gate: Gate,
    pub(crate) resolver: Box<dyn Resolver>,
    pub(crate) plugins: Vec<Plugin>,
    pub(crate) tools: Vec<Registered>,
}

/// Plugins, rules and tools, loaded and checked. Clones are cheap, and serve any number of runs at once.
#[derive(Clone)]
pub struct Engine {
    pub(crate) inner: Arc<Inner>,
}

impl Engine {
    /// Starts building an engine for `config`.
    pub fn builder(config: &Config, compiler: Compiler) -> Builder {
        Builder {
            config: config.clone(),
            compiler,
            workspace: ".".into(),
            home: None,
            journal: true,
            allocation: Allocation::default(),
            tools: Vec::new(),
            resolver: Box::new(SystemResolver),
            progress: Box::new(|_, _| {}),
        }
    }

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

    /// The names of all tools. [`Run::offer`](crate::Run::offer) gives their definitions.
    pub fn tool_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.inner.tools.iter().map(|tool| &*tool.definition.name)
    }

    /// What in the rules is valid, and most likely a mistake.
    pub fn warnings(&self) -> Vec<ConfigError> {
        let tools: Vec<&str> = self.tool_names().collect();
        let warnings = self.inner.gate.warnings(Some(&tools)).into_iter();
        warnings
            .map(|found| self.inner.config.error(found.span, found.problem).fix(found.fix))
            .collect()
    }

    /// Checks that each plugin's `stages` filter names only `stages`. A misspelt one would turn it off.
    pub fn check_stages<'a>(
        &self,
        stages: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<(), ConfigError> {
        self.check_filter("stage", |settings| &settings.stages, stages)
    }

    fn check_filter<'a>(
        &self,
        what: &str,
        filter: fn(&plugin::Settings) -> &Option<Vec<toml::Spanned<String>>>,
        known: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<(), ConfigError> {
        let mut listed = self
            .inner
            .plugins
            .iter()
            .filter_map(|plugin| filter(&plugin.settings).as_ref())
            .flatten();
        match listed.find(|name| !known.clone().any(|known| known == name.get_ref())) {
            Some(name) => {
                let error = self
                    .inner
                    .config
                    .error(name.span(), format!("there is no {what} `{}`", name.get_ref()));
                Err(error.suggest(name.get_ref(), known))
            }
            None => Ok(()),
        }
    }
}

type OnProgress = Box<dyn Fn(&str, Progress) + Send + Sync>;

/// Says what a config cannot: where to work, and with which tools of your own.
#[must_use]
pub struct Builder {
    config: Config,
    compiler: Compiler,
    workspace: PathBuf,
    home: Option<PathBuf>,
    journal: bool,
    allocation: Allocation,
    tools: Vec<Box<dyn Tool>>,
    resolver: Box<dyn Resolver>,
    progress: OnProgress,
}

impl Builder {
    /// The folder that runs work in. By default the current one.
    pub fn workspace(self, path: impl Into<PathBuf>) -> Self {
        Self { workspace: path.into(), ..self }
    }

    /// Where Tenter keeps its own files, closed to every call. By default `$TENTER_HOME`, or `~/.tenter`.
    pub fn home(self, path: impl Into<PathBuf>) -> Self {
        Self { home: Some(path.into()), ..self }
    }

    /// Whether runs are kept in the journal, as they are by default.
    pub fn journal(self, journal: bool) -> Self {
        Self { journal, ..self }
    }

    /// Where plugins' instances get their memory. By default a pool.
    pub fn allocation(self, allocation: Allocation) -> Self {
        Self { allocation, ..self }
    }

    /// Finds host names for `fetch` and for plugins' tools. By default the system's.
    pub fn resolver(self, resolver: impl Resolver + 'static) -> Self {
        Self { resolver: Box::new(resolver), ..self }
    }

    /// Adds a tool.
    pub fn tool(self, tool: impl Tool + 'static) -> Self {
        self.tools([Box::new(tool) as Box<dyn Tool>])
    }

    /// Adds several.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Box<dyn Tool>>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Is told, with the plugin's name, how loading goes.
    pub fn on_progress(self, progress: impl Fn(&str, Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Reads the rules and loads every plugin.
    pub async fn build(self) -> Result<Engine, Error> {
        let Self {
            config,
            compiler,
            workspace,
            home,
            journal,
            allocation,
            tools: own_tools,
            resolver,
            progress,
        } = self;
        let workspace = Workspace::open(&workspace)
            .map_err(|source| Error::Workspace { path: workspace, source })?;
        let home = home.map_or_else(default_home, Ok)?;
        let bounds = config.table("engine")?.unwrap_or_default();
        let plugin_settings = plugin::Settings::read_all(&config)?;
        let plugin_files = plugin_settings.iter().filter_map(|plugin| plugin.file(&config));
        let own_files = [config.path().to_owned(), config.locate("tenter.lock")];
        let places = places(&workspace, &home, own_files.into_iter().chain(plugin_files));
        let gate = Gate::new(
            &config.table("gate")?.unwrap_or_default(),
            config.text(),
            places,
            Disk(workspace.clone()),
        )
        .map_err(|error| config.error(error.span, error.problem).fix(error.fix))?;

        let mut tools = Vec::new();
        for tool in own_tools {
            register(&mut tools, tool, None)?;
        }
        let mut plugins = Vec::new();
        if !plugin_settings.is_empty() {
            let sandbox = Sandbox::new(compiler, Some(home.join("cache")), allocation)?;
            for (index, settings) in plugin_settings.into_iter().enumerate() {
                let mut plugin =
                    Plugin::load(index, settings, &config, &sandbox, &*progress).await?;
                register_plugin_tools(&mut tools, &mut plugin, &config).await?;
                plugins.push(plugin);
            }
        }
        let journal = journal.then(|| Journal::open(&home)).transpose()?;
        let engine = Engine {
            inner: Arc::new(Inner {
                config,
                workspace,
                journal,
                bounds,
                gate,
                resolver,
                plugins,
                tools,
            }),
        };
        engine.check_filter("tool", |settings| &settings.tools, engine.tool_names())?;
        Ok(engine)
    }
}

/// Where Tenter keeps its own files: `$TENTER_HOME`, or else `~/.tenter`.
pub fn default_home() -> Result<PathBuf, Error> {
    let named = env::var_os("TENTER_HOME").filter(|home| !home.is_empty());
    named.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".tenter"))).ok_or(Error::NoHome)
}

fn register(
    tools: &mut Vec<Registered>,
    tool: Box<dyn Tool>,
    plugin: Option<usize>,
) -> Result<(), Error> {
    let definition = tool.definition();
    let name = &definition.name;
    let unusable = |problem: String| Error::Tool { name: name.clone(), problem };
    if !is_name(name) || name.len() > MAX_TOOL_NAME {
        return Err(unusable(format!(
            "needs a name of up to {MAX_TOOL_NAME} letters, digits, `-` and `_`"
        )));
    }
    if tools.iter().any(|other| other.definition.name == *name) {
        return Err(unusable("has the name of another tool".into()));
    }
    let compile = if plugin.is_some() { Schema::compile_bounded } else { Schema::compile };
    let schema = compile(&definition.input_schema)
        .map_err(|why| unusable(format!("has an unusable schema: {why}")))?;
    tools.push(Registered { definition, schema, tool, plugin });
    Ok(())
}

async fn register_plugin_tools(
    tools: &mut Vec<Registered>,
    plugin: &mut Plugin,
    config: &Config,
) -> Result<(), ConfigError> {
    const FIX: &str = "correct what its `describe` returns, or the `config` that it is given";
    if !plugin.sandboxed.has_tools() {
        return Ok(());
    }
    let described = plugin.sandboxed.describe().await.answer;
    let described = described.map_err(|fault| {
        plugin.settings.error(config, format_args!("could not list its tools: it {fault}")).fix(FIX)
    })?;
    if described.len() > MAX_PLUGIN_TOOLS {
        let problem = format_args!("has over {MAX_PLUGIN_TOOLS} tools");
        return Err(plugin.settings.error(config, problem).fix(FIX));
    }
    for mut definition in described {
        let full_name = format!("{}__{}", plugin.info.name, definition.name);
        let own_name = std::mem::replace(&mut definition.name, full_name.clone());
        let tool = PluginTool {
            plugin: plugin.index,
            own_name,
            definition,
            grants: plugin.grants.clone(),
        };
        register(tools, Box::new(tool), Some(plugin.index)).map_err(|error| {
            plugin.settings.error(config, format_args!("cannot be used: {error}")).fix(FIX)
        })?;
        plugin.info.tools.push(full_name);
    }
    Ok(())
}
