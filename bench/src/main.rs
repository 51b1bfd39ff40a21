//! Measures Tenter beside its peers, on one hook: refuse a command that has `--force`.
//!
//! `bench/run` builds what it needs, and starts it in `bench/`.

mod bare;
mod calls;
mod chart;
mod confinement;
mod extism;
mod journal;
mod kit;
mod load;
mod processes;
mod scale;
mod service;
mod timing;

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::kit::Kit;
use crate::scale::Work;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    kit: Kit,
    /// Write a chart of the medians here
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Measure only these parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// Do only this work, and print its time and memory
    #[arg(long, requires = "size")]
    work: Option<Work>,
    /// How much of it
    #[arg(long)]
    size: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Processes,
    Calls,
    Load,
    Journal,
    Confinement,
    Service,
    Scale,
}

fn main() -> Result<()> {
    let Arguments { kit, chart, only, work, size } = Arguments::parse();
    if let Some((work, size)) = work.zip(size) {
        return scale::alone(&kit, work, size);
    }
    let mut timings = Vec::new();
    for part in if only.is_empty() { Part::value_variants() } else { &only } {
        match part {
            Part::Processes => timings.extend(processes::compare(&kit)?),
            Part::Calls => timings.extend(calls::compare(&kit)?),
            Part::Load => load::measure(&kit)?,
            Part::Journal => journal::measure(&kit)?,
            Part::Confinement => confinement::measure(&kit)?,
            Part::Service => service::measure(&kit)?,
            Part::Scale => scale::measure(&kit)?,
        }
    }
    if let Some(file) = chart {
        fs::write(file, chart::draw(&timings))?;
    }
    Ok(())
}
