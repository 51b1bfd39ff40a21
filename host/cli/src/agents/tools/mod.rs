//! Another agent's tools, under our names and with our arguments, and the way back.

mod effects;

use std::path::PathBuf;

use serde_json::{Value, json};
use tenter_engine::{Arguments, ToolCall};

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
            || matches!(
                &*self.theirs,
                "WebSearch"
                    | "google_web_search"
                    | "web_search"
                    | "ReadMcpResourceTool"
                    | "read_mcp_resource"
            )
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
}
