//! Stands in for the tool of a recorded call, which may be another agent's or a server's.

use async_trait::async_trait;
use serde_json::json;
use tenter_core::{Decision, Definition, Effect, Output, ResolvedPath, Sweep, ToolCall};
use tenter_effects::{EffectError, Workspace, parse_url, shell_effects};
use tenter_gate::Approved;

use crate::{Context, Tool};

pub(super) struct StandIn(pub(super) Decision);

#[async_trait]
impl Tool for StandIn {
    fn definition(&self) -> Definition {
        Definition::new(&self.0.call.name, "", json!({ "type": "object" }))
    }

    /// Those that were recorded, since files have changed since. Only what a rewrite changes is worked out anew.
    fn effects(
        &self,
        call: &ToolCall,
        workspace: &Workspace,
    ) -> Result<Option<Vec<Effect>>, EffectError> {
        let recorded: Vec<&Effect> = self.0.effects.iter().map(|ruled| &ruled.effect).collect();
        if recorded == [&Effect::undeclared(&call.name)] {
            return Ok(None);
        }
        let changed = |key| call.text(key).filter(|text| Some(*text) != self.0.call.text(key));
        let today = call
            .text("command")
            .filter(|_| call.name == "shell")
            .map(|command| shell_effects(command, workspace))
            .transpose()?;
        if today.is_some() && changed("command").is_some() {
            return Ok(today);
        }
        let find = |path: &ResolvedPath| {
            let found = workspace.resolve(changed("path").unwrap_or(&path.shown))?;
            Ok(if path.recursive { found.swept(Sweep::default()) } else { found })
        };
        // The record lacks the spans, operands and filters that today's analysis has.
        let revive = |effect: &Effect| match (
            today.iter().flatten().find(|same| json!(same) == json!(effect)),
            effect,
            changed("url"),
        ) {
            (Some(same), ..) => Ok(same.clone()),
            (_, Effect::Read(path), _) => find(path).map(Effect::Read),
            (_, Effect::Write(path), _) => find(path).map(Effect::Write),
            (_, Effect::Connect(_), Some(url)) => Ok(Effect::Connect(parse_url(url)?.1)),
            _ => Ok(effect.clone()),
        };
        recorded.into_iter().map(revive).collect::<Result<_, _>>().map(Some)
    }

    fn added_text<'a>(&self, call: &'a ToolCall) -> Option<&'a str> {
        call.text("content")
            .or(call.text("new"))
            .filter(|_| matches!(&*call.name, "write_file" | "edit_file"))
    }

    async fn run(&self, _: Approved, _: &Context<'_>) -> Output {
        Output::error("a rehearsal runs nothing")
    }
}
