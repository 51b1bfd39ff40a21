//! `tenter replay`

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use anyhow::anyhow;
use clap::ValueEnum;
use serde_json::json;
use tenter_engine::{Changed, Config, Finding, Journal, Replayed, default_home};

use super::upkeep::broken;
use crate::agents::{Foreign, all_settings};
use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::setup;
use crate::terminal::{BAD, BOLD, DIM, GOOD, WARY, one_line, print, print_json, shortened_to};

pub(crate) async fn replay(options: &Options, run: Option<&str>) -> Result<Exit, Failure> {
    let journal = Journal::open(default_home()?)?;
    match (&options.config, run.map(|run| journal.find(run)).transpose()?) {
        (Some(config), run) => rehearse(options, &journal, &Config::read(config)?, run).await,
        (None, Some(run)) => confirm(options, &journal, &run).await,
        (None, None) => Err(Failure::unusable(anyhow!(
            "name a run to replay, or with `--config` a config to try on all runs"
        ))),
    }
}

async fn confirm(options: &Options, journal: &Journal, run: &str) -> Result<Exit, Failure> {
    let calls = journal.replay(run, setup::compiler()?).await?;
    let count = |wanted: &Finding| calls.iter().filter(|call| call.finding == *wanted).count();
    let (same, timed_out) = (count(&Finding::Same), count(&Finding::TimedOut));
    let flaw = journal.verify(None)?.flaw;
    let exact = same + timed_out == calls.len() && flaw.is_none();
    if options.json {
        print_json(&json!({ "run_id": run, "exact": exact, "calls": calls, "flaw": flaw }));
    } else {
        flaw.iter().for_each(|flaw| print(&format!("{BAD}{}{BAD:#}\n", broken(flaw))));
        for Replayed { seq, plugin, hook, finding, .. } in &calls {
            let (style, words) = match finding {
                Finding::Different(why) => (BAD, format!("differs: {why}")),
                Finding::Unreplayable(why) => (WARY, format!("cannot be replayed: {why}")),
                _ => continue,
            };
            print(&format!(
                "event {seq}, `{}` at {}: {style}{}{style:#}\n",
                one_line(plugin),
                hook.map_or("?", |hook| hook.name()),
                one_line(&words)
            ));
        }
        let timeouts = if timed_out > 0 {
            format!("; {timed_out} had timed out, and stand as recorded")
        } else {
            String::new()
        };
        let style = if exact { GOOD } else { BAD };
        print(&format!(
            "{style}{same} of {} hook calls{style:#} gave the same outcome and fuel{timeouts}\n",
            calls.len()
        ));
    }
    Ok(if exact { Exit::Done } else { Exit::Failed })
}

async fn rehearse(
    options: &Options,
    journal: &Journal,
    config: &Config,
    only: Option<String>,
) -> Result<Exit, Failure> {
    let runs: Vec<_> = journal
        .runs()?
        .into_iter()
        .rev()
        .filter(|run| only.as_ref().is_none_or(|id| *id == run.run_id))
        .collect();
    let nowhere = tempfile::tempdir().map_err(Failure::failed)?;
    let (mut rehearsals, mut changes, mut partial) = (HashMap::new(), Vec::new(), Vec::new());
    for run in &runs {
        let is_foreign = Foreign::from_str(&run.front_end, false).is_ok();
        let rehearsal = match rehearsals.entry((&run.workspace, is_foreign)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let workspace = Some(Path::new(&run.workspace))
                    .filter(|folder| folder.is_dir())
                    .unwrap_or(nowhere.path());
                let builder = setup::bare(config)?.workspace(workspace);
                new.insert(
                    if is_foreign {
                        builder.advisory().protect(all_settings(workspace))
                    } else {
                        builder
                    }
                    .rehearsal()
                    .await?,
                )
            }
        };
        let tried = rehearsal.try_run(journal, run).await?;
        changes.extend(tried.changes);
        partial.extend(tried.partial.then_some(&*run.run_id));
    }
    if options.json {
        print_json(&json!({ "runs": runs.len(), "changes": changes, "partial": partial }));
        return Ok(Exit::Done);
    }
    for Changed { run_id, seq, hook, call, then, now, .. } in &changes {
        let call = call
            .as_ref()
            .map(|call| format!(" {} {}", call.name, json!(call.arguments)))
            .unwrap_or_default();
        let [call, then, now] = [&call, then, now].map(|text| shortened_to(text, 300));
        print(&format!(
            "{BOLD}{hook}{BOLD:#}{call}  {DIM}run {}, event {seq}{DIM:#}\n  then: {then}\n  now:  {now}\n",
            one_line(run_id)
        ));
    }
    if !partial.is_empty() {
        print(&format!(
            "{WARY}Kept as digests, so not tried whole:{WARY:#} {}\n",
            one_line(&partial.join(" "))
        ));
    }
    print(&format!(
        "Runs tried: {}. Decisions that would change: {}.\n",
        runs.len(),
        changes.len()
    ));
    Ok(Exit::Done)
}
