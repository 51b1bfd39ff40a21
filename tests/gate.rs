//! The gate's verdict on real calls in a real workspace.

use tenter_engine::{Proposal, RunOptions};

use crate::support::guests::{TENTER, checkout};
use crate::support::library::Embedded;
use crate::support::*;

const RULES: &str = include_str!("data/gate/tenter.toml");

fn workspace(config: &str) -> Project {
    let project = Project::new(config);
    let files = "README.md .env .env.sample .git/config app/.env app/config.txt build/.keep src/main.rs \
        src/lib.rs src/app.environment.ts src/generated/api.rs ../outside/secret.txt";
    files.split_whitespace().for_each(|path| project.write(path, "x"));
    project.link("notes.txt", ".env");
    project.link("src/out", "../../outside");
    project
}

/// Each line is a verdict and a command, in which `⏎` is a line end.
async fn check(project: &Project, lines: &str) {
    let run = Embedded::new(project).await.engine.start(RunOptions::default());
    let mut wrong = Vec::new();
    for (want, command) in lines.lines().filter_map(|line| line.trim().split_once(' ')) {
        let arguments = json!({ "command": command.trim().replace('⏎', "\n") }).to_string();
        let judgement = run.judge(Proposal::parse("1", "shell", &arguments)).await;
        let decision = judgement.decision();
        if decision.verdict.to_string() != want {
            wrong.push(format!(
                "{command}\n    wanted {want}, got {}: {}",
                decision.verdict, decision.reason
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_sample_cases() {
    let project = workspace(RULES);
    for line in include_str!("data/gate/cases.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let decision = project.explain(&case);
        assert!(
            case["verdict"].text().split('|').any(|want| decision["verdict"] == want),
            "{case}\n{}",
            decision["reason"]
        );
    }
}

#[tokio::test]
async fn other_spellings() {
    check(&workspace(RULES), include_str!("data/gate/spellings.txt")).await;
}

#[tokio::test]
async fn the_starter_policy_does_not_nag_and_guards_what_matters() {
    let project = workspace("");
    std::fs::remove_file(project.path("tenter.toml")).unwrap();
    Ran::of(project.program(TENTER).arg("init")).ok();
    assert_eq!(project.tenter(&["check", "--json"]).ok().json()["warnings"], json!([]));
    check(&project, include_str!("data/gate/starter.txt")).await;
}

#[tokio::test]
async fn the_rule_references_examples_hold() {
    let page = std::fs::read_to_string(checkout().join("docs/rules.md")).unwrap();
    let blocks = |language: &str| -> Vec<&str> {
        page.split("```").filter_map(|block| block.strip_prefix(language)).collect()
    };
    let examples = blocks("text\n").concat();
    assert!(examples.lines().count() > 20);
    check(&workspace(blocks("toml\n")[0]), &examples).await;
}

#[test]
fn a_workspace_reached_through_a_symlink_is_the_same_workspace() {
    let project = workspace(RULES);
    project.link("../alias", &project.root);
    for (path, want) in [("README.md", "allow"), (".env", "deny")] {
        let arguments = json!({ "path": project.path("../alias").join(path) }).to_string();
        let mut explain = project.command(&["explain", "read_file", &arguments, "--json"]);
        assert_eq!(
            Ran::of(explain.current_dir(project.path("../alias"))).ok().json()["verdict"],
            want
        );
    }
}

#[test]
fn check_warns_with_the_line() {
    let project = Project::new("[gate]\nallow = [\n'execute(python *)',\n]\n");
    assert_has!(
        project.tenter(&["check"]).ok().stdout,
        "warning: tenter.toml:3: `execute(python *)` amounts to"
    );
}

#[test]
fn what_a_command_downloads_is_untrusted_and_a_recursive_read_can_be_private() {
    let server = server::Server::new([server::Answer::new("200 OK", "hello")]);
    let project = Project::new("[gate]\ndefault = 'allow'\nprivate = ['data/customers/**']\n");
    project.write("data/customers/a", "x");
    let ran = project.run(&[
        shell(&format!("curl -s {}", server.url("/"))),
        shell("true"),
        shell("grep -r x data"),
    ]);
    let verdicts: Vec<_> =
        ran.decisions().iter().map(|decision| decision["verdict"].clone()).collect();
    assert_eq!(verdicts, ["allow", "allow", "ask"]);
}
