//! Stages and regions.

use crate::support::guests::checkout;
use crate::support::server::{Answer, Server};
use crate::support::*;

fn entered(ran: &Ran) -> String {
    ran.all("stage_entered").iter().map(|event| event["stage"].text()).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_example_plans_implements_and_reviews_until_the_model_ends_it() {
    let example =
        std::fs::read_to_string(checkout().join("docs/examples/plan-implement-review.toml"))
            .unwrap();
    let project = Project::new(&example.replace("cargo test", "true"));
    let ran = project.play(&[
        calls(&[write("a", "too early")]),
        says("The plan."),
        calls(&[write("a", "x")]),
        calls(&[shell("true")]),
        says("Written."),
        says("Not yet."),
        says("implement or end"),
        says("`Implement`."),
        says("Mended."),
        says("Good."),
        says("end"),
    ]);
    assert_eq!(entered(&ran), "plan implement review implement review");
    assert_eq!(ran.statuses(), ["refused", "completed", "completed"]);
    assert_eq!(ran.ending()["answer"], "Good.");
}

#[test]
fn max_visits_bounds_a_cycle() {
    let stage = |next: &str| {
        Project::new(&format!("[[stage]]\nname = 'a'\nnext = {next}\nmax_visits = 2\n"))
    };
    let ran = stage("'a'").play(&vec![says("a"); 9]).exits(1);
    assert_eq!(entered(&ran), "a a");
    assert_has!(ran.ending()["error"], "`max_visits`");
    assert_eq!(entered(&stage("['a', 'end']").play(&vec![says("a"); 9]).ok()), "a a");
}

#[test]
fn a_request_holds_the_stages_prompt_then_the_regions() {
    let server = Server::new([Answer::text("Done.")]);
    let tables = "[[stage]]\nname = 'a'\nprompt = 'A.'\n[[stage]]\nname = 'b'\nprompt = 'B.'\n
        [[region]]\nname = 'rules'\nfile = 'my rules.md'\n[[region]]\nname = 'empty'\n";
    let project = Project::new(&(server.model("") + tables));
    project.write("my rules.md", "\u{feff}one\r\ntwo\r\n");
    project.tenter(&["run", "Go."]).ok();
    assert_eq!(server.messages(0)[0]["content"], "A.\n\n<rules>\none\ntwo\n</rules>");
    assert_has!(server.messages(1)[0]["content"], "B.\n\n<rules>");
    assert_eq!(server.messages(1).last().unwrap()["role"], "user");
}

#[test]
fn a_mistake_in_them_names_its_cause() {
    for (config, words) in [
        ("[[stage]]\nname = 'plan'\nnext = 'paln'", "did you mean `plan`?"),
        ("[[stage]]\nname = 'a'\nnext = []", "names nothing"),
        ("[[stage]]\nname = 'a'\nnext = 1", "a stage's name"),
        ("[[stage]]\nname = 'end'", "is taken"),
        ("[[stage]]\nname = 'a'\n[[stage]]\nname = 'a'", "is taken"),
        ("[[region]]\nname = 'system'", "is taken"),
        ("[[region]]\nname = 'a'\ntext = ''\nfile = 'b'", "not both"),
        ("[[region]]\nname = 'a'\nfile = 'b'", "cannot be read"),
        ("[[region]]\nname = 'a'\ntext = '12345'\nmax_tokens = 1", "about 2 tokens"),
        ("[agent]\nmax_cost = 1", "nothing has a price"),
        ("[agent]\ncompact_at = 80", "from 0.1 to 1"),
    ] {
        assert_has!(Project::new(config).tenter(&["check"]).exits(2).stderr, words);
    }
}

#[test]
fn a_reply_that_was_shown_is_kept_when_what_follows_it_fails() {
    let project = Project::new(&probe("p", "", "{ on = 'on-stage-exit', do = 'cancel' }"));
    project.play(&[says("The plan.")]).exits(1);
    assert_eq!(project.journal().all("replied")[0]["parts"][0]["text"], "The plan.");
}
