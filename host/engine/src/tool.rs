//! What a tool must do, and what it is offered while it runs.

use std::net::SocketAddr;
use std::path::Path;

use async_trait::async_trait;
use tenter_core::{Arguments, Definition, Effect, Host, Output, RuledEffect, ToolCall};
use tenter_effects::{EffectError, Workspace};
use tenter_gate::Approved;

use crate::Run;
use crate::judge::Screened;

/// Something that a model can call.
#[async_trait]
pub trait Tool: Send + Sync {
    /// Its name, description and schema. Asked once, when the engine is built.
    fn definition(&self) -> Definition;

    /// What `call` would do. Its arguments have passed the schema.
    ///
    /// The gate judges only what is listed here, so list all. `None`, the default, means that the
    /// tool does not say: its calls ask unless a `call(NAME)` rule allows them.
    fn effects(
        &self,
        call: &ToolCall,
        workspace: &Workspace,
    ) -> Result<Option<Vec<Effect>>, EffectError> {
        let _ = (call, workspace);
        Ok(None)
    }

    /// The text that `call` would add to a file, for hooks that check what is written.
    fn added_text<'a>(&self, call: &'a ToolCall) -> Option<&'a str> {
        let _ = call;
        None
    }

    /// Runs the call. The future is dropped if the run is cancelled.
    async fn run(&self, approved: Approved, context: &Context<'_>) -> Output;
}

/// A running tool's way back to the gate, for what could not be known before it began.
pub struct Context<'a> {
    pub(crate) run: &'a Run,
    pub(crate) screened: &'a Screened,
    pub(crate) approved_effects: &'a [RuledEffect],
}

impl Context<'_> {
    /// The run that made the call.
    pub fn run(&self) -> &Run {
        self.run
    }

    /// The folder that the run works in.
    pub fn workspace(&self) -> &Workspace {
        self.run.engine.workspace()
    }

    /// Whether a tool that walks a folder may show the name `path`.
    ///
    /// It may if reading it would not ask, or would ask what a person has answered for this call.
    pub fn may_list(&self, path: &Path) -> bool {
        self.readable(path).is_some()
    }

    /// The same for a file's contents. A yes counts as a read, and so can raise the run's taint.
    pub fn may_read(&self, path: &Path) -> bool {
        let Some(read) = self.readable(path) else { return false };
        if self.run.engine.inner.gate.reaches_private(&read) {
            self.run.memory().taint.mark_private();
        }
        true
    }

    fn readable(&self, path: &Path) -> Option<Effect> {
        let read = Effect::Read(self.workspace().resolve(path).ok()?);
        self.run.engine.inner.gate.is_open(&read, self.approved_effects).then_some(read)
    }

    /// The addresses at which an approved `host` may be reached. Connect to these, and do not look it up again.
    ///
    /// A local one is left out unless a rule names it. The error is worded for the model.
    pub async fn addresses(&self, host: &Host) -> Result<Vec<SocketAddr>, String> {
        self.run.engine.addresses(host).await
    }

    /// Asks to go on as if called with `arguments`, as `fetch` does for a redirect.
    ///
    /// If that has other effects, the hooks take a second look and the gate judges it afresh.
    /// The error is the refusal, worded for the model.
    pub async fn follow(&self, arguments: Arguments) -> Result<(), String> {
        self.run.follow(self.screened, arguments).await
    }
}
