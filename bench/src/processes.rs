//! What a person waits for: a whole hook process, beside the scripts that it replaces.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::kit::{COMMANDS, Kit, Project, STARTER, output, tenter};
use crate::timing::{Hook, Timing, print_ratios, print_timings, side_by_side};

const ON_STARTER: &str = "tenter hook, the starter config";
const NOT_LISTENING: &str = "tenter hook, the starter and a Python plugin that does not listen";
const LISTENING: &str = "tenter hook, one Python plugin";
const REMOVING: &str = "tenter hook, the starter, rm -rf of 20,000 files";
const GREP: &str = "A script: sh and grep";
const JQ: &str = "A script: sh and jq";
const PYTHON: &str = "A script: Python";
const NODE: &str = "A script: Node";

pub(crate) fn compare(kit: &Kit) -> Result<Vec<Timing>> {
    let at = |name: &str| kit.folder.join(name);
    let python = format!("[[plugin]]\nname = 'python'\npath = {}\n", json!(at("python-hook.wasm")));
    let starter = kit.project_with(STARTER)?;
    let not_listening = kit.project_with(&format!("{STARTER}\n{python}tools = ['fetch']\n"))?;
    let listening = kit.project_with(&python)?;
    let large = kit.project_with(STARTER)?;
    let script = |program: &Path, name: &str| {
        let mut command = Command::new(program);
        // Python would otherwise be timed on whatever packages this machine has.
        command.args(name.ends_with(".py").then_some("-IS")).arg(at(name));
        process(command, &starter, COMMANDS.map(String::from))
    };
    let ways = vec![
        (ON_STARTER, tenter_hook(&starter, "")?),
        (NOT_LISTENING, tenter_hook(&not_listening, "")?),
        (LISTENING, tenter_hook(&listening, "")?),
        (REMOVING, removing(&large, kit.scaled(20_000))?),
        (GREP, script("sh".as_ref(), "hook-unparsed.sh")),
        (JQ, script("sh".as_ref(), "hook.sh")),
        (PYTHON, script(&at("python"), "hook.py")),
        (NODE, script(&at("node"), "hook.mjs")),
    ];
    let timings = side_by_side(ways, kit.scaled(50), Duration::from_millis(30))?;
    print_timings("One process", &timings);
    print_ratios(
        &timings,
        &[
            (ON_STARTER, GREP),
            (ON_STARTER, JQ),
            (ON_STARTER, PYTHON),
            (NOT_LISTENING, ON_STARTER),
            (LISTENING, PYTHON),
            (REMOVING, ON_STARTER),
        ],
    );
    Ok(timings)
}

/// A hook that is asked about removing a folder of `count` files, 100 to each subfolder.
pub(crate) fn removing(project: &Project, count: usize) -> Result<Hook<'static>> {
    for number in 0..count {
        let folder = project.root().join(format!("node_modules/package-{}/lib", number / 100));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("module-{number}.js")), "")?;
    }
    tenter_hook(project, "rm -rf node_modules && ")
}

/// `tenter hook claude`, with its plugins compiled. Each command that it is asked about follows `prefix`.
pub(crate) fn tenter_hook(project: &Project, prefix: &str) -> Result<Hook<'static>> {
    let command = |arguments: &[&str]| -> Result<Command> {
        let mut command = Command::new(tenter()?);
        command.args(arguments).arg("--config").arg(project.config.path());
        command.current_dir(project.root());
        command.env("TENTER_HOME", project.home()).env("CLAUDE_PROJECT_DIR", project.root());
        Ok(command)
    };
    output(&mut command(&["check"])?)?;
    // A hook reads a file in full for as long as it has only just changed.
    thread::sleep(Duration::from_millis(200));
    Ok(process(command(&["hook", "claude"])?, project, COMMANDS.map(|it| format!("{prefix}{it}"))))
}

/// It is given what Claude Code would give it, and objects by printing something about force.
fn process(mut program: Command, project: &Project, commands: [String; 2]) -> Hook<'static> {
    let inputs = commands.map(|command| {
        let event = json!({
            "hook_event_name": "PreToolUse",
            "session_id": "1",
            "cwd": project.root(),
            "tool_name": "Bash",
            "tool_input": { "command": command },
        });
        event.to_string()
    });
    Box::new(move |index| {
        let mut child = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        child.stdin.take().context("no stdin")?.write_all(inputs[index].as_bytes())?;
        let output = child.wait_with_output()?;
        let answer = String::from_utf8(output.stdout)?;
        let is_as_planned = answer.is_empty() || answer.contains("force");
        ensure!(output.status.success() && is_as_planned, "{program:?} failed: {answer}");
        Ok(!answer.is_empty())
    })
}
