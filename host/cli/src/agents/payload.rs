//! What an agent writes to its hook's stdin.

use std::path::{Path, PathBuf};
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

    /// The agent's project root, of which `cwd` can be a subfolder.
    ///
    /// Where the agent does not name it, it is the folder of an installed `config`, or else the repository.
    pub(super) fn workspace(&self, agent: Foreign, config: Option<&Path>) -> PathBuf {
        let named = match agent {
            Foreign::Claude => env::var_os("CLAUDE_PROJECT_DIR"),
            Foreign::Gemini => env::var_os("GEMINI_PROJECT_DIR"),
            Foreign::Codex => None,
        };
        let real = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        if let Some(root) = named.filter(|root| !root.is_empty()) {
            return real(root.as_ref());
        }
        let (cwd, home) = (real(&self.cwd), env::home_dir().map(|home| real(&home)));
        let above = || cwd.ancestors().filter(|folder| Some(*folder) != home.as_deref());
        let beside_config = config.and_then(Path::parent).map(real);
        let is_installed = |folder: &&Path| {
            beside_config.as_deref() == Some(folder)
                && agent.settings(Some(folder)).is_some_and(|file| file.exists())
        };
        above()
            .find(is_installed)
            .or_else(|| above().find(|folder| folder.join(".git").exists()))
            .unwrap_or(&cwd)
            .to_owned()
    }
}

/// JavaScript can cut a result in the middle of a character, which JSON then holds as half a pair.
pub(super) fn without_half_pairs(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find('\\') {
        let (before, escape) = rest.split_at(at);
        let (kept, length) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (&escape[..12], 12),
            (Some(0xD800..0xE000), _) => ("\u{fffd}", 6),
            _ if escape.starts_with("\\\\") => (&escape[..2], 2),
            _ => (&escape[..1], 1),
        };
        mended.extend([before, kept]);
        rest = &escape[length..];
    }
    mended + rest
}
