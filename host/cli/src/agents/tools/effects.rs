//! What a call of another agent's tool would do.

use std::path::Path;

use serde_json::{Map, json};
use tenter_engine::{
    Approved, Context, Definition, Effect, EffectError, Output, Sweep, Tool, ToolCall, Workspace,
    async_trait, parse_url, shell_effects_in,
};

use super::Mapped;

/// They touch nothing but the agent's own notes. What a subagent does is shown to hooks call by call.
const HARMLESS: &str = "TodoWrite AskUserQuestion ExitPlanMode EnterPlanMode Task Agent update_plan write_todos ask_user";

impl Mapped {
    /// What a search opens: all but what git ignores, unless a glob names that too.
    fn sweep(&self, glob: &str, overrides_ignores: bool) -> Sweep {
        let name = glob.strip_prefix("**/").unwrap_or(glob);
        let mut sweep = Sweep::default();
        sweep.except_folders = vec![".git".into()];
        sweep.skips_git_ignored = !overrides_ignores
            && ["no_ignore", "file_filtering_options"]
                .iter()
                .all(|key| !self.input.contains_key(*key));
        if !name.is_empty()
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-*".contains(c))
            && name.starts_with("*.")
        {
            sweep.only = vec![name.to_owned()];
        }
        sweep
    }
}

/// The folders of a glob before its first wildcard, and the rest of it.
fn split_glob(glob: &str) -> (&str, &str) {
    let Some(wild) = glob.find(['*', '?', '[', '{']) else { return (glob, "") };
    glob.split_at(glob[..wild].rfind('/').map_or(0, |slash| slash + 1))
}

#[async_trait]
impl Tool for Mapped {
    fn definition(&self) -> Definition {
        let Some(fields) = self.fields else {
            return Definition::new(&self.call.name, "", json!({ "type": "object" }));
        };
        let known = self
            .call
            .arguments
            .keys()
            .map(String::as_str)
            .chain(fields.iter().map(|(ours, _)| *ours));
        let properties: Map<_, _> =
            known.map(|key| (key.to_owned(), json!({ "type": "string" }))).collect();
        let needed = match &*self.call.name {
            "shell" => vec!["command"],
            "fetch" => vec!["url"],
            "list_files" | "search" => Vec::new(),
            _ => vec!["path"],
        };
        Definition::new(
            &self.call.name,
            "",
            json!({ "type": "object", "properties": properties, "required": needed, "additionalProperties": false }),
        )
    }

    fn effects(
        &self,
        call: &ToolCall,
        workspace: &Workspace,
    ) -> Result<Option<Vec<Effect>>, EffectError> {
        let find = |path: &str| {
            if path.starts_with('~') {
                workspace.resolve(path)
            } else {
                workspace.resolve(self.folder.join(path))
            }
        };
        let path = || find(call.text("path").unwrap_or_default());
        let connect = |url: &str| Ok(Effect::Connect(parse_url(url)?.1));
        Ok(Some(match (&*self.theirs, &*call.name) {
            (theirs, _) if self.fields.is_none() => {
                return Ok(
                    (!self.is_mcp && HARMLESS.split(' ').any(|name| name == theirs)).then(Vec::new)
                );
            }
            ("apply_patch", _) => self
                .patched()
                .into_iter()
                .map(|(_, path)| find(path).map(Effect::Write))
                .collect::<Result<_, _>>()?,
            ("read_many_files", _) => {
                let read = |(top, glob): (&str, &str)| {
                    Ok(Effect::Read(find(top)?.swept(self.sweep(glob, false))))
                };
                self.included().into_iter().map(split_glob).map(read).collect::<Result<_, _>>()?
            }
            (theirs, "shell") => {
                let command = call.text("command").unwrap_or_default();
                let mut effects = shell_effects_in(command, workspace, &self.folder)?;
                effects.extend(
                    (theirs == "PowerShell").then(|| Effect::unknown("PowerShell is not followed")),
                );
                effects
            }
            (theirs, "fetch") => {
                let inside = if theirs == "web_fetch" { self.urls() } else { Vec::new() };
                let mut effects: Vec<Effect> = call
                    .text("url")
                    .into_iter()
                    .chain(inside)
                    .map(connect)
                    .collect::<Result<_, _>>()?;
                effects.dedup();
                effects
            }
            (_, "read_file") => vec![Effect::Read(path()?)],
            (_, "write_file") => vec![Effect::Write(path()?)],
            (_, "edit_file") => vec![Effect::Read(path()?), Effect::Write(path()?)],
            (_, "search") => {
                let (claudes, geminis) = (self.text("glob"), self.text("include_pattern"));
                vec![Effect::Read(path()?.swept(self.sweep(
                    if claudes.is_empty() { geminis } else { claudes },
                    !claudes.is_empty(),
                )))]
            }
            _ => {
                let (top, _) = split_glob(self.text("pattern"));
                let below = Path::new(call.text("path").unwrap_or_default())
                    .join(if top.ends_with('/') { top } else { "" });
                vec![Effect::Read(find(&below.to_string_lossy())?)]
            }
        }))
    }

    fn added_text<'a>(&self, call: &'a ToolCall) -> Option<&'a str> {
        call.text("content").or(call.text("new")).filter(|_| self.fields.is_some())
    }

    async fn run(&self, _: Approved, _: &Context<'_>) -> Output {
        Output::error("the agent runs its own tools")
    }
}
