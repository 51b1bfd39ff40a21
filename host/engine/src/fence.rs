//! Keeps closed paths and other hosts closed inside a tool's grants.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use tenter_core::{Effect, Host, RuledEffect, Verdict};
use tenter_sandbox::{Fence, Touch};

use crate::Engine;

/// Holds one call of a tool to what was approved.
pub(crate) struct CallFence {
    pub(crate) engine: Engine,
    pub(crate) approved: Vec<RuledEffect>,
    pub(crate) read_private: AtomicBool,
}

#[async_trait]
impl Fence for CallFence {
    fn permits(&self, touch: Touch, path: &Path) -> bool {
        let Ok(path) = self.engine.workspace().resolve(path) else { return false };
        let effect = if touch == Touch::Write { Effect::Write(path) } else { Effect::Read(path) };
        let is_granted = self.approved.iter().any(|grant| effect.lies_within(&grant.effect));
        let permitted = is_granted && self.engine.inner.gate.is_open(&effect, &self.approved);
        if permitted && touch == Touch::Read && self.engine.inner.gate.reaches_private(&effect) {
            self.read_private.store(true, Ordering::SeqCst);
        }
        permitted
    }

    async fn addresses(&self, host: &Host) -> Result<Vec<SocketAddr>, String> {
        let is_it = |grant: &RuledEffect| matches!(&grant.effect, Effect::Connect(granted) if (&granted.name, granted.port) == (&host.name, host.port));
        if !self.approved.iter().any(is_it) {
            return Err(format!("{}:{} is not under this plugin's `hosts`", host.name, host.port));
        }
        if self.read_private.load(Ordering::SeqCst) && !self.was_asked() {
            return Err("this call has read a private file".into());
        }
        self.engine.addresses(host).await
    }
}

impl CallFence {
    /// Whether a person has seen this call's connections.
    fn was_asked(&self) -> bool {
        self.approved.iter().any(|grant| {
            matches!(grant.effect, Effect::Connect(_)) && grant.verdict == Verdict::Ask
        })
    }
}
