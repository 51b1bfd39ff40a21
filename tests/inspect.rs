//! `tenter plugin inspect`

use crate::languages::interpreted;
use crate::support::guests::{checkout, example};
use crate::support::*;

#[test]
fn it_says_what_a_plugin_can_do_under_its_grants() {
    let notes = example("notes");
    let project = Project::new(&format!(
        "[[plugin]]\nname = 'g'\npath = 'stock:git-guard'\nmay = ['modify']\n[[plugin]]\nname = 'n'\npath = {notes:?}\nwrite_dirs = ['notes']\n"
    ));
    project.write("notes/a", "");
    let inspect = |file: &str| project.tenter(&["plugin", "inspect", file]).ok().stdout;
    assert_has!(
        inspect("stock:git-guard"),
        "as the plugin `g`",
        "every tool call",
        "flags and subcommand"
    );
    assert_lacks!(inspect("stock:redact"), "replace a result");
    assert_has!(
        inspect(notes.to_str().unwrap()),
        "read and write under notes",
        "wasi:filesystem/types",
        "\"properties\""
    );

    let upgrade =
        project.tenter(&["plugin", "inspect", "stock:redact", "--against", "stock:git-guard"]).ok();
    assert_has!(upgrade.stdout, "replace a result with any text");
    project.configure(&format!("[[plugin]]\nname = 'tame'\npath = 'stock:redact'\n{REDACT}"));
    assert_has!(inspect("stock:redact"), "`tame` or `redact`", "replace a result");
    assert_has!(
        project.tenter(&["plugin", "inspect", "tenter.toml"]).exits(2).stderr,
        "not WebAssembly"
    );
}

#[test]
fn it_tells_the_language() {
    let [script, python] = interpreted();
    let kept = |name| checkout().join("tests/data/contract-1.0").join(name);
    for (file, language) in [
        (kept("rust.wasm"), "Rust"),
        (kept("c.wasm"), "C"),
        (kept("go.wasm"), "Go"),
        (python, "Python"),
        (script, "JavaScript or TypeScript"),
    ] {
        let found = Project::new("")
            .tenter(&["plugin", "inspect", file.to_str().unwrap(), "--json"])
            .ok()
            .json();
        assert_eq!(found["language"], language, "{}", found["toolchain"]);
    }
}
