//! Another agent's tools, under our names and with our arguments, and the way back.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use tenter_engine::{
    Approved, Arguments, Context, Definition, Effect, EffectError, Output, Sweep, Tool, ToolCall,
    Workspace, async_trait, parse_url, shell_effects_in,
};

use super::Foreign;
use super::payload::Payload;

/// Pairs of our argument and the agent's. A rewrite changes these and nothing else.
type Fields = &'static [(&'static str, &'static str)];

const EDIT: Fields = &[("path", "file_path"), ("old", "old_string"), ("new", "new_string")];

/// The agents' names do not clash, so one table serves all three.
#[rustfmt::skip]
const TABLE: &[(&str, &str, Fields)] = &[
    ("Bash PowerShell Monitor run_shell_command", "shell", &[("command", "command")]),
    ("Read read_file", "read_file", &[("path", "file_path")]),
    ("view_image", "read_file", &[("path", "path")]),
    ("Write write_file", "write_file", &[("path", "file_path"), ("content", "content")]),
    ("Edit MultiEdit replace", "edit_file", EDIT),
    ("NotebookEdit", "edit_file", &[("path", "notebook_path"), ("new", "new_source")]),
    ("Glob LS", "list_files", &[("path", "path")]),
    ("glob list_directory", "list_files", &[("path", "dir_path")]),
    ("Grep", "search", &[("pattern", "pattern"), ("path", "path")]),
    ("grep_search search_file_content", "search", &[("pattern", "pattern"), ("path", "dir_path")]),
    ("WebFetch web_fetch", "fetch", &[("url", "url")]),
    ("read_many_files", "read_file", &[]),
    ("apply_patch", "edit_file", &[]),
];

/// They touch nothing but the agent's own notes. What a subagent does is shown to hooks call by call.
const HARMLESS: &str = "TodoWrite AskUserQuestion ExitPlanMode EnterPlanMode Task Agent update_plan write_todos ask_user";

/// One call of one of the agent's tools. The agent runs it, so this only says what it would do.
#[derive(Clone)]
pub(super) struct Mapped {
    pub(super) call: ToolCall,
    theirs: String,
    input: Arguments,
    /// `None` for a tool that we have no name for.
    fields: Option<Fields>,
    /// Where its relative paths start.
    folder: PathBuf,
    pub(super) is_mcp: bool,
}

impl Mapped {
    pub(super) fn new(agent: Foreign, payload: &Payload) -> Result<Self, String> {
        let (Some(theirs), Some(input)) = (payload.tool_name.clone(), payload.tool_input.clone())
        else {
            return Err("its input needs a `tool_name` and a `tool_input`".into());
        };
        let context =
            |key: &str| payload.mcp_context[key].as_str().filter(|_| agent == Foreign::Gemini);
        let mcp = context("server_name")
            .zip(context("tool_name"))
            .map(|(server, tool)| format!("{server}__{tool}"));
        let mcp = mcp.or_else(|| theirs.strip_prefix("mcp__").map(str::to_owned));
        let row = TABLE
            .iter()
            .find(|(names, ..)| mcp.is_none() && names.split(' ').any(|name| name == theirs));
        let (name, arguments) = match row {
            Some((_, name, fields)) => {
                let given = fields.iter().filter_map(|(ours, theirs)| {
                    Some((
                        (*ours).to_owned(),
                        input.get(*theirs).filter(|value| !value.is_null())?.clone(),
                    ))
                });
                (name.to_string(), given.collect())
            }
            None => {
                let name = mcp.as_ref().unwrap_or(&theirs).chars().take(64);
                (
                    name.map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
                        .collect(),
                    input.clone(),
                )
            }
        };
        let inner =
            input.get("dir_path").and_then(Value::as_str).filter(|_| theirs == "run_shell_command");
        let call = ToolCall::new(payload.tool_use_id.as_deref().unwrap_or("call"), name, arguments);
        let folder = payload.cwd.join(inner.unwrap_or_default());
        let mut mapped = Self {
            call,
            theirs,
            input,
            fields: row.map(|row| row.2),
            folder,
            is_mcp: mcp.is_some(),
        };
        mapped.fill_in();
        Ok(mapped)
    }

    /// Gives hooks our arguments for the tools that keep theirs inside a text or a list.
    fn fill_in(&mut self) {
        let found = match &*self.theirs {
            "apply_patch" => {
                let lines = |sign| {
                    self.text("command")
                        .lines()
                        .filter_map(|line| line.strip_prefix(sign))
                        .collect::<Vec<_>>()
                        .join("\n")
                };
                match &self.patched()[..] {
                    [("Add File", path)] => {
                        let arguments = json!({ "path": path, "content": lines('+') + "\n" });
                        self.call.name = "write_file".into();
                        arguments
                    }
                    files => {
                        json!({ "path": files.first().map(|(_, path)| path), "old": lines('-'), "new": lines('+') })
                    }
                }
            }
            "MultiEdit" => {
                let edits =
                    || self.input.get("edits").and_then(Value::as_array).into_iter().flatten();
                let all = |key: &str| {
                    edits().filter_map(|edit| edit[key].as_str()).collect::<Vec<_>>().join("\n")
                };
                json!({ "old": all("old_string"), "new": all("new_string") })
            }
            "web_fetch" if !self.call.arguments.contains_key("url") => {
                json!({ "url": self.urls().first() })
            }
            "read_many_files" => json!({ "path": self.included().first() }),
            _ => return,
        };
        self.call.arguments.extend(found.as_object().cloned().unwrap_or_default());
    }

    /// The agent's own input with our `arguments` put back, or `None` if they cannot all be.
    pub(super) fn unmap(&self, arguments: &Arguments) -> Option<Arguments> {
        let Some(fields) = self.fields else { return self.is_mcp.then(|| arguments.clone()) };
        let mut input = self.input.clone();
        for key in self
            .call
            .arguments
            .keys()
            .chain(arguments.keys())
            .filter(|key| self.call.arguments.get(*key) != arguments.get(*key))
        {
            let (_, theirs) = fields.iter().find(|(ours, _)| ours == key)?;
            // One that was filled in from elsewhere has no place to go back to.
            if self.input.get(*theirs).filter(|value| !value.is_null())
                != self.call.arguments.get(key)
            {
                return None;
            }
            input.insert((*theirs).to_owned(), arguments.get(key)?.clone());
        }
        Some(input)
    }

    /// Whether what it gives back comes from the network.
    pub(super) fn is_untrusted(&self) -> bool {
        self.is_mcp
            || self.call.name == "fetch"
            || matches!(&*self.theirs, "WebSearch" | "google_web_search" | "web_search")
    }

    fn text(&self, key: &str) -> &str {
        self.input.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    fn patched(&self) -> Vec<(&str, &str)> {
        let headings = self
            .text("command")
            .lines()
            .filter_map(|line| line.trim().strip_prefix("*** ")?.split_once(':'));
        headings.map(|(action, path)| (action, path.trim())).collect()
    }

    fn urls(&self) -> Vec<&str> {
        let starts = |word: &str| {
            word.to_ascii_lowercase()
                .match_indices("http")
                .map(|(at, _)| at)
                .find(|at| word[*at..].contains("://"))
        };
        self.text("prompt")
            .split_whitespace()
            .filter_map(|word| Some(&word[starts(word)?..]))
            .collect()
    }

    fn included(&self) -> Vec<&str> {
        let lists =
            ["include", "paths"].into_iter().filter_map(|key| self.input.get(key)?.as_array());
        lists.flatten().filter_map(Value::as_str).collect()
    }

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
