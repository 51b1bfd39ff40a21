//! `tenter replay`: the same run again, and the same run under another config.

use crate::agents::{bash, hook};
use crate::languages::interpreted;
use crate::support::*;

fn replay(project: &Project) -> Ran {
    project.bare(&["replay", &project.run_id(), "--json"])
}

fn findings(ran: &Ran) -> Vec<String> {
    ran.json()["calls"]
        .as_array()
        .unwrap()
        .iter()
        .map(|call| call["finding"].text().to_owned())
        .collect()
}

#[test]
fn time_randomness_and_state_replay_exactly_in_each_language() {
    let rust = probe("p", "", "{ do = 'count' }, { do = 'look-around' }, { do = 'tell-random' }");
    let others = interpreted().map(|plugin| {
        format!("[[plugin]]\nname = 'p'\npath = {plugin:?}\nlimits.timeout_ms = 60_000\n")
    });
    for plugin in [rust].iter().chain(&others) {
        let project = Project::new(&format!("{plugin}{ALLOW_ALL}"));
        let decisions = project.run(&[read("look-around"), read("look-around")]).decisions();
        assert_ne!(decisions[0]["reason"], decisions[1]["reason"]);
        project.write("tenter.toml", "a replay needs no config");
        let found = findings(&replay(&project).ok());
        assert!(found.len() >= 2 && found.iter().all(|finding| finding == "same"), "{found:?}");

        for key in ["seed", "time_ms"] {
            let shifted = |json: &str, path: &str, by| format!("{json} ->> '{path}' + {by}");
            let shift = |by| {
                let metadata = "(body ->> '$.scope.metadata')";
                let (outer, inner) = (
                    shifted("body", &format!("$.scope.{key}"), by),
                    shifted(metadata, &format!("$.{key}"), by),
                );
                project.sql(&format!("UPDATE events SET body = json_set(body, '$.scope.{key}', {outer}, '$.scope.metadata', '' || json_set({metadata}, '$.{key}', {inner})) WHERE type = 'hook_called'"));
            };
            shift(5000);
            assert!(
                findings(&replay(&project).exits(1)).contains(&"different".into()),
                "{plugin} {key}"
            );
            shift(-5000);
        }
    }
}

#[test]
fn every_hook_point_and_fault_replays_and_a_timeout_stands_as_recorded() {
    let rules = "{ when = 'spin', do = 'spin' }, { when = 'panic', do = 'panic' }, { when = 'sleep', do = 'sleep' }, { on = 'before-inference', do = 'count' }";
    let project = Project::new(&format!(
        "{}{REDACT}{ALLOW_ALL}",
        probe("p", "limits = { timeout_ms = 1500, fuel = 20_000_000 }", rules)
    ));
    project.write("notes", "DB_PASSWORD=hunter2hunter2\n\0é".repeat(300));
    project.run(&["notes", "spin", "panic", "sleep"].map(read));
    let found = findings(&replay(&project).ok());
    assert!(found.len() > 15 && found.contains(&"timed_out".into()), "{found:?}");
}

#[test]
fn another_config_is_tried_on_every_run_and_session() {
    let project = Project::new(ALLOW_ALL);
    project.write("notes", "DB_PASSWORD=hunter2hunter2");
    project.run(&[
        read("notes"),
        write("a", "x"),
        shell("git push -f origin topic"),
        shell("true"),
    ]);
    hook(&project, "codex", "PreToolUse", bash("codex", "echo > a"));
    let changes =
        || project.tenter(&["replay", "--json"]).ok().json()["changes"].as_array().unwrap().clone();
    assert_eq!(changes(), [] as [Value; 0]);

    std::fs::remove_file(project.path("a")).unwrap();
    project.configure(&format!("{REDACT}[[plugin]]\nname = 'g'\npath = 'stock:git-guard'\nmay = ['modify']\n{ALLOW_ALL}deny = ['write(a)']\n"));
    let changes = changes();
    let expected = ["rewritten", "deny: write(a)", "--force-with-lease", "deny: write(a)"];
    assert_eq!(changes.len(), expected.len(), "{changes:#?}");
    changes.iter().zip(expected).for_each(|(change, now)| assert_has!(change["now"], now));
    assert_has!(changes[3]["run_id"], "codex-");
    assert!(!project.has("a"));
}

#[test]
fn an_unchanged_config_changes_no_decision() {
    let rules = "{ when = 'veto', do = 'cancel' }, { when = 'ask', do = 'approval' }, { do = 'replace', with = 'ls=>ls -l' }, { on = 'on-completion', do = 'replace', with = 'Done=>Over' }";
    let project = Project::new(&format!(
        "{}{REDACT}{ALLOW_ALL}deny = ['read(.env)']\n",
        probe("p", "may = ['modify']", rules)
    ));
    project.write("notes", "DB_PASSWORD=hunter2hunter2");
    project.run(&[
        read("notes"),
        read("veto"),
        read("ask"),
        read(".env"),
        shell("ls"),
        shell("cat $A"),
        call("nope", json!({})),
    ]);
    assert_eq!(project.tenter(&["replay", "--json"]).ok().json()["changes"], json!([]));
}
