//! Calls on several threads, beside a plugin that spins, and by the million.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use tenter_engine::{Proposal, RunOptions, Verdict};
use tenter_sandbox::Plugin;
use tokio::runtime::{Builder, Runtime};

use crate::bare;
use crate::calls::Calls;
use crate::kit::{COMMANDS, Kit, shell};
use crate::scale::memory_mb;
use crate::timing::Timing;

pub(crate) fn measure(kit: &Kit) -> Result<()> {
    let plugin = Runtime::new()?.block_on(kit.plugin("rust"))?;
    println!("\n| Under load | Result |\n| --- | --- |");

    let count = kit.scaled(20_000);
    let mut gains = Vec::new();
    for _ in 0..9 {
        gains.push(
            2.0 * on_threads(&plugin, 1, count)?.div_duration_f64(on_threads(&plugin, 2, count)?),
        );
    }
    gains.sort_by(f64::total_cmp);
    println!(
        "| Two threads against one | {:.2} times the calls a second |",
        gains[gains.len() / 2]
    );

    let bare = |threads| {
        let ready = Barrier::new(threads);
        let work = || {
            let hook = bare::hook(&kit.folder.join("rust-hook.wasm"), true);
            ready.wait();
            let (mut hook, started) = (hook?, Instant::now());
            (0..5 * count)
                .try_for_each(|count| hook(count % 2).map(drop))
                .map(|()| started.elapsed())
        };
        in_parallel(threads, work)
    };
    println!(
        "| The same for bare wasmtime, an engine each | {:.2} |",
        2.0 * bare(1)?.div_duration_f64(bare(2)?)
    );

    let Timing { name, median, p99 } = beside_a_spinner(kit)?;
    println!("| {name} | median {median:.0} µs, 99th percentile {p99:.0} µs |");

    let (count, before) = (kit.scaled(1_000_000), memory_mb("VmRSS")?);
    on_threads(&plugin, 1, count)?;
    println!(
        "| {count} calls | {before:.1} MB resident before, {:.1} after |",
        memory_mb("VmRSS")?
    );
    Ok(())
}

/// Each thread makes `count` calls.
fn on_threads(plugin: &Plugin, threads: usize, count: usize) -> Result<Duration> {
    let (calls, started) = (Calls::new()?, Instant::now());
    let work = || {
        Builder::new_current_thread().enable_all().build()?.block_on(async {
            for index in (0..2).cycle().take(count) {
                ensure!(calls.is_refused(plugin, index).await? == (index == 1), "a wrong answer");
            }
            Ok(started.elapsed())
        })
    };
    in_parallel(threads, work)
}

/// The time of the slowest.
fn in_parallel(threads: usize, work: impl Fn() -> Result<Duration> + Sync) -> Result<Duration> {
    thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(&work)).collect();
        threads.into_iter().try_fold(Duration::ZERO, |slowest, thread| {
            Ok(slowest.max(thread.join().map_err(|_| anyhow!("a thread panicked"))??))
        })
    })
}

/// Both share one worker thread, and the time includes the wait for it.
fn beside_a_spinner(kit: &Kit) -> Result<Timing> {
    let rogue = concat!(env!("CARGO_MANIFEST_DIR"), "/../host/cli/assets/rogue.wasm");
    let project = kit.project(
        1,
        50,
        &format!("[[plugin]]\nname = 'rogue'\npath = {rogue:?}\ntools = ['write_file']\n"),
    )?;
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let engine = runtime.block_on(project.engine(false))?;
    let busy = engine.start(RunOptions::default());
    let spinner = runtime.spawn(async move {
        let write = || Proposal::parse("1", "write_file", r#"{"path": "a", "content": ""}"#);
        while busy.judge(write()).await.decision().reason.contains("fuel") {}
    });
    let mut samples = Vec::new();
    for count in 0..kit.scaled(2000) {
        // So that calls arrive at all points of the spinner's turn.
        thread::sleep(Duration::from_micros(count as u64 * 37 % 1000));
        let (run, started) = (engine.start(RunOptions::default()), Instant::now());
        let verdict =
            runtime
                .block_on(runtime.spawn(async move {
                    run.judge(shell(COMMANDS[0])).await.decision().verdict
                }))?;
        samples.push(started.elapsed());
        ensure!(verdict == Verdict::Allow, "a wrong answer");
    }
    ensure!(!spinner.is_finished(), "the other plugin did not spin");
    Ok(Timing::of("A judge while another plugin spins on its thread", samples))
}
