//! The ways in which a plugin's call goes wrong.

use serde::{Deserialize, Serialize};

use crate::Hook;

/// Why a plugin gave no usable answer. Every fault acts as `cancel`.
///
/// A message reads on from the plugin's name: "plugin `guard` spent all …".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its case and fields mean")]
pub enum Fault {
    #[error("spent all {limit} fuel; raise `limits.fuel` if this much work is expected")]
    OutOfFuel { limit: u64 },
    #[error("gave no answer in {limit_ms} ms; raise `limits.timeout_ms` if it needs longer")]
    Timeout { limit_ms: u64 },
    #[error("needed over {limit_mib} MiB of memory; raise `limits.memory_mib` if that is expected")]
    Memory { limit_mib: u32 },
    #[error("could not grow its memory or a table: {cause}")]
    GrowthRefused { cause: String },
    #[error(
        "needed over {limit} table elements; raise `limits.table_elements` if that is expected"
    )]
    Tables { limit: u32 },
    #[error("overflowed its {limit_kib} KiB stack")]
    Stack { limit_kib: u32 },
    #[error("needed over {limit} core instances, memories or tables")]
    Instances { limit: u32 },
    #[error("held over {limit} handles; raise `limits.handles` if that is expected")]
    Handles { limit: u32 },
    #[error("passed over {limit_kib} KiB at once; raise `limits.output_kib` if that is expected")]
    Output { limit_kib: u32 },
    #[error("logged over {limit_kib} KiB; raise `limits.log_kib` if that is expected")]
    Log { limit_kib: u32 },
    #[error("kept over {limit_kib} KiB of state; raise `limits.state_kib` if that is expected")]
    State { limit_kib: u32 },
    #[error(
        "gave over {limit_kib} KiB of notes and reasons; raise `limits.notes_kib` if that is expected"
    )]
    Notes { limit_kib: u32 },
    #[error("asked for over {limit_kib} KiB of randomness at once")]
    Randomness { limit_kib: u32 },
    #[error("crashed: {cause}")]
    Trap { cause: String },
    #[error("called `require-approval` outside `on-tool-call`")]
    MisplacedApproval,
    #[error("answered `modify` without the grant; list it under `may` to permit that")]
    ModifyNotGranted,
    #[error("gave a malformed answer: {why}")]
    Malformed { why: String },
    #[error("widened the call to {effect}; only the `redirect` grant under `may` permits that")]
    Widened { effect: String },
    #[error(
        "wrote over {limit} tokens to the region `{region}`; raise its `max_tokens` if that is expected"
    )]
    RegionBudget { region: String, limit: u64 },
    #[error("answered `retry` to let a repeated call through, which needs `modify` under `may`")]
    WaiverNotGranted,
    #[error("answered `retry`, which `{hook}` does not offer")]
    RetryNotOffered { hook: Hook },
    #[error("asked for more than {limit} retries in a row, the limit `engine.max_retries`")]
    TooManyRetries { limit: u32 },
}

impl Fault {
    /// An answer that cannot be used, because of `why`.
    pub fn malformed(why: impl Into<String>) -> Self {
        Self::Malformed { why: why.into() }
    }

    /// Whether the message can hold words that the plugin chose, and so counts as written by it.
    pub fn quotes_plugin(&self) -> bool {
        matches!(self, Self::Malformed { .. } | Self::Widened { .. })
    }
}
