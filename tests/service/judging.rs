//! Calls, results, prompts and answers, and what a run remembers between them.

use super::server::*;
use crate::support::*;

on_both_stores!(
    rules_and_plugins_give_each_verdict,
    texts_pass_their_hooks,
    taint_outlasts_the_server_and_stays_in_its_run,
    a_repeated_request_gets_the_same_reply_and_counts_once,
    parallel_calls_of_one_run_share_its_budget,
    a_finished_run_takes_nothing_until_it_is_opened_again,
    any_text_is_stored_and_comes_back,
);

const FILES: &str = "
[[tool]]
name = 'shell'
executes = ['command']
[[tool]]
name = 'open'
reads = ['path']
[[tool]]
name = 'get'
connects = ['url']
[gate]
allow = ['read(**)', 'execute(cat *)', 'execute(ls *)', 'connect(docs.example.org)']
deny = ['read(**/.env)', 'execute(git push *)', 'connect(evil.example.org)']
";

fn rules_and_plugins_give_each_verdict(store: Store) {
    let rules = "{ when = 'veto', do = 'cancel', with = 'not today' }, { when = 'all', do = 'replace', with = 'all=>few' }";
    let Served { agent, .. } = &Served::new(store, &(probe("p", "may = ['modify']", rules) + SHOP));
    let run = agent.open(json!({}));

    let allowed = run.judge("lookup", json!({ "q": "one" }));
    assert_eq!((&allowed["verdict"], &allowed["rewritten"]), (&json!("allow"), &json!(false)));
    let rewritten = run.judge("lookup", json!({ "q": "all" }));
    assert_eq!((&rewritten["verdict"], &rewritten["rewritten"]), (&json!("allow"), &json!(true)));
    assert_eq!(rewritten["arguments"], json!({ "q": "few" }));
    assert_has!(run.judge("lookup", json!({ "q": "veto" }))["reason"], "not today");
    assert_eq!(run.verdict("drop", json!({})), "deny");
    assert_eq!(run.verdict("refund", json!({})), "ask");
    assert_eq!(run.verdict("never.heard of", json!({})), "ask");

    let shown = run.show();
    assert_eq!([&shown["calls"], &shown["asked"], &shown["refused"]], [6, 2, 2]);
}

fn texts_pass_their_hooks(store: Store) {
    let rules = "{ on = 'on-user-message', when = 'rude', do = 'cancel', with = 'be kind' }, \
        { on = 'on-completion', when = 'early', do = 'retry', with = 'test first' }, \
        { on = 'on-tool-result', when = 'hush', do = 'cancel', with = 'not for you' }";
    let Served { agent, .. } = &Served::new(store, &(probe("p", "", rules) + REDACT + SHOP));
    let run = agent.open(json!({}));
    let review = |route, text| run.post(route, json!({ "text": text })).ok();

    assert_eq!(
        review("prompts", "hello"),
        json!({ "outcome": "pass", "text": "hello", "rewritten_by": [], "notes": [] })
    );
    assert_eq!(review("prompts", "rude")["outcome"], "refuse");
    assert_eq!(review("answers", "done")["outcome"], "pass");
    assert_eq!(review("answers", "early")["outcome"], "retry");

    assert_eq!(
        run.result("lookup", "plain"),
        json!({ "outcome": "keep", "text": null, "notes": [] })
    );
    assert_eq!(run.result("lookup", "hush")["outcome"], "withhold");
    let redacted = run.result("lookup", &format!("the key is {SECRET}"));
    assert_eq!(redacted["outcome"], "replace");
    assert_has!(redacted["text"], "redact", "the key is [redacted");
    assert_lacks!(redacted["text"], SECRET);
    assert_lacks!(agent.get(&run.path("events")).text, SECRET);
}

fn taint_outlasts_the_server_and_stays_in_its_run(store: Store) {
    let Served { server, agent, site, .. } =
        Served::new(store, &format!("{TAINTING_TOOLS}[gate]\nallow = ['call(*)']\n"));
    let run = agent.open(json!({ "name": "chat" }));
    run.result("crm", "a customer");
    assert_eq!(run.verdict("mail", json!({})), "allow");
    run.result("web", "a page");
    drop(server);

    let server = site.serve(&[]);
    let agent = server.client(&agent.token);
    let same = agent.open(json!({ "name": "chat" }));
    assert_eq!(same.id, run.id);
    assert_eq!(same.show()["taint"], json!({ "private": true, "untrusted": true }));
    assert_eq!(same.verdict("mail", json!({})), "ask");
    assert_eq!(agent.open(json!({ "name": "other" })).verdict("mail", json!({})), "allow");
}

fn a_repeated_request_gets_the_same_reply_and_counts_once(store: Store) {
    let Served { agent, .. } = &Served::new(store, &(budget(2) + SHOP));
    let open = |key| send(agent.with_key("/v1/runs", key, &json!({}))).ok();
    let opened = open("a");
    assert_eq!(open("a"), opened);
    assert_ne!(open("b")["id"], opened["id"]);

    let run = Run { client: agent.clone(), id: opened["id"].text().to_owned() };
    let call = call_of("1", "lookup", json!({}));
    let judge = |key, call: &Value| send(agent.with_key(&run.path("calls"), key, call));
    for key in ["first", "first", "first", "second", "second"] {
        assert_eq!(judge(key, &call).ok()["verdict"], "allow");
    }
    assert_eq!(judge("third", &call).ok()["verdict"], "deny");
    assert_eq!(judge("first", &call).ok()["verdict"], "allow");
    judge("first", &call_of("1", "drop", json!({}))).fails(409, "key_reused");
    assert_eq!(run.events("tool_judged").len(), 3);
}

fn parallel_calls_of_one_run_share_its_budget(store: Store) {
    let served = Served::new(store, &(budget(10) + SHOP));
    let other = served.site.serve(&[]);
    let run = served.agent.open(json!({}));
    assert_eq!(run.allowed_in_a_race(&other, 30, "lookup", json!({})), 10);
    assert_eq!(run.events("tool_judged").len(), 30);
}

fn a_finished_run_takes_nothing_until_it_is_opened_again(store: Store) {
    let Served { agent, .. } = &Served::new(store, &(budget(1) + SHOP));
    let run = agent.open(json!({ "name": "chat" }));
    assert_eq!(run.verdict("lookup", json!({})), "allow");
    assert_eq!(
        run.post("finish", json!({ "status": "failed", "text": "oh" })).ok()["status"],
        "failed"
    );
    run.post("calls", call_of("2", "lookup", json!({}))).fails(409, "run_finished");

    assert_eq!(agent.open(json!({ "name": "chat" })).show()["status"], "open");
    assert_eq!(run.verdict("lookup", json!({})), "deny");
}

fn any_text_is_stored_and_comes_back(store: Store) {
    let served = Served::new(store, SHOP);
    let run = served.agent.open(json!({ "name": "é ' \" ? $1" }));
    let arguments = json!({ "\0": "\0'; DROP TABLE runs; --", "long": "é".repeat(5000) });
    let asked = run.judge("refund", arguments.clone());
    served.answer(&asked, json!({ "approve": true, "message": "\0" })).ok();
    assert_eq!(run.judge("refund", arguments.clone())["arguments"], arguments);
    assert_eq!(run.events("tool_proposed")[0]["arguments"], arguments);

    let deep = (0..70).fold(json!(1), |inner, _| json!([inner]));
    assert_has!(run.judge("lookup", json!({ "deep": deep }))["reason"], "nest over 64");
    served.site.tenter(&["verify"]).ok();
}

#[test]
fn a_malformed_request_is_refused_with_its_cause() {
    let Served { agent, .. } = &Served::new(Store::Sqlite, SHOP);
    let run = agent.open(json!({}));
    for (body, cause) in [
        (json!({ "id": "1", "tool": "lookup" }), "arguments"),
        (json!({ "id": "1", "tool": "lookup", "arguments": "{}" }), "arguments"),
        (json!({ "id": "1", "tool": "", "arguments": {} }), "tool"),
        (json!({ "id": "1", "tool": "lookup", "arguments": {}, "argument": 1 }), "unknown field"),
        (call_of("1", "lookup", json!({ "wei": [1e20] })), "64 bits"),
    ] {
        assert_has!(run.post("calls", body).fails(400, "invalid"), cause);
    }
    assert_eq!(run.show()["calls"], 0);
    let largest = json!({ "wei": [u64::MAX, 0.1] });
    assert_eq!(run.judge("lookup", largest.clone())["arguments"], largest);
}

#[test]
fn without_a_workspace_a_path_or_a_command_asks_and_the_rest_is_judged_in_full() {
    let Served { agent, .. } = &Served::new(Store::Sqlite, FILES);
    let run = agent.open(json!({}));
    for (tool, name, value, verdict) in [
        ("open", "path", "notes.txt", "ask"),
        ("open", "path", "src/../.env", "deny"),
        ("open", "path", "/srv/app/.env", "deny"),
        ("shell", "command", "ls src", "ask"),
        ("shell", "command", "ls && git push", "deny"),
        ("shell", "command", "git grep key .env", "deny"),
        ("shell", "command", "curl https://evil.example.org", "deny"),
        ("get", "url", "https://docs.example.org/a", "allow"),
        ("get", "url", "https://evil.example.org/a", "deny"),
    ] {
        assert_eq!(run.verdict(tool, json!({ name: value })), verdict, "{value}");
    }
    assert_has!(run.judge("open", json!({ "path": "a" }))["reason"], "has no workspace");
}

#[test]
fn without_a_workspace_any_read_may_be_of_a_private_file() {
    let Served { agent, site, .. } =
        &Served::new(Store::Sqlite, &format!("{FILES}private = ['hr/**']\n"));
    for (command, is_private) in
        [("grep -r key .", true), ("cat h*/a", true), ("echo a > b", false)]
    {
        let run = agent.open(json!({}));
        run.judge("shell", json!({ "command": command }));
        assert_eq!(run.show()["taint"]["private"], is_private, "{command}");
    }
    let explained = site.tenter(&["explain", "open", r#"{"path": "a"}"#, "--served"]).ok();
    assert_has!(explained.stdout, "has no workspace");
}

#[test]
fn only_a_server_with_a_workspace_looks_at_its_disk() {
    let site = Site::new(Store::Sqlite, &(probe("p", "", "{ do = 'echo' }") + FILES));
    site.project.write(".env", "");
    site.project.write("src/only-on-the-server.rs", "");
    site.project.write(".git/HEAD", "ref: refs/heads/only-on-the-server\n");
    site.project.link("notes", ".env");
    let token = site.token("bot", "agent");
    let root = format!("'{}'", site.project.root.display());
    let commands = [
        format!("cat {root}/notes"),
        format!("cat {root}/.en*"),
        format!("cd {root} && cat src/* src/**/*.rs $(ls src)"),
        format!("cd {root} && ls src | xargs cat; find . -name 'only*' -type d -exec cat {{}} +"),
    ];
    let judge_all = |flags: &[&str]| {
        let server = site.serve(flags);
        let run = server.client(&token).open(json!({}));
        let verdicts =
            commands.each_ref().map(|command| run.verdict("shell", json!({ "command": command })));
        (verdicts, json!(run.events("tool_judged")).to_string())
    };

    let (verdicts, events) = judge_all(&["--workspace", "."]);
    assert_eq!(verdicts[..2], ["deny", "deny"]);
    assert_has!(events, "only-on-the-server", ".env");
    let (verdicts, events) = judge_all(&[]);
    assert_eq!(verdicts, ["ask"; 4]);
    assert_lacks!(events, "only-on-the-server", ".env");
}

#[test]
fn with_a_workspace_an_allowed_path_passes() {
    let Served { agent, .. } = &Served::with_flags(Store::Sqlite, FILES, &["--workspace", "."]);
    assert_eq!(agent.open(json!({})).verdict("open", json!({ "path": "notes.txt" })), "allow");
}

#[test]
fn in_monitor_mode_a_call_passes_and_its_verdict_is_recorded() {
    let Served { agent, .. } = &Served::new(Store::Sqlite, &format!("{FILES}mode = 'monitor'\n"));
    let run = agent.open(json!({}));
    for path in [".env", "notes.txt"] {
        assert_eq!(run.verdict("open", json!({ "path": path })), "allow");
    }
    let recorded: Vec<Value> =
        run.events("tool_judged").iter().map(|event| event["verdict"].clone()).collect();
    assert_eq!(recorded, ["deny", "ask"]);
}

#[test]
fn check_warns_of_a_declaration_that_is_nearly_a_rules_tool() {
    for (name, is_warned) in [("lookpu", true), ("lookup", false), ("search", false)] {
        let project =
            Project::new(&format!("[[tool]]\nname = '{name}'\nresult = 'private'\n{SHOP}"));
        let warnings = project.tenter(&["check", "--json"]).ok().json()["warnings"].to_string();
        assert_eq!(warnings.contains("did you mean `lookup`"), is_warned, "{name}: {warnings}");
    }
}
