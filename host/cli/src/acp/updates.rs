//! A run's events as ACP's session updates.

use serde_json::{Value, json};
use tenter_engine::{Content, Decision, Effect, Event, MessageKind, Status, ToolCall, Workspace};

use crate::terminal::shortened_to;

pub(super) struct Updates {
    context_tokens: u64,
    /// The run is going on now. Otherwise it is from the journal, which has no deltas.
    live: bool,
}

impl Updates {
    pub(super) fn new(context_tokens: u64, live: bool) -> Self {
        Self { context_tokens, live }
    }

    pub(super) fn of(&self, event: &Event, workspace: &Workspace) -> Vec<Value> {
        let chunk = |kind: &str, words: &str| json!({ "sessionUpdate": format!("{kind}_chunk"), "content": text(words) });
        let update = |id: &str, mut fields: Value| {
            (fields["sessionUpdate"], fields["toolCallId"]) =
                ("tool_call_update".into(), id.into());
            fields
        };
        vec![match event {
            Event::MessageDelivered(message)
                if !self.live || message.kind == MessageKind::Steer =>
            {
                chunk("user_message", &message.text)
            }
            Event::TextDelta { text } => chunk("agent_message", text),
            Event::ReasoningDelta { text } => chunk("agent_thought", text),
            Event::Retrying { error, .. } => {
                chunk("agent_thought", &format!("\n[Trying again: {error}]\n"))
            }
            Event::Replied { parts, .. } if !self.live => {
                let said = parts.iter().filter_map(|part| match &part.content {
                    Content::Text { text } => Some(chunk("agent_message", text)),
                    Content::Reasoning { text, .. } => Some(chunk("agent_thought", text)),
                    _ => None,
                });
                return said.collect();
            }
            Event::TokensUsed { usage, .. } => {
                json!({ "sessionUpdate": "usage_update", "used": usage.total(), "size": self.context_tokens })
            }
            Event::ToolProposed(call) => {
                json!({ "sessionUpdate": "tool_call", "toolCallId": call.id, "title": title(call), "kind": kind(call), "status": "pending", "rawInput": call.arguments })
            }
            Event::ToolJudged(decision) => {
                update(&decision.call.id, final_call(decision, workspace))
            }
            Event::ToolStarted { id } => update(id, json!({ "status": "in_progress" })),
            Event::ToolFinished(result) => {
                let status =
                    if result.status == Status::Completed { "completed" } else { "failed" };
                update(&result.id, json!({ "status": status, "content": [verbatim(&result.text)] }))
            }
            _ => return Vec::new(),
        }]
    }
}

/// The fields of a tool call that can differ after a rewrite.
pub(super) fn final_call(decision: &Decision, workspace: &Workspace) -> Value {
    let paths = decision.effects.iter().filter_map(|ruled| match &ruled.effect {
        Effect::Read(path) | Effect::Write(path) => {
            Some(json!({ "path": workspace.root().join(&path.shown).to_string_lossy() }))
        }
        _ => None,
    });
    json!({ "title": title(&decision.call), "rawInput": decision.call.arguments, "locations": paths.collect::<Value>() })
}

/// Editors read text as Markdown, so this is fenced.
pub(super) fn verbatim(words: &str) -> Value {
    let longest = words.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    json!({ "type": "content", "content": text(&format!("{fence}\n{}\n{fence}", words.trim_end())) })
}

fn text(words: &str) -> Value {
    json!({ "type": "text", "text": words })
}

fn title(call: &ToolCall) -> String {
    let subject = ["command", "url", "pattern", "path"].into_iter().find_map(|key| call.text(key));
    shortened_to(format!("{} {}", call.name, subject.unwrap_or_default()).trim_end(), 120)
}

fn kind(call: &ToolCall) -> &'static str {
    match &*call.name {
        "read_file" => "read",
        "write_file" | "edit_file" => "edit",
        "list_files" | "search" => "search",
        "shell" => "execute",
        "fetch" => "fetch",
        _ => "other",
    }
}
