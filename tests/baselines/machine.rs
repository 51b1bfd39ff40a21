//! The machine's baseline. In most tests, `TENTER_BASELINE` stands in for the file under `/etc`.

use std::fs;
use std::process::Command;

use super::*;
use crate::agents::{feed, payload};
use crate::support::guests::TENTER;

fn on_machine(baseline: &str, config: &str) -> Project {
    let project = Project::new(config);
    project.write("../machine/baseline.toml", baseline);
    project
}

/// The binary, left to find the config, which no one has trusted.
fn command(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.program(TENTER);
    command.args(arguments).env("TENTER_BASELINE", project.path("../machine/baseline.toml"));
    command
}

fn hook_says(project: &Project, event: &str, fields: Value) -> String {
    let event = payload(project, "claude", event, fields).to_string();
    let ran = feed(&mut command(project, &["hook", "claude"]), event);
    ran.stdout + &ran.stderr
}

fn before(project: &Project, line: &str) -> String {
    hook_says(project, "PreToolUse", bash("claude", line))
}

#[test]
fn it_holds_with_any_config_and_with_none() {
    let project = on_machine(NO_SECRETS, "[gate]\nmode = 'monitor'\nask_unknown = 'risky'\n");
    for has_config in [true, false] {
        if !has_config {
            fs::remove_file(project.path("tenter.toml")).unwrap();
        }
        assert_has!(before(&project, "cat secrets/key"), "\"deny\"", "machine/baseline.toml:2");
        assert_has!(before(&project, "echo > ../machine/baseline.toml"), "\"deny\"");
        assert_eq!(before(&project, "cat notes; echo $X"), "");
    }
}

#[test]
fn with_no_config_its_patterns_start_at_the_top_of_the_repository() {
    let project = on_machine("[gate]\ndeny = ['read(**)', '!read(src/**)']\n", "");
    fs::remove_file(project.path("tenter.toml")).unwrap();
    Ran::of(project.program("git").args(["init", "-q"])).ok();
    project.write("infra/src/a", "");
    let mut event = payload(&project, "codex", "PreToolUse", bash("codex", "cat src/a"));
    event["cwd"] = json!(project.path("infra"));
    let ran = feed(&mut command(&project, &["hook", "codex"]), event.to_string()).ok();
    assert_has!(veto("codex", &ran.json()).unwrap(), "read(**)");
}

#[test]
fn the_variable_adds_to_the_file_under_etc_and_never_replaces_it() {
    let project = on_machine(NO_SECRETS, ALLOW_ALL);
    project.write("../other.toml", "[gate]\ndeny = ['read(other/**)']\n");
    let says = |line| {
        let mut command = project.administered("../machine");
        command.args(["hook", "claude"]).env("TENTER_BASELINE", project.path("../other.toml"));
        let event = payload(&project, "claude", "PreToolUse", bash("claude", line));
        feed(&mut command, event.to_string()).ok().stdout
    };
    assert_has!(says("cat secrets/key"), "\"deny\"", "/etc/tenter/baseline.toml:2");
    assert_has!(says("cat other/key"), "\"deny\"", "other.toml:2");
    assert_eq!(says("cat notes"), "");
}

#[test]
fn a_missing_one_blocks() {
    assert_has!(before(&Project::new(ALLOW_ALL), "ls"), "cannot be read", "ask its administrator");
}

#[test]
fn it_is_outside_the_projects_lock() {
    let trusted = probe("p", "trusted = true", "");
    let project = on_machine(&format!("{NO_SECRETS}{REDACT}"), &format!("{REDACT}{trusted}"));
    project.tenter(&["lock"]).ok();
    let lock = project.read("tenter.lock");
    Ran::of(&mut command(&project, &["lock", "--check"])).ok();
    Ran::of(&mut command(&project, &["lock"])).ok();
    assert_eq!(project.read("tenter.lock"), lock);
}

#[test]
fn its_plugins_rewrite_whether_or_not_the_config_is_trusted() {
    let rules = "{ do = 'replace', with = 'force=>lease' }, \
        { on = 'on-tool-result', do = 'replace', with = 'key=>gone' }";
    let plugin = probe("p", "may = ['modify']", rules);
    let mut result = bash("claude", "ls");
    result["tool_response"] = json!({ "stdout": "a key", "stderr": "" });

    let project = on_machine(&plugin, ALLOW_ALL);
    assert_has!(before(&project, "echo force"), "updatedInput", "echo lease");
    assert_has!(hook_says(&project, "PostToolUse", result.clone()), "a gone");

    let project = on_machine(NO_SECRETS, &format!("{EXTENDS}{ALLOW_ALL}"));
    project.write("../company.toml", plugin);
    assert_has!(before(&project, "echo force"), "not trusted");
    assert_has!(hook_says(&project, "PostToolUse", result), "not trusted");
}

#[test]
fn its_allow_rules_do_not_loosen_a_config_that_has_no_gate() {
    let project = on_machine("[gate]\nallow = ['read(**)']\n", "");
    let explain = ["explain", "read_file", r#"{"path": "a"}"#, "--json"];
    assert_eq!(Ran::of(&mut command(&project, &explain)).ok().json()["verdict"], "ask");
    fs::remove_file(project.path("tenter.toml")).unwrap();
    assert_eq!(Ran::of(&mut command(&project, &explain)).ok().json()["verdict"], "allow");
}

#[test]
fn its_default_does_not_take_the_place_of_what_a_project_extends() {
    for gate in ["default = 'allow'", "default = 'deny'\nmode = 'monitor'"] {
        let project = on_machine(&format!("[gate]\n{gate}\n"), EXTENDS);
        project.write("../company.toml", "[gate]\nallow = ['read(**)']\n");
        project.script(&[calls(&[read("tenter.toml")]), calls(&[write("a", "")])]);
        let ran =
            Ran::of(&mut command(&project, &["run", "Go.", "--json", "--config=tenter.toml"]));
        assert_eq!(ran.statuses(), ["completed", "refused"], "{gate}");
    }
}

#[test]
fn with_no_config_nothing_is_trusted_pinned_or_installed_for_one() {
    let project = on_machine(REDACT, "");
    fs::remove_file(project.path("tenter.toml")).unwrap();
    for arguments in [&["trust"][..], &["lock"], &["install", "claude"]] {
        assert_has!(Ran::of(&mut command(&project, arguments)).exits(2).stderr, "tenter init");
    }
    assert_eq!(before(&project, "echo $X"), "");
}
