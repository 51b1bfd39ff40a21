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
use crate::timing::{Timing, median};

/// Gives the time in which this many threads each make the same number of calls.
type TimeOnThreads<'a> = &'a dyn Fn(usize) -> Result<Duration>;

pub(crate) fn measure(kit: &Kit) -> Result<()> {
    let plugin = Runtime::new()?.block_on(kit.plugin("rust"))?;
    println!("\n| Under load | Result |\n| --- | --- |");

    let count = kit.scaled(10_000);
    let bare = |fresh: bool, threads: usize| {
        let ready = Barrier::new(threads);
        in_parallel(threads, || {
            let hook = bare::hook(&kit.folder.join("rust-hook.wasm"), fresh);
            ready.wait();
            let (mut hook, started) = (hook?, Instant::now());
            (0..3 * count).try_for_each(|count| hook(count % 2).map(drop))?;
            Ok(started.elapsed())
        })
    };
    let ways: [(&str, TimeOnThreads<'_>); 3] = [
        ("Tenter", &|threads| on_threads(&plugin, threads, count)),
        ("bare wasmtime, fresh", &|threads| bare(true, threads)),
        ("bare wasmtime, state kept", &|threads| bare(false, threads)),
    ];
    let mut gains = [const { Vec::new() }; 3];
    for _ in 0..if kit.quick { 1 } else { 15 } {
        for ((_, time_on), gains) in ways.iter().zip(&mut gains) {
            gains.push(2.0 * time_on(1)?.div_duration_f64(time_on(2)?));
        }
    }
    let gains = gains.map(median);
    for ((name, _), gain) in ways.iter().zip(gains) {
        println!("| Calls a second on two threads, over one: {name} | {gain:.2} |");
    }
    println!("| Tenter's gain, over that of kept instances | {:.2} |", gains[0] / gains[2]);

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
    let rogue = std::fs::canonicalize("../host/cli/assets/rogue.wasm")?;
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
