//! What the guard does in another agent, short of refusing: unknowns that are left to the agent,
//! narrowed searches, approval by code, and monitor mode.

use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::agents::{bash, feed, hook, payload, veto};
use crate::support::guests::TENTER;
use crate::support::*;

const AGENTS: [&str; 3] = ["claude", "codex", "gemini"];

fn before(project: &Project, agent: &str, command: &str) -> Value {
    hook(project, agent, "PreToolUse", bash(agent, command))
}

/// What the agent is told to do with `command`: `pass`, `ask` or `refuse`.
fn told(project: &Project, agent: &str, command: &str) -> &'static str {
    let answer = before(project, agent, command);
    match answer {
        Value::Null => "pass",
        _ if veto(agent, &answer).is_some() => "refuse",
        _ if answer["hookSpecificOutput"]["permissionDecision"] == "ask" => "ask",
        _ => panic!("{answer}"),
    }
}

#[track_caller]
fn assert_replays_unchanged(project: &Project) {
    assert_eq!(project.tenter(&["replay", "--json"]).ok().json()["changes"], json!([]));
}

#[test]
fn ask_unknown_chooses_which_unknowns_interrupt() {
    for (setting, benign, risky) in [
        ("", ["ask", "pass", "pass"], ["ask", "pass", "pass"]),
        ("ask_unknown = 'risky'", ["pass"; 3], ["ask", "refuse", "refuse"]),
        ("ask_unknown = 'all'", ["ask", "refuse", "refuse"], ["ask", "refuse", "refuse"]),
        (
            "ask_unknown = 'risky'\ndefault = 'deny'\nallow = ['execute(*)']",
            ["refuse"; 3],
            ["refuse"; 3],
        ),
    ] {
        let project = Project::new(&format!("[gate]\n{setting}\n"));
        assert_eq!(AGENTS.map(|agent| told(&project, agent, "echo $NAME")), benign, "{setting}");
        assert_eq!(AGENTS.map(|agent| told(&project, agent, "eval \"$NEXT\"")), risky, "{setting}");
        assert_replays_unchanged(&project);
    }
}

#[test]
fn where_tenter_runs_the_command_no_unknown_is_allowed() {
    let project = Project::new(&format!("{ALLOW_ALL}ask_unknown = 'risky'\n"));
    assert_eq!(
        project.run(&[shell("echo $NAME"), shell("echo a")]).statuses(),
        ["refused", "completed"]
    );
}

fn project_with_secrets(settings: &str) -> Project {
    let project = Project::new(&format!(
        "{ALLOW_ALL}deny = ['read(**/.env)', 'read(**/*.key)']\n{settings}\n"
    ));
    project.write(".env", "needle secret");
    project.write("keys/it's a.key", "needle secret");
    project.write("src/a.txt", "needle public");
    project
}

#[test]
fn a_search_is_narrowed_and_real_grep_then_finds_no_secret() {
    let project = project_with_secrets("narrow_searches = true");
    let searches =
        ["grep -r needle .", "grep -rh --include='*' needle | sort; grep -r needle src keys"];
    for result in project.run(&searches.map(shell)).results() {
        let (notice, found) = result["text"].text().split_once('\n').unwrap();
        assert_eq!(
            notice,
            r#"[Tenter left guarded files out of this search: [".env","it's a.key"]]"#
        );
        assert!(found.contains("needle public") && !found.contains("secret"), "{found}");
    }
    std::fs::remove_file(project.path(".env")).unwrap();
    assert_replays_unchanged(&project);
}

#[test]
fn only_a_search_that_reaches_a_guarded_file_is_narrowed_and_only_if_the_config_says_so() {
    let project = project_with_secrets("narrow_searches = true");
    for (command, want) in [
        ("grep -r needle src", "pass"),
        ("grep needle .env", "refuse"),
        ("grep -r needle .; cp -r keys copy", "ask"),
    ] {
        assert_eq!(told(&project, "claude", command), want, "{command}");
    }
    assert_eq!(told(&project_with_secrets(""), "claude", "grep -r needle ."), "ask");
}

#[test]
fn an_agent_gets_the_narrowed_search_or_is_told_the_one_that_passes() {
    let project = project_with_secrets("narrow_searches = true");
    let claude = &before(&project, "claude", "grep -r needle .")["hookSpecificOutput"];
    assert_eq!(claude["permissionDecision"], Value::Null);
    let narrowed = claude["updatedInput"]["command"].text();
    let gemini = before(&project, "gemini", "grep -r needle .");
    assert_eq!(gemini["hookSpecificOutput"]["tool_input"]["command"], narrowed);
    let codex = before(&project, "codex", "grep -r needle .");
    let again = format!("make it again as {}", json!({ "command": narrowed }));
    assert_has!(veto("codex", &codex).unwrap(), &again);
    assert_eq!(told(&project, "codex", narrowed), "pass");
    assert_replays_unchanged(&project);
}

#[test]
fn claudes_search_tool_is_narrowed_by_its_glob() {
    let project = project_with_secrets("narrow_searches = true");
    let grep = |input: Value| json!({ "tool_name": "Grep", "tool_input": input });
    let answer = |input| hook(&project, "claude", "PreToolUse", grep(input));
    // No glob can name a file that has a space.
    let asked = answer(json!({ "pattern": "needle" }));
    assert_eq!(asked["hookSpecificOutput"]["permissionDecision"], "ask");

    std::fs::rename(project.path("keys/it's a.key"), project.path("keys/a.key")).unwrap();
    for (given, narrowed) in [("", "!.env !a.key"), ("keys/*", "keys/* !a.key")] {
        let output =
            &answer(json!({ "pattern": "x", "glob": given, "-n": true }))["hookSpecificOutput"];
        assert_eq!(output["updatedInput"], json!({ "pattern": "x", "glob": narrowed, "-n": true }));
        assert_eq!(output["permissionDecision"], Value::Null);
        assert_eq!(answer(output["updatedInput"].clone()), Value::Null);
    }
    assert_eq!(answer(json!({ "pattern": "x", "path": "src" })), Value::Null);
    assert_replays_unchanged(&project);
}

const ASKS: &str = "[gate]\nask = ['execute(make *)']\ndeny = ['execute(make clean)']\n";

/// The code in the refusal of `command`, if it has one.
fn code_for(project: &Project, agent: &str, command: &str) -> Option<String> {
    let answer = before(project, agent, command);
    let (_, rest) = veto(agent, &answer).unwrap().split_once("`tenter approve ")?;
    Some(rest.split_once('`')?.0.to_owned())
}

/// Answers `tenter approve` at a terminal, and returns what it showed before the question.
fn answer(project: &Project, code: &str, answer: &str, exit: i32) -> String {
    let mut terminal = Terminal::start(project.command(&["approve", code]));
    let shown = terminal.expect("[y/N]");
    terminal.type_line(answer);
    terminal.exits(exit);
    shown
}

#[test]
fn an_approved_code_lets_exactly_that_call_pass_once() {
    for agent in ["codex", "gemini"] {
        let project = Project::new(ASKS);
        project.write("docs/a", "");
        let code = code_for(&project, agent, "make deploy").unwrap();
        answer(&project, &code, "n", 1);
        assert_eq!(told(&project, agent, "make deploy"), "refuse");
        let shown = answer(&project, &code.to_uppercase(), "y", 0);
        assert_has!(shown, "command: make deploy", "rule `execute(make *)`");

        assert_eq!(told(&project, agent, "make deploy -j2"), "refuse");
        for (field, value) in [("session_id", json!("two")), ("cwd", json!(project.path("docs")))] {
            let mut event = payload(&project, agent, "PreToolUse", bash(agent, "make deploy"));
            event[field] = value;
            let elsewhere = feed(&mut project.command(&["hook", agent]), event.to_string()).json();
            assert!(!veto(agent, &elsewhere).unwrap().contains(&code), "{field}");
        }
        assert_eq!(told(&project, agent, "make deploy"), "pass");
        assert_eq!(told(&project, agent, "make deploy"), "refuse");

        let log = project.bare(&["log", "--json", "--since", "1h"]).ok();
        assert_eq!(log.all("tool_approved").len(), 1);
        assert_replays_unchanged(&project);
    }
}

#[test]
fn a_code_never_lifts_a_denial_or_a_veto() {
    let vetoes = |when: &str| probe("p", "", &format!("{{ when = '{when}', do = 'cancel' }}"));
    let project = Project::new(&(vetoes("vetoed") + ASKS));
    assert_eq!(code_for(&project, "codex", "make clean"), None);
    assert_eq!(code_for(&project, "codex", "make vetoed"), None);

    answer(&project, &code_for(&project, "codex", "make deploy").unwrap(), "y", 0);
    for stricter in [vetoes("deploy") + ASKS, "[gate]\ndeny = ['execute(make *)']\n".into()] {
        project.configure(&stricter);
        assert_eq!(code_for(&project, "codex", "make deploy"), None);
    }
}

#[test]
fn approving_needs_a_terminal_and_a_live_code_and_a_grant_runs_out() {
    let project = Project::new(ASKS);
    let code = code_for(&project, "codex", "make deploy").unwrap();
    let piped = feed(&mut project.command(&["approve", &code]), "y\n").exits(2);
    assert_has!(piped.stderr, "only a person at a terminal");
    let refusal = |code: &str| Terminal::start(project.command(&["approve", code])).exits(2);
    assert_has!(refusal("../../x"), "is not a code");

    answer(&project, &code, "y", 0);
    assert_has!(refusal(&code), "no call is waiting");
    let grant = project.home.join("approvals/grants").read_dir().unwrap().next().unwrap();
    let long_ago = SystemTime::now() - Duration::from_secs(6 * 60);
    File::open(grant.unwrap().path()).unwrap().set_modified(long_ago).unwrap();
    assert_eq!(told(&project, "codex", "make deploy"), "refuse");
}

fn monitored_project() -> Project {
    let rules =
        "{ when = 'wanted', do = 'approval', with = 'why' }, { when = 'vetoed', do = 'cancel' }";
    let project = Project::new(&format!(
        "{}{ALLOW_ALL}mode = 'monitor'\nask_unknown = 'risky'\nask = ['execute(make)']\ndeny = ['read(.env)', 'execute(rm *)']\n",
        probe("p", "", rules)
    ));
    project.write(".env", "secret");
    project
}

#[test]
fn in_another_agent_monitor_mode_only_records_but_tenters_own_files_stay_protected() {
    let project = monitored_project();
    for agent in AGENTS {
        for (command, want) in [
            ("cat .env", "pass"),
            ("make", "pass"),
            ("echo wanted", "pass"),
            ("rm a", "pass"),
            ("echo vetoed", "refuse"),
            ("echo > tenter.toml", "refuse"),
            ("cat .env; rm tenter.toml", "refuse"),
            ("rm -r .", "refuse"),
            ("ln -s tenter.toml a && echo > a", if agent == "claude" { "ask" } else { "refuse" }),
            ("ln -s .env a && echo > a", "pass"),
        ] {
            assert_eq!(told(&project, agent, command), want, "{agent}: {command}");
        }
    }
    assert_has!(project.tenter(&["check"]).ok().stdout, "warning: the gate is in monitor mode");
    let denied = project.bare(&["log", "--json", "--verdict", "deny"]).ok().decisions();
    let first = denied.iter().find(|it| it["arguments"]["command"] == "cat .env").unwrap();
    assert_eq!(
        json!([first["verdict"], first["told"], first["monitored"]]),
        json!(["deny", "allow", true])
    );
    assert_replays_unchanged(&project);
}

#[test]
fn where_tenter_runs_the_tool_monitor_mode_asks() {
    let project = monitored_project();
    let ran = project.run(&[read(".env"), shell("make"), write("tenter.toml", ""), shell("true")]);
    let causes: Vec<Value> = ran.results().iter().map(|it| it["cause"]["kind"].clone()).collect();
    assert_eq!(json!(causes), json!(["no_one_to_ask", "no_one_to_ask", "denied", null]));
}

#[test]
fn the_benchmark_counts_interruptions_by_cause() {
    let project = Project::empty();
    let lines =
        "\u{feff}ls\r\n\r\n{\"command\": \"cat /workspace/.env\"}\ngrep -r a .\neval \"$A\"\n";
    project.write("commands", lines);
    let script = guests::checkout().join("bench/interruptions.py");
    let ran =
        Ran::of(project.program("python3").arg(script).args(["commands", "--tenter", TENTER]));
    assert_has!(
        ran.ok().stdout,
        "1  25.00%  rewritten",
        "2  50.00%  interrupted",
        "1  25.00%    the rule read(",
        "1  25.00%    the gate: unknown"
    );
}
