//! A laptop judges its own calls, and sends their records to a server.

use std::fs;
use std::net::TcpListener;

use super::server::*;
use crate::agents::{bash, hook, veto};
use crate::support::*;

on_both_stores!(each_record_arrives_once_however_often_it_is_sent);

const RULES: &str = "[gate]\nallow = ['read(**)', 'write(**)', 'execute(echo *)']\ndeny = ['execute(git push *)']\n";

struct Fleet {
    served: Served,
    laptop: Project,
}

impl Fleet {
    fn new(store: Store, config: &str) -> Self {
        Self { served: Served::new(store, SHOP), laptop: Project::new(config) }
    }

    fn settings(&self) -> String {
        format!(
            "url = '{}/'\ntoken = '{}'\n",
            self.served.server.url,
            self.served.site.token("mac", "laptop")
        )
    }

    fn connect(&self, more: &str) {
        fs::write(self.laptop.home.join("records.toml"), self.settings() + more).unwrap();
    }

    /// How many entries were new to the server.
    #[track_caller]
    fn send(&self) -> u64 {
        let delivery = self.laptop.tenter(&["send", "--json"]).ok().json();
        assert_eq!(delivery["dropped"], 0);
        delivery["stored"].as_u64().unwrap()
    }

    /// The one run that the server has, if it has one.
    fn received(&self) -> Option<Run> {
        let runs = self.served.reviewer.get("/v1/runs?owner=mac").ok();
        Some(Run {
            client: self.served.reviewer.clone(),
            id: runs["runs"][0]["id"].as_str()?.to_owned(),
        })
    }

    /// What the server stores of a run that has each word in one kind of place, when `send` is as given.
    fn stored_with(send: &str) -> String {
        let rules = "{ when = 'veto', do = 'log', with = 'in-a-log' }, { when = 'veto', do = 'cancel', with = 'in-a-veto' }, \
            { when = 'crash', do = 'in-a-panic' }, { when = 'ask-me', do = 'approval', with = 'in-a-demand' }";
        let fleet = Self::new(Store::Sqlite, &(probe("guard", "", rules) + REDACT + RULES));
        fleet.laptop.write("notes.txt", format!("in-a-result {SECRET}"));
        let commands = [
            "git push in-a-command --password hunter2hunter2",
            "zip -P in-a-command a.zip notes.txt",
            "echo veto",
            "echo crash",
            "echo ask-me",
            "eval $NEXT in-an-unknown",
        ];
        let mut replies = vec![read("notes.txt"), write("new.txt", "in-an-argument")];
        replies.extend(commands.map(shell));
        replies.push(call("login", json!({ "password": "Xk29fLq81zPw" })));
        fleet.laptop.script(&[calls(&replies), says("in-an-answer")]);
        fleet.laptop.tenter(&["run", "in-a-prompt"]).ok();
        fleet.connect(send);
        fleet.send();

        let (run, site) = (fleet.received().unwrap(), &fleet.served.site);
        assert_eq!(
            (&run.show()["calls"], &run.show()["status"]),
            (&json!(replies.len()), &json!("completed"))
        );
        assert_has!(
            site.tenter(&["summary"]).ok().stdout,
            "execute(git push *)",
            "guard",
            "laptop:mac:"
        );
        assert_lacks!(site.tenter(&["log", &run.id]).ok().stdout, "answer was empty");
        site.tenter(&["log", &run.id, "--full", "--json"]).ok().stdout
    }
}

const CONTENTS: [&str; 9] = [
    "in-a-prompt",
    "in-an-answer",
    "in-a-result",
    "in-an-argument",
    "in-a-command",
    "in-an-unknown",
    "in-a-log",
    "in-a-veto",
    "in-a-demand",
];
const SECRETS: [&str; 3] = [SECRET, "hunter2hunter2", "Xk29fLq81zPw"];

#[test]
fn by_default_only_decisions_are_sent() {
    let stored = Fleet::stored_with("");
    assert_has!(stored, "execute(git): rule `execute(git push *)`", "notes.txt", "guard");
    for word in CONTENTS.into_iter().chain(SECRETS).chain(["in-a-panic"]) {
        assert_lacks!(stored, word);
    }
}

#[test]
fn contents_are_sent_if_asked_for_and_still_no_secret() {
    let stored = Fleet::stored_with("send = 'contents'");
    CONTENTS.iter().for_each(|word| assert_has!(stored, *word));
    SECRETS.iter().for_each(|secret| assert_lacks!(stored, *secret));
}

#[test]
fn everything_is_sent_if_asked_for() {
    let stored = Fleet::stored_with("send = 'everything'");
    CONTENTS.iter().chain(&SECRETS).for_each(|word| assert_has!(stored, *word));
}

fn each_record_arrives_once_however_often_it_is_sent(store: Store) {
    let fleet = Fleet::new(store, RULES);
    // These are written in one millisecond, and there are more than fit on one page.
    let pushes: Vec<Value> = (0..60).map(|count| shell(&format!("git push {count}"))).collect();
    fleet.laptop.run_together(&pushes);
    fleet.connect("send = 'contents'");
    assert!(fleet.send() > 180);
    assert_eq!(fleet.send(), 0);

    fs::remove_file(fleet.laptop.home.join("records.sent")).unwrap();
    assert_eq!(fleet.send(), 0);
    // A repair drops the changed entry, and numbers all later ones anew.
    fleet.laptop.sql("UPDATE events SET body = '' WHERE type = 'message_accepted'");
    fleet.laptop.tenter(&["repair"]).ok();
    assert_eq!(fleet.send(), 0);

    let run = fleet.received().unwrap();
    assert_eq!(
        ["tool_proposed", "tool_judged", "tool_finished"].map(|kind| run.events(kind).len()),
        [60; 3]
    );
    assert_eq!([&run.show()["calls"], &run.show()["refused"]], [60; 2]);
    fleet.served.site.tenter(&["verify"]).ok();
}

#[test]
fn a_hook_has_its_records_sent_in_the_background() {
    let fleet = Fleet::new(Store::Sqlite, RULES);
    fleet.connect("");
    for count in 1..=2 {
        hook(&fleet.laptop, "claude", "PreToolUse", bash("claude", "git push"));
        wait_until("the record arrives", || {
            fleet.received().is_some_and(|run| run.show()["refused"] == count)
        });
    }
    assert_eq!(fleet.received().unwrap().show()["agent"], "claude");
}

#[test]
fn a_server_that_never_answers_holds_up_no_hook_and_loses_no_record() {
    let fleet = Fleet::new(Store::Sqlite, RULES);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = format!("url = 'http://{}'\ntoken = 'any'\n", silent.local_addr().unwrap());
    fs::write(fleet.laptop.home.join("records.toml"), settings).unwrap();
    let push = || hook(&fleet.laptop, "claude", "PreToolUse", bash("claude", "git push"));

    assert!(veto("claude", &push()).is_some());
    let (request_that_hangs, _) = silent.accept().unwrap();
    assert!(veto("claude", &push()).is_some());
    // The sender is still waiting for its answer, after both hooks have ended.
    request_that_hangs.set_nonblocking(true).unwrap();
    let unread = std::io::copy(&mut &request_that_hangs, &mut std::io::sink());
    assert_eq!(unread.unwrap_err().kind(), std::io::ErrorKind::WouldBlock);

    fleet.connect("");
    fleet.send();
    assert_eq!(fleet.received().unwrap().show()["refused"], 2);
}

#[test]
fn a_project_cannot_name_the_server() {
    let fleet = Fleet::new(Store::Sqlite, RULES);
    for file in ["records.toml", ".tenter/records.toml"] {
        fleet.laptop.write(file, fleet.settings());
    }
    assert_has!(fleet.laptop.tenter(&["send"]).exits(2).stderr, "no server is named");
    fleet.laptop.configure(&format!("[records]\n{}", fleet.settings()));
    assert_has!(fleet.laptop.tenter(&["check"]).exits(2).stderr, "unknown table `records`");
}

#[test]
fn the_administrators_file_is_used_in_place_of_the_users() {
    let fleet = Fleet::new(Store::Sqlite, RULES);
    hook(&fleet.laptop, "claude", "PreToolUse", bash("claude", "git push"));
    fs::write(fleet.laptop.home.join("records.toml"), "not even read").unwrap();
    let send = || Ran::of(fleet.laptop.administered("../machine").arg("send"));

    fleet.laptop.write("../machine/records.toml", fleet.settings());
    send().ok();
    assert_eq!(fleet.received().unwrap().show()["refused"], 1);

    fleet.connect("");
    fleet.laptop.write("../machine/records.toml", "broken");
    assert_has!(send().exits(2).stderr, "/etc/tenter/records.toml");
}

#[test]
fn settings_that_cannot_be_used_are_explained_and_stop_no_hook() {
    let fleet = Fleet::new(Store::Sqlite, RULES);
    hook(&fleet.laptop, "claude", "PreToolUse", bash("claude", "echo a"));
    let url = &fleet.served.server.url;
    for (settings, exit, cause) in [
        (
            format!("url = '{url}'\ntoken = '{}'", fleet.served.agent.token),
            1,
            "only the token of a laptop",
        ),
        ("url = 'http://tenter.example.org'\ntoken = 'hunter2'".into(), 2, "https://"),
        (format!("url = '{url}'"), 2, "one of `token` and `token_file`"),
        (format!("url = '{url}'\ntoken = hunter2"), 2, "line 2"),
    ] {
        fs::write(fleet.laptop.home.join("records.toml"), settings).unwrap();
        let failed = fleet.laptop.tenter(&["send"]).exits(exit);
        assert_has!(failed.stderr, cause);
        assert_lacks!(failed.stderr, "hunter2");
    }
    assert!(
        veto("claude", &hook(&fleet.laptop, "claude", "PreToolUse", bash("claude", "echo b")))
            .is_none()
    );

    let token = fleet.served.site.token("mac", "laptop");
    fs::write(fleet.laptop.home.join("my token"), format!("\u{feff}{token}\r\n")).unwrap();
    let settings = format!("\u{feff}url = '{url}'\r\n\r\ntoken_file = 'my token'\r\n");
    fs::write(fleet.laptop.home.join("records.toml"), settings).unwrap();
    fleet.send();
    assert_eq!(fleet.received().unwrap().show()["calls"], 2);
}
