//! What each outcome and mode does to a call, with guarantees 6 and 7.

use crate::support::server::{Answer, Server};
use crate::support::*;

#[test]
fn every_call_gets_one_result_in_order() {
    let rules = "{ when = 'veto', do = 'cancel' }, { when = 'boom', do = 'panic' }";
    let gate = "[gate]\ndefault = 'allow'\ndeny = ['write(denied)']\nask = ['write(asked)']\n";
    let project =
        Project::new(&(probe("p", "", rules) + gate + "[agent]\nmax_calls_per_reply = 9\n"));
    let ran = project.run_together(&[
        write("a", "x"),
        write("veto", "x"),
        write("boom", "x"),
        write("denied", "x"),
        write("asked", "x"),
        call("wirte_file", json!({})),
        call("write_file", json!("{broken")),
        read("missing"),
        read("a"),
        write("one-too-many", "x"),
    ]);
    let ids =
        |events: Vec<Value>| events.iter().map(|event| event["id"].clone()).collect::<Vec<_>>();
    assert_eq!(ids(ran.results()), ids(ran.all("tool_proposed")));
    let ends = "completed refused refused refused refused refused refused failed completed refused";
    assert_eq!(ran.statuses().join(" "), ends);
    assert_has!(ran.results()[5]["text"], "did you mean `write_file`");
}

#[test]
fn a_veto_ends_the_chain() {
    let plugins = probe("a", "", "{ do = 'cancel', with = 'not today' }") + &probe("b", "", "");
    let ran = Project::new(&(plugins + ALLOW_ALL)).run(&[read("a")]);
    assert_eq!(ran.decisions()[0]["trail"].as_array().unwrap().len(), 1);
    assert_has!(ran.results()[0]["text"], "[plugin a] not today");
}

#[test]
fn a_retry_holds_back_the_whole_reply() {
    let rule = "{ when = 'second', do = 'retry', with = 'think again' }";
    let project = Project::new(&(probe("p", "", rule) + ALLOW_ALL));
    let ran = project.run_together(&[write("first", ""), write("second", ""), write("third", "")]);
    assert_eq!(ran.statuses(), ["refused"; 3]);
    assert_has!(ran.results()[1]["text"], "[plugin p] think again");
    assert!(!project.has("first") && !project.has("third"));
}

#[test]
fn a_fourth_retry_in_a_row_is_a_fault_and_a_pass_resets_the_count() {
    let project = Project::new(
        &(probe("p", "", "{ when = 'bad', do = 'retry' }, { when = 'veto', do = 'cancel' }")
            + ALLOW_ALL),
    );
    let paths = ["bad1", "bad2", "good", "bad3", "bad4", "bad5", "veto", "bad6"];
    let decisions = project.run(&paths.map(read)).decisions();
    let said: Vec<_> = decisions.iter().map(|decision| &decision["trail"][0]["outcome"]).collect();
    assert_eq!(said, ["retry", "retry", "allow", "retry", "retry", "retry", "cancel", "fault"]);
    assert_eq!(decisions[7]["trail"][0]["fault"]["kind"], "too_many_retries");
}

#[test]
fn a_monitored_plugin_is_recorded_and_changes_nothing() {
    for (action, outcome) in
        [("cancel", "cancel"), ("retry", "retry"), ("replace", "modify"), ("spin", "fault")]
    {
        let rules = format!("{{ do = 'approval' }}, {{ do = '{action}', with = 'old=>new' }}");
        let plugin = probe("p", "mode = 'monitor'\nmay = ['modify']", &rules);
        let project = Project::new(&(plugin + ALLOW_ALL));
        let ran = project.run(&[write("a", "old")]);
        assert_eq!(ran.decisions()[0]["trail"][0]["outcome"], outcome);
        assert_eq!(project.read("a"), "old");
    }
}

#[test]
fn in_confirm_mode_only_a_rewritten_call_asks() {
    let plugin =
        probe("p", "mode = 'confirm'\nmay = ['modify']", "{ do = 'replace', with = 'old=>new' }");
    let project = Project::new(&(plugin + ALLOW_ALL));
    assert_eq!(project.explain(&write("a", "old"))["verdict"], "ask");
    assert_eq!(project.explain(&write("a", "other"))["verdict"], "allow");
}

#[test]
fn filters_choose_where_a_plugin_is_asked() {
    let veto = "{ do = 'cancel' }";
    let plugins =
        probe("a", "tools = ['shell']", veto) + &probe("b", "hooks = ['on-tool-result']", veto);
    let ran = Project::new(&(plugins + ALLOW_ALL)).run(&[shell("true"), write("a", "")]);
    assert_eq!(ran.statuses(), ["refused", "completed"]);
}

#[test]
fn the_model_reads_a_plugins_words_under_its_name_and_never_its_log() {
    let server = Server::new([Answer::calls(&[read("a")]), Answer::text("Done.")]);
    let rules = "{ do = 'note', with = 'mind the gap' }, { do = 'log', with = 'for people' },
        { on = 'on-tool-result', do = 'replace', with = 'hunter2=>***' }";
    let project =
        Project::new(&(probe("p", "may = ['modify']", rules) + ALLOW_ALL + &server.model("")));
    project.write("a", "it is hunter2");
    let ran = project.tenter(&["run", "Go.", "--json"]).ok();
    let sent = server.requests()[1].body.to_string();
    assert_has!(sent, r"[plugin p rewrote this result]\nit is ***", "[plugin p] mind the gap");
    assert_lacks!(sent, "hunter2", "for people");
    assert_lacks!(ran.stdout, "hunter2");
}

#[test]
fn an_untrusted_plugins_words_raise_taint_for_good() {
    let gate = "[gate]\ndefault = 'allow'\nprivate = ['customers/**']\n";
    for (settings, act, tainted) in [
        ("", "do = 'allow'", false),
        ("", "do = 'log'", false),
        ("", "do = 'panic'", false),
        ("", "do = 'cancel'", true),
        ("", "do = 'retry'", true),
        ("", "do = 'note'", true),
        ("may = ['modify']", "do = 'replace', with = 'trigger=>other'", true),
        ("may = ['modify']", "on = 'on-tool-result', do = 'modify'", true),
        ("trusted = true", "do = 'cancel'", false),
        ("trusted = true", "do = 'untrusted'", true),
        ("mode = 'monitor'", "do = 'note'", false),
    ] {
        let settings = format!("{settings}\ntools = ['write_file']");
        let project = Project::new(&(probe("p", &settings, &format!("{{ {act} }}")) + gate));
        project.write("customers/a", "");
        let calls =
            [write("a", "trigger"), shell("true"), read("customers/a"), read("a"), shell("true")];
        let decisions = project.run(&calls).decisions();
        assert_eq!(decisions[1]["verdict"], "allow", "{act}: one flag is not enough");
        assert_eq!(
            decisions[4]["effects"][0]["basis"]["by"] == "taint",
            tainted,
            "{settings} {act}"
        );
    }
}

#[test]
fn a_hook_is_shown_effects_spans_and_the_branch() {
    let rules = "{ do = 'echo' }, { on = 'on-tool-result', do = 'echo' }";
    let project = Project::new(&(probe("p", "", rules) + ALLOW_ALL));
    project.write(".git/HEAD", "ref: refs/heads/topic\n");
    let ran = project.run(&[shell("expr 'é' = e > out")]);
    let seen = logged(&ran.decisions()[0]["trail"][0]);
    assert_eq!(seen["run_id"], ran.events()[0]["run_id"]);
    assert_eq!(seen["metadata"]["git_branch"], "topic");
    assert_has!(seen["extra"]["effects"].to_string(), r#"Write(\"out\")"#, "Execute");
    assert_has!(seen["extra"]["metadata"]["spans"].to_string(), "[[0,4],[5,9],[10,11],[12,13]]");
    let seen = logged(&ran.results()[0]["trail"][0]);
    assert_eq!(seen["extra"]["failed"], true);
    assert_eq!(seen["extra"]["metadata"]["exit_code"], 1);
}

#[test]
fn a_result_is_cut_before_and_after_the_hooks() {
    let plugin = probe("p", "", "{ on = 'on-tool-result', do = 'echo' }");
    let project =
        Project::new(&(plugin + ALLOW_ALL + "[engine]\nhook_result_kib = 4\nresult_kib = 1\n"));
    project.write("a", "x".repeat(10_000));
    let result = &project.run(&[read("a")]).results()[0];
    let seen = logged(&result["trail"][0]);
    assert_eq!((seen["text"].text().len(), result["text"].text().len()), (4096, 1024));
    assert_eq!(seen["extra"]["metadata"]["cut"], true);
}

#[test]
fn a_tool_outside_the_stage_is_hidden_and_refused() {
    let server = Server::new([Answer::calls(&[write("a", "")]), Answer::text("Done.")]);
    let stage = "[[stage]]\nname = 'look'\nprompt = 'Only look.'\ntools = ['read_file']\n";
    let project = Project::new(&(server.model("") + stage + ALLOW_ALL));
    assert_eq!(project.tenter(&["run", "Go.", "--json"]).ok().statuses(), ["refused"]);
    assert_lacks!(server.requests()[0].body.to_string(), "write_file");
    assert_eq!(server.messages(0)[0], json!({ "role": "system", "content": "Only look." }));
}

#[test]
fn an_earlier_plugins_log_does_not_give_away_what_a_later_one_took_out() {
    let watcher = probe("watcher", "mode = 'monitor'", "{ on = 'on-tool-result', do = 'echo' }");
    for action in ["replace", "cancel", "panic"] {
        let rule = format!("{{ on = 'on-tool-result', do = '{action}', with = 'hunter=>*' }}");
        let project =
            Project::new(&(watcher.clone() + &probe("p", "may = ['modify']", &rule) + ALLOW_ALL));
        project.write("a", "hunter2");
        assert_lacks!(project.run(&[read("a")]).stdout, "hunter2");
    }
}
