//! How `tenter log` and `tenter report` show calls, above all those of other agents.

use crate::agents::{bash, hook};
use crate::support::*;

const RULES: &str =
    "[gate]\ndefault = 'allow'\nask = ['execute(git push *)']\ndeny = ['execute(shutdown *)']\n";
const PASSES: &str = "git status";
const ASKS: &str = "git push origin";
const DENIED: &str = "shutdown now";
/// The gate asks about shell that it cannot follow. An agent that cannot ask is left to decide.
const UNKNOWN: &str = "$EDITOR notes";

fn session(agent: &str, commands: &[&str]) -> Project {
    let project = Project::new(RULES);
    for command in commands {
        hook(&project, agent, "PreToolUse", bash(agent, command));
    }
    project
}

/// The commands whose decisions `log --verdict` lists.
fn listed(project: &Project, verdict: &str) -> Vec<String> {
    let decisions = project.bare(&["log", "--verdict", verdict, "--json"]).ok().decisions();
    decisions.iter().map(|decision| decision["arguments"]["command"].text().to_owned()).collect()
}

/// The lines of `log RUN` that are not blank, with each run of spaces made one.
fn transcript(project: &Project) -> Vec<String> {
    let shown = project.bare(&["log", &project.run_id()]).ok().stdout;
    let lines = shown.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect()
}

#[test]
fn calls_that_never_get_a_result_are_all_shown() {
    for agent in ["claude", "codex", "gemini"] {
        let project = Project::new(RULES);
        for word in ["one", "two", "three"] {
            let mut call = bash(agent, &format!("echo {word}"));
            // Gemini CLI sends no id, so all of its calls have the same one.
            if agent != "gemini" {
                call["tool_use_id"] = word.into();
            }
            hook(&project, agent, "PreToolUse", call);
        }
        let lines = transcript(&project);
        assert_eq!(lines.len(), 6, "{agent}: {lines:#?}");
        for (rows, word) in lines.chunks(2).zip(["one", "two", "three"]) {
            assert_eq!(rows[0], format!("▸ shell echo {word}"));
            assert_has!(rows[1], "gate allow");
        }
    }
}

#[test]
fn a_late_result_is_shown_under_its_own_call() {
    let project = Project::new(RULES);
    let call = |id: &str| {
        let mut call = bash("claude", &format!("echo {id}"));
        call["tool_use_id"] = id.into();
        call
    };
    hook(&project, "claude", "PreToolUse", call("one"));
    hook(&project, "claude", "PreToolUse", call("two"));
    let mut finished = call("one");
    finished["tool_response"] = "the first output".into();
    hook(&project, "claude", "PostToolUse", finished);
    assert_eq!(transcript(&project)[4..], ["▸ shell echo one", "result ok", "│ the first output"]);
}

#[test]
fn verdict_filters_follow_what_the_agent_was_told() {
    for agent in ["codex", "gemini"] {
        let project = session(agent, &[PASSES, ASKS, UNKNOWN, DENIED]);
        assert_eq!(listed(&project, "deny"), [ASKS, DENIED], "{agent}");
        assert_eq!(listed(&project, "ask"), [ASKS], "{agent}");
        assert_eq!(listed(&project, "ALLOW"), [PASSES, UNKNOWN], "{agent}");
        let refused = project.bare(&["log", "--verdict", "deny", "--json"]).ok();
        assert_eq!(refused.statuses(), ["refused", "refused"]);
    }
    let project = session("claude", &[PASSES, ASKS, UNKNOWN, DENIED]);
    assert_eq!(listed(&project, "deny"), [DENIED]);
    assert_eq!(listed(&project, "ask"), [ASKS, UNKNOWN]);
    assert_eq!(listed(&project, "allow"), [PASSES]);
}

#[test]
fn calls_are_picked_by_the_short_names_that_people_type() {
    let project = session("claude", &[PASSES, ASKS, UNKNOWN, DENIED]);
    hook(&project, "codex", "PreToolUse", bash("codex", "git push upstream"));
    for (flags, wanted) in [
        (&["--rule", "execute(git push *)"][..], &[ASKS, "git push upstream"][..]),
        (&["--rule", "ask execute(git push *)", "--agent", "claude"], &[ASKS]),
        (&["--rule", "deny execute(git push *)"], &[]),
        (&["--outcome", "REFUSED", "--project", "."], &[DENIED, "git push upstream"]),
        (&["--outcome", "refused", "--verdict", "ask"], &["git push upstream"]),
        (&["--outcome", "refused", "--outcome", "passed"], &[PASSES]),
        (&["--reason", "unknown"], &[UNKNOWN]),
        (&["--project", ".."], &[]),
        (&["--day", "2020-01-31"], &[]),
    ] {
        let decisions = project.bare(&[&["log", "--json"], flags].concat()).ok().decisions();
        let commands: Vec<&str> =
            decisions.iter().map(|it| it["arguments"]["command"].text()).collect();
        assert_eq!(commands, wanted, "{flags:?}");
    }
    assert_has!(project.bare(&["log", "--day", "monday"]).exits(2).stderr, "write a date");
}

#[test]
fn a_call_that_nobody_could_approve_is_listed_as_asked_and_as_refused() {
    let project = Project::new(RULES);
    project.run(&[shell("true"), shell(ASKS)]);
    assert_eq!(listed(&project, "deny"), [ASKS]);
    assert_eq!(listed(&project, "ask"), [ASKS]);
    assert_eq!(listed(&project, "allow"), ["true"]);
}

#[test]
fn verdict_filters_read_a_journal_that_does_not_say_what_was_told() {
    let project = session("codex", &[PASSES, ASKS, UNKNOWN, DENIED]);
    project.sql("UPDATE events SET body = json_remove(body, '$.told', '$.grounds', '$.cause')");
    assert_lacks!(project.journal().stdout, "\"told\"");
    assert_eq!(listed(&project, "deny"), [ASKS, DENIED]);
    assert_eq!(listed(&project, "ask"), [ASKS]);
    assert_eq!(listed(&project, "allow"), [PASSES, UNKNOWN]);
}

#[test]
fn the_gates_verdict_and_what_was_told_are_both_shown_when_they_differ() {
    let project = session("codex", &[PASSES, ASKS, UNKNOWN, DENIED]);
    let verdicts: Vec<String> = transcript(&project)
        .iter()
        .filter(|line| line.starts_with("gate ") || line.starts_with("told "))
        .map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(
        verdicts,
        ["gate allow", "gate ask", "told deny", "gate ask", "told allow", "gate deny"]
    );
    assert_has!(project.bare(&["log", "--verdict", "ask"]).ok().stdout, "ask (told deny)");

    project.bare(&["report", &project.run_id(), "--out", "page.html"]).ok();
    let page = project.read("page.html");
    assert_eq!(page.matches("<b>verdict</b>").count(), 4);
    assert_eq!(page.matches("<b>told</b>").count(), 2);
    assert_has!(page, "was told to refuse the call", "was left to decide");
}

#[test]
fn a_result_that_the_agent_could_not_replace_is_marked() {
    let project = Project::new(&format!("{REDACT}{ALLOW_ALL}"));
    let mut failed = bash("claude", "make");
    failed["error"] = "No rule to make the target.".into();
    hook(&project, "claude", "PostToolUseFailure", failed.clone());
    assert_lacks!(transcript(&project).concat(), "the model saw the original");

    failed["error"] = "DB_PASSWORD=hunter2hunter2".into();
    hook(&project, "claude", "PostToolUseFailure", failed);
    assert_has!(transcript(&project).concat(), "the model saw the original");
    project.bare(&["report", &project.run_id(), "--out", "page.html"]).ok();
    assert_has!(project.read("page.html"), "the model saw the original");
}

/// The log lines that `log RUN` shows of a plugin that prints `count` lines and then does `ending`.
fn shown_log(count: usize, ending: &str) -> Vec<String> {
    let printed: String = (1..=count).map(|number| format!("line {number}\\n")).collect();
    let rules = format!("{{ do = 'print', with = \"{printed}\" }}, {{ do = '{ending}' }}");
    let project = Project::new(&(probe("p", "hooks = ['on-tool-call']", &rules) + ALLOW_ALL));
    hook(&project, "claude", "PreToolUse", bash("claude", PASSES));
    let lines = transcript(&project);
    let quoted = lines.iter().filter_map(|line| line.strip_prefix("│ "));
    quoted.map(|line| line.trim_start_matches("stderr: ").to_owned()).collect()
}

fn numbered(numbers: std::ops::RangeInclusive<usize>) -> Vec<String> {
    numbers.map(|number| format!("line {number}")).collect()
}

#[test]
fn a_many_line_error_keeps_its_message_and_each_cut_is_marked() {
    let mark = |count: usize| vec![format!("… {count} lines left out …")];
    assert_eq!(shown_log(30, "exit"), numbered(1..=30));
    assert_eq!(shown_log(130, "exit"), [numbered(1..=50), mark(30), numbered(81..=130)].concat());
    assert_eq!(shown_log(8, "allow"), numbered(1..=8));
    assert_eq!(shown_log(30, "allow"), [numbered(1..=4), mark(22), numbered(27..=30)].concat());
}

#[test]
fn a_models_empty_answer_is_pointed_out() {
    for (answer, is_pointed_out) in [(" ", true), ("Done.", false)] {
        let project = Project::new(RULES);
        project.play(&[says(answer)]).ok();
        let notice = "the model's answer was empty".to_owned();
        assert_eq!(transcript(&project).contains(&notice), is_pointed_out, "{answer:?}");
    }
}
