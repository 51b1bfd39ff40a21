//! Builds the plugins, rules and tools of a config into an engine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use tenter_effects::Workspace;
use tenter_gate::Gate;
use tenter_sandbox::{Allocation, Compiler, Progress, Sandbox};

use crate::engine::Inner;
use crate::network::SystemResolver;
use crate::places::{Disk, places};
use crate::plugin::{Plugin, Settings};
use crate::plugin_tool::tools_of;
use crate::registry::{Author, Registry};
use crate::{Config, Engine, Error, Journal, Lock, Resolver, Tool, ToolSource, default_home};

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
            sources: Vec::new(),
            protected: Vec::new(),
            advisory: false,
            hooks_only: false,
            locked: true,
            secrets: Vec::new(),
            resolver: Box::new(SystemResolver),
            progress: Box::new(|_, _| {}),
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
    sources: Vec<Box<dyn ToolSource>>,
    protected: Vec<PathBuf>,
    advisory: bool,
    pub(crate) hooks_only: bool,
    locked: bool,
    secrets: Vec<String>,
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

    /// Adds the tools of a source, which is first asked for them when the engine is built.
    pub fn source(mut self, source: impl ToolSource + 'static) -> Self {
        self.sources.push(Box::new(source));
        self
    }

    /// Adds files that no call may write, beside the config, the plugins and the lock file.
    pub fn protect(mut self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        self.protected.extend(files);
        self
    }

    /// For judging the calls of an agent that has tools and permissions of its own.
    ///
    /// What `default = "ask"` would ask about passes, and is left to that agent. Plugins' tools are not
    /// loaded, and the config may name tools that the engine does not have.
    pub fn advisory(self) -> Self {
        Self { advisory: true, hooks_only: true, ..self }
    }

    /// Passes over the lock file, in order to write a new one or to look at a plugin.
    pub fn unlocked(self) -> Self {
        Self { locked: false, ..self }
    }

    /// Keeps a provider's key out of the journal, wherever it turns up. One under 8 bytes is taken for no secret.
    pub fn secret(mut self, secret: impl Into<String>) -> Self {
        self.secrets.extend(Some(secret.into()).filter(|secret| secret.len() >= 8));
        self
    }

    /// Reads the rules and loads every plugin.
    pub async fn build(mut self) -> Result<Engine, Error> {
        let workspace = Workspace::open(&self.workspace)
            .map_err(|source| Error::Workspace { path: self.workspace.clone(), source })?;
        let home = self.home.take().map_or_else(default_home, Ok)?;
        let bounds = self.config.table("engine")?.unwrap_or_default();
        let settings = Settings::read_all(&self.config)?;
        let gate = self.gate(&workspace, &home, &settings)?;
        let tools = Registry::default();
        tools.replace(Author::Host, std::mem::take(&mut self.tools))?;
        let lock = if self.locked { Lock::read(&self.config)? } else { None };
        let mut plugins = self.load(settings, &home).await?;
        lock.as_ref().map_or(Ok(()), |lock| lock.check_code(&self.config, &plugins))?;
        for plugin in
            plugins.iter_mut().filter(|plugin| plugin.sandboxed.has_tools() && !self.hooks_only)
        {
            self.register(plugin, &tools, lock.as_ref()).await?;
        }
        let (unstarted, record) =
            (self.unstarted()?, self.config.table("journal")?.unwrap_or_default());
        let mut journal = self.journal.then(|| Journal::open(&home)).transpose()?;
        if let Some(journal) = &mut journal {
            (journal.secrets, journal.brief) =
                (self.secrets.clone(), self.allocation == Allocation::OnDemand);
        }

        let Self { config, resolver, sources, hooks_only, .. } = self;
        let config_entry = Default::default();
        let inner = Inner {
            config,
            workspace,
            journal,
            bounds,
            gate,
            resolver,
            plugins,
            tools,
            sources,
            unstarted,
            lock,
            record,
            config_entry,
        };
        let engine = Engine { inner: Arc::new(inner) };
        for (index, source) in engine.inner.sources.iter().enumerate() {
            let unusable = |problem| Error::Source { name: source.name().to_owned(), problem };
            engine.adopt(index, source.list().await.map_err(unusable)?)?;
        }
        if !hooks_only {
            engine.check_tool_filters()?;
        }
        Ok(engine)
    }

    fn gate(
        &self,
        workspace: &Workspace,
        home: &Path,
        plugins: &[Settings],
    ) -> Result<Gate, Error> {
        let config = &self.config;
        let own_files = [config.path().to_owned(), Lock::path(config)]
            .into_iter()
            .chain(self.protected.iter().cloned());
        let places = places(
            workspace,
            home,
            own_files.chain(plugins.iter().filter_map(|plugin| plugin.file(config))),
        );
        let gate = Gate::new(
            &config.table("gate")?.unwrap_or_default(),
            config.text(),
            places,
            Disk(workspace.clone()),
        );
        let gate = gate.map_err(|error| config.error(error.span, error.problem).fix(error.fix))?;
        Ok(if self.advisory { gate.advisory() } else { gate })
    }

    /// Runs none of their code.
    async fn load(&self, all: Vec<Settings>, home: &Path) -> Result<Vec<Plugin>, Error> {
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let sandbox =
            Sandbox::new(self.compiler.clone(), Some(home.join("cache")), self.allocation)?;
        let mut plugins = Vec::new();
        for (index, settings) in all.into_iter().enumerate() {
            plugins.push(
                Plugin::load(
                    index,
                    settings,
                    &self.config,
                    &sandbox,
                    self.journal.then_some(home),
                    &*self.progress,
                )
                .await?,
            );
        }
        Ok(plugins)
    }

    async fn register(
        &self,
        plugin: &mut Plugin,
        tools: &Registry,
        lock: Option<&Lock>,
    ) -> Result<(), Error> {
        let unusable = |problem: String| {
            plugin
                .settings
                .error(&self.config, problem)
                .fix("correct what its `describe` returns, or the `config` that it is given")
        };
        let described = tools_of(plugin).await.map_err(unusable)?;
        let definitions: Vec<_> = described.iter().map(|tool| tool.definition()).collect();
        lock.map_or(Ok(()), |lock| {
            lock.check_tools(&self.config, &plugin.info.name, &definitions)
        })?;
        tools
            .replace(Author::Plugin(plugin.index), described)
            .map_err(|error| unusable(format!("cannot be used: {error}")))?;
        plugin.info.tools = definitions.into_iter().map(|tool| tool.name).collect();
        Ok(())
    }

    /// The `[[mcp]]` servers that no source stands for.
    fn unstarted(&self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }
        let names =
            self.config.table::<Vec<Named>>("mcp")?.into_iter().flatten().map(|server| server.name);
        Ok(names.filter(|name| self.sources.iter().all(|source| source.name() != name)).collect())
    }
}
