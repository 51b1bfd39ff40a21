//! An ask is stored, tied to the exact call, usable once, and expires.

use std::thread;

use rustix::process::Signal;

use super::server::*;
use crate::support::*;

on_both_stores!(
    an_approval_lets_the_same_call_pass_once_and_is_counted_once,
    an_approval_is_for_no_other_call,
    of_many_users_of_one_approval_one_gets_it,
    a_refusal_reaches_the_model_and_only_the_first_answer_counts,
    an_ask_expires_and_so_does_an_unused_approval,
    a_waiting_agent_hears_of_an_answer_on_another_replica,
    finishing_a_run_withdraws_its_asks,
    one_agents_many_asks_do_not_hide_anothers,
);

fn order(id: &str) -> Value {
    json!({ "order": id, "cents": 5 })
}

fn yes() -> Value {
    json!({ "approve": true })
}

fn an_approval_lets_the_same_call_pass_once_and_is_counted_once(store: Store) {
    let served = Served::new(store, &(budget(2) + SHOP));
    let run = served.agent.open(json!({ "agent": "shop" }));
    let asked = run.judge("refund", order("A"));
    assert_eq!(run.judge("refund", order("A")), asked);
    let waiting = &served.reviewer.get("/v1/asks").ok()["asks"];
    assert_eq!(waiting.as_array().unwrap().len(), 1);
    assert_eq!([&waiting[0]["owner"], &waiting[0]["agent"]], ["bot", "shop"]);
    assert_eq!(waiting[0]["decision"]["arguments"], order("A"));

    assert_eq!(served.answer(&asked, yes()).ok()["answered_by"], "ann");
    assert_eq!(served.reviewer.get("/v1/asks").ok()["asks"], json!([]));
    assert_eq!(run.verdict("refund", json!({ "cents": 5, "order": "A" })), "allow");
    assert_eq!(run.events("tool_approved")[0]["by"], "ann");

    // This is the budget's second call, so it asks and is not vetoed.
    let again = run.judge("refund", order("A"));
    assert_eq!(again["verdict"], "ask");
    assert_ne!(again["ask"]["id"], asked["ask"]["id"]);
    assert_eq!(run.verdict("lookup", json!({})), "deny");
}

fn an_approval_is_for_no_other_call(store: Store) {
    let served = Served::new(store, SHOP);
    let run = served.agent.open(json!({}));
    served.answer(&run.judge("refund", order("A")), yes()).ok();

    assert_eq!(run.verdict("refund", order("B")), "ask");
    assert_eq!(run.verdict("refund_all", order("A")), "ask");
    assert_eq!(run.post("calls", call_of("2", "refund", order("A"))).ok()["verdict"], "ask");
    assert_eq!(served.agent.open(json!({})).verdict("refund", order("A")), "ask");
    assert_eq!(run.verdict("refund", order("A")), "allow");
}

fn of_many_users_of_one_approval_one_gets_it(store: Store) {
    let served = Served::new(store, SHOP);
    let other = served.site.serve(&[]);
    let run = served.agent.open(json!({}));
    served.answer(&run.judge("refund", order("A")), yes()).ok();
    assert_eq!(run.allowed_in_a_race(&other, 12, "refund", order("A")), 1);
}

fn a_refusal_reaches_the_model_and_only_the_first_answer_counts(store: Store) {
    let served = Served::new(store, SHOP);
    let run = served.agent.open(json!({}));
    let asked = run.judge("refund", order("A"));
    let no = json!({ "approve": false, "message": "it was delivered" });
    assert_eq!(served.answer(&asked, no.clone()).ok(), served.answer(&asked, no).ok());
    assert_has!(served.answer(&asked, yes()).fails(409, "not_waiting"), "refused");

    let denied = run.judge("refund", order("A"));
    assert_eq!(
        [&denied["verdict"], &denied["reason"]],
        ["deny", "the user said no: it was delivered"]
    );
    assert_eq!(run.events("tool_finished")[0]["status"], "refused");
    let recorded =
        served.site.tenter(&["log", &run.id, "--full", "--json"]).ok().all("ask_answered");
    assert_eq!(recorded.iter().map(|record| &record["by"]).collect::<Vec<_>>(), ["ann"]);
}

fn an_ask_expires_and_so_does_an_unused_approval(store: Store) {
    let served = Served::new(store, SHOP);
    let run = served.agent.open(json!({}));
    let unanswered = run.judge("refund", order("A"));
    served.answer(&run.judge("refund", order("B")), yes()).ok();
    served.site.sql("UPDATE asks SET expires_ms = expires_ms - 300000");

    assert_has!(served.answer(&unanswered, yes()).fails(409, "not_waiting"), "expired");
    assert_eq!(served.reviewer.get("/v1/asks").ok()["asks"], json!([]));
    for id in ["A", "B"] {
        assert_eq!(run.verdict("refund", order(id)), "deny");
    }
}

fn a_waiting_agent_hears_of_an_answer_on_another_replica(store: Store) {
    let served = Served::new(store, SHOP);
    let other = served.site.serve(&[]);
    let asked = served.agent.open(json!({})).judge("refund", order("A"));
    let path = format!("/v1/asks/{}", asked["ask"]["id"].text());
    let agent = other.client(&served.agent.token);
    assert_eq!(agent.get(&format!("{path}?wait=1")).ok()["status"], "waiting");
    thread::scope(|scope| {
        let waiting = scope.spawn(|| agent.get(&format!("{path}?wait=25")).ok());
        served.answer(&asked, yes()).ok();
        assert_eq!(waiting.join().unwrap()["status"], "approved");
    });
}

fn finishing_a_run_withdraws_its_asks(store: Store) {
    let served = Served::new(store, SHOP);
    let run = served.agent.open(json!({ "name": "chat" }));
    let waiting = run.judge("refund", order("A"));
    served.answer(&run.judge("refund", order("B")), yes()).ok();
    run.post("finish", json!({ "status": "cancelled" })).ok();

    served.answer(&waiting, yes()).fails(409, "not_waiting");
    assert_eq!(served.agent.open(json!({ "name": "chat" })).verdict("refund", order("B")), "ask");
}

fn one_agents_many_asks_do_not_hide_anothers(store: Store) {
    let Served { server, agent, reviewer, site } = &Served::new(store, SHOP);
    let (busy, quiet) = (agent.open(json!({})), server.client(&site.token("quiet", "agent")));
    for id in ["A", "B", "C"] {
        busy.judge("refund", order(id));
    }
    quiet.open(json!({})).judge("refund", order("D"));
    assert_eq!(reviewer.get("/v1/asks").ok()["asks"][1]["owner"], "quiet");
}

#[test]
fn an_approval_does_not_follow_the_agent_to_another_branch() {
    let served = Served::with_flags(Store::Sqlite, SHOP, &["--workspace", "."]);
    let switch_to =
        |branch| served.site.project.write(".git/HEAD", format!("ref: refs/heads/{branch}\n"));
    switch_to("topic");
    let run = served.agent.open(json!({}));
    served.answer(&run.judge("refund", order("A")), yes()).ok();
    switch_to("main");
    assert_eq!(run.verdict("refund", order("A")), "deny");
}

#[test]
fn a_reviewer_sees_and_approves_the_rewritten_call() {
    let rewriter = probe("p", "may = ['modify']", "{ do = 'replace', with = 'ALL=>ONE' }");
    let served = Served::new(Store::Sqlite, &(rewriter + SHOP));
    let run = served.agent.open(json!({}));
    let answered = served.answer(&run.judge("refund", order("ALL")), yes()).ok();
    assert_eq!(answered["decision"]["arguments"], order("ONE"));
    let allowed = run.judge("refund", order("ALL"));
    assert_eq!((&allowed["verdict"], &allowed["arguments"]), (&json!("allow"), &order("ONE")));
}

#[test]
fn an_approval_does_not_outlast_the_policy_that_asked() {
    let served = Served::new(Store::Sqlite, SHOP);
    let run = served.agent.open(json!({}));
    served.answer(&run.judge("refund", order("A")), yes()).ok();
    served.site.project.configure(&(budget(100) + SHOP));
    served.server.signal(Signal::HUP);
    wait_until("the config is loaded", || !served.server.logged("config_loaded").is_empty());
    let denied = run.judge("refund", order("A"));
    assert_eq!(denied["verdict"], "deny");
    assert_has!(denied["reason"], "the policy changed");
}

#[test]
fn an_approval_does_not_follow_a_symlink_that_has_moved() {
    let config = "[[tool]]\nname = 'open'\nreads = ['path']\n";
    let served = Served::with_flags(Store::Sqlite, config, &["--workspace", "."]);
    let run = served.agent.open(json!({}));
    let [moved, unmoved] = ["moved", "unmoved"].map(|path| json!({ "path": path }));
    for arguments in [&moved, &unmoved] {
        served.answer(&run.judge("open", arguments.clone()), yes()).ok();
    }
    served.site.project.link("moved", "payroll.csv");
    assert_has!(run.judge("open", moved)["reason"], "changed while the user was being asked");
    assert_eq!(run.verdict("open", unmoved), "allow");
}
