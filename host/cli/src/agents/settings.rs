//! Each agent's settings file, and Tenter's entries in it. All else in it is kept byte for byte.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, bail};
use clap::ValueEnum;
use jsonc_parser::cst::{CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};

use super::{Foreign, Moment};

/// Well above the hook's own deadline, so that it is Tenter that gives up, and blocks.
const TIMEOUT_SECONDS: u32 = 60;

impl Foreign {
    /// Its folder in `project`, or else the user's.
    fn folder(self, project: Option<&Path>) -> Option<PathBuf> {
        let name = format!(".{}", self.name());
        let moved = match self {
            Self::Claude => env::var_os("CLAUDE_CONFIG_DIR").map(PathBuf::from),
            Self::Codex => env::var_os("CODEX_HOME").map(PathBuf::from),
            Self::Gemini => env::var_os("GEMINI_CLI_HOME").map(|home| Path::new(&home).join(&name)),
        };
        project
            .map(|project| project.join(&name))
            .or(moved)
            .or_else(|| Some(env::home_dir()?.join(&name)))
    }

    /// The first is where hooks are installed. The others can turn them off.
    fn files(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["settings.json", "settings.local.json"],
            Self::Codex => &["hooks.json", "config.toml"],
            Self::Gemini => &["settings.json"],
        }
    }

    pub(super) fn settings(self, project: Option<&Path>) -> Option<PathBuf> {
        Some(self.folder(project)?.join(self.files()[0]))
    }
}

/// Every file through which a call could take a hook away.
pub(crate) fn all_settings(workspace: &Path) -> Vec<PathBuf> {
    let folders = |agent: &'static Foreign| {
        [Some(workspace), None]
            .into_iter()
            .filter_map(move |project| Some((agent, agent.folder(project)?)))
    };
    let folders = Foreign::value_variants().iter().flat_map(folders);
    folders
        .flat_map(|(agent, folder)| agent.files().iter().map(move |file| folder.join(file)))
        .collect()
}

/// The project's files that `tenter install` has written to, and the user's, which are not opened to find out.
pub(crate) fn installed_settings(workspace: &Path) -> Vec<PathBuf> {
    let files = |agent: &Foreign| {
        [agent.installed(Some(workspace)).map(|(file, _)| file), agent.settings(None)]
    };
    Foreign::value_variants().iter().flat_map(files).flatten().collect()
}

impl Foreign {
    /// Its settings file and the text of that, if they name the hook.
    pub(super) fn installed(self, project: Option<&Path>) -> Option<(PathBuf, String)> {
        let file = self.settings(project).filter(|file| file.is_file())?;
        let text = fs::read_to_string(&file)
            .ok()
            .filter(|text| text.contains(&format!(" hook {}", self.name())))?;
        Some((file, text))
    }
}

/// The shell then blocks even if Tenter is missing or is killed.
const OR_BLOCK: &str = " || { echo 'Tenter blocks this.' >&2; exit 2; }";
/// To block a stop is to have the model go on, for ever.
const OR_PASS: &str = " 2>/dev/null || true";

/// Only the hook alone. A longer command of the user's that has it inside is theirs.
fn is_ours(command: &str, agent: Foreign) -> bool {
    let words = shlex::split(command.trim_end_matches(OR_BLOCK).trim_end_matches(OR_PASS))
        .unwrap_or_default();
    match words
        .iter()
        .map(String::as_str)
        .skip_while(|word| word.starts_with("TENTER_HOME="))
        .collect::<Vec<_>>()[..]
    {
        [_, "hook", name, "--config", _] => name == agent.name(),
        [program, "hook", name] => name == agent.name() && program.ends_with("tenter"),
        _ => false,
    }
}

/// `text` without Tenter's entries, and then with `command` for each event if one is given.
pub(super) fn merge(text: &str, agent: Foreign, command: Option<&str>) -> anyhow::Result<String> {
    let (bom, text) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
    let mut syntax = ParseOptions::default();
    (syntax.allow_missing_commas, syntax.allow_loose_object_property_names) = (false, false);
    let root = CstRootNode::parse(text, &syntax).context("it is not JSON")?;
    let top = root.object_value_or_create().context("it is not a JSON object")?;
    if let Some(hooks) = top.object_value("hooks") {
        remove_ours(&hooks, agent, command.is_none());
        if command.is_none() && hooks.properties().is_empty() && text != root.to_string() {
            top.get("hooks").into_iter().for_each(|hooks| hooks.remove());
        }
    }
    if let Some(command) = command {
        let hooks = top.object_value_or_create("hooks").context("its `hooks` is not an object")?;
        for (event, moment) in agent.events() {
            let Some(groups) = hooks.array_value_or_create(event) else {
                bail!("its `hooks.{event}` is not a list")
            };
            let command =
                command.to_owned() + if *moment == Moment::Stop { OR_PASS } else { OR_BLOCK };
            groups.append(match agent {
                Foreign::Gemini => json!({ "hooks": [{ "type": "command", "command": command, "timeout": (TIMEOUT_SECONDS * 1000) }] }),
                Foreign::Codex if *moment == Moment::BeforeTool => {
                    json!({ "hooks": [{ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS, "onFailure": "block" }] })
                }
                _ => json!({ "hooks": [{ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS }] }),
            });
        }
    }
    Ok(format!("{bom}{root}"))
}

fn remove_ours(hooks: &CstObject, agent: Foreign, drop_empty_events: bool) {
    let command = |entry: &CstNode| {
        entry.as_object()?.get("command")?.value()?.as_string_lit()?.decoded_value().ok()
    };
    for event in hooks.properties() {
        let Some(groups) = event.array_value() else { continue };
        let mut removed = false;
        for group in groups.elements() {
            let entries = group
                .as_object()
                .and_then(|group| group.array_value("hooks"))
                .map(|entries| entries.elements())
                .unwrap_or_default();
            let (ours, others): (Vec<_>, Vec<_>) = entries
                .into_iter()
                .partition(|entry| command(entry).is_some_and(|command| is_ours(&command, agent)));
            removed |= !ours.is_empty();
            if others.is_empty() && !ours.is_empty() {
                group.remove()
            } else {
                ours.into_iter().for_each(CstNode::remove)
            }
        }
        if removed && drop_empty_events && groups.elements().is_empty() {
            event.remove();
        }
    }
}
