//! `tenter run` with a person at the terminal.

use crate::support::*;

const ASKS: &str = "[y]es";

fn start(project: &Project, calls: &[Value]) -> Terminal {
    project.script(&[json!({ "calls": calls })]);
    Terminal::start(project.command(&["run", "Go."]))
}

#[test]
fn the_prompt_shows_the_final_call_in_either_order() {
    let editor = probe("editor", "may = ['modify']", "{ do = 'replace', with = 'draft=>final' }");
    let wary = probe("wary", "", "{ do = 'approval', with = 'look first' }");
    for plugins in [format!("{editor}{wary}"), format!("{wary}{editor}")] {
        let project = Project::new(&(plugins + ALLOW_ALL));
        let mut terminal = start(&project, &[write("a", "draft")]);
        assert_has!(terminal.expect("Run this"), "look first");
        assert_has!(terminal.expect(ASKS), "final", "write(a)");
        assert!(!project.has("a"));
        terminal.type_line("y");
        terminal.exits(0);
        assert_eq!(project.read("a"), "final");
    }
}

#[test]
fn a_no_reaches_the_model_and_only_a_yes_is_a_yes() {
    let project = Project::new("");
    let mut terminal = start(&project, &[write("a", "x")]);
    for line in ["", "yeah no", "n use the docs folder"] {
        terminal.expect(ASKS);
        terminal.type_line(line);
    }
    assert_has!(terminal.exits(0), "the user said no: use the docs folder");
    assert!(!project.has("a"));
}

#[test]
fn a_denied_call_never_prompts() {
    let plugin = probe("p", "", "{ do = 'approval' }");
    let project = Project::new(&(plugin + "[gate]\ndefault = 'deny'\n"));
    assert_lacks!(start(&project, &[write("a", "x")]).exits(0), ASKS);
}

#[test]
fn no_answer_in_time_refuses() {
    let project = Project::new("[gate]\nask_timeout_ms = 50\n");
    assert_has!(start(&project, &[write("a", "x")]).exits(0), "no one answered in time");
    assert!(!project.has("a"));
}

#[test]
fn a_yes_does_not_cover_a_path_that_moved_meanwhile() {
    let project = Project::new("");
    let mut terminal = start(&project, &[write("a", "x")]);
    terminal.expect(ASKS);
    project.link("a", "elsewhere");
    terminal.type_line("y");
    assert_has!(terminal.exits(0), "changed while");
    assert!(!project.has("elsewhere"));
}

#[test]
fn a_yes_does_not_cover_a_branch_that_changed_meanwhile() {
    let project = Project::new(&probe("p", "", ""));
    let mut terminal = start(&project, &[shell("git push")]);
    terminal.expect(ASKS);
    project.write(".git/HEAD", "ref: refs/heads/main\n");
    terminal.type_line("y");
    assert_has!(terminal.exits(0), "changed while");
}

#[test]
fn ctrl_c_ends_the_command_and_gives_each_call_a_result() {
    let project = Project::new(ALLOW_ALL);
    project.write("slow", "sleep 400 & echo $! > pid.new; mv pid.new pid; wait");
    let terminal = start(&project, &[shell("chmod +x slow && ./slow"), write("a", "x")]);
    wait_until("the command has started", || project.has("pid"));
    terminal.interrupt();
    assert_has!(terminal.exits(130), "may have had effects", "Not started");
    wait_until("its child has ended", || !is_alive(&project.read("pid")));
    assert!(!project.has("a"));
}

#[test]
fn ctrl_c_ends_a_prompt() {
    let project = Project::new("");
    let mut terminal = start(&project, &[write("a", "x")]);
    terminal.expect(ASKS);
    terminal.interrupt();
    assert_has!(terminal.exits(130), "Not started");
}

#[test]
fn text_from_a_model_a_plugin_or_a_file_stays_text() {
    const HOSTILE: &str = "\u{1b}[2J\u{9b}2J\u{202e}";
    let with = r#"with = "\u001b[2J\u009b2J\u202e""#;
    let rules = format!("{{ do = 'log', {with} }}, {{ do = 'approval', {with} }}");
    let project = Project::new(&(probe("p", "", &rules) + ALLOW_ALL));
    project.write(HOSTILE, HOSTILE);
    project
        .script(&[json!({ "text": HOSTILE, "calls": [call(HOSTILE, json!({})), read(HOSTILE)] })]);
    let mut terminal = Terminal::start(project.command(&["run", "Go."]));
    terminal.expect(ASKS);
    terminal.type_line("y");
    let screen = terminal.exits(0);
    assert_has!(screen, r"\u{1b}[2J\u{9b}2J\u{202e}");
    assert_lacks!(screen, "\u{1b}[2J", "\u{9b}", "\u{202e}");
}

#[test]
fn the_rest_of_a_half_typed_line_is_not_an_answer() {
    let project = Project::new("[gate]\nallow = ['execute(./wait)']\n");
    project.write("wait", "until [ -e go ]; do sleep 0.01; done");
    assert!(project.program("chmod").args(["+x", "wait"]).status().unwrap().success());
    let mut terminal = start(&project, &[shell("./wait"), write("a", "x")]);
    terminal.type_part("be war");
    terminal.expect("be war");
    project.write("go", "");
    terminal.expect("finish your line");
    terminal.type_line("y");
    terminal.expect(ASKS);
    terminal.type_line("n");
    assert_has!(terminal.exits(0), "> be wary");
    assert!(!project.has("a"));
}

#[test]
fn the_prompt_shows_what_a_write_and_a_rewrite_change() {
    let editor = probe("editor", "may = ['modify']", "{ do = 'replace', with = 'draft=>final' }");
    let project = Project::new(&editor);
    project.write("a", "same\nold\n");
    let mut terminal = start(&project, &[write("a", "same\ndraft\u{7}\n")]);
    terminal.expect("Run this");
    let prompt = terminal.expect("message for the model");
    assert_has!(
        prompt,
        "  same\n    - old\n    + final\\u{7}\n",
        "a plugin rewrote `content`",
        "- draft"
    );
    assert_lacks!(prompt, "[a]lways");
}

#[test]
fn always_covers_the_same_effects_through_a_resume_and_no_others() {
    let project = Project::new("");
    let rounds = [
        calls(&[write("a", "1"), write("a", "2"), write("b", "3")]),
        says("Done."),
        calls(&[write("a", "4")]),
    ];
    project.script(&rounds);
    let mut terminal = Terminal::start(project.command(&["run", "Go."]));
    terminal.expect("[a]lways");
    terminal.type_line("a");
    assert_has!(terminal.expect(ASKS), "allowed it for this run", "write(b)");
    terminal.type_line("n");
    terminal.exits(0);
    assert_eq!(project.read("a"), "2");
    project.resume(&["More."]).ok();
    assert_eq!(project.read("a"), "4");
}
