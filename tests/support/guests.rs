//! Guests built from source, once for all tests.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};

pub const TENTER: &str = env!("CARGO_BIN_EXE_tenter");

/// Found when the test runs, since clones share a target folder and another may have built it.
pub fn checkout() -> PathBuf {
    Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap())
        .join("../..")
        .canonicalize()
        .unwrap()
}

/// Outlives a test run, so that the next need not build or compile again.
pub fn kept(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// A command that has a Rust toolchain for WebAssembly.
pub fn with_wasm(program: &str) -> Command {
    let mut command = Command::new(checkout().join(".ci/with-wasm"));
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests");
    command.arg(program).env("CARGO_TARGET_DIR", target).env("TENTER_HOME", kept("home"));
    command
}

fn build(folder: &str) -> PathBuf {
    let out = kept("built");
    let mut build = with_wasm(TENTER);
    build.args(["plugin", "build"]).arg(checkout().join(folder)).arg("--out").arg(&out);
    let output = build.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    out
}

/// A fresh build of one of `guest-examples/`.
pub fn example(name: &str) -> PathBuf {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| build("guest-examples"));
    BUILT.join(format!("{name}.wasm"))
}

/// A fresh build of a project that is not in Rust, by its folder and its name.
pub fn foreign(folder: &'static str, name: &str) -> PathBuf {
    static BUILT: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !built.contains(folder) {
        build(folder);
        built.insert(folder);
    }
    kept("built").join(format!("{name}.wasm"))
}

/// The plugin in `tests/guests/probe`, which does whatever its config says.
pub fn probe_file() -> PathBuf {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| build("tests/guests/probe"));
    BUILT.join("probe.wasm")
}

/// A `[[plugin]]` table for the probe. Unless `settings` has one, its timeout outlasts a busy machine.
pub fn probe(name: &str, settings: &str, rules: &str) -> String {
    let timeout = if settings.contains("timeout_ms") { "" } else { "limits.timeout_ms = 60_000" };
    format!(
        "[[plugin]]\nname = '{name}'\npath = {:?}\n{settings}\n{timeout}\nconfig.rules = [{rules}]\n",
        probe_file()
    )
}
