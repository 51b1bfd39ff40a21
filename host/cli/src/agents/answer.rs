//! All that Tenter can say to an agent. There is no way here to say "allow".

use serde_json::{Value, json};
use tenter_engine::Arguments;

use super::{Foreign, Moment};

pub(super) enum Answer {
    /// The agent's own permissions decide.
    Silence,
    /// Refuses a call or a prompt, or at a stop has the model go on.
    Refuse(String),
    /// The agent checks the new input as it would have the old. Never for Codex, where a rewrite needs the word `allow`.
    Rewrite(Arguments),
    /// Only for Claude Code: Codex would run the call unasked, and in Gemini a yes would lift its own denials.
    Ask { reason: String, input: Option<Arguments> },
    /// What the model gets in place of a result, as text and in the tool's own shape, with any label
    /// that the shape has no room for.
    Replace { text: String, shaped: Value, label: Option<String> },
    /// For the model.
    Context(String),
    /// For the user, at a stop.
    Tell(String),
}

impl Answer {
    pub(super) fn render(self, agent: Foreign, moment: Moment) -> Option<Value> {
        let event = agent.events().iter().find(|(_, known)| *known == moment).map(|(name, _)| name);
        let specific = |mut fields: Value| {
            fields["hookEventName"] = json!(event);
            json!({ "hookSpecificOutput": fields })
        };
        Some(match (self, agent) {
            (Self::Silence, _) => return None,
            (Self::Refuse(reason) | Self::Ask { reason, .. }, Foreign::Gemini)
                if moment == Moment::BeforeTool =>
            {
                json!({ "decision": "deny", "reason": said(&reason) })
            }
            (Self::Ask { reason, input }, Foreign::Claude) => {
                let mut fields = json!({ "permissionDecision": "ask", "permissionDecisionReason": said(&reason) });
                input.into_iter().for_each(|input| fields["updatedInput"] = input.into());
                specific(fields)
            }
            (Self::Refuse(reason) | Self::Ask { reason, .. }, _) => match moment {
                Moment::BeforeTool => specific(
                    json!({ "permissionDecision": "deny", "permissionDecisionReason": said(&reason) }),
                ),
                _ => json!({ "decision": "block", "reason": said(&reason) }),
            },
            (Self::Rewrite(input), Foreign::Claude) => specific(json!({ "updatedInput": input })),
            (Self::Rewrite(input), Foreign::Gemini) => specific(json!({ "tool_input": input })),
            (Self::Rewrite(_), Foreign::Codex) => {
                return Self::Refuse("a rewrite cannot be applied here".into())
                    .render(agent, moment);
            }
            (Self::Replace { shaped, label, .. }, Foreign::Claude) => {
                let mut fields = json!({ "updatedToolOutput": shaped });
                label.into_iter().for_each(|label| fields["additionalContext"] = label.into());
                specific(fields)
            }
            (Self::Replace { text, .. }, _) => json!({ "decision": "block", "reason": text }),
            (Self::Context(text), _) => specific(json!({ "additionalContext": text })),
            (Self::Tell(text), _) => json!({ "systemMessage": said(&text) }),
        })
    }
}

/// Never empty, which Codex would take for no refusal, and never JSON, which Gemini would take for an answer.
pub(super) fn said(words: &str) -> String {
    format!("Tenter: {}", crate::terminal::safe(words))
}
