//! What of a config an agent cannot carry out.

use serde::Serialize;
use tenter_engine::{Config, ConfigError, Engine, Grant, Hook};

use super::Foreign::{self, Claude, Codex, Gemini};

#[derive(Serialize)]
pub(crate) struct Limits {
    pub(crate) cannot: Vec<String>,
    pub(crate) never_shown: &'static [&'static str],
}

impl Limits {
    pub(crate) fn of(
        agent: Foreign,
        config: &Config,
        engine: &Engine,
    ) -> Result<Self, ConfigError> {
        let mut cannot = Vec::new();
        match agent.installed(Some(engine.workspace().root())).or_else(|| agent.installed(None)) {
            None => {
                cannot.push(format!("nothing runs until you run `tenter install {}`", agent.name()))
            }
            Some((file, text))
                if text.replace(char::is_whitespace, "").contains("\"disableAllHooks\":true") =>
            {
                cannot
                    .push(format!("nothing runs, since {} sets `disableAllHooks`", file.display()));
            }
            Some(_) => {}
        }
        let tables: Vec<toml::Table> = config.table("plugin")?.unwrap_or_default();
        for (plugin, table) in engine.plugins().zip(tables) {
            let modifies = plugin.may.contains(&Grant::Modify);
            let hooks = plugin
                .hooks
                .iter()
                .filter_map(|hook| Some(format!("`{hook}` {}", at_hook(agent, *hook, modifies)?)));
            let tools = (!plugin.tools.is_empty())
                .then(|| "its tools are offered only through `tenter mcp`".to_owned());
            let stages = table
                .get("stages")
                .and_then(toml::Value::as_array)
                .filter(|stages| !stages.contains(&"main".into()));
            let stages =
                stages.map(|_| "it is never asked, since the only stage is `main`".to_owned());
            cannot.extend(
                hooks
                    .chain(tools)
                    .chain(stages)
                    .map(|line| format!("plugin `{}`: {line}", plugin.name)),
            );
        }
        for table in ["model", "stage", "region", "agent", "tools", "mcp"] {
            if config.table::<toml::Value>(table)?.is_some() {
                cannot.push(format!("the `{table}` table is not used"));
            }
        }
        let gate: toml::Table = config.table("gate")?.unwrap_or_default();
        if gate.get("default").is_none_or(|default| default.as_str() == Some("ask")) {
            cannot.push("what no rule matches is left to the agent's own permissions, and an `allow` rule approves nothing".into());
        }
        if agent != Claude {
            cannot.push("no one can be asked: an `ask` rule, taint or `require-approval` refuses, and shell that cannot be followed is left to the agent".into());
        }
        let never_shown: &[&str] = match agent {
            Claude => &["files that a prompt pulls in with `@`", "where a fetch is redirected to"],
            Codex => &[
                "a command's `workdir`",
                "text typed into a running shell with `write_stdin`",
                "web search",
                "a tool's own errors",
            ],
            Gemini => &[
                "any tool call, when it runs under `--acp` in an editor",
                "where a fetch is redirected to",
            ],
        };
        Ok(Self { cannot, never_shown })
    }
}

fn at_hook(agent: Foreign, hook: Hook, modifies: bool) -> Option<&'static str> {
    Some(match (hook, agent, modifies) {
        (Hook::OnUserMessage, _, true) => "cannot change a prompt, so a change refuses it",
        (Hook::OnToolCall, Codex, true) => {
            "cannot rewrite, so a rewrite refuses the call and tells the model the new one"
        }
        (Hook::OnToolResult, Claude, _) => {
            "cannot change or withhold the result of a call that failed"
        }
        (Hook::OnToolResult, Codex, _) => "is not told that a command failed",
        (Hook::OnToolResult, Gemini, true) => "has its changes shown to the model as an error",
        (Hook::OnCompletion, ..) => "can retry, but its veto or change is only shown to the user",
        (Hook::OnUserMessage | Hook::OnToolCall | Hook::OnToolResult, ..) => return None,
        _ => "never fires",
    })
}
