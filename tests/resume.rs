//! The journal, and runs that outlive their process.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use crate::support::guests::TENTER;
use crate::support::server::{Answer, Server};
use crate::support::*;

const WAITS: &str = "touch started; until test -e stop || test ! -e started; do sleep 0.01; done";

fn ids(events: Vec<Value>) -> Vec<Value> {
    events.iter().map(|event| event["id"].clone()).collect()
}

#[test]
fn killed_at_fifty_random_points_it_loses_no_event_and_repeats_no_effect() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut kills = 0;
    while kills < 50 {
        let stages = "[[stage]]\nname = 'one'\n[[stage]]\nname = 'two'\n";
        let project = Project::new(&(probe("p", "", "{ do = 'count' }") + ALLOW_ALL + stages));
        let effect = |n: usize| json!({ "id": n.to_string(), "tool": "shell", "arguments": { "command": format!("echo {n} >> effects") } });
        let mut replies: Vec<Value> =
            (0..6).map(|n| calls(&[effect(2 * n), read("effects"), effect(2 * n + 1)])).collect();
        replies.insert(3, says("Half way."));
        project.script(&replies);
        project.write("effects", "");

        let mut shown: Vec<Value> = Vec::new();
        while shown.is_empty() || project.tenter(&["log", "--json"]).json()["status"] != "completed"
        {
            let arguments = match shown.first() {
                None => vec!["run", "Go.", "--json"],
                Some(first) => vec!["resume", first["run_id"].text(), "--json"],
            };
            let mut child = project.command(&arguments).stdout(Stdio::piped()).spawn().unwrap();
            let lines = BufReader::new(child.stdout.take().unwrap()).lines();
            // Not before the third event, which accepts the prompt.
            let fatal = random.usize(2..20);
            for (count, line) in lines.enumerate() {
                shown.extend(serde_json::from_str::<Value>(&line.unwrap()));
                if count == fatal {
                    std::thread::sleep(Duration::from_micros(random.u64(..3000)));
                    child.kill().unwrap();
                }
            }
            let code = child.wait().unwrap().code();
            assert!(matches!(code, None | Some(0)), "{code:?}");
            kills += usize::from(code.is_none());
        }

        let journal = project.journal();
        let mut kept = journal.events().into_iter();
        for event in shown.iter().filter(|event| event["type"] != "text_delta") {
            assert!(kept.any(|kept| kept == *event), "lost {event}");
        }
        assert_eq!(journal.ending()["answer"], "Done.");
        assert_eq!(journal.results().len(), 18);
        assert_eq!(ids(journal.results()), ids(journal.all("tool_proposed")));
        assert_eq!(
            [journal.all("message_delivered").len(), journal.all("stage_entered").len()],
            [1, 2]
        );
        assert_eq!(journal.all("step_started").len(), journal.all("step_finished").len());
        for result in journal.results().iter().filter(|result| result["tool"] == "shell") {
            let times =
                project.read("effects").lines().filter(|line| result["id"] == *line).count();
            let possible = match result["status"].text() {
                "completed" => 1..=1,
                "interrupted" => 0..=1,
                _ => 0..=0,
            };
            assert!(possible.contains(&times), "{result} happened {times} times");
        }
    }
}

#[test]
fn a_resume_has_the_stage_regions_state_taint_usage_and_queued_messages() {
    let usage = json!({ "choices": [], "usage": { "prompt_tokens": 7 } });
    let server = Server::new([
        Answer::stream(&[server::delta(json!({ "content": "Planned." })), usage]),
        Answer::calls(&[read("private/a"), shell(WAITS), read("private/a")]),
        Answer::calls(&[shell("true")]),
        Answer::text("Done."),
    ]);
    let rules = r#"{ do = 'count' }, { on = 'on-stage-exit', do = 'modify', with = '[["notes", "kept"]]' }"#;
    let tables = "[gate]\ndefault = 'allow'\nprivate = ['private/**']\n[[region]]\nname = 'notes'
        [[stage]]\nname = 'one'\n[[stage]]\nname = 'two'\nprompt = 'Second.'\n";
    let project =
        Project::new(&(probe("p", "may = ['modify']", rules) + tables + &server.model("")));
    project.write("private/a", "");
    let mut terminal = Terminal::start(project.command(&["run", "Go."]));
    terminal.expect("[y]es");
    terminal.type_line("y");
    wait_until("the command has started", || project.has("started"));
    terminal.type_line("hurry");
    terminal.expect("queued");

    assert_has!(project.resume(&[]).exits(1).stderr, "still going");
    drop(terminal);
    project.write("stop", "");
    assert_eq!(project.tenter(&["log", "--json"]).json()["status"], "interrupted");

    let ran = project.resume(&[]).ok();
    assert_eq!(ran.statuses(), ["interrupted", "not_started", "refused"]);
    assert_eq!(ran.decisions()[0]["effects"][0]["basis"]["by"], "taint");
    assert_eq!(logged(&ran.decisions()[0]["trail"][0])["state"], 4);
    assert_eq!(ran.ending()["usage"]["input"], 7);
    let sent = server.messages(2);
    assert_has!(sent[0]["content"], "Second.", "kept");
    assert_eq!(sent.last().unwrap()["content"], "hurry");
}

#[test]
fn a_completed_run_goes_on_only_with_a_prompt_and_only_in_its_workspace() {
    let server = Server::new([Answer::text("First."), Answer::text("Second.")]);
    let project = Project::new(&server.model(""));
    project.tenter(&["run", "Go."]).ok();
    assert_has!(project.resume(&[]).exits(2).stderr, "new prompt");
    assert_has!(project.tenter(&["resume", "zz"]).exits(2).stderr, "no run");
    project.write("sub/tenter.toml", server.model(""));
    let elsewhere = Ran::of(
        project.command(&["resume", &project.run_id(), "More."]).current_dir(project.path("sub")),
    );
    assert_has!(elsewhere.exits(2).stderr, "resume it from there");

    assert_eq!(project.resume(&["More."]).ok().ending()["answer"], "Second.");
    let sent: Vec<Value> =
        server.messages(1)[1..].iter().map(|message| message["content"].clone()).collect();
    assert_eq!(sent, ["Go.", "First.", "More."]);
}

#[test]
fn a_full_disk_stops_the_run_before_the_next_tool() {
    let project = Project::new(ALLOW_ALL);
    project.script(
        &(0..100).map(|n| calls(&[shell(&format!("echo {n} >> effects"))])).collect::<Vec<_>>(),
    );
    let mut limited = project.program("bash");
    limited.args([
        "-c",
        "trap '' XFSZ; ulimit -f 400; exec \"$0\" run Go. --json --config tenter.toml",
        TENTER,
    ]);
    assert_has!(Ran::of(&mut limited).exits(1).ending()["error"], "journal", "resume");
    let ran = project.read("effects").lines().count();
    assert!((1..100).contains(&ran), "{ran}");
    assert_eq!(project.journal().all("tool_started").len(), ran);

    project.resume(&[]).ok();
    let effects: Vec<u32> =
        project.read("effects").lines().map(|line| line.parse().unwrap()).collect();
    assert!(effects.is_sorted_by(|a, b| a < b) && effects.last() == Some(&99), "{effects:?}");
}

#[test]
fn the_journal_is_private_and_a_newer_or_damaged_one_is_left_alone() {
    let project = Project::new("");
    project.run(&[]);
    let file = project.home.join("journal.db");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert_has!(project.play(&[]).exits(1).stderr, "upgrade Tenter");
    std::fs::write(&file, "junk ".repeat(200)).unwrap();
    assert_has!(project.tenter(&["log"]).exits(1).stderr, "journal.db");
    assert_eq!(std::fs::read(&file).unwrap().len(), 1000);
}
