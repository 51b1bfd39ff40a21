//! From a component's bytes to a plugin that is ready to call.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, Semaphore};
use wasmtime::component::Component;

use crate::cache::Entry;
use crate::runtime::{Layout, POOLED_TABLE_ELEMENTS, Runtime, SLOTS};
use crate::ticker::Ticker;
use crate::{Compiler, Limits, LoadError, Plugin, contract};

/// Where instances get their memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Allocation {
    /// From a pool that stays resident between calls. If the pool cannot be reserved, or a plugin
    /// does not fit its slots, that falls back to [`Self::OnDemand`].
    #[default]
    Pooled,
    /// From the kernel, for each call. Quicker to set up, for a process that makes only a few calls.
    ///
    /// Cache entries are then mapped and not copied, so one that is overwritten in place kills the process.
    OnDemand,
}

/// What loading has to tell a person who is waiting.
#[derive(Debug)]
#[non_exhaustive]
pub enum Progress {
    /// The plugin is not in the cache. A large one can take half a minute.
    Compiling,
    /// Compiling has ended, well or not.
    Compiled,
    /// The code could not be cached, so the next start will compile it again.
    NotCached(io::Error),
}

/// What all calls of all plugins share.
pub(crate) struct Shared {
    pub(crate) ticker: Ticker,
    pub(crate) slots: Semaphore,
    /// Tools can take a minute, so they never hold more than half of the slots.
    pub(crate) tool_slots: Semaphore,
}

/// Loads plugins. One serves a whole process.
pub struct Sandbox {
    compiler: Compiler,
    cache: Option<PathBuf>,
    layout: Layout,
    allocation: Allocation,
    pooled: Option<Runtime>,
    on_demand: OnceCell<Runtime>,
    shared: Arc<Shared>,
}

impl Sandbox {
    /// A sandbox that keeps compiled code in the folder `cache`, if there is one.
    ///
    /// Whoever can write to that folder can run native code in this process.
    pub fn new(
        compiler: Compiler,
        cache: Option<PathBuf>,
        allocation: Allocation,
    ) -> Result<Self, LoadError> {
        let layout = Layout::for_this_process();
        let wants_pool = allocation == Allocation::Pooled && layout == Layout::Guarded;
        let pooled = wants_pool.then(Runtime::pooled).and_then(Result::ok);
        let ticker = Ticker::start().map_err(LoadError::runtime)?;
        if let Some(pooled) = &pooled {
            ticker.watch(&pooled.engine);
        }
        let shared = Arc::new(Shared {
            ticker,
            slots: Semaphore::new(SLOTS as usize),
            tool_slots: Semaphore::new(SLOTS as usize / 2),
        });
        Ok(Self { compiler, cache, layout, allocation, pooled, on_demand: OnceCell::new(), shared })
    }

    /// Compiles and links a component, and checks it against the contract. No guest code runs.
    ///
    /// `config` is the JSON object that the plugin gets from `host.config`.
    pub async fn load(
        &self,
        wasm: Arc<[u8]>,
        limits: Limits,
        config: &str,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Plugin, LoadError> {
        contract::check_header(&wasm, &limits)?;
        let digest = format!("{:x}", Sha256::digest(&wasm));
        let engine = match &self.pooled {
            Some(pooled) => &pooled.engine,
            None => &self.on_demand().await?.engine,
        };
        let entry = self.cache.as_deref().map(|folder| Entry::new(folder, &digest, engine));

        let mut loaded = None;
        // A mapped file that is cut short kills the process, so one that lives long reads a copy.
        if self.allocation == Allocation::OnDemand
            && let Some(file) = entry.as_ref().and_then(Entry::sound_file)
        {
            let runtime = self.on_demand().await?;
            #[expect(unsafe_code, reason = "wasmtime cannot verify native code")]
            // SAFETY: its digest matches, so wasmtime made it. An entry is replaced by rename, and never changed.
            let mapped = unsafe { Component::deserialize_file(&runtime.engine, file) };
            loaded = mapped.ok().map(|component| (runtime, component));
        }
        if loaded.is_none()
            && let Some(code) = entry.as_ref().and_then(Entry::read)
        {
            loaded = self.deserialize(&code, &limits).await.ok();
        }
        let (runtime, component) = match loaded {
            Some(loaded) => loaded,
            None => {
                progress(Progress::Compiling);
                let code = self.compiler.compile(wasm, self.layout, &limits).await;
                progress(Progress::Compiled);
                let code = code?;
                let loaded = self.deserialize(&code, &limits).await?;
                if let Some(Err(error)) = entry.map(|entry| entry.write(&code)) {
                    progress(Progress::NotCached(error));
                }
                loaded
            }
        };
        let (linked, exports) = contract::link(
            &component,
            runtime.linker_for(&component).await.map_err(LoadError::runtime)?,
        )?;
        Ok(Plugin {
            linked,
            exports,
            limits,
            digest,
            config: config.into(),
            shared: self.shared.clone(),
        })
    }

    async fn deserialize(
        &self,
        code: &[u8],
        limits: &Limits,
    ) -> Result<(&Runtime, Component), LoadError> {
        #[expect(unsafe_code, reason = "wasmtime cannot verify native code")]
        // SAFETY: `code` is either the compiler's output or a cache entry whose digest matches, so
        // wasmtime made it. Wasmtime itself refuses code made by another version or other settings.
        let deserialize =
            |runtime: &Runtime| unsafe { Component::deserialize(&runtime.engine, code) };

        let fits = limits.table_elements.get() <= POOLED_TABLE_ELEMENTS;
        if let Some(pooled) = self.pooled.as_ref().filter(|_| fits)
            && let Ok(component) = deserialize(pooled)
        {
            return Ok((pooled, component));
        }
        let runtime = self.on_demand().await?;
        Ok((runtime, deserialize(runtime).map_err(LoadError::runtime)?))
    }

    async fn on_demand(&self) -> Result<&Runtime, LoadError> {
        let start = || async {
            let runtime = Runtime::on_demand(self.layout).map_err(LoadError::runtime)?;
            self.shared.ticker.watch(&runtime.engine);
            Ok(runtime)
        };
        self.on_demand.get_or_try_init(start).await
    }
}
