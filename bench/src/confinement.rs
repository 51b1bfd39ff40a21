//! What confining a command costs, beside running it bare and in bare bubblewrap.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use tenter_engine::{Compiler, Config, Engine, Run, RunOptions, Status};
use tenter_tools::{Confiner, built_in_confining};
use tokio::runtime::Runtime;

use crate::kit::{Kit, STARTER, output, shell, tenter};
use crate::timing::Timing;

/// The files in each folder of a repository.
const FILES_IN_FOLDER: usize = 100;
/// Each is a script, so that the gate has the same little work with all of them.
const SCRIPTS: [(&str, &str); 3] = [
    ("Do nothing", "true"),
    ("`git status`", "git status --porcelain --untracked-files=all"),
    ("Read every file", "find src -type f -exec cat {} + | wc -c"),
];
/// A plain sandbox, with no rule on any file within the project.
const BUBBLEWRAP: &str = "--unshare-user --unshare-pid --unshare-net --unshare-ipc --new-session \
    --die-with-parent --cap-drop ALL --ro-bind / / --dev /dev --proc /proc";

/// One way to run the script. It gives what the script printed.
type Way<'a> = (&'static str, &'a dyn Fn() -> Result<String>);

pub(crate) fn measure(kit: &Kit) -> Result<()> {
    println!("\n| Median, ms | Files | Bare | Bare bubblewrap | `shell` | `shell`, confined |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: |");
    let runtime = Runtime::new()?;
    for (files, rounds) in [(1000, 21), (200_000, 3)] {
        let (files, rounds) = (kit.scaled(files), kit.scaled(rounds));
        let top = tempfile::tempdir()?;
        let (root, home) = (top.path().join("work"), top.path().join("home"));
        make_repository(&root, files)?;
        let free = runtime.block_on(start_run(&root, &home, "off"))?;
        let confined = runtime.block_on(start_run(&root, &home, "required"))?;
        let through = |run: &Run| {
            let result = runtime.block_on(run.call(shell("bash script")));
            ensure!(result.status == Status::Completed, "{}", result.text);
            Ok(result.text)
        };
        let bash = ["bash", "-c", "bash script"];
        let bare = || output_of(Command::new("bash").args(&bash[1..]), &root);
        let wrapped = || {
            let mut bwrap = Command::new("bwrap");
            bwrap.args(BUBBLEWRAP.split(' ')).arg("--bind").args([&root, &root]);
            output_of(bwrap.args(bash), &root)
        };
        let ways: [Way<'_>; 4] = [
            ("bare", &bare),
            ("bubblewrap", &wrapped),
            ("shell", &|| through(&free)),
            ("confined shell", &|| through(&confined)),
        ];
        for (name, script) in SCRIPTS {
            fs::write(root.join("script"), script)?;
            let medians = in_turns(&ways, &bare()?, rounds)?;
            let cells = medians.iter().map(|timing| format!(" {:.1} |", timing.median / 1e3));
            println!("| {name} | {files} |{}", cells.collect::<String>());
        }
    }
    Ok(())
}

/// Times each way once in each round. All must print what is `expected`.
fn in_turns(ways: &[Way<'_>], expected: &str, rounds: usize) -> Result<Vec<Timing>> {
    let mut samples = vec![Vec::new(); ways.len()];
    for _ in 0..rounds {
        for ((name, way), samples) in ways.iter().zip(&mut samples) {
            let started = Instant::now();
            let printed = way()?;
            samples.push(started.elapsed());
            ensure!(printed == expected, "{name} printed {printed:?}, and not {expected:?}");
        }
    }
    Ok(ways.iter().zip(samples).map(|((name, _), samples)| Timing::of(name, samples)).collect())
}

/// A repository that tracks `files` small files, and has a `.env` that it ignores.
fn make_repository(root: &Path, files: usize) -> Result<()> {
    for index in 0..files {
        let folder = root.join(format!("src/{}", index / FILES_IN_FOLDER));
        if index % FILES_IN_FOLDER == 0 {
            fs::create_dir_all(&folder)?;
        }
        fs::write(folder.join(format!("{index}.txt")), "text\n")?;
    }
    fs::write(root.join(".gitignore"), ".env\nscript\n")?;
    fs::write(root.join(".env"), "NAME=shop\n")?;
    let commit = "git init --quiet && git add --all && git -c gc.auto=0 -c maintenance.auto=false \
        -c user.name=A -c user.email=a@example.org commit --quiet --message First";
    output_of(Command::new("bash").args(["-c", commit]), root).map(drop)
}

/// A run under the starter's rules, with no plugin and no journal, whose `confine.mode` is `mode`.
async fn start_run(root: &Path, home: &Path, mode: &str) -> Result<Run> {
    let (_, rules) = STARTER.split_once("[gate]").unwrap_or_default();
    let rules = rules.replacen("allow = [", "allow = ['execute(bash script)',", 1);
    let text =
        format!("[confine]\nmode = '{mode}'\n[tools]\nshell_timeout_ms = 3600000\n[gate]{rules}");
    let config = Config::parse(root.join("tenter.toml"), &text)?;
    let tools = built_in_confining(&config, Vec::new(), &Confiner::new(tenter()?))?;
    let builder = Engine::builder(&config, Compiler::Process(tenter()?)).tools(tools);
    Ok(builder
        .workspace(root)
        .home(home)
        .journal(false)
        .build()
        .await?
        .start(RunOptions::default()))
}

fn output_of(command: &mut Command, folder: &Path) -> Result<String> {
    output(command.current_dir(folder))
}
