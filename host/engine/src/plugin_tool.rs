//! A plugin's tool, behind the same trait as any other.

use async_trait::async_trait;
use tenter_core::{Definition, Effect, Output, ToolCall};
use tenter_effects::{EffectError, Workspace};
use tenter_gate::Approved;
use tenter_sandbox::Invocation;

use crate::memory::Side;
use crate::scope::Occasion;
use crate::{Context, Tool};

pub(crate) struct PluginTool {
    pub(crate) plugin: usize,
    /// The name that the plugin knows it by.
    pub(crate) own_name: String,
    pub(crate) definition: Definition,
}

#[async_trait]
impl Tool for PluginTool {
    fn definition(&self) -> Definition {
        self.definition.clone()
    }

    /// Its effects are its grants, and it has none.
    fn effects(&self, _: &ToolCall, _: &Workspace) -> Result<Option<Vec<Effect>>, EffectError> {
        Ok(Some(Vec::new()))
    }

    async fn run(&self, approved: Approved, context: &Context<'_>) -> Output {
        let run = context.run;
        let plugin = &run.engine.inner.plugins[self.plugin];
        let arguments = serde_json::Value::from(approved.call().arguments.clone()).to_string();
        let git_branch = run.engine.workspace().git_branch();
        let scope =
            run.scope(&Occasion { git_branch: git_branch.as_deref(), ..Occasion::default() });

        let _no_overlap = run.turns[self.plugin].lock().await;
        let invocation =
            Invocation::new(&scope, run.memory().state(Side::Tools, &plugin.info.name));
        let report = plugin.sandboxed.call_tool(invocation, &self.own_name, &arguments).await;
        run.memory().keep_state(Side::Tools, &plugin.info.name, report.state);
        run.take_notes(plugin, report.notes, report.untrusted);
        match report.answer {
            Ok(Ok(text)) => Output::ok(run.quote(plugin, &text)),
            Ok(Err(text)) => Output::error(run.quote(plugin, &text)),
            Err(fault) => Output::error(run.blame(plugin, &fault)),
        }
    }
}
