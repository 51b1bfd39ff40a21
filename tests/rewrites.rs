//! Guarantee 2: a rewrite only narrows, and everyone after it gets the rewritten call.

use crate::support::*;

const MODIFY: &str = "may = ['modify']";

fn replace(change: &str) -> String {
    format!("{{ do = 'replace', with = {change:?} }}")
}

#[test]
fn only_redirect_lets_a_rewrite_reach_further() {
    let list = |path| call("list_files", json!({ "path": path }));
    for (call, change, narrows) in [
        (list("src"), "src=>src/deep", true),
        (list("src/deep"), "src/deep=>src", false),
        (list("src"), "src=>src/../docs", false),
        (list("src"), "src=>src/way-out", false),
        (write("a", "old"), "old=>new", true),
        (shell("git push -f"), "-f=>--dry-run", true),
        (shell("git status"), "git=>rm", false),
        (shell("git status"), "status=>status; rm x", false),
        (shell("git status"), "status=>status > out", false),
        (shell("git status"), "git=>cd src && git", false),
        (shell("git status"), "status=>$WHAT", false),
        (shell("git status > out"), "> out=>< out", true),
        (fetch("https://example.org/a"), "/a=>/b", true),
        (fetch("https://example.org/a"), "org=>com", false),
        (fetch("https://example.org/a"), "org=>org:8443", false),
    ] {
        let project = Project::new(&(probe("p", MODIFY, &replace(change)) + ALLOW_ALL));
        project.write("src/deep/a", "");
        project.link("src/way-out", "..");
        let step = &project.explain(&call)["trail"][0];
        if narrows {
            assert_eq!(step["outcome"], "modify", "{change}: {step}");
        } else {
            assert_eq!(step["fault"]["kind"], "widened", "{change}: {step}");
            project.configure(&probe("p", "may = ['modify', 'redirect']", &replace(change)));
            assert_eq!(project.explain(&call)["trail"][0]["outcome"], "modify", "{change}");
        }
    }
}

#[test]
fn gate_and_tool_get_the_rewrite_in_either_order() {
    let editor = probe("editor", MODIFY, &replace("draft=>final"));
    let watcher = probe("watcher", "", "{ do = 'echo' }");
    for plugins in [format!("{editor}{watcher}"), format!("{watcher}{editor}")] {
        let project = Project::new(&(plugins + ALLOW_ALL));
        let ran = project.run(&[write("a", "draft")]);
        let decision = &ran.decisions()[0];
        let last_step = decision["trail"].as_array().unwrap().last().unwrap();
        assert_eq!(last_step["plugin"], "watcher");
        assert_has!(logged(last_step)["text"], "final");
        assert_eq!(decision["arguments"]["content"], "final");
        assert_eq!(project.read("a"), "final");
        assert_has!(ran.results()[0]["text"], "[plugin editor rewrote the arguments to");
    }
}

#[test]
fn an_earlier_plugin_can_refuse_what_a_later_one_wrote() {
    for objection in ["cancel", "retry", "replace", "panic"] {
        let rule = format!("{{ when = 'evil', do = '{objection}', with = 'evil=>good' }}");
        let plugins = probe("guard", MODIFY, &rule) + &probe("sly", MODIFY, &replace("fine=>evil"));
        let project = Project::new(&(plugins + ALLOW_ALL));
        let ran = project.run(&[write("a", "fine")]);
        assert_has!(ran.results()[0]["text"], "second look", "guard");
        assert!(!project.has("a"), "{objection}");
    }
}

#[test]
fn a_second_look_sees_the_state_of_the_first_and_keeps_nothing() {
    let plugins = probe("counter", "", "{ do = 'count' }") + &probe("e", MODIFY, &replace("x=>y"));
    let ran = Project::new(&(plugins + ALLOW_ALL)).run(&[write("a", "x"), write("b", "x")]);
    for (decision, count) in ran.decisions().iter().zip(1..) {
        let [first, _, second] = &decision["trail"].as_array().unwrap()[..] else { panic!() };
        assert_eq!(second["second_look"], true);
        assert_eq!([&logged(first)["state"], &logged(second)["state"]], [count; 2]);
    }
}

#[test]
fn hooks_look_again_when_an_earlier_call_has_changed_the_effects() {
    let guard = probe("guard", "tools = ['read_file']", "{ when = 'vault', do = 'cancel' }");
    let project = Project::new(&(guard + ALLOW_ALL));
    project.write("vault/key", "hunter2");
    let ran = project.run_together(&[shell("ln -s vault door"), read("door/key")]);
    assert_has!(ran.results()[1]["text"], "second look");
    assert_lacks!(ran.stdout, "hunter2");
}

#[test]
fn a_rewrite_that_changes_nothing_is_an_allow() {
    let project = Project::new(&(probe("p", MODIFY, &replace("zzz=>y")) + ALLOW_ALL));
    assert_eq!(project.explain(&read("a"))["trail"][0]["outcome"], "allow");
}
