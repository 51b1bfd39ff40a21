//! A plugin's tools reach what they are granted, and nothing else.

use crate::support::guests::example;
use crate::support::server::{Answer, Server};
use crate::support::*;

const GATE: &str = "[gate]\ndefault = 'allow'\ndeny = ['read(**/.env)', 'write(box/kept)', 'read(box/vault/key)']\nask = ['read(box/asked)']\n";

fn project(grants: &str, gate: &str) -> Project {
    let project = Project::new(
        &(probe(
            "p",
            &format!("config.tools = [['t', '{{}}']]\n{grants}"),
            "{ on = 'tools', do = 'reach' }",
        ) + gate),
    );
    for path in ["box/.env", "box/sub/.env", "box/asked", "box/vault/key", "outside"] {
        project.write(path, "hunter2");
    }
    project.write("box/open", "hello");
    project.write("box/kept", "kept");
    for (link, target) in
        [("box/out", "../outside"), ("box/up", ".."), ("box/alias", ".env"), ("box/door", "vault")]
    {
        project.link(link, target);
    }
    project
}

#[track_caller]
fn check(project: &Project, rows: &[(&str, &str)]) {
    let calls: Vec<Value> =
        rows.iter().map(|(steps, _)| call("p__t", json!({ "steps": steps }))).collect();
    for ((steps, want), result) in rows.iter().zip(project.run(&calls).results()) {
        let said = result["text"].text().lines().next().unwrap();
        assert_eq!(said.strip_prefix("[plugin p] ").unwrap_or(said), *want, "{steps}");
    }
}

#[test]
fn a_tool_cannot_leave_its_folder_or_open_a_closed_file_in_it() {
    let project = project("write_dirs = ['box']", GATE);
    let absolute =
        format!("stat {}", project.path("box/open").display()).replace("my project", "x");
    let refused = [
        "read ../outside",
        "read out",
        "read up/outside",
        "write ../made",
        "write out",
        &absolute,
        "read .env",
        "read .ENV",
        "read sub/../.env",
        "read alias",
        "read asked",
        "read door/key",
        "stat .env",
        "read .env/../open",
        "symlink .env mine",
        "link .env mine",
        "link kept mine",
        "rename .env mine",
        "rename vault mine",
        "rename alias mine",
        "write kept",
        "truncate kept",
        "remove kept",
        "rename open kept",
        "rename open ../made",
    ];
    check(&project, &refused.map(|steps| (steps, "not-permitted")));
    check(
        &project,
        &[
            ("enter sub; read .env", "done; not-permitted"),
            ("enter door; read key", "done; not-permitted"),
            ("list", "door kept open sub vault"),
            (
                "read open; mkdir new; write new/a; rename new/a b; read b; remove b",
                "hello; done; done; done; written; done",
            ),
        ],
    );
    assert_eq!([project.read("outside"), project.read("box/kept")], ["hunter2", "kept"]);
    assert!(!project.has("made") && !project.has("box/mine"));
}

#[test]
fn a_read_grant_is_no_write_grant_and_no_grant_is_nothing() {
    check(
        &project("read_dirs = ['box']", GATE),
        &[("read open; write open", "hello; not-permitted")],
    );
    check(&project("", GATE), &[("read open", "no folder"), ("env", "[]"), ("nap", "woke")]);
    check(&project("write_dirs = ['.']", GATE), &[("write tenter.toml", "not-permitted")]);
}

#[test]
fn grants_are_the_calls_effects() {
    let project = project(
        "write_dirs = ['box']\nhosts = ['API.example.org']",
        "[gate]\nallow = ['read(**)']\n",
    );
    let decision = project.explain(&call("p__t", json!({})));
    let verdicts: Vec<_> = decision["effects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|effect| [effect["kind"].text(), effect["verdict"].text()])
        .collect();
    assert_eq!(verdicts, [["read", "allow"], ["write", "ask"], ["connect", "ask"]]);
}

#[test]
fn a_tool_reaches_its_hosts_and_no_other_port_even_by_a_redirect() {
    let (granted, other) =
        (Server::new([Answer::new("200 OK", "")]), Server::new([Answer::new("200 OK", "")]));
    let moved = Server::new([Answer::new(&format!("302 Found\nlocation: {}", other.url("/")), "")]);
    let rules = [&granted, &moved, &other].map(|server| format!("connect({})", server.host));
    let project = project(
        &format!("hosts = {:?}\nread_dirs = ['box']", [&granted.host, &moved.host]),
        &format!("{ALLOW_ALL}allow = {rules:?}\nprivate = ['box/open']\n"),
    );
    let denied = "ErrorCode::HttpRequestDenied";
    check(
        &project,
        &[
            (&format!("get {}", granted.host), "200"),
            (&format!("get {}", other.host), denied),
            (&format!("get {}", moved.host), denied),
            (&format!("get {}@{}", granted.host, other.host), denied),
            (&format!("read open; get {}", granted.host), &format!("hello; {denied}")),
        ],
    );
    assert_eq!([granted.requests().len(), other.requests().len()], [1, 0]);
}

#[test]
fn only_named_variables_are_shown_and_hooks_get_nothing() {
    let server = Server::new([Answer::new("200 OK", "")]);
    let settings = format!(
        "config.tools = [['t', '{{}}']]\nread_dirs = ['.']\nenv = ['SHOWN']\nhosts = ['{}']",
        server.host
    );
    let rules = "{ on = 'tools', do = 'reach' }, { when = 'hook', do = 'reach' }";
    let project = Project::new(
        &(probe("p", &settings, rules)
            + &format!("{ALLOW_ALL}allow = ['connect({})']\n", server.host)),
    );
    let in_hook = |steps: &str| call("p__t", json!({ "steps": steps, "in": "hook" }));
    project.script(&[calls(&[
        call("p__t", json!({ "steps": "env" })),
        in_hook("env; list"),
        in_hook(&format!("get {}", server.host)),
    ])]);
    let results =
        Ran::of(project.command(&["run", "Go.", "--json"]).env("SHOWN", "yes").env("HIDDEN", "no"))
            .ok()
            .results();
    assert_has!(results[0]["text"], r#"[("SHOWN", "yes")]"#);
    assert_has!(results[1]["text"], "[]; no folder");
    assert_has!(results[2]["text"], "HttpRequestDenied");
    assert!(server.requests().is_empty());
}

#[test]
fn the_weather_example_calls_its_api() {
    let server = Server::new([Answer::new("200 OK", r#"{"current": {"temperature_2m": 21.5}}"#)]);
    let project = Project::new(&format!(
        "[[plugin]]\nname = 'weather'\npath = {:?}\nhosts = ['{host}']\nconfig.base_url = 'http://{host}'\n[gate]\nallow = ['connect({host})']\n",
        example("weather"),
        host = server.host,
    ));
    let ran =
        project.run(&[call("weather__temperature", json!({ "latitude": 1, "longitude": 2 }))]);
    assert_eq!(ran.results()[0]["text"], "[plugin weather] 21.5");
    assert_has!(
        server.requests()[0].head,
        "latitude=1&longitude=2",
        format!("host: {}", server.host)
    );
}
