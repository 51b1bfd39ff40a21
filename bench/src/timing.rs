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
