//! `tenter report`

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use serde_json::{Value, json};
use tenter_engine::{Entry, Journal, JournalError, RunInfo, Verified, default_home};

use super::html::Html;
use super::timeline::{happening, record, row};
use super::upkeep::broken;
use super::write_anew;
use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::terminal::{local_time, name_of, one_line, print, print_json};

const TITLE: &str = "Tenter run";

pub(crate) fn report(
    options: &Options,
    run: &str,
    out: Option<&Path>,
    full: bool,
) -> Result<Exit, Failure> {
    let journal = Journal::open(default_home()?)?;
    let id = journal.find(run)?;
    let info = journal
        .runs()?
        .into_iter()
        .find(|run| run.run_id == id)
        .ok_or_else(|| JournalError::NoSuchRun(id.clone()))?;
    let without_input = |mut entry: Entry| {
        entry.body.as_object_mut().filter(|_| !full).and_then(|fields| fields.remove("input"));
        entry
    };
    let entries: Vec<Entry> =
        journal.entries(&id)?.map(|entry| entry.map(without_input)).collect::<Result<_, _>>()?;
    let page = page(&info, &journal.verify(None)?, &entries, full);

    let file = out.map_or_else(
        || PathBuf::from(format!("tenter-{}.html", id.replace('/', "_"))),
        Path::to_owned,
    );
    let is_report = || {
        file.is_file()
            && fs::read_to_string(&file)
                .is_ok_and(|old| old.is_empty() || old.contains(&format!("<title>{TITLE}")))
    };
    if file.exists() && !is_report() {
        return Err(Failure::unusable(anyhow!(
            "{} is there already, and is not a report",
            file.display()
        )));
    }
    write_anew(&file, &page, 0o600)?;
    if options.json {
        print_json(&json!({ "report": file.to_string_lossy() }));
    } else {
        print(&format!("Wrote {}\n", one_line(&file.display().to_string())));
    }
    Ok(Exit::Done)
}

fn page(run: &RunInfo, chain: &Verified, entries: &[Entry], full: bool) -> String {
    let title = format!("{TITLE} {}", run.run_id);
    let hidden =
        if full { "It holds what hooks redacted." } else { "What hooks redacted is left out." };
    let facts = format!(
        "{} · {} · {} · {}. {hidden}",
        local_time(run.started_ms),
        run.front_end,
        run.workspace,
        name_of(&run.status)
    );
    let items = entries.iter().filter_map(|entry| {
        let item = if entry.is_sensitive() {
            full.then(|| record(&entry.body))?
        } else {
            happening(&entry.event()?)?
        };
        let seconds =
            format!("{:.3} s", entry.time_ms.saturating_sub(run.started_ms) as f64 / 1000.0);
        Some(Html::tag("li", [Html::tag("span.dim", seconds), Html::tag("div", item)]))
    });
    let body = [
        Html::tag("h1", &*title),
        Html::tag("p.dim", facts),
        chain.flaw.as_ref().map_or_else(
            || Html::tag("p.dim", format!("Journal head: {}", chain.head)),
            |flaw| Html::tag("p.bad", broken(flaw)),
        ),
        Html::tag("h2", "Plugins"),
        plugins(entries),
        Html::tag("h2", "Timeline"),
        Html::tag("ol", items.collect::<Html>()),
    ];
    Html::page(&title, body.into())
}

/// For each plugin, the calls that came nearest to its limits.
fn plugins(entries: &[Entry]) -> Html {
    let setups = entries.iter().filter_map(|entry| entry.body["plugins"].as_array()).flatten();
    let setups: BTreeMap<(&str, &str), &Value> = setups
        .filter_map(|setup| Some(((setup["name"].as_str()?, setup["sha256"].as_str()?), setup)))
        .collect();
    let rows = setups.into_iter().map(|((name, sha256), setup)| {
        let calls: Vec<&Value> = entries
            .iter()
            .map(|entry| &entry.body)
            .filter(|body| body["plugin"] == name && body["sha256"] == sha256)
            .collect();
        let number = |value: &Value| value.as_u64().unwrap_or(0);
        let share =
            |(spent, limit): &(u64, u64)| (u128::from(*spent) << 32) / u128::from(*limit).max(1);
        let (fuel, fuel_limit) = calls
            .iter()
            .map(|call| (number(&call["did"]["fuel"]), number(&call["fuel_limit"])))
            .max_by_key(share)
            .unwrap_or_default();
        let (micros, limit_ms) = (
            calls.iter().map(|call| number(&call["micros"])).max().unwrap_or(0),
            number(&setup["limits"]["timeout_ms"]),
        );
        let grants = setup["may"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&setup["mode"]])
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
            .join(", ");
        row([
            name.into(),
            Html::tag("code.dim", format!("{sha256:.12}")),
            grants.into(),
            calls.len().to_string().into(),
            [
                Html::meter(fuel, fuel_limit),
                format!("{:.2} of {:.0} M", fuel as f64 / 1e6, fuel_limit as f64 / 1e6).into(),
            ]
            .into(),
            [
                Html::meter(micros, limit_ms.saturating_mul(1000)),
                format!("{:.1} of {limit_ms} ms", micros as f64 / 1e3).into(),
            ]
            .into(),
        ])
    });
    let heads = ["Name", "SHA-256", "Set to", "Calls", "Most fuel", "Most time"]
        .map(|head| Html::tag("th", head));
    Html::tag("table", [Html::tag("tr", heads), rows.collect()])
}
