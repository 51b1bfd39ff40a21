//! `tenter log`

use std::collections::HashSet;

use clap::Args;
use serde_json::Value;
use tenter_engine::{Entry, Journal, RunInfo, Timed, default_home};

use super::moment;
use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::terminal::{
    DIM, Transcript, as_text, local_time, name_of, one_line, print, print_json, shortened_to,
};

/// With any of these, `log` shows the entries that pass them all, of one run or of every run.
#[derive(Args, Default, PartialEq)]
pub(crate) struct Filter {
    /// Only what this plugin took part in
    #[arg(long, value_name = "NAME")]
    plugin: Option<String>,
    /// Only calls of this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only calls that got this verdict
    #[arg(long, value_parser = ["allow", "ask", "deny"], ignore_case = true)]
    verdict: Option<String>,
    /// Only from then on: an age such as 2h or 30d, or a time such as 2026-01-31T09:00
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<u64>,
    /// Only before then
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<u64>,
    /// Also the record of each hook call, which holds what hooks redacted
    #[arg(long)]
    full: bool,
}

pub(crate) fn log(options: &Options, run: Option<&str>, filter: &Filter) -> Result<Exit, Failure> {
    let journal = Journal::open(default_home()?)?;
    let run = run.map(|run| journal.find(run)).transpose()?;
    match run {
        None if *filter == Filter::default() && options.json => {
            journal.runs()?.iter().for_each(print_json)
        }
        None if *filter == Filter::default() => list(&journal.runs()?),
        Some(run) if *filter == Filter::default() => {
            let events: Vec<Timed> = journal.events(&run)?;
            if options.json {
                events.iter().for_each(print_json)
            } else {
                Transcript::replay(&events)
            }
        }
        _ => {
            let all = || {
                journal.runs().map(|runs| runs.into_iter().rev().map(|run| run.run_id).collect())
            };
            let mut shown = 0;
            for run in run.map_or_else(all, |run| Ok(vec![run]))? {
                let mut chosen = HashSet::new();
                for entry in journal.entries(&run)? {
                    let Some(entry) =
                        Some(entry?).filter(|entry| filter.passes(entry, &mut chosen))
                    else {
                        continue;
                    };
                    if options.json {
                        print_json(&entry)
                    } else {
                        print(&line(&entry))
                    }
                    shown += 1;
                }
            }
            if shown == 0 && !options.json {
                print("No event passes those filters.\n");
            }
        }
    }
    Ok(Exit::Done)
}

impl Filter {
    /// `chosen` are the run's calls so far that got the wanted verdict.
    fn passes(&self, entry: &Entry, chosen: &mut HashSet<Value>) -> bool {
        let is = |wanted: &Option<String>, found: &Value| {
            wanted.as_ref().is_none_or(|wanted| {
                found.as_str().is_some_and(|found| found.eq_ignore_ascii_case(wanted))
            })
        };

        let body = &entry.body;
        let call = if entry.is_sensitive() { &body["input"]["call"] } else { body };
        // A call's result goes with its verdict.
        if body["type"] == "tool_judged" {
            _ = if is(&self.verdict, &body["verdict"]) {
                chosen.insert(body["id"].clone())
            } else {
                chosen.remove(&body["id"])
            };
        }
        let mut steps = body["trail"].as_array().into_iter().flatten().chain([body]);
        (self.full || !entry.is_sensitive())
            && (self.since.unwrap_or(0)..self.until.unwrap_or(u64::MAX)).contains(&entry.time_ms)
            && is(&self.tool, &call["tool"])
            && (self.verdict.is_none()
                || body["tool"].is_string()
                    && body["type"] != "tool_proposed"
                    && chosen.contains(&body["id"]))
            && steps.any(|step| is(&self.plugin, &step["plugin"]))
    }
}

fn line(Entry { body, time_ms, run_id, .. }: &Entry) -> String {
    let keys = [
        "plugin",
        "hook",
        "tool",
        "verdict",
        "status",
        "arguments",
        "reason",
        "stage",
        "by",
        "text",
        "input",
        "did",
    ];
    let words = keys.into_iter().filter_map(|key| body.get(key)).map(as_text);
    let steps = body["trail"].as_array().into_iter().flatten().map(|step| {
        let said = ["plugin", "outcome", "reason", "feedback", "message", "arguments"]
            .into_iter()
            .filter_map(|key| step.get(key).filter(|value| !value.is_null()));
        let mode = if step["mode"] == "monitor" { "monitored: " } else { "" };
        format!("[{mode}{}]", said.map(as_text).collect::<Vec<_>>().join(" "))
    });
    let words: Vec<String> = words.chain(steps).map(|text| shortened_to(&text, 200)).collect();
    let kind = one_line(body["type"].as_str().unwrap_or_default());
    format!(
        "{DIM}{} {}{DIM:#} {kind:17} {}\n",
        local_time(*time_ms),
        one_line(run_id),
        words.join(" ")
    )
}

fn list(runs: &[RunInfo]) {
    if runs.is_empty() {
        print("No runs yet.\n");
    }
    for run in runs {
        print(&format!(
            "{}  {}  {:11}  {}  {DIM}{}{DIM:#}\n",
            one_line(&run.run_id),
            local_time(run.started_ms),
            name_of(&run.status),
            shortened_to(run.prompt.as_deref().unwrap_or("-"), 50),
            one_line(&run.workspace),
        ));
    }
}
