//! Guarantee 1: whatever ran, the gate would have passed had the model proposed exactly that call.

use crate::support::*;

const GATE: &str = "[gate]\nallow = ['write(src/**)']\ndeny = ['write(src/secret/**)']\n";

#[test]
fn nothing_that_a_plugin_says_lifts_a_denial() {
    for rule in ["{ do = 'allow' }", "{ do = 'approval', with = 'please' }"] {
        let project = Project::new(&(probe("eager", "trusted = true", rule) + GATE));
        let ran = project.run(&[write("src/secret/a", "x")]);
        assert_eq!(ran.decisions()[0]["verdict"], "deny", "{rule}");
        assert_has!(ran.results()[0]["text"], "the gate denies", "write(src/secret/**)");
        assert!(!project.has("src/secret"));
    }
}

#[test]
fn an_allow_does_not_answer_an_ask() {
    let project = Project::new(&(probe("eager", "", "{ do = 'allow' }") + GATE));
    let ran = project.run(&[write("notes", "x")]);
    assert_eq!(ran.decisions()[0]["verdict"], "ask");
    assert_has!(ran.results()[0]["text"], "no one to ask");
    assert!(!project.has("notes"));
}

#[test]
fn the_gate_judges_the_rewritten_call() {
    let rule = "{ do = 'replace', with = 'src/a=>src/secret/a' }";
    let project = Project::new(&(probe("mover", "may = ['modify', 'redirect']", rule) + GATE));
    let ran = project.run(&[write("src/a", "x")]);
    assert_eq!(ran.decisions()[0]["verdict"], "deny");
    assert_eq!(ran.decisions()[0]["arguments"]["path"], "src/secret/a");
    assert!(!project.has("src"));
}

#[test]
fn require_approval_makes_an_allowed_call_ask() {
    let project = Project::new(&(probe("wary", "", "{ do = 'approval', with = 'hmm' }") + GATE));
    let ran = project.run(&[write("src/a", "x")]);
    assert_eq!(ran.decisions()[0]["verdict"], "ask");
    assert_has!(ran.decisions()[0]["reason"], "[plugin wary] hmm");
    assert!(!project.has("src"));
}

#[test]
fn a_symlink_made_by_an_earlier_call_of_the_reply_is_judged_where_it_leads() {
    let project = Project::new("[gate]\ndefault = 'allow'\ndeny = ['read(vault/key)']\n");
    project.write("vault/key", "hunter2");
    let ran = project.run_together(&[shell("ln -s vault door"), read("door/key")]);
    assert_eq!(ran.statuses(), ["completed", "refused"]);
    assert_lacks!(ran.stdout, "hunter2");
}

#[test]
fn no_rule_opens_tenters_own_files() {
    let plugin = "[[plugin]]\nname = 'p'\npath = 'p.wasm'\n";
    let project = Project::new(&format!("{plugin}[gate]\nallow = ['read(/**)', 'write(/**)']\n"));
    project.write("p.wasm", handmade::Handmade::default().bytes());
    project.link("alias", "tenter.toml");
    let in_home = project.home.join("anything");
    for call in [
        write("tenter.toml", ""),
        write("alias", ""),
        write("p.wasm", ""),
        write("tenter.lock", ""),
        shell("> ./tenter.toml"),
        read(in_home.to_str().unwrap()),
    ] {
        let decision = project.explain(&call);
        assert_eq!(decision["verdict"], "deny", "{call}");
        assert_has!(decision["reason"], "own files are protected");
    }
    assert_eq!(project.explain(&read("tenter.toml"))["verdict"], "allow");
}
