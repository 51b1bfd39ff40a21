//! A conversation that outgrows the model's context.

use crate::support::server::{Answer, Server, delta, finish};
use crate::support::*;

#[test]
fn near_the_limit_a_reply_and_its_results_go_together_and_regions_and_taint_stay() {
    let server = Server::new([
        Answer::calls(&[read("private/a")]),
        Answer::calls(&[read("b"), read("c")]),
        Answer::text("The summary."),
        Answer::calls(&[shell("true")]),
        Answer::text("Done."),
    ]);
    let tables = "[gate]\ndefault = 'allow'\nprivate = ['private/**']\n[[region]]\nname = 'rules'\ntext = 'Be brief.'\n";
    let plugin = probe("p", "", "{ on = 'on-user-message', do = 'untrusted' }");
    let project = Project::new(&(plugin + tables + &server.model("context_tokens = 1000")));
    ["private/a", "b", "c"]
        .iter()
        .zip([2000, 1200, 100])
        .for_each(|(path, size)| project.write(path, "x".repeat(size)));
    let ran = project.tenter(&["run", "Go.", "--json"]).ok();

    assert_eq!(ran.all("compacted")[0]["replaced"], 3);
    assert_has!(server.messages(2)[1]["content"], "Go.", "private/a");
    let after = server.messages(3);
    assert_eq!(after.len(), 5, "results that the model has not read stay");
    assert_has!(after[0]["content"], "Be brief.");
    assert_has!(after[1]["content"], "The summary.");
    assert_eq!(ran.decisions()[3]["effects"][0]["basis"]["by"], "taint");
}

#[test]
fn an_overflow_that_no_summary_can_mend_ends_the_run() {
    for first in [vec![], vec![Answer::calls(&[read("a")])]] {
        let server = Server::new([first, vec![Answer::overflow()]].concat());
        let ran = Project::new(&(server.model("") + ALLOW_ALL))
            .tenter(&["run", "Go.", "--json"])
            .exits(1);
        assert_has!(ran.ending()["error"], "too long");
    }
}

#[test]
fn a_summary_request_meets_before_inference_too() {
    let server = Server::new([
        Answer::calls(&[read("b")]),
        Answer::calls(&[read("a")]),
        Answer::text("The summary."),
    ]);
    let plugin = probe("p", "", "{ on = 'before-inference', when = 'hunter2', do = 'cancel' }");
    let project = Project::new(&(plugin + ALLOW_ALL + &server.model("context_tokens = 100")));
    project.write("a", "hunter2 ".repeat(100));
    project.tenter(&["run", "Go."]).exits(1);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_summary_that_was_cut_off_replaces_nothing() {
    let cut_off = Answer::stream(&[delta(json!({ "content": "The sum" })), finish("length")]);
    let server = Server::new([Answer::calls(&[read("a")]), Answer::overflow(), cut_off]);
    let ran =
        Project::new(&(server.model("") + ALLOW_ALL)).tenter(&["run", "Go.", "--json"]).exits(1);
    assert_has!(ran.ending()["error"], "summary was cut off");
    assert!(ran.all("compacted").is_empty());
}
