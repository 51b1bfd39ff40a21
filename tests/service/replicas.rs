//! Two replicas behind a balancer, while one of them and then the database fail.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use super::postgres::free_port;
use super::server::*;
use crate::support::*;

const RUNS: usize = 6;
const WORKERS_PER_RUN: usize = 4;
const CALLS_PER_WORKER: usize = 25;
const BUDGET: usize = 70;

const RULES: &str = "[gate]\nallow = ['call(lookup)']\n";

struct Balancer(Child);

impl Balancer {
    fn start(site: &Site, port: u16, servers: [&Server; 2]) -> Self {
        let [a, b] = servers.map(|server| server.url.trim_start_matches("http://"));
        site.project.write(
            "haproxy.cfg",
            format!(
                "global\n maxconn 500\n nbthread 1\n\
                 defaults\n mode http\n timeout connect 5s\n timeout client 60s\n timeout server 60s\n\
                 listen tenter\n bind 127.0.0.1:{port}\n balance roundrobin\n option httpchk GET /readyz\n\
                 timeout check 30s\n default-server check inter 200ms fall 2 rise 1\n server a {a}\n server b {b}\n"
            ),
        );
        let mut haproxy = site.project.program("haproxy");
        Self(haproxy.args(["-db", "-f", "haproxy.cfg"]).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Balancer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[derive(Default)]
struct Load {
    answered: AtomicUsize,
    failed: AtomicUsize,
}

impl Load {
    /// Sends a request with its key until it is answered, as a client does.
    fn insist(&self, client: &Client, path: &str, key: &str, body: &Value) -> Value {
        let mut answer = None;
        wait_until("the request is answered", || {
            answer = try_send(client.with_key(path, key, body)).filter(|reply| reply.status < 500);
            if answer.is_some() { &self.answered } else { &self.failed }.fetch_add(1, Relaxed);
            answer.is_some()
        });
        answer.unwrap().ok()
    }

    /// One worker's calls, by their ids, with the replies. In the middle it reports a result of `tool`.
    fn work(&self, run: &Run, worker: usize, tool: &str) -> Vec<(String, Value)> {
        let judge = |count| {
            let id = format!("{worker}-{count}");
            if count == 5 + worker * 4 {
                let result = json!({ "call": call_of(&id, tool, json!({})), "text": "" });
                self.insist(&run.client, &run.path("results"), &format!("result {id}"), &result);
            }
            let reply = self.insist(
                &run.client,
                &run.path("calls"),
                &id,
                &call_of(&id, "lookup", json!({})),
            );
            (id, reply)
        };
        (0..CALLS_PER_WORKER).map(judge).collect()
    }
}

#[test]
fn no_verdict_is_lost_or_doubled_when_a_replica_dies_and_the_database_crashes() {
    let site = Site::new(Store::Postgres, &(budget(BUDGET) + TAINTING_TOOLS + RULES));
    let (mut doomed, survivor, port) = (site.serve(&[]), site.serve(&[]), free_port());
    let _balancer = Balancer::start(&site, port, [&doomed, &survivor]);
    let agent =
        Client { url: format!("http://127.0.0.1:{port}"), token: site.token("bot", "agent") };
    let load = Load::default();
    let open = |index: usize| {
        let opened = load.insist(&agent, "/v1/runs", &index.to_string(), &json!({}));
        Run { client: agent.clone(), id: opened["id"].text().to_owned() }
    };
    let runs: Vec<Run> = (0..RUNS).map(open).collect();
    // Every second run gets both kinds of taint, from two of its workers. The others get only one.
    let tool_of = |run: usize, worker: usize| {
        if worker == 1 && run.is_multiple_of(2) { "web" } else { "crm" }
    };
    load.failed.store(0, Relaxed);

    let total = RUNS * WORKERS_PER_RUN * CALLS_PER_WORKER;
    let replies: Vec<BTreeMap<String, Value>> = thread::scope(|scope| {
        let (load, runs) = (&load, &runs);
        let start = |run: usize, worker| {
            scope.spawn(move || load.work(&runs[run], worker, tool_of(run, worker)))
        };
        let workers: Vec<Vec<_>> = (0..RUNS)
            .map(|run| (0..WORKERS_PER_RUN).map(|worker| start(run, worker)).collect())
            .collect();
        wait_until("a quarter is answered", || load.answered.load(Relaxed) > total / 4);
        doomed.process.kill().unwrap();
        wait_until("half is answered", || load.answered.load(Relaxed) > total / 2);
        site.postgres.as_ref().unwrap().control("restart").ok();
        let join = |workers: Vec<thread::ScopedJoinHandle<'_, Vec<_>>>| {
            workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
        };
        workers.into_iter().map(join).collect()
    });
    assert!(load.failed.load(Relaxed) > 0, "no failure fell within the load");
    assert!(doomed.logged("request").len() > total / 20, "the first replica had no share");

    for (index, (run, replies)) in runs.iter().zip(&replies).enumerate() {
        let run = Run { client: survivor.client(&agent.token), id: run.id.clone() };
        let recorded = run.events("tool_judged");
        let told = recorded.iter().map(|event| (event["id"].text(), &event["told"]));
        let heard = replies.iter().map(|(id, reply)| (id.as_str(), &reply["verdict"]));
        assert_eq!(recorded.len(), replies.len());
        assert_eq!(told.collect::<BTreeMap<_, _>>(), heard.collect());

        // In the run's own order, a call is allowed until both flags are up, and denied past the budget.
        let is_tainted = index.is_multiple_of(2);
        assert_eq!(run.show()["taint"], json!({ "private": true, "untrusted": is_tainted }));
        let raised = run
            .events("taint_raised")
            .into_iter()
            .find(|it| it["untrusted"] == true && it["private"] == true);
        let tainted_at = raised.map_or(u64::MAX, |event| event["seq"].as_u64().unwrap());
        for (count, event) in recorded.iter().enumerate() {
            let expected = match event["seq"].as_u64().unwrap() > tainted_at {
                _ if count >= BUDGET => "deny",
                true => "ask",
                false => "allow",
            };
            assert_eq!(event["told"], expected, "call {count} of run {index}");
        }
        for (id, reply) in replies.iter().step_by(10) {
            let call = call_of(id, "lookup", json!({}));
            assert_eq!(&send(run.client.with_key(&run.path("calls"), id, &call)).ok(), reply);
        }
    }
    site.tenter(&["verify"]).ok();
}
