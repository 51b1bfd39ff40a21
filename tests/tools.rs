//! The built-in tools.

use crate::support::server::{Answer, Server};
use crate::support::*;

#[test]
fn files_are_written_edited_read_listed_and_searched() {
    let project = Project::new(ALLOW_ALL);
    project.write(".gitignore", "target\n");
    project.write("target/built.rs", "two");
    let ran = project.run(&[
        write("src/my file.rs", "one\n"),
        call("edit_file", json!({ "path": "src/my file.rs", "old": "one", "new": "two" })),
        read("src/my file.rs"),
        call("list_files", json!({})),
        call("search", json!({ "pattern": "t[w]o" })),
    ]);
    let texts: Vec<_> = ran.results().iter().map(|result| result["text"].clone()).collect();
    assert_eq!(
        texts[2..],
        ["two\n", ".gitignore\nsrc/my file.rs\ntenter.toml\n", "src/my file.rs:1:two\n"]
    );
}

#[test]
fn a_failure_names_its_cause() {
    let project = Project::new(ALLOW_ALL);
    project.write("folder/binary", b"\0\x01");
    assert!(project.program("mkfifo").arg("pipe").status().unwrap().success());
    let rows = [
        (read("missing"), "No such file"),
        (read("folder"), "is a folder"),
        (read("folder/binary"), "binary"),
        (read("pipe"), "not a regular file"),
        (write("folder", ""), "is a folder"),
        (call("search", json!({ "pattern": "(" })), "unclosed group"),
        (shell("echo out; echo err >&2; exit 3"), "out\nerr\n[exit code 3]"),
    ];
    let results = project.run(&rows.clone().map(|(call, _)| call)).results();
    for ((_, words), result) in rows.iter().zip(results) {
        assert_eq!(result["status"], "failed");
        assert_has!(result["text"], *words);
    }
}

#[test]
fn walking_leaves_out_what_could_not_be_read_unasked() {
    let project = Project::new(
        "[gate]\nallow = ['read(**)']\nask = ['read(asked)']\ndeny = ['read(**/.env)']\n",
    );
    for path in ["open", "asked", "deep/.env", "../outside"] {
        project.write(path, "needle");
    }
    project.link("door", "../outside");
    let results = project
        .run(&[call("search", json!({ "pattern": "^needle" })), call("list_files", json!({}))])
        .results();
    assert_eq!(results[0]["text"], "open:1:needle\n[files left out by the rules: 2]\n");
    assert_eq!(results[1]["text"], "open\ntenter.toml\n[files left out by the rules: 3]\n");
}

#[test]
fn a_commands_whole_group_ends_with_it() {
    for (rest, settings, status) in
        [("", "", "completed"), ("wait", "shell_timeout_ms = 2000", "failed")]
    {
        let project = Project::new(&format!("{ALLOW_ALL}[tools]\n{settings}\n"));
        project.write("slow", format!("sleep 400 & echo $! > pid; {rest}"));
        let ran = project.run(&[shell("chmod +x slow && ./slow")]);
        assert_eq!(ran.statuses(), [status]);
        assert_eq!(ran.stdout.contains("tools.shell_timeout_ms"), status == "failed");
        wait_until("its child has ended", || !is_alive(&project.read("pid")));
    }
}

#[test]
fn long_output_keeps_both_ends() {
    let result = &Project::new(ALLOW_ALL).run(&[shell("seq 2000000")]).results()[0];
    let text = result["text"].text();
    assert!(text.starts_with("1\n2\n") && text.ends_with("\n2000000\n") && text.len() <= 50 << 10);
}

#[test]
fn bash_runs_nothing_but_the_line_that_was_judged() {
    let project = Project::new(ALLOW_ALL);
    project.write("startup", "touch ran-startup");
    project.script(&[json!({ "calls": [shell("ls")] })]);
    let mut run = project.command(&["run", "Go."]);
    Ran::of(run.env("BASH_ENV", "startup").env("BASH_FUNC_ls%%", "() { touch ran-function; }"))
        .ok();
    assert!(!project.has("ran-startup") && !project.has("ran-function"));
}

#[test]
fn each_redirect_of_a_fetch_meets_hooks_and_gate() {
    let target = Server::new([Answer::new("200 OK", "the page")]);
    let redirect = Answer::new(&format!("302 Found\nlocation: {}", target.url("/moved")), "");
    let first = Server::new([redirect]);
    let allow = |hosts: &[&Server]| {
        let rules: Vec<_> =
            hosts.iter().map(|server| format!("connect({})", server.host)).collect();
        format!("[gate]\nallow = {rules:?}\n")
    };
    let both = allow(&[&first, &target]);
    for (config, words, reached) in [
        (allow(&[&first]), "needs a rule that names it", 0),
        (probe("p", "", "{ when = 'moved', do = 'cancel' }") + &both, "second look", 0),
        (both, "the page", 1),
    ] {
        let ran = Project::new(&config).run(&[fetch(&first.url("/"))]);
        assert_has!(ran.results()[0]["text"], words);
        assert_eq!(target.requests().len(), reached);
    }
}

#[test]
fn a_fetch_is_bounded() {
    for (answer, words) in [
        (Answer::new("302 Found\nlocation: /again", ""), "10 redirects"),
        (Answer::new("200 OK", &"x".repeat(1 << 20)).stalling(), "the rest is left out"),
        (Answer::new("200 OK", "").stalling(), "timed out"),
        (Answer::new("302 Found\nlocation: file:///etc/hostname", ""), "not followed"),
    ] {
        let server = Server::new([answer]);
        let config = format!(
            "[gate]\nallow = ['connect({})']\n[tools]\nfetch_timeout_ms = 2000\n",
            server.host
        );
        assert_has!(
            Project::new(&config).run(&[fetch(&server.url("/"))]).results()[0]["text"],
            words
        );
    }
}

#[test]
fn a_search_through_a_symlink_meets_rules_that_name_the_link() {
    let project = Project::new("[gate]\ndefault = 'allow'\ndeny = ['read(conf/key)']\n");
    project.write("real/key", "hunter2");
    project.link("conf", "real");
    assert_lacks!(
        project.run(&[call("search", json!({ "pattern": ".", "path": "conf" }))]).stdout,
        "hunter2"
    );
}
