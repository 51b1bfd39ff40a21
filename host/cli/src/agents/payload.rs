//! What an agent writes to its hook's stdin.

use std::path::PathBuf;
use std::{env, fs};

use serde::Deserialize;
use serde_json::Value;
use tenter_engine::Arguments;

use super::{Foreign, Moment};

/// Events at which there is nothing to guard, and at which a refusal could trap or break the agent.
const IGNORED: &str = "SessionStart SessionEnd Notification PreCompact PostCompact PreCompress PermissionRequest \
    SubagentStart SubagentStop BeforeModel AfterModel BeforeToolSelection";

/// Unknown keys are passed over, since agents add them.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Payload {
    pub(super) session_id: String,
    pub(super) cwd: PathBuf,
    pub(super) model: Option<Value>,
    pub(super) prompt: Option<String>,
    pub(super) tool_name: Option<String>,
    pub(super) tool_input: Option<Arguments>,
    pub(super) tool_use_id: Option<String>,
    pub(super) tool_response: Value,
    pub(super) error: Value,
    pub(super) mcp_context: Value,
    pub(super) stop_hook_active: bool,
    pub(super) last_assistant_message: Option<String>,
    pub(super) prompt_response: Option<String>,
}

/// Which event it is, or `None` for one that is ignored. This is read first and alone, so that
/// whatever is wrong with the rest can be answered in the way that suits the event.
pub(super) fn moment(agent: Foreign, input: &str) -> Result<Option<Moment>, String> {
    #[derive(Deserialize)]
    struct Head {
        hook_event_name: String,
    }
    let name = serde_json::from_str::<Head>(input)
        .map_err(|error| format!("its input is not a hook's event: {error}"))?
        .hook_event_name;
    match agent.events().iter().find(|(known, _)| *known == name) {
        Some((_, moment)) => Ok(Some(*moment)),
        None if IGNORED.split_ascii_whitespace().any(|known| known == name) => Ok(None),
        None => Err(format!("{name:?} is not an event of {}", agent.name())),
    }
}

impl Payload {
    pub(super) fn parse(input: &str) -> Result<Self, String> {
        let payload: Self = serde_json::from_str(input)
            .map_err(|error| format!("its input cannot be read: {error}"))?;
        match payload.cwd.is_absolute() && !payload.session_id.is_empty() {
            true => Ok(payload),
            false => Err("its input needs a `session_id` and an absolute `cwd`".into()),
        }
    }

    /// The agent's project root. Claude Code's `cwd` follows the shell around.
    pub(super) fn workspace(&self, agent: Foreign) -> PathBuf {
        let named = match agent {
            Foreign::Claude => env::var_os("CLAUDE_PROJECT_DIR"),
            Foreign::Gemini => env::var_os("GEMINI_PROJECT_DIR"),
            Foreign::Codex => None,
        };
        let root =
            named.filter(|root| !root.is_empty()).map_or_else(|| self.cwd.clone(), PathBuf::from);
        fs::canonicalize(&root).unwrap_or(root)
    }
}
