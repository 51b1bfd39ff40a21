//! How wasmtime is set up: one engine, its linker and its allocator.

use rustix::process::{Resource, getrlimit};
use tokio::sync::OnceCell;
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use crate::host::Guest;
use crate::limits::{INSTANCES, STACK_KIB};
use crate::{bindings, wasi};

/// Calls that can be in flight at once. Further callers wait for a slot.
pub(crate) const SLOTS: u32 = 64;
/// A pooled table cannot grow past this, so a plugin with a higher limit runs on demand.
pub(crate) const POOLED_TABLE_ELEMENTS: u32 = 100_000;
const POOLED_TABLES: u32 = 4;
/// Zeroing this much by hand is cheaper than giving it back and faulting it in again.
const RESIDENT_BYTES: usize = 2 << 20;

/// How a linear memory sits in the address space. Compiled code depends on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// 4 GiB reserved and guarded, so that compiled code needs no bounds checks.
    Guarded,
    /// Only what is used, with bounds checks: for a process under `ulimit -v`.
    Compact,
}

impl Layout {
    pub(crate) fn for_this_process() -> Self {
        let needed = u64::from(SLOTS) * (5 << 30);
        match getrlimit(Resource::As).current {
            Some(limit) if limit < needed => Self::Compact,
            _ => Self::Guarded,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Guarded => "guarded",
            Self::Compact => "compact",
        }
    }

    /// Everything that affects compiled code. The compiler process builds the same.
    pub(crate) fn config(self) -> Config {
        let stack = STACK_KIB as usize * 1024;
        let mut config = Config::new();
        config
            .consume_fuel(true)
            .epoch_interruption(true)
            .max_wasm_stack(stack)
            .async_stack_size(2 * stack)
            .cranelift_nan_canonicalization(true)
            .relaxed_simd_deterministic(true)
            .wasm_backtrace_max_frames(None);
        if self == Self::Compact {
            config
                .memory_reservation(0)
                .memory_reservation_for_growth(16 << 20)
                .memory_guard_size(64 << 10);
        }
        config
    }
}

/// An engine, with the host's imports linked once for all plugins.
pub(crate) struct Runtime {
    pub(crate) engine: Engine,
    linker: Linker<Guest>,
    /// Made when a plugin first needs it, since WASI takes longer to link than a plugin takes to load.
    with_wasi: OnceCell<Linker<Guest>>,
}

impl Runtime {
    pub(crate) fn on_demand(layout: Layout) -> wasmtime::Result<Self> {
        Self::new(&layout.config())
    }

    pub(crate) fn pooled() -> wasmtime::Result<Self> {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_component_instances(SLOTS)
            .total_stacks(SLOTS)
            .total_memories(SLOTS)
            .max_memories_per_component(1)
            .total_tables(SLOTS * POOLED_TABLES)
            .max_tables_per_component(POOLED_TABLES)
            .table_elements(POOLED_TABLE_ELEMENTS as usize)
            .total_core_instances(SLOTS * INSTANCES)
            .max_core_instances_per_component(INSTANCES)
            .linear_memory_keep_resident(RESIDENT_BYTES)
            .table_keep_resident(64 << 10)
            .pagemap_scan(Enabled::Auto);
        Self::new(Layout::Guarded.config().allocation_strategy(pool))
    }

    fn new(config: &Config) -> wasmtime::Result<Self> {
        let engine = Engine::new(config)?;
        let mut linker = Linker::new(&engine);
        bindings::host::add_to_linker::<_, HasSelf<Guest>>(&mut linker, |guest| guest)?;
        Ok(Self { engine, linker, with_wasi: OnceCell::new() })
    }

    pub(crate) async fn linker_for(
        &self,
        component: &Component,
    ) -> wasmtime::Result<&Linker<Guest>> {
        if !component
            .component_type()
            .imports(&self.engine)
            .any(|(name, _)| name.starts_with("wasi:"))
        {
            return Ok(&self.linker);
        }
        let link = || async {
            let mut linker = self.linker.clone();
            wasi::add_to_linker(&mut linker).map(|()| linker)
        };
        self.with_wasi.get_or_try_init(link).await
    }
}
