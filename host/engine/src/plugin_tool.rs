//! A plugin's tool, behind the same trait as any other.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use tenter_core::{Definition, Effect, Event, Output, PluginRun, ToolCall};
use tenter_effects::{EffectError, Workspace};
use tenter_gate::Approved;
use tenter_sandbox::Invocation;

use crate::grants::{CallFence, Grants};
use crate::memory::Side;
use crate::scope::Occasion;
use crate::{Context, Tool};

pub(crate) struct PluginTool {
    pub(crate) plugin: usize,
    /// The name that the plugin knows it by.
    pub(crate) own_name: String,
    pub(crate) definition: Definition,
    pub(crate) grants: Arc<Grants>,
}

#[async_trait]
impl Tool for PluginTool {
    fn definition(&self) -> Definition {
        self.definition.clone()
    }

    fn effects(
        &self,
        _: &ToolCall,
        workspace: &Workspace,
    ) -> Result<Option<Vec<Effect>>, EffectError> {
        self.grants.effects(workspace).map(Some)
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
        let fence = Arc::new(CallFence {
            engine: run.engine.clone(),
            approved: context.approved_effects.to_vec(),
            read_private: false.into(),
        });
        let (limits, access) = (plugin.settings.tool_limits, self.grants.access(fence.clone()));
        let report = plugin
            .sandboxed
            .call_tool(invocation, &self.own_name, &arguments, limits, access)
            .await;
        if fence.read_private.load(Ordering::SeqCst) {
            run.memory().taint.mark_private();
        }
        run.memory().keep_state(Side::Tools, &plugin.info.name, report.state);
        let mut ran = PluginRun::default();
        (ran.id, ran.plugin) = (approved.call().id.clone(), plugin.info.name.clone());
        (ran.fault, ran.fuel, ran.logs) = (report.answer.clone().err(), report.fuel, report.logs);
        (ran.memory_bytes, ran.micros) = (report.memory_bytes, report.elapsed.as_micros() as u64);
        run.emit(Event::PluginRan(ran));
        run.take_notes(plugin, report.notes, report.untrusted);
        match report.answer {
            Ok(Ok(text)) => Output::ok(run.quote(plugin, &text)),
            Ok(Err(text)) => Output::error(run.quote(plugin, &text)),
            Err(fault) => Output::error(name_tool_limits(run.blame(plugin, &fault))),
        }
    }
}

/// Three limits have keys of their own for tools.
fn name_tool_limits(message: String) -> String {
    ["fuel", "timeout_ms", "memory_mib"].iter().fold(message, |message, key| {
        message.replace(&format!("`limits.{key}`"), &format!("`tool_limits.{key}`"))
    })
}
