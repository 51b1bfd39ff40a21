//! What happens within a step: overlap, repeats, reflection, cost and snapshots.

use std::sync::Arc;

use tenter_engine::{
    Approved, Context, Definition, Effect, EffectError, Output, Proposal, RunOptions, Status, Tool,
    ToolCall, Workspace, async_trait,
};
use tokio::sync::Barrier;

use crate::support::library::Embedded;
use crate::support::*;

/// A read that ends only once three are running.
struct Meet(Arc<Barrier>);

#[async_trait]
impl Tool for Meet {
    fn definition(&self) -> Definition {
        Definition::new("meet", "", json!({}))
    }

    fn effects(
        &self,
        _: &ToolCall,
        workspace: &Workspace,
    ) -> Result<Option<Vec<Effect>>, EffectError> {
        Ok(Some(vec![Effect::Read(workspace.resolve(".")?)]))
    }

    async fn run(&self, _: Approved, _: &Context<'_>) -> Output {
        self.0.wait().await;
        Output::ok("met")
    }
}

#[tokio::test]
async fn neighbouring_reads_overlap() {
    let project = Project::new(ALLOW_ALL);
    let embedded =
        Embedded::with(&project, |builder| builder.tool(Meet(Arc::new(Barrier::new(3))))).await;
    let run = embedded.engine.start(RunOptions::default());
    let proposals =
        (0..3).map(|n| Proposal::parse(n.to_string(), "meet", &json!({ "n": n }).to_string()));
    let results = tokio::time::timeout(PATIENCE, run.dispatch(proposals.collect())).await.unwrap();
    assert_eq!(
        results.iter().map(|result| (&*result.id, result.status)).collect::<Vec<_>>(),
        ["0", "1", "2"].map(|id| (id, Status::Completed))
    );
}

#[test]
fn nothing_overlaps_a_write() {
    let project = Project::new(ALLOW_ALL);
    project.write("a", "old");
    let ran = project.run_together(&[read("a"), read("./a"), write("a", "new"), read("a")]);
    let order = ran.events().into_iter().filter_map(|event| match event["type"].text() {
        "tool_started" => Some('('),
        "tool_finished" => Some(')'),
        _ => None,
    });
    assert_eq!(order.collect::<String>(), "(())()()");
    assert_eq!([&ran.results()[1]["text"], &ran.results()[3]["text"]], ["old", "new"]);
}

#[test]
fn only_the_same_call_with_the_same_result_is_a_doom_loop() {
    let project = Project::new(ALLOW_ALL);
    let rounds: Vec<Value> =
        (0..12).map(|n| calls(&[write(&format!("f{n}"), ""), shell("git status")])).collect();
    assert!(!project.play(&rounds).ok().statuses().contains(&"refused".into()));
    assert_eq!(
        project.run(&vec![shell("echo x >> poll; cat poll"); 6]).statuses(),
        ["completed"; 6]
    );

    let repeated = vec![read("missing"); 5];
    for ran in [project.run(&repeated), project.run_together(&repeated)] {
        assert_eq!(ran.statuses(), ["failed", "failed", "failed", "refused", "refused"]);
        assert_has!(ran.results()[3]["text"], "same result 3 times");
    }
}

#[test]
fn waiving_the_repeat_check_needs_the_grant_and_never_waives_the_gate() {
    let waiver = "{ on = 'on-doom-loop', do = 'retry' }";
    let repeats = vec![calls(&[write("a", "")]); 4];
    let ran = Project::new(&(probe("p", "", waiver) + ALLOW_ALL)).play(&repeats).exits(1);
    assert_has!(ran.ending()["error"], "needs `modify`");
    let project =
        Project::new(&(probe("p", "may = ['modify']", waiver) + "[gate]\ndefault = 'deny'\n"));
    assert_has!(project.play(&repeats).ok().results()[3]["text"], "the gate denies");
}

#[test]
fn only_the_first_eight_failures_ask_the_model_to_reflect() {
    let reads: Vec<Value> = (0..10).map(|n| read(&n.to_string())).collect();
    let results = Project::new(ALLOW_ALL).run(&reads).results();
    let noted: Vec<bool> =
        results.iter().map(|result| result["text"].text().contains("[Reflect]")).collect();
    assert_eq!(noted, [[true; 8].as_slice(), &[false; 2]].concat());
}

#[test]
fn usage_and_cost_add_up_and_a_cap_ends_the_run() {
    let model = "[model]\nprovider = 'script'\npath = '../replies.jsonl'
        prices = { input = 1e6, output = 2e6, cache_read = 0.5e6 }\n";
    let usage =
        json!({ "input": 1, "output": 2, "reasoning": 3, "cache_read": 4, "cache_write": 5 });
    let replies = ["a", "b", "c"].map(|path| json!({ "calls": [read(path)], "usage": usage }));
    let ran = Project::new(&format!("{model}{ALLOW_ALL}")).play(&replies).ok();
    assert_eq!(ran.all("step_finished")[1]["usage"], usage);
    assert_eq!(
        json!([ran.ending()["usage"]["cache_write"], ran.ending()["cost"]]),
        json!([15, 54.0])
    );

    for cap in ["max_total_tokens = 30", "max_cost = 36"] {
        let ran =
            Project::new(&format!("{model}{ALLOW_ALL}[agent]\n{cap}")).play(&replies).exits(1);
        assert_has!(ran.ending()["error"], &cap[..8]);
        assert_eq!(ran.results().len(), 2);
    }
}

#[test]
fn snapshots_say_which_files_each_step_changed() {
    let project = Project::new(ALLOW_ALL);
    project.write(".gitignore", "ignored\n");
    project.write("old", "");
    let steps =
        [write("a", "1"), shell("echo -n 2 > a; rm old; touch ignored .gitignore"), read("a")];
    project.script(&steps.map(|step| calls(&[step])));
    let ran = project.tenter(&["run", "Go.", "--json", "--snapshots"]).ok();
    let changed: Value =
        ran.all("step_finished").iter().map(|step| step["changed_files"].clone()).collect();
    assert_eq!(changed, json!([["a"], ["a", "old"], [], []]));
    assert_has!(
        project.tenter(&["log", &project.run_id()[..6]]).ok().stdout,
        "> Go.",
        "changed: a, old",
        "Done."
    );
}

#[test]
fn a_silent_run_sends_keepalives_that_are_not_journalled() {
    let project = Project::new(&format!("{ALLOW_ALL}[agent]\nkeepalive_ms = 5\n"));
    project.script(&[calls(&[shell("until grep -q keepalive ../events; do sleep 0.01; done")])]);
    let events = std::fs::File::create(project.path("../events")).unwrap();
    Ran::of(project.command(&["run", "Go.", "--json"]).stdout(events)).ok();
    assert_eq!(project.journal().statuses(), ["completed"]);
    assert!(project.journal().all("keepalive").is_empty());
}

#[test]
fn a_cap_is_reached_even_if_the_server_counts_nothing() {
    let project = Project::new(&format!("{ALLOW_ALL}[agent]\nmax_total_tokens = 5\n"));
    let ran = project.play(&[calls(&[read("a")])]).exits(1);
    assert_has!(ran.ending()["error"], "max_total_tokens");
}
