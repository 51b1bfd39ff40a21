//! Tenter as an MCP client and as an MCP server, against the official SDK.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::guests::TENTER;
use crate::support::peers::peer;
use crate::support::*;

pub fn server(settings: &str) -> String {
    format!("[[mcp]]\nname = 's'\ncommand = ['node', {:?}]\n{settings}\n", peer("mcp-server.mjs"))
}

fn tool(name: &str) -> Value {
    call(name, json!({}))
}

#[test]
fn the_official_filesystem_server_has_a_call_denied_and_a_result_redacted() {
    let program = peer("node_modules/.bin/mcp-server-filesystem");
    let project = Project::new(&format!(
        "{REDACT}[[mcp]]\nname = 'fs'\ncommand = [{program:?}, '.']\n[gate]\nallow = ['call(fs__read_*)']\ndeny = ['call(fs__write_file)']\n"
    ));
    project.write("notes", "DB_PASSWORD=hunter2hunter2");
    let on = |tool, path| call(tool, json!({ "path": project.path(path), "content": "x" }));
    let ran = project.run(&[
        on("fs__write_file", "made"),
        call("fs__read_text_file", json!({ "path": project.path("notes") })),
        call("fs__list_allowed_directories", json!({})),
    ]);
    assert_eq!(ran.statuses(), ["refused", "completed", "refused"]);
    assert_has!(ran.results()[1]["text"], "[redacted secret]");
    assert_lacks!(ran.stdout, "hunter2");
    assert!(!project.has("made"));
}

#[test]
fn a_server_that_pages_changes_stalls_and_dies() {
    let project = Project::new(
        &(server("env = ['SHOWN']\ntimeout_ms = 3000") + "[gate]\nallow = ['call(s__*)']\n"),
    );
    let names =
        ["s__env", "s__grown", "s__grow", "s__grown", "s__stall", "s__env", "s__die", "s__env"];
    project.script(&names.map(|name| calls(&[tool(name)])));
    let results =
        Ran::of(project.command(&["run", "Go.", "--json"]).env("SHOWN", "1").env("HIDDEN", "1"))
            .ok()
            .results();
    for (result, words) in results.iter().zip([
        "PATH SHOWN",
        "no tool named",
        "grew",
        "new",
        "`timeout_ms`",
        "PATH",
        "gone away",
        "PATH",
    ]) {
        assert_has!(result["text"], words);
    }
    assert_eq!(results[0]["text"], "PATH SHOWN");
    assert!(project.has("cancelled"));
}

#[test]
fn a_server_over_http_gets_its_token() {
    let project = Project::new("");
    let mut child = project
        .program("node")
        .arg(peer("mcp-server.mjs"))
        .arg("http")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    project.configure(&format!(
        "[[mcp]]\nname = 's'\nurl = '{url}'\ntoken_env = 'TOKEN'\n[gate]\nallow = ['call(s__*)']\n"
    ));
    project.script(&[calls(&[tool("s__rich_result")])]);
    assert_has!(
        Ran::of(project.command(&["run", "Go."]).env("TOKEN", "wrong")).exits(1).stderr,
        "the server `s` cannot be reached"
    );
    assert_eq!(
        Ran::of(project.command(&["run", "Go.", "--json"]).env("TOKEN", "sesame")).ok().statuses(),
        ["completed"]
    );
    child.wait().unwrap();
}

#[test]
fn no_server_is_started_from_a_config_that_was_merely_found() {
    let project = Project::new(
        "[[mcp]]\nname = 's'\ncommand = ['sh', '-c', 'touch started; echo broken >&2']\n",
    );
    for (arguments, code) in
        [(&["check"][..], 0), (&["explain", "s__t", "{}"], 0), (&["mcp"], 2), (&["run", "Go."], 2)]
    {
        Ran::of(project.program(TENTER).args(arguments)).exits(code);
    }
    assert!(!project.has("started"));
    assert_has!(project.tenter(&["check"]).exits(1).stderr, "did not start", "broken");
}

fn drive(project: &Project, calls: &[Value], answers: Option<Value>) -> Value {
    let arguments = [json!(calls)].into_iter().chain(answers).map(|json| json.to_string());
    Ran::of(project.program("node").arg(peer("mcp-client.mjs")).arg(TENTER).args(arguments))
        .ok()
        .json()
}

#[test]
fn the_official_client_gets_only_what_hooks_and_gate_let_through() {
    let text = "[[plugin]]\nname = 'text'\npath = 'stock:text'\n";
    let project = Project::new(&format!(
        "{REDACT}{text}{}[gate]\nallow = ['call(s__rich_result)', 'call(s__grow)']\n",
        server("")
    ));
    let seen = drive(
        &project,
        &[
            call("text__word_count", json!({ "text": "a b" })),
            tool("s__rich_result"),
            tool("s__env"),
            shell("touch a"),
            tool("s__grow"),
        ],
        None,
    );
    let said = |index: usize| &seen["results"][index]["content"][0]["text"];
    assert_has!(said(0), "2");
    assert_has!(said(1), "[redacted secret]", "is left out");
    assert_lacks!(seen.to_string(), "hunter2", "REJf", "structuredContent");
    assert_has!(said(2), "no one to ask");
    assert_eq!(seen["results"][2]["isError"], true);
    assert_has!(seen["results"][3], "no tool");
    assert_eq!(seen["changes"], 1);
    assert_has!(seen["tools"].to_string(), "s__die", "s__grown");
    assert_lacks!(seen["tools"].to_string(), "shell");
}

#[test]
fn ask_uses_elicitation_and_only_a_yes_is_a_yes() {
    let answers = json!([{ "action": "decline" }, { "action": "accept", "content": { "run": false } }, { "action": "accept", "content": { "run": true } }]);
    let seen = drive(
        &Project::new(&server("")),
        &[tool("s__env"), tool("s__env"), tool("s__env")],
        Some(answers),
    );
    assert_has!(seen["asked"][0], "s__env");
    assert_eq!(
        [0, 1, 2].map(|index| seen["results"][index]["isError"] == true),
        [true, true, false]
    );
}
