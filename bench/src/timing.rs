//! Takes samples, and checks each answer.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Is given the place of a command in [`COMMANDS`](crate::kit::COMMANDS), and says whether it was refused.
pub(crate) type Hook<'a> = Box<dyn FnMut(usize) -> Result<bool> + 'a>;

/// In microseconds.
pub(crate) struct Timing {
    pub(crate) name: &'static str,
    pub(crate) median: f64,
    pub(crate) p99: f64,
}

impl Timing {
    pub(crate) fn of(name: &'static str, mut samples: Vec<Duration>) -> Self {
        samples.sort_unstable();
        let at = |percent: usize| samples[samples.len() * percent / 100].as_secs_f64() * 1e6;
        Self { name, median: at(50), p99: at(99) }
    }
}

/// The ways take turns, so that a slow spell of the machine falls on them all. The first round only warms up.
pub(crate) fn side_by_side(
    mut ways: Vec<(&'static str, Hook<'_>)>,
    rounds: usize,
    turn: Duration,
) -> Result<Vec<Timing>> {
    let mut samples = vec![Vec::new(); ways.len()];
    for round in 0..=rounds {
        for ((name, hook), samples) in ways.iter_mut().zip(&mut samples) {
            let end = Instant::now() + turn;
            for count in (0..).take_while(|count| *count < 2 || Instant::now() < end) {
                let started = Instant::now();
                let refused = hook(count % 2)?;
                samples.extend((round > 0).then(|| started.elapsed()));
                ensure!(refused == (count % 2 == 1), "{name} gave the wrong answer");
            }
        }
    }
    Ok(ways.iter().zip(samples).map(|((name, _), samples)| Timing::of(name, samples)).collect())
}

/// The median time of `hook`, in milliseconds.
pub(crate) fn hook_ms(rounds: usize, hook: Hook<'_>) -> Result<f64> {
    Ok(side_by_side(vec![("Tenter", hook)], rounds, Duration::from_millis(30))?[0].median / 1e3)
}

/// The same for `work` that checks its own answer.
pub(crate) fn median_ms(rounds: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    hook_ms(rounds, Box::new(|index| work().map(|()| index == 1)))
}

pub(crate) fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

pub(crate) fn print_timings(heading: &str, timings: &[Timing]) {
    println!("\n| {heading} | Median, µs | 99th percentile |\n| --- | ---: | ---: |");
    for Timing { name, median, p99 } in timings {
        println!("| {name} | {median:.1} | {p99:.1} |");
    }
}

/// Prints the first median of each pair over the second.
pub(crate) fn print_ratios(timings: &[Timing], pairs: &[(&str, &str)]) {
    let median = |name| {
        timings.iter().find(|timing| timing.name == name).map_or(f64::NAN, |timing| timing.median)
    };
    println!("\n| Median | Over | Ratio |\n| --- | --- | ---: |");
    for &(over, under) in pairs {
        println!("| {over} | {under} | {:.2} |", median(over) / median(under));
    }
}
