//! Builds the plugins, rules and tools of a config into an engine.

use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use tenter_core::{Hook, MACHINE_FOLDER};
use tenter_effects::Workspace;
use tenter_gate::ConfineMode;
use tenter_sandbox::{Allocation, Compiler, Progress};

use super::{Configured, Disk, Engine, GateSetup, Journal, Parts, Roots, default_home, digest};
use crate::config::{Config, Layer};
use crate::error::Error;
use crate::plugin::{Loader, Lock, OneEvent, Plugin, RegistryPin, Settings, SharedSandbox};
use crate::policy::{Layers, Policy, SharedKeys, machine_baselines, names_registries};
use crate::tool::{Declarations, Registry, Resolver, Supplier, SystemResolver, Tool, ToolSource};

/// A shorter secret would match ordinary text, so it is not treated as one.
const MIN_SECRET_BYTES: usize = 8;

type OnProgress = Box<dyn Fn(&str, Progress) + Send + Sync>;
type OnUnconfined = Box<dyn Fn(&str) + Send + Sync>;

/// Sets what a config does not: where to work, and which tools of your own to offer.
#[must_use]
pub struct Builder {
    config: Config,
    machine_baselines: Vec<PathBuf>,
    compiler: Compiler,
    workspace: PathBuf,
    project_root: Option<PathBuf>,
    other_roots: Vec<PathBuf>,
    home: Option<PathBuf>,
    journal: bool,
    given_journal: Option<Journal>,
    allocation: Allocation,
    one_event: Option<OneEvent>,
    sandbox: Option<SharedSandbox>,
    tools: Vec<Box<dyn Tool>>,
    sources: Vec<Box<dyn ToolSource>>,
    protected: Vec<PathBuf>,
    advisory: bool,
    has_foreign_tools: bool,
    is_remote: bool,
    /// The engine runs no tools, so plugins' tools are not loaded and the config may name any tool.
    pub(crate) hooks_only: bool,
    is_config_shared: bool,
    locked: bool,
    /// Stands in for the lock file.
    given_lock: Option<Lock>,
    checks_plugin_configs: bool,
    secrets: Vec<String>,
    resolver: Arc<dyn Resolver>,
    progress: OnProgress,
    on_unconfined: OnUnconfined,
}

impl Engine {
    /// Starts building an engine for `config`, under the baselines that it `extends` and the
    /// [machine's](machine_baselines).
    pub fn builder(config: &Config, compiler: Compiler) -> Builder {
        Builder {
            config: config.clone(),
            machine_baselines: machine_baselines(),
            compiler,
            workspace: ".".into(),
            project_root: None,
            other_roots: Vec::new(),
            home: None,
            journal: true,
            given_journal: None,
            allocation: Allocation::default(),
            one_event: None,
            sandbox: None,
            tools: Vec::new(),
            sources: Vec::new(),
            protected: Vec::new(),
            advisory: false,
            has_foreign_tools: false,
            is_remote: false,
            hooks_only: false,
            is_config_shared: false,
            locked: true,
            given_lock: None,
            checks_plugin_configs: true,
            secrets: Vec::new(),
            resolver: Arc::new(SystemResolver),
            progress: Box::new(|_, _| {}),
            on_unconfined: Box::new(|_| {}),
        }
    }
}

impl Builder {
    /// Sets the folder that runs work in. The default is the current folder.
    pub fn workspace(self, path: impl Into<PathBuf>) -> Self {
        Self { workspace: path.into(), ..self }
    }

    /// Sets the folder at which the rules' relative path patterns start. The default is the
    /// workspace. A relative path in a call always starts at the workspace.
    pub fn project_root(self, path: impl Into<PathBuf>) -> Self {
        Self { project_root: Some(path.into()), ..self }
    }

    /// Adds folders at which relative `deny`, `ask` and `private` patterns start too, such as a
    /// repository's other worktrees. `allow` patterns do not start there.
    pub fn other_roots(mut self, folders: impl IntoIterator<Item = PathBuf>) -> Self {
        self.other_roots.extend(folders);
        self
    }

    /// Sets the folder of Tenter's own files, which no call may read or write. The default is
    /// `$TENTER_HOME`, or else `~/.tenter`.
    pub fn home(self, path: impl Into<PathBuf>) -> Self {
        Self { home: Some(path.into()), ..self }
    }

    /// Sets whether runs are recorded in the journal. By default they are.
    pub fn journal(self, journal: bool) -> Self {
        Self { journal, ..self }
    }

    /// Records runs in a `journal` that is open already, and not in that of the home folder.
    pub fn with_journal(self, journal: Journal) -> Self {
        Self { journal: true, given_journal: Some(journal), ..self }
    }

    /// Sets where plugins' instances get their memory. The default is a pool.
    pub fn allocation(self, allocation: Allocation) -> Self {
        Self { allocation, ..self }
    }

    /// Builds an engine for a process that answers one event and ends: it asks only this `hook`,
    /// and only about `tool` if one is given.
    ///
    /// Only the plugins that listen to that are compiled and loaded, and asking any other is a fault.
    /// Every plugin is still held to its pin, but a file is hashed again only when its size, inode
    /// or change time differs. A compile carries on after the process has ended.
    pub fn for_one_event(self, hook: Hook, tool: Option<&str>) -> Self {
        let one_event = Some(OneEvent { hook, tool: tool.map(str::to_owned) });
        Self { one_event, allocation: Allocation::OnDemand, hooks_only: true, ..self }
    }

    /// Runs plugins in a sandbox that other engines use too. The sandbox's own compiler, cache and
    /// allocation then apply, and not the builder's.
    pub fn sandbox(self, sandbox: SharedSandbox) -> Self {
        Self { sandbox: Some(sandbox), ..self }
    }

    /// Sets how host names are looked up for `fetch` and for plugins' tools. The default is the
    /// system's resolver.
    pub fn resolver(self, resolver: impl Resolver + 'static) -> Self {
        Self { resolver: Arc::new(resolver), ..self }
    }

    /// Adds a tool.
    pub fn tool(self, tool: impl Tool + 'static) -> Self {
        self.tools([Box::new(tool) as Box<dyn Tool>])
    }

    /// Adds several tools.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Box<dyn Tool>>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Adds the tools of a source, such as an MCP server. They are first listed by [`Self::build`].
    pub fn source(mut self, source: impl ToolSource + 'static) -> Self {
        self.sources.push(Box::new(source));
        self
    }

    /// Sets a function that is told how loading goes, along with each plugin's name.
    pub fn on_progress(self, progress: impl Fn(&str, Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Sets a function that is given a warning for a person, if the policy wants commands confined
    /// and a tool cannot do that.
    pub fn on_unconfined(self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_unconfined: Box::new(warn), ..self }
    }

    /// Adds files that no call may write. The config, its baselines, the lock file, the plugins and
    /// their `config_files` always are such files.
    pub fn protect(mut self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        self.protected.extend(files);
        self
    }

    /// Builds an engine that judges the calls of an agent with tools and permissions of its own.
    ///
    /// Under `default = "ask"`, an effect that no rule matches then passes, and is left to that
    /// agent. Plugins' tools are not loaded, and the config may name tools that the engine lacks.
    pub fn advisory(self) -> Self {
        Self { advisory: true, hooks_only: true, ..self }
    }

    /// Builds an engine that judges the calls of a program which runs its own tools, of any name.
    ///
    /// Such a tool has the effects that `[[tool]]` tables give it, and otherwise needs a `call(NAME)`
    /// rule. Plugins' tools are not loaded.
    pub fn foreign_tools(self) -> Self {
        Self { has_foreign_tools: true, hooks_only: true, ..self }
    }

    /// Like [`Self::foreign_tools`], for a program on another machine. No call is judged by this
    /// machine's disk, and a path or a command is at least an `ask`.
    pub fn remote_tools(self) -> Self {
        Self { is_remote: true, ..self.foreign_tools() }
    }

    /// Says that the config also serves other agents, so it may name tools that this engine lacks.
    pub fn shared_config(self) -> Self {
        Self { is_config_shared: true, ..self }
    }

    /// Leaves out the machine's baselines, for an engine that shows or tests plugins and guards no work.
    pub fn without_machine_baselines(self) -> Self {
        Self { machine_baselines: Vec::new(), ..self }
    }

    /// Uses `lock` in place of the lock file, in order to try a change before it is written.
    pub fn with_lock(self, lock: Lock) -> Self {
        Self { given_lock: Some(lock), ..self }
    }

    /// Ignores the lock file, in order to write a new one or to inspect a plugin. What comes from a
    /// registry is still found by its pin, as nothing else says which bytes it is.
    pub fn unlocked(self) -> Self {
        Self { locked: false, ..self }
    }

    /// Loads plugins even if their `config` does not fit their schema, in order to look at one that
    /// has not been set up.
    pub fn unconfigured_plugins(self) -> Self {
        Self { checks_plugin_configs: false, ..self }
    }

    /// Keeps a secret, such as a provider's key, out of the journal: wherever it appears, a
    /// placeholder is stored instead. A value under 8 bytes is ignored.
    pub fn secret(mut self, secret: impl Into<String>) -> Self {
        let secret = secret.into();
        if secret.len() >= MIN_SECRET_BYTES {
            self.secrets.push(secret);
        }
        self
    }

    /// Reads the rules, loads every plugin, and lists the tools of every source.
    pub async fn build(mut self) -> Result<Engine, Error> {
        let mut workspace = Workspace::open(&self.workspace)
            .map_err(|source| Error::Workspace { path: self.workspace.clone(), source })?;
        let home = self.home.take().map_or_else(default_home, Ok)?;
        let pins = match self.given_lock.take() {
            None if self.locked || names_registries(&self.config)? => Lock::read(&self.config)?,
            given => given,
        };
        let policy = Policy::under(&self.machine_baselines, &self.config, pins.as_ref(), &home)?;
        let Policy { layers, plugins: mut tables, .. } = policy.complete()?;
        let mut declarations = Declarations::read(layers.iter())?;
        let shared = SharedKeys::settle(&layers, &mut tables, &mut declarations)?;
        let mut gate_setup = self.gate_setup(&workspace, &home, &layers, &tables);
        let listed = tables.iter().map(|(layer, settings)| (&**layer, settings));
        let mut gate = gate_setup.build(&layers, listed, &workspace, Disk(workspace.clone()))?;
        for (layer, settings) in &mut tables {
            // The rules keep a repository from handing a plugin the user's files. What lies beside
            // a baseline elsewhere is that baseline's own.
            let is_own = layer.is_baseline() && !gate_setup.roots.hold(layer.config.path());
            settings.read_config_files(&layer.config, &workspace, (!is_own).then_some(&gate))?;
        }
        if self.is_remote {
            workspace = Workspace::remote();
            gate_setup = gate_setup.for_remote(&workspace);
            let listed = tables.iter().map(|(layer, settings)| (&**layer, settings));
            gate = gate_setup.build(&layers, listed, &workspace, Disk(workspace.clone()))?;
        }
        self.prepare_confinement(gate.confine_mode());
        for source in &self.sources {
            source.confine_within(gate_setup.boundary(&gate, &workspace, &self.resolver));
        }
        let tools = Registry::new(self.has_foreign_tools);
        tools.replace(&Supplier::HOST, std::mem::take(&mut self.tools))?;

        // The lock is checked before any plugin's code runs or any server starts.
        let lock = pins.clone().filter(|_| self.locked);
        if let Some(lock) = &lock {
            lock.choose_versions(tables.iter_mut().map(|(_, settings)| settings));
        }
        let mut plugins = self.load_plugins(tables, &home).await?;
        if let Some(lock) = &lock {
            let now = Lock::of(layers.iter(), &plugins, &Registry::default(), Some(lock))?;
            lock.check_code(&self.config, now)?;
        }
        for plugin in &mut plugins {
            if self.checks_plugin_configs {
                plugin.check_config_schema()?;
            }
            if plugin.has_tools && !self.hooks_only && !plugin.layer.is_baseline() {
                plugin.register_tools(&self.config, lock.as_ref(), &tools).await?;
            }
        }

        let configured = Configured::new(&layers, &plugins, &gate_setup, &workspace)?;
        let journal = self.open_journal(&home)?;
        let mut unstarted_servers = self.unstarted_servers()?;
        let (mut listed, mut absent_sources) = (Vec::new(), Vec::new());
        for (index, source) in self.sources.iter().enumerate() {
            let unusable = |problem| Error::Source { name: source.name().to_owned(), problem };
            match source.list().await.map_err(unusable) {
                Ok(tools) => listed.push((index, tools)),
                // A new lock must not be written without an optional source's tools.
                Err(error) if source.is_optional() && self.locked => {
                    unstarted_servers.push(source.name().to_owned());
                    absent_sources.push(error);
                }
                Err(error) => return Err(error),
            }
        }
        let engine = Engine(Arc::new(Parts {
            unstarted_servers,
            is_config_shared: self.is_config_shared,
            absent_sources,
            journal,
            layers,
            overruled: shared.overruled,
            pins,
            workspace,
            bounds: shared.bounds,
            gate_setup,
            gate,
            plugins: plugins.into(),
            tools,
            declarations,
            sources: self.sources,
            lock,
            resolver: self.resolver,
            hook_detail: shared.journal.hooks,
            configured_digest: digest(&configured),
            configured,
        }));
        for (index, tools) in listed {
            engine.register_source_tools(index, tools)?;
        }
        if !self.hooks_only {
            engine.check_tool_filters()?;
        }
        Ok(engine)
    }

    fn prepare_confinement(&self, mode: ConfineMode) {
        if mode == ConfineMode::Off {
            return;
        }
        let obstacles = self.tools.iter().filter_map(|tool| tool.prepare_confinement().err());
        for warning in obstacles.filter_map(|why| mode.warning_if_unavailable(&why)) {
            (self.on_unconfined)(&warning);
        }
    }

    fn gate_setup(
        &self,
        workspace: &Workspace,
        home: &Path,
        layers: &Layers,
        plugins: &[(Arc<Layer>, Settings)],
    ) -> GateSetup {
        let config = &self.config;
        let in_files = layers.baselines().filter(|it| !it.name.starts_with(RegistryPin::SCHEME));
        let machine_locks =
            self.machine_baselines.iter().map(|it| it.with_file_name("tenter.lock"));
        let protected = [config.path().to_owned(), Lock::path(config)]
            .into_iter()
            .chain(self.protected.iter().cloned())
            .chain(plugins.iter().filter_map(|(layer, plugin)| plugin.file(&layer.config)))
            .chain(plugins.iter().flat_map(|(layer, it)| it.config_file_paths(&layer.config)))
            .chain(in_files.map(|baseline| baseline.config.path().to_owned()))
            .chain(machine_locks.chain([MACHINE_FOLDER.into()]))
            .filter_map(|file| path::absolute(file).ok())
            .collect();
        let mut homes = vec![home.to_owned()];
        homes.extend(self.sandbox.as_ref().map(|shared| shared.home.clone()));
        let roots = Roots::new(workspace, self.project_root.as_deref(), &self.other_roots);
        let Self { advisory, has_foreign_tools, .. } = *self;
        GateSetup { homes, protected, roots, advisory, has_foreign_tools }
    }

    async fn load_plugins(
        &self,
        all: Vec<(Arc<Layer>, Settings)>,
        home: &Path,
    ) -> Result<Vec<Plugin>, Error> {
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let only = self.one_event.as_ref();
        let sandbox = match (&self.sandbox, only) {
            (Some(shared), _) => shared.clone(),
            (None, Some(_)) => SharedSandbox::for_brief_process(self.compiler.clone(), home)?,
            (None, None) => SharedSandbox::new(self.compiler.clone(), home, self.allocation)?,
        };
        let journal_home = self.journal.then_some(home);
        let loader = Loader { sandbox, journal_home, only, progress: &*self.progress };
        let mut plugins = Vec::new();
        for (index, settings) in all.into_iter().enumerate() {
            plugins.push(Plugin::load(index, settings, &loader).await?);
        }
        Ok(plugins)
    }

    fn open_journal(&self, home: &Path) -> Result<Option<Journal>, Error> {
        if !self.journal {
            return Ok(None);
        }
        if let Some(given) = &self.given_journal {
            return Ok(Some(given.clone()));
        }
        let options = tenter_journal::Options {
            secrets: self.secrets.clone(),
            short_lived: self.allocation == Allocation::OnDemand,
        };
        Ok(Some(Journal(tenter_journal::Journal::open(home, options)?)))
    }

    fn unstarted_servers(&self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Server {
            name: String,
        }
        let servers: Vec<Server> = self.config.table("mcp")?.unwrap_or_default();
        let names = servers.into_iter().map(|server| server.name);
        Ok(names.filter(|name| self.sources.iter().all(|source| source.name() != name)).collect())
    }
}
