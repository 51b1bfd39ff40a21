//! A plugin's tool, behind the same trait as any other.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use tenter_core::{Definition, Effect, Event, Output, PluginRun, ToolCall};
use tenter_effects::{EffectError, Workspace};
use tenter_gate::Approved;
use tenter_sandbox::Invocation;

use crate::fence::CallFence;
use crate::grants::Grants;
use crate::memory::Side;
use crate::plugin::Plugin;
use crate::scope::Occasion;
use crate::{Context, Run, Tool};

const MAX_TOOLS: usize = 128;

struct PluginTool {
    plugin: usize,
    /// The name that the plugin knows it by.
    own_name: String,
    definition: Definition,
    grants: Arc<Grants>,
}

/// Asks a plugin what tools it has. The error reads on from its name.
pub(crate) async fn tools_of(plugin: &Plugin) -> Result<Vec<Box<dyn Tool>>, String> {
    let report = plugin.sandboxed.describe().await;
    let last_words =
        report.logs.first().map(|log| format!(" ({})", log.message.trim())).unwrap_or_default();
    let described = report
        .answer
        .map_err(|fault| format!("could not list its tools: it {fault}{last_words}"))?;
    if described.len() > MAX_TOOLS {
        return Err(format!("has over {MAX_TOOLS} tools"));
    }
    let tool = |mut definition: Definition| {
        let full_name = format!("{}__{}", plugin.info.name, definition.name);
        let own_name = std::mem::replace(&mut definition.name, full_name);
        Box::new(PluginTool {
            plugin: plugin.index,
            own_name,
            definition,
            grants: plugin.grants.clone(),
        }) as Box<dyn Tool>
    };
    Ok(described.into_iter().map(tool).collect())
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
        let taint = CountsReads(run, &fence);
        let report = plugin
            .sandboxed
            .call_tool(invocation, &self.own_name, &arguments, limits, access)
            .await;
        drop(taint);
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

/// Raises the run's taint however the call ends, since a cancel drops it.
struct CountsReads<'a>(&'a Run, &'a CallFence);

impl Drop for CountsReads<'_> {
    fn drop(&mut self) {
        if self.1.read_private.load(Ordering::SeqCst) {
            self.0.memory().taint.mark_private();
        }
    }
}

/// Three limits have keys of their own for tools.
fn name_tool_limits(message: String) -> String {
    ["fuel", "timeout_ms", "memory_mib"].iter().fold(message, |message, key| {
        message.replace(&format!("`limits.{key}`"), &format!("`tool_limits.{key}`"))
    })
}
