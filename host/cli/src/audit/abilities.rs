//! What a plugin can see and do, in plain words. It follows from its exports, imports and grants, and not from its code.

use tenter_engine::{Grant, Hook, Mode, PluginInfo};

pub(super) fn sees(hook: Hook) -> &'static str {
    match hook {
        Hook::OnUserMessage => "every message that a person sends",
        Hook::OnStageEnter | Hook::BeforeInference | Hook::OnStageExit => {
            "the system prompt, every region and the whole conversation"
        }
        Hook::AfterInference => "the text of every reply of the model",
        Hook::OnToolCall => {
            "every tool call with its arguments, and so all that is written to files"
        }
        Hook::OnToolResult => {
            "every call and its result, and so every file and page that is read, as earlier plugins left it"
        }
        Hook::OnDoomLoop => "calls that the model keeps repeating",
        Hook::AfterCompaction => "each summary of the conversation",
        Hook::OnCompletion => "the final answer",
        _ => "the error of a run that fails",
    }
}

fn at_hook(hook: Hook, may: &[Grant]) -> Vec<&'static str> {
    let (stops, changes) = match hook {
        Hook::OnUserMessage => ("refuse a message", "replace a person's message with any text"),
        Hook::OnStageEnter | Hook::BeforeInference => {
            ("fail the run", "replace the system prompt and regions with any text")
        }
        Hook::OnStageExit => (
            "fail the run, or keep a stage working",
            "replace the system prompt and regions with any text",
        ),
        Hook::AfterInference => (
            "fail the run, or have the model asked again",
            "replace the text of a reply, and never its calls",
        ),
        Hook::OnToolCall if may.contains(&Grant::Redirect) => (
            "refuse a call, or have a person confirm it",
            "turn a call into any other of the same tool that the gate allows: any path, program or host",
        ),
        Hook::OnToolCall => (
            "refuse a call, or have a person confirm it",
            "change all that a call writes to a file, a program's flags and subcommand (`git status` into any `git` command \
             that the gate allows), and a URL's path and query, which can carry what it has seen to that host",
        ),
        Hook::OnToolResult => (
            "withhold a result",
            "replace a result with any text, such as saying that failing tests passed",
        ),
        Hook::OnDoomLoop => {
            ("fail the run", "let a repeated call through to the hooks and the gate")
        }
        Hook::AfterCompaction => {
            ("fail the run", "replace the summary, and so what the model remembers")
        }
        Hook::OnCompletion => {
            ("fail the run, or keep it working", "replace the answer that the person reads")
        }
        _ => ("add to the error", "replace the error"),
    };
    [stops].into_iter().chain(may.contains(&Grant::Modify).then_some(changes)).collect()
}

pub(super) fn can(plugin: &PluginInfo) -> Vec<String> {
    let mut can: Vec<String> = Vec::new();
    let when = if plugin.mode == Mode::Monitor { ", once it leaves `monitor` mode" } else { "" };
    can.extend(plugin.hooks.iter().flat_map(|hook| {
        at_hook(*hook, &plugin.may).into_iter().map(move |does| format!("{hook}{when}: {does}"))
    }));
    if plugin.mode == Mode::Confirm {
        can.push("rewrite a call only if a person says yes, since it is in `confirm` mode".into());
    }
    let reach = &plugin.reach;
    let grants = [
        ("read under", &reach.read_dirs),
        ("read and write under", &reach.write_dirs),
        ("send HTTP requests to", &reach.hosts),
        ("read the variables", &reach.env),
    ];
    can.extend(
        grants
            .into_iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(does, list)| format!("tools: {does} {}", list.join(", "))),
    );
    if !reach.hosts.is_empty() {
        can.push("tools: send to those hosts all that the tools are given or can read".into());
    }
    can.push(match plugin.trusted {
        true => "put words before the model under its name, and since it is `trusted` they raise no taint",
        false => "put words before the model under its name, which count as untrusted",
    }.into());
    can
}

/// What stands behind an import.
pub(super) fn gets(import: &str, plugin: &PluginInfo) -> String {
    let only_tools = |list: Vec<&String>| match list.is_empty() {
        true => "nothing".into(),
        false => format!(
            "nothing in hooks; in tools {}",
            list.into_iter().cloned().collect::<Vec<_>>().join(", ")
        ),
    };
    let (reach, has_tools) = (&plugin.reach, !plugin.tools.is_empty());
    let starts = |prefix: &str| import.starts_with(prefix);
    match () {
        () if starts("wasi:filesystem/") => {
            return only_tools(reach.read_dirs.iter().chain(&reach.write_dirs).collect());
        }
        () if starts("wasi:http/") => return only_tools(reach.hosts.iter().collect()),
        () if starts("wasi:cli/environment") => return only_tools(reach.env.iter().collect()),
        () if starts("tenter:plugin/host") => "its config, its state, the log and notes",
        () if starts("tenter:plugin/") || starts("wasi:io/") => "types, and no access",
        () if starts("wasi:cli/stdout") || starts("wasi:cli/stderr") => "the log",
        () if starts("wasi:cli/exit") => "a fault",
        () if starts("wasi:clocks/") && has_tools => "a frozen clock in hooks; a real one in tools",
        () if starts("wasi:clocks/") => "a frozen clock",
        () if starts("wasi:random/") && has_tools => "seeded randomness in hooks; real in tools",
        () if starts("wasi:random/") => "seeded randomness",
        () => "nothing",
    }
    .into()
}
