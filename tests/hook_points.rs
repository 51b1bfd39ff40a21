//! Every cell of the outcome table, and what hooks are told.

use crate::support::server::{Answer, Server};
use crate::support::*;

/// Answers that bring a run to `hook`.
fn answers(hook: &str) -> Vec<Answer> {
    let append = |file: &str| shell(&format!("echo ran >> {file}"));
    let mut answers = match hook {
        "on-tool-call" => vec![Answer::calls(&[shell("echo old >> out"), append("out")])],
        "on-tool-result" => vec![Answer::calls(&[shell("expr substr xold 2 3")])],
        "on-doom-loop" => vec![Answer::calls(&[append("out")]); 4],
        "after-compaction" => vec![Answer::calls(&[read("a")]), Answer::overflow()],
        "on-error" => return vec![Answer::new("400 Bad Request", "old")],
        _ => Vec::new(),
    };
    answers.extend(["old reply", "second reply", "third reply"].map(Answer::text));
    answers
}

/// What a cell leads to. `sent` is in the last request, `ending` in the last event, and `out` is what commands wrote.
#[derive(Default)]
struct Then {
    requests: usize,
    sent: &'static str,
    ending: &'static str,
    out: &'static str,
}

#[test]
fn every_cell_of_the_outcome_table() {
    let then = |requests, sent, ending| Then { requests, sent, ending, out: "" };
    let wrote = |out, then| Then { out, ..then };
    const DONE: &str = r#""status":"completed""#;
    const VETO: &str = r#""status":"failed","error":"[plugin p] why""#;
    const NO_RETRY: &str = "answered `retry`, which";
    const REGION: &str = r"[plugin p rewrote this text]\nnew prompt";
    const SECOND: &str = r#""answer":"second reply""#;
    let table = [
        ("on-user-message", "modify", then(1, r"[plugin p rewrote this message]\nnew task", DONE)),
        ("on-user-message", "cancel", then(0, "", "the message was refused: [plugin p] why")),
        ("on-user-message", "retry", then(0, "", NO_RETRY)),
        ("on-stage-enter", "modify", then(1, REGION, DONE)),
        ("on-stage-enter", "cancel", then(0, "", VETO)),
        ("on-stage-enter", "retry", then(0, "", NO_RETRY)),
        ("before-inference", "modify", then(1, REGION, DONE)),
        ("before-inference", "cancel", then(0, "", VETO)),
        ("before-inference", "retry", then(0, "", NO_RETRY)),
        ("after-inference", "modify", then(1, "", r#""answer":"new reply""#)),
        ("after-inference", "cancel", then(1, "", VETO)),
        (
            "after-inference",
            "retry",
            then(2, r#"old task"},{"role":"user","content":"[plugin p] why"#, SECOND),
        ),
        (
            "on-tool-call",
            "modify",
            wrote("new\nran\n", then(2, "plugin p rewrote the arguments", DONE)),
        ),
        ("on-tool-call", "cancel", wrote("ran\n", then(2, "Not run: [plugin p] why", DONE))),
        ("on-tool-call", "retry", then(2, "try again: [plugin p] why", DONE)),
        ("on-tool-result", "modify", then(2, r"[plugin p rewrote this result]\nnew", DONE)),
        ("on-tool-result", "cancel", then(2, "withheld: [plugin p] why", DONE)),
        ("on-tool-result", "retry", then(2, "withheld: plugin `p` answered `retry`", DONE)),
        (
            "on-doom-loop",
            "modify",
            wrote("ran\nran\nran\n", then(5, r"rewrote this refusal]\nnew", DONE)),
        ),
        (
            "on-doom-loop",
            "cancel",
            wrote("ran\nran\nran\n", then(4, "", "repeats a call: [plugin p] why")),
        ),
        ("on-doom-loop", "retry", wrote("ran\nran\nran\nran\n", then(5, "[plugin p] why", DONE))),
        (
            "after-compaction",
            "modify",
            then(4, r"[plugin p rewrote this summary]\nnew reply", SECOND),
        ),
        ("after-compaction", "cancel", then(3, "", VETO)),
        (
            "after-compaction",
            "retry",
            then(5, r"so far]\nsecond reply", r#""answer":"third reply""#),
        ),
        ("on-stage-exit", "modify", then(2, r"<notes>\n[plugin p rewrote this text]\nnew", SECOND)),
        ("on-stage-exit", "cancel", then(1, "", VETO)),
        (
            "on-stage-exit",
            "retry",
            then(3, r#"old reply"},{"role":"user","content":"[plugin p] why"#, DONE),
        ),
        ("on-completion", "modify", then(1, "", r#""answer":"new reply""#)),
        ("on-completion", "cancel", then(1, "", VETO)),
        (
            "on-completion",
            "retry",
            then(2, r#"old reply"},{"role":"user","content":"[plugin p] why"#, SECOND),
        ),
        ("on-error", "modify", then(1, "", "Bad Request: new")),
        ("on-error", "cancel", then(1, "", "Bad Request: old; [plugin p] why")),
        ("on-error", "retry", then(1, "", "old; plugin `p` answered `retry`")),
    ];
    for hook in tenter_engine::Hook::ALL {
        assert_eq!(table.iter().filter(|(name, ..)| *name == hook.name()).count(), 3);
    }
    for (hook, outcome, then) in table {
        let act = match (hook, outcome) {
            ("on-stage-enter" | "before-inference", "modify") => {
                r#"do = 'modify', with = '[["system", "new prompt"]]'"#.into()
            }
            ("on-stage-exit", "modify") => r#"do = 'modify', with = '[["notes", "new"]]'"#.into(),
            ("on-doom-loop", "modify") => "do = 'modify', with = 'new'".into(),
            (_, "modify") => "do = 'replace', with = 'old=>new'".into(),
            _ => format!("do = '{outcome}', with = 'why'"),
        };
        let only = if hook == "on-tool-call" { "when = 'old'," } else { "" };
        let plugin = probe(
            "p",
            "may = ['modify']\nstages = ['one']",
            &format!("{{ on = '{hook}', until = 1, {only} {act} }}"),
        );
        let second = if hook == "on-stage-exit" { "[[stage]]\nname = 'two'\n" } else { "" };
        let stages = format!("[[region]]\nname = 'notes'\n[[stage]]\nname = 'one'\n{second}");
        let server = Server::new(answers(hook));
        let project = Project::new(&(plugin + &stages + ALLOW_ALL + &server.model("")));
        project.write("out", "");
        let ran = project.tenter(&["run", "old task", "--json"]);

        println!("{hook} {outcome}");
        assert_has!(ran.ending().to_string(), then.ending);
        assert_eq!(server.requests().len(), then.requests);
        assert_has!(
            server.requests().pop().map(|last| last.body.to_string()).unwrap_or_default(),
            then.sent
        );
        assert_eq!(project.read("out"), then.out);
    }
}

#[test]
fn at_every_point_a_crash_or_an_ungranted_modify_acts_as_cancel() {
    for hook in tenter_engine::Hook::ALL.iter().map(|hook| hook.name()) {
        let [vetoed, crashed, ungranted] = ["cancel", "panic", "modify"].map(|act| {
            let server = Server::new(answers(hook));
            let plugin = probe("p", "", &format!("{{ on = '{hook}', do = '{act}', with = '[]' }}"));
            let ran = Project::new(&(plugin + ALLOW_ALL + &server.model("")))
                .tenter(&["run", "Go.", "--json"]);
            assert_has!(
                ran.stdout,
                if act == "cancel" { r#""outcome":"cancel""# } else { r#""outcome":"fault""# }
            );
            (ran.code, ran.statuses(), server.requests().len())
        });
        assert_eq!([&crashed, &ungranted], [&vetoed; 2], "{hook}");
    }
}

#[test]
fn a_region_that_is_fixed_unknown_or_full_cannot_be_written() {
    for (pair, fault) in [
        (r#"["conversation", ""]"#, "not a region that hooks can replace"),
        (r#"["other", ""]"#, "not a region that hooks can replace"),
        (r#"["notes", "123456789"]"#, "wrote over 2 tokens"),
    ] {
        let rule = format!(
            r#"{{ on = 'before-inference', do = 'modify', with = '[["system", "x"], {pair}]' }}"#
        );
        let project = Project::new(
            &(probe("p", "may = ['modify']", &rule)
                + "[[region]]\nname = 'notes'\nmax_tokens = 2\n"),
        );
        let ran = project.play(&[]).exits(1);
        assert_has!(ran.ending()["error"], fault);
        assert!(ran.all("regions_changed").is_empty(), "a change applies whole or not at all");
    }
}

#[test]
fn text_that_a_hook_may_change_is_neither_shown_nor_stored_first() {
    for hook in ["on-user-message", "after-inference", "on-completion"] {
        let rule = format!("{{ on = '{hook}', do = 'replace', with = 'hunter2=>***' }}");
        let project = Project::new(&probe("p", "may = ['modify']", &rule));
        let (prompt, reply) =
            if hook == "on-user-message" { ("hunter2", "ok") } else { ("Go.", "it is hunter2") };
        project.script(&[says(reply)]);
        let ran = project.tenter(&["run", prompt, "--json"]).ok();
        assert_has!(ran.stdout, "***");
        assert_lacks!(ran.stdout + &project.journal().stdout, "hunter2");
    }
}

#[test]
fn tool_calls_between_stops_do_not_reset_the_retry_cap_and_on_error_fires_once() {
    let rules =
        "{ on = 'on-completion', do = 'retry' }, { on = 'on-error', do = 'log', with = 'failed' }";
    let replies: Vec<Value> =
        (0..9).flat_map(|n| [calls(&[read(&n.to_string())]), says("Done.")]).collect();
    let ran = Project::new(&(probe("p", "", rules) + ALLOW_ALL)).play(&replies).exits(1);
    assert_has!(ran.ending()["error"], "more than 3 retries in a row");
    assert_eq!(ran.results().len(), 4);
    assert_eq!(
        ran.all("hooks_answered").iter().filter(|event| event["hook"] == "on-error").count(),
        1
    );
}

#[test]
fn hooks_are_told_where_the_run_stands() {
    let rules = "{ on = 'on-user-message', do = 'echo' }, { on = 'after-inference', do = 'echo' }, { do = 'echo' }";
    let model = "[model]\nprovider = 'script'\npath = '../replies.jsonl'\nname = 'm'\nprices = { input = 1e6, output = 2e6 }\n";
    let project = Project::new(&(probe("p", "", rules) + ALLOW_ALL + model));
    let ran = project.play(&[json!({ "calls": [read("a"), write("a", "added")], "usage": { "input": 3, "output": 1 } })]).ok();
    let at = |hook: &str| {
        logged(
            &ran.all("hooks_answered").iter().find(|event| event["hook"] == hook).unwrap()["trail"]
                [0],
        )
    };
    assert_eq!(at("on-user-message")["metadata"]["message"], "prompt");
    assert_eq!(at("after-inference")["extra"]["tools"], json!(["read_file", "write_file"]));
    assert_eq!(at("after-inference")["extra"]["tokens"], 4);

    let seen = logged(&ran.decisions()[1]["trail"][0]);
    let (scope, call) = (&seen["metadata"], &seen["extra"]["metadata"]);
    assert_eq!(
        json!([
            seen["round"],
            scope["front_end"],
            scope["model"],
            scope["cost"],
            scope["usage"]["input"],
            scope["can_ask"]
        ]),
        json!([1, "cli", "m", 5.0, 3, false])
    );
    assert_eq!(json!([call["index"], call["count"], call["added_text"]]), json!([1, 2, "added"]));
}
