//! How time and memory grow with the work. Each size gets a process of its own.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::json;
use tenter_agent::{Agent, Model};
use tenter_engine::{
    Approved, Definition, Effect, EffectError, Ending, Event, Output, RunOptions, Status, Tool,
    ToolCall, Verdict, Workspace, async_trait,
};
use tokio::runtime::Runtime;
use tokio::sync::Barrier;
use tokio::time::timeout;

use crate::kit::{COMMANDS, Kit, Project, STARTER, output, shell, tenter};
use crate::processes::{removing, tenter_hook};
use crate::timing::{hook_ms, median_ms};

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum Work {
    Plugins,
    Rules,
    Rounds,
    ResultBytes,
    ResultBytesWithASecret,
    FilesToRemove,
    JournalEventsForAHook,
    JournalEventsForAReplay,
    JournalEventsForAReport,
    RunsAtOnce,
}

pub(crate) fn measure(kit: &Kit) -> Result<()> {
    println!(
        "\n| Ten times the | From | Time, ms | Ratio | Peak memory, MB |\n| --- | ---: | ---: | ---: | ---: |"
    );
    for (work, size) in [
        (Work::Plugins, 3),
        (Work::Rules, 50),
        (Work::Rounds, 90),
        (Work::ResultBytes, 25_000),
        (Work::ResultBytesWithASecret, 25_000),
        (Work::FilesToRemove, 10_000),
        (Work::JournalEventsForAHook, 20_000),
        (Work::JournalEventsForAReplay, 20_000),
        (Work::JournalEventsForAReport, 20_000),
        (Work::RunsAtOnce, 1000),
    ] {
        let (name, size) = (work.to_possible_value().context("no name")?, kit.scaled(size));
        let apart = |size: usize| -> Result<(f64, f64)> {
            let mut child = Command::new(env::current_exe()?);
            child.args(env::args_os().skip(1));
            child.args(["--work", name.get_name(), "--size", &size.to_string()]);
            Ok(serde_json::from_str(&output(&mut child)?)?)
        };
        let ((time, memory), (more_time, more_memory)) = (apart(size)?, apart(10 * size)?);
        println!(
            "| {} | {size} | {time:.3} → {more_time:.3} | {:.1} | {memory:.0} → {more_memory:.0} |",
            name.get_name().replace('-', " "),
            more_time / time
        );
    }
    Ok(())
}

pub(crate) fn alone(kit: &Kit, work: Work, size: usize) -> Result<()> {
    let runtime = Runtime::new()?;
    let rounds = kit.scaled(20);
    let judge = |project: &Project| {
        let (run, runtime) =
            (runtime.block_on(project.engine(false))?.start(RunOptions::default()), &runtime);
        hook_ms(
            rounds,
            Box::new(move |index| {
                // The refusal of the second command would end the chain at the first plugin.
                let verdict = runtime
                    .block_on(run.judge(shell([COMMANDS[0], "git status"][index])))
                    .decision()
                    .verdict;
                Ok(verdict != Verdict::Allow)
            }),
        )
    };
    let milliseconds = match work {
        Work::Plugins => judge(&kit.project(size, 50, "")?)?,
        Work::Rules => judge(&kit.project(1, size, "")?)?,
        Work::Rounds => runtime.block_on(runs(kit, 1, size))?,
        Work::RunsAtOnce => runtime.block_on(runs(kit, size, 5))?,
        Work::ResultBytes => redacting(kit, &runtime, size, "")?,
        Work::ResultBytesWithASecret => {
            redacting(kit, &runtime, size, "DB_PASSWORD=hunter2hunter2")?
        }
        Work::FilesToRemove => {
            let project = kit.project_with(STARTER)?;
            hook_ms(rounds, removing(&project, size)?)?
        }
        Work::JournalEventsForAHook => {
            let project = with_events(kit, &runtime, size)?;
            hook_ms(rounds, tenter_hook(&project, "")?)?
        }
        Work::JournalEventsForAReplay => reading_a_run(kit, &runtime, size, "replay")?,
        Work::JournalEventsForAReport => reading_a_run(kit, &runtime, size, "report")?,
    };
    println!("{}", json!([milliseconds, memory_mb("VmHWM")?]));
    Ok(())
}

/// The time that `stock:redact` takes over a result of about `bytes`, which ends in `secret`.
fn redacting(kit: &Kit, runtime: &Runtime, bytes: usize, secret: &str) -> Result<f64> {
    let redact = "[[plugin]]\nname = 'r'\npath = 'stock:redact'\nmay = ['modify']";
    let project = kit.project(0, 50, redact)?;
    let run = runtime.block_on(project.engine(false))?.start(RunOptions::default());
    let text = "let total = 1 + 2;\n".repeat(bytes / 19) + secret;
    median_ms(kit.scaled(20), || {
        let reviewed = runtime.block_on(run.review_result(&shell("ls"), Output::ok(&text)));
        ensure!((reviewed.text == text) == secret.is_empty(), "a wrong answer");
        Ok(())
    })
}

/// A project whose journal has `count` events, in runs of 100.
fn with_events(kit: &Kit, runtime: &Runtime, count: usize) -> Result<Project> {
    let project = kit.project(3, 50, "")?;
    let engine = runtime.block_on(project.engine(true))?;
    for _ in 0..count.div_ceil(100) {
        let events = vec![Event::ToolProposed(shell(COMMANDS[0])); 100];
        engine.start(RunOptions::default()).emit_all(events);
    }
    Ok(project)
}

/// The time of `tenter SUBCOMMAND RUN` for a run of two calls, beside `events` of other runs.
fn reading_a_run(kit: &Kit, runtime: &Runtime, events: usize, subcommand: &str) -> Result<f64> {
    let project = with_events(kit, runtime, events)?;
    let mut hook = tenter_hook(&project, "")?;
    ensure!(!hook(0)? && hook(1)?, "a wrong answer");
    let mut command = Command::new(tenter()?);
    command.args([subcommand, "claude-"]).env("TENTER_HOME", project.home());
    command.current_dir(project.root());
    median_ms(kit.scaled(20), || output(&mut command).map(drop))
}

/// Whole runs of the loop with three hooks and the journal, all started before any is waited for.
async fn runs(kit: &Kit, count: usize, rounds: usize) -> Result<f64> {
    let project = kit.project(3, 50, "[model]\nprovider = 'script'\npath = 'replies.jsonl'")?;
    let replies = (0..rounds).map(|round| json!({ "calls": [{ "tool": "nothing", "arguments": { "command": round.to_string() } }] }));
    fs::write(
        project.root().join("replies.jsonl"),
        replies
            .chain([json!({ "text": "Done." })])
            .map(|reply| format!("{reply}\n"))
            .collect::<String>(),
    )?;
    let engine = project.builder()?.tool(Nothing(Barrier::new(count))).build().await?;
    let agent = Agent::new(&project.config, &engine, Model::from_config(&project.config)?)?;

    let (started, completed) = (Instant::now(), Arc::new(AtomicUsize::new(0)));
    let start = |_| {
        let completed = completed.clone();
        let options = RunOptions::default().on_event(move |timed| {
            if matches!(&timed.event, Event::ToolFinished(result) if result.status == Status::Completed) {
                completed.fetch_add(1, Relaxed);
            }
        });
        tokio::spawn(agent.start(engine.start(options), "Go.").finish())
    };
    for run in (0..count).map(start).collect::<Vec<_>>() {
        let ending = run.await?.ending;
        ensure!(matches!(ending, Ending::Completed { .. }), "{ending:?}");
    }
    ensure!(completed.load(Relaxed) == count * rounds, "not every call was run");
    Ok(started.elapsed().as_secs_f64() * 1e3)
}

/// A tool that only waits until every run has called it, so that all are under way at once.
struct Nothing(Barrier);

#[async_trait]
impl Tool for Nothing {
    fn definition(&self) -> Definition {
        Definition::new("nothing", "", json!({ "type": "object" }))
    }

    fn effects(&self, _: &ToolCall, _: &Workspace) -> Result<Option<Vec<Effect>>, EffectError> {
        Ok(Some(Vec::new()))
    }

    async fn run(&self, _: Approved, _: &tenter_engine::Context<'_>) -> Output {
        match timeout(Duration::from_secs(60), self.0.wait()).await {
            Ok(_) => Output::ok("done"),
            Err(_) => Output::error("not every run came"),
        }
    }
}

pub(crate) fn memory_mb(field: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1))
        .context("no such field")?;
    Ok(kib.parse::<f64>()? * 1024.0 / 1e6)
}
