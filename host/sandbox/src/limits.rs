//! The bounds on one plugin, as its `limits` table gives them.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The guest's share of the fiber's stack. The rest is for host calls, which abort the process if
/// they overflow it.
pub(crate) const STACK_KIB: u32 = 1024;
/// Core instances, memories or tables in one component. A Python plugin has about twenty instances.
pub(crate) const INSTANCES: u32 = 64;
/// The deadline cannot interrupt a host call, so one request for random bytes has to be small.
pub(crate) const RANDOM_KIB: u32 = 64;

/// What one plugin may use. None can be turned off, and all but the last three apply to each call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Roughly, instructions: 200,000,000, then `Fault::OutOfFuel`. Host calls cost almost none.
    pub fuel: NonZeroU64,
    /// Further fuel for each byte of input, so that a scan of a large result fits: 10,000.
    pub fuel_per_input_byte: u64,
    /// Wall time, with instantiation, host calls and sleeps: 2,000, then `Fault::Timeout`.
    /// Waiting for a free instance does not count, nor for a thread the first four times.
    pub timeout_ms: NonZeroU32,
    /// The sum of all linear memories: 128, then `Fault::Memory`, even if the guest would carry on.
    pub memory_mib: NonZeroU32,
    /// The sum of all tables: 100,000, then `Fault::Tables`.
    pub table_elements: NonZeroU32,
    /// Resources held at once, the guest's own included: 1,000, then `Fault::Handles`.
    pub handles: NonZeroU32,
    /// One answer, or the arguments of one host call: 4,096, then `Fault::Output`.
    pub output_kib: NonZeroU32,
    /// `host.log`, stdout and stderr together: 256, then `Fault::Log`.
    pub log_kib: NonZeroU32,
    /// The keys and values kept for a run: 1,024, then `Fault::State`.
    pub state_kib: NonZeroU32,
    /// `add-note`, `require-approval` and `mark-untrusted` together: 16, then `Fault::Notes`.
    pub notes_kib: NonZeroU32,
    /// The component's file: 64. This does not bound the work of compiling it.
    pub component_mib: NonZeroU32,
    /// Wall time for compiling: 180,000. Not bounded under `Compiler::InProcess`.
    pub compile_timeout_ms: NonZeroU32,
    /// Memory for compiling: 1,024. Not bounded under `Compiler::InProcess`, nor on macOS.
    pub compile_memory_mib: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        const fn positive(value: u32) -> NonZeroU32 {
            NonZeroU32::new(value).expect("no default is zero")
        }
        const DEFAULT: Limits = Limits {
            fuel: NonZeroU64::new(200_000_000).expect("no default is zero"),
            fuel_per_input_byte: 10_000,
            timeout_ms: positive(2_000),
            memory_mib: positive(128),
            table_elements: positive(100_000),
            handles: positive(1_000),
            output_kib: positive(4_096),
            log_kib: positive(256),
            state_kib: positive(1_024),
            notes_kib: positive(16),
            component_mib: positive(64),
            compile_timeout_ms: positive(180_000),
            compile_memory_mib: positive(1_024),
        };
        DEFAULT
    }
}

/// What replaces three of those limits in a call of a tool, which has real work to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolLimits {
    /// 50,000,000,000
    pub fuel: NonZeroU64,
    /// 60,000
    pub timeout_ms: NonZeroU32,
    /// 512
    pub memory_mib: NonZeroU32,
}

impl Default for ToolLimits {
    fn default() -> Self {
        Self {
            fuel: const { NonZeroU64::new(50_000_000_000).expect("no default is zero") },
            timeout_ms: const { NonZeroU32::new(60_000).expect("no default is zero") },
            memory_mib: const { NonZeroU32::new(512).expect("no default is zero") },
        }
    }
}

impl Limits {
    pub(crate) fn for_tool(self, ToolLimits { fuel, timeout_ms, memory_mib }: ToolLimits) -> Self {
        Self { fuel, timeout_ms, memory_mib, ..self }
    }

    /// The largest component that will be loaded, in bytes.
    pub fn component_bytes(&self) -> usize {
        mib(self.component_mib)
    }

    pub(crate) fn fuel_for(&self, input_bytes: usize) -> u64 {
        self.fuel.get().saturating_add(self.fuel_per_input_byte.saturating_mul(input_bytes as u64))
    }
}

pub(crate) fn millis(count: NonZeroU32) -> Duration {
    Duration::from_millis(count.get().into())
}

pub(crate) fn kib(count: NonZeroU32) -> usize {
    (count.get() as usize).saturating_mul(1 << 10)
}

pub(crate) fn mib(count: NonZeroU32) -> usize {
    (count.get() as usize).saturating_mul(1 << 20)
}
