//! The journal's own commands, on the runs of a server.

use super::server::*;
use crate::support::*;

on_both_stores!(
    served_runs_can_be_listed_counted_reported_and_replayed,
    verify_finds_a_changed_event,
    verify_finds_a_deleted_event,
    verify_finds_changed_state,
    verify_finds_a_deleted_run,
    a_kept_head_finds_a_journal_that_was_cut_short,
    pruning_forgets_contents_and_keeps_taint_and_the_chain,
    a_newer_ledger_is_refused,
);

/// A server that has judged two calls in each of three runs, and the head that covers them.
fn with_three_runs(store: Store) -> (Served, [Run; 3], String) {
    let served = Served::new(store, &(budget(10) + SHOP));
    let runs = [(); 3].map(|()| served.agent.open(json!({ "agent": "shop" })));
    for (tool, run) in
        ["lookup", "drop"].into_iter().flat_map(|tool| runs.iter().map(move |run| (tool, run)))
    {
        run.judge(tool, json!({ "q": "apples" }));
    }
    let head = served.site.tenter(&["verify", "--json"]).ok().json()["head"].text().to_owned();
    (served, runs, head)
}

#[track_caller]
fn flaw(site: &Site, flags: &[&str]) -> Value {
    site.tenter(&[&["verify", "--json"], flags].concat()).exits(1).json()["flaw"].take()
}

fn served_runs_can_be_listed_counted_reported_and_replayed(store: Store) {
    let (Served { site, reviewer, .. }, [run, ..], _) = &with_three_runs(store);
    run.post("finish", json!({ "status": "completed" })).ok();
    let listed = site.tenter(&["log", "--json"]).ok().events();
    assert_eq!(
        listed.iter().map(|run| &run["status"]).collect::<Vec<_>>(),
        ["open", "open", "completed"]
    );
    assert_eq!(site.tenter(&["log", &run.id[..8], "--json"]).ok().decisions().len(), 2);
    assert_lacks!(site.tenter(&["log", &run.id]).ok().stdout, "answer was empty");
    assert_eq!(site.tenter(&["log", "--verdict=deny", "--json"]).ok().decisions().len(), 3);

    assert_has!(site.tenter(&["summary"]).ok().stdout, "agent:bot", "shop", "call(drop)");
    assert_has!(reviewer.get("/v1/summary").ok().to_string(), "call(drop)", "call(refund)");
    site.tenter(&["report", &run.id, "--out", "run.html"]).ok();
    assert_has!(site.project.read("run.html"), "apples", "Journal head");

    let database = site.postgres.iter().flat_map(|postgres| ["--database", &postgres.url]);
    let replay = ["replay", &run.id].into_iter().chain(database).collect::<Vec<_>>();
    assert_has!(site.project.bare(&replay).ok().stdout, "2 of 2");
    assert_has!(site.tenter(&["replay"]).ok().stdout, "Decisions that would change: 0.");
    site.project.configure(&(budget(10) + &SHOP.replace("call(lookup)", "call(other)")));
    assert_has!(site.tenter(&["replay"]).ok().stdout, "Decisions that would change: 3.");
}

fn verify_finds_a_changed_event(store: Store) {
    let (Served { site, .. }, [_, run, _], _) = &with_three_runs(store);
    site.sql(&format!(
        "UPDATE events SET body = replace(body, 'apples', 'plums') WHERE run = '{}'",
        run.id
    ));
    let flaw = flaw(site, &[]);
    assert_eq!([&flaw["run_id"], &flaw["problem"]], [run.id.as_str(), "it was changed or moved"]);
    site.tenter(&["report", &run.id, "--out", "run.html"]).ok();
    assert_has!(site.project.read("run.html"), "it was changed or moved");
}

fn verify_finds_changed_state(store: Store) {
    let (Served { site, .. }, [_, run, _], _) = &with_three_runs(store);
    site.sql(&format!("UPDATE saved SET value = value || ' ' WHERE run = '{}'", run.id));
    run.judge("refund", json!({ "order": "later" }));
    let flaw = flaw(site, &[]);
    assert_eq!(flaw["run_id"], run.id);
    assert_has!(flaw["problem"], "saved state has been changed");
}

fn verify_finds_a_deleted_event(store: Store) {
    let (Served { site, .. }, [_, run, _], _) = &with_three_runs(store);
    site.sql(&format!("DELETE FROM events WHERE run = '{}' AND type = 'tool_finished'", run.id));
    assert_eq!(flaw(site, &[])["problem"], "it is missing");
}

fn delete_run(site: &Site, Run { id, .. }: &Run) {
    site.sql(&format!(
        "DELETE FROM events WHERE run = '{id}'; DELETE FROM saved WHERE run = '{id}';
         DELETE FROM runs WHERE id = '{id}'; DELETE FROM served_runs WHERE id = '{id}'"
    ));
}

fn verify_finds_a_deleted_run(store: Store) {
    let (Served { site, .. }, [_, run, _], _) = &with_three_runs(store);
    delete_run(site, run);
    assert_has!(
        flaw(site, &[])["problem"],
        if store == Store::Postgres { "whole run is gone" } else { "missing" }
    );
}

fn a_kept_head_finds_a_journal_that_was_cut_short(store: Store) {
    let (Served { site, agent, .. }, _, early_head) = &with_three_runs(store);
    let last = agent.open(json!({}));
    let late_head = site.tenter(&["verify", "--json"]).ok().json()["head"].take();
    delete_run(site, &last);
    if store == Store::Postgres {
        site.sql(&format!("DELETE FROM seals WHERE run = '{}'", last.id));
    }
    site.tenter(&["verify", "--head", early_head]).ok();
    assert_has!(
        flaw(site, &["--head", late_head.text()])["problem"],
        "the given head is not in the chain"
    );
}

fn pruning_forgets_contents_and_keeps_taint_and_the_chain(store: Store) {
    let Served { server, site, agent, .. } = Served::new(store, SHOP);
    let run = agent.open(json!({ "name": "chat" }));
    send(agent.with_key(
        &run.path("calls"),
        "key",
        &call_of("1", "refund", json!({ "q": "apples" })),
    ))
    .ok();
    run.post(
        "results",
        json!({ "call": call_of("2", "web", json!({})), "text": "", "untrusted": true }),
    )
    .ok();
    let head = site.tenter(&["verify", "--json"]).ok().json()["head"].take();
    assert_eq!(site.tenter(&["prune", "--before=1h", "--json"]).ok().json()["pruned"], json!([]));
    assert_has!(site.stored_text(), "apples");
    run.show();

    assert_eq!(
        site.tenter(&["prune", "--before=0s", "--json"]).ok().json()["pruned"],
        json!([run.id])
    );
    assert_lacks!(site.stored_text(), "apples");
    run.post("calls", call_of("1", "lookup", json!({}))).fails(404, "not_found");
    assert_eq!(agent.open(json!({ "name": "chat" })).show()["taint"]["untrusted"], true);
    assert_eq!(
        site.tenter(&["verify", "--head", head.text(), "--json"]).ok().json()["pruned"],
        json!([run.id])
    );
    drop(server);
}

fn a_newer_ledger_is_refused(store: Store) {
    let site = Site::new(store, SHOP);
    site.token("bot", "agent");
    site.sql("UPDATE ledger_format SET version = 99");
    assert_has!(
        site.tenter(&["serve", "--listen=127.0.0.1:0"]).exits(1).stderr,
        "format 99",
        "upgrade Tenter"
    );
}

#[test]
fn a_server_seals_its_runs_when_it_stops() {
    let Served { mut server, site, agent, .. } = Served::new(Store::Postgres, SHOP);
    let run = agent.open(json!({}));
    server.signal(rustix::process::Signal::TERM);
    server.process.wait().unwrap();
    delete_run(&site, &run);
    assert_eq!(flaw(&site, &[])["run_id"], run.id);
}

#[test]
fn a_repair_keeps_tokens_and_runs() {
    let (Served { site, .. }, [damaged, sound, _], _) = &with_three_runs(Store::Sqlite);
    site.sql(&format!(
        "UPDATE events SET body = '' WHERE run = '{}' AND type = 'tool_finished'",
        damaged.id
    ));
    site.tenter(&["repair"]).ok();
    assert_eq!(sound.verdict("lookup", json!({})), "allow");
    assert_eq!(sound.show()["calls"], 3);
    site.tenter(&["verify"]).ok();
}

#[test]
fn a_database_that_cannot_be_used_is_named_without_its_password() {
    let site = Site::new(Store::Postgres, SHOP);
    assert_has!(site.tenter(&["log"]).exits(1).stderr, "has no journal");
    let url = site.postgres.as_ref().unwrap().url.replace("tenter@", "nobody:hunter2@");
    for (url, cause) in
        [(url.as_str(), "\"nobody\" does not exist"), ("mysql://ann:hunter2@db", "database URL")]
    {
        let failed = site.tenter(&["serve", "--listen=127.0.0.1:0", "--database", url]).exits(1);
        assert_has!(failed.stderr, cause);
        assert_lacks!(failed.stderr, "hunter2");
    }
}
