//! `tenter report`

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};
use tenter_engine::{
    Arguments, CallResult, Decision, Ending, Entry, Event, Journal, JournalError, Mode, RunInfo,
    Said, Status, Step, Verdict, default_home,
};

use super::html::Html;
use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::terminal::{local_time, name_of, one_line, print, print_json};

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
    let page = page(&info, &journal.entries(&id)?, full);

    let file = out.map_or_else(
        || PathBuf::from(format!("tenter-{}.html", id.replace('/', "_"))),
        Path::to_owned,
    );
    let written = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(&file)
        .and_then(|mut file| file.write_all(page.as_bytes()));
    written
        .with_context(|| format!("{} cannot be written", file.display()))
        .map_err(Failure::failed)?;
    if options.json {
        print_json(&json!({ "report": file.to_string_lossy() }));
    } else {
        print(&format!("Wrote {}\n", one_line(&file.display().to_string())));
    }
    Ok(Exit::Done)
}

fn page(run: &RunInfo, entries: &[Entry], full: bool) -> String {
    let title = format!("Tenter run {}", run.run_id);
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

fn happening(event: &Event) -> Option<Html> {
    let titled =
        |title: &str, text: &str| Html::from([Html::tag("h3", title), Html::tag("pre", text)]);
    Some(match event {
        Event::MessageDelivered(message) => titled("The user", &message.text),
        Event::StageEntered { stage, .. } if stage != "main" => {
            Html::tag("h3", format!("The stage {stage} begins"))
        }
        Event::Replied { parts, .. } => titled(
            "The model",
            &Some(parts.iter().filter_map(|part| part.content.text()).collect::<String>())
                .filter(|text| !text.is_empty())?,
        ),
        Event::Noted { text } => titled("A note to the model", text),
        Event::Compacted { summary, .. } => titled("A summary", summary),
        Event::HooksAnswered { hook, trail }
            if trail.iter().any(|step| step.said != Said::Allow || !step.logs.is_empty()) =>
        {
            [Html::tag("h3", hook.name()), Html::tag("table", steps(trail, &Arguments::new()))]
                .into()
        }
        Event::ToolJudged(decision) => call(decision),
        Event::ToolApproved { by, for_run, .. } => Html::tag(
            "p.wary",
            format!("Approved by {by}{}", if *for_run { ", for the rest of the run" } else { "" }),
        ),
        Event::TaintRaised(taint) => {
            let flags = [
                taint.is_private().then_some("private data"),
                taint.is_untrusted().then_some("untrusted content"),
            ];
            Html::tag(
                "p.wary",
                format!(
                    "Taint rose: the run now holds {}",
                    flags.into_iter().flatten().collect::<Vec<_>>().join(" and ")
                ),
            )
        }
        Event::ToolFinished(result) => outcome(result),
        Event::RunFinished(summary) => match &summary.ending {
            Ending::Failed { error } => {
                [Html::tag("h3.bad", "Failed"), Html::tag("pre", &**error)].into()
            }
            Ending::Completed { .. } => Html::tag("h3.good", "Completed"),
            _ => Html::tag("h3.wary", "Cancelled"),
        },
        _ => return None,
    })
}

fn call(decision: &Decision) -> Html {
    let proposed = decision.proposed.as_ref().unwrap_or(&decision.call.arguments);
    let effects = decision.effects.iter().map(|ruled| {
        row([
            Html::tag("span.dim", "effect"),
            verdict(ruled.verdict),
            Html::tag("code", format!("{}: {}", ruled.effect, ruled.basis)),
        ])
    });
    let last = row([
        Html::tag("b", "verdict"),
        verdict(decision.verdict),
        decision.reason.as_str().into(),
    ]);
    let rows = [steps(&decision.trail, proposed), effects.collect(), last];
    [
        Html::tag("h3", &*decision.call.name),
        Html::tag("pre", as_lines(proposed)),
        Html::tag("table", rows),
    ]
    .into()
}

fn outcome(result: &CallResult) -> Html {
    let status = Html::tag(
        if result.status == Status::Completed { "span.good" } else { "span.bad" },
        name_of(&result.status),
    );
    let details = Html::tag(
        "details",
        [
            Html::tag("summary", [format!("{} ", result.tool).into(), status]),
            Html::tag("pre", &*result.text),
        ],
    );
    [Html::tag("table", steps(&result.trail, &Arguments::new())), details].into()
}

/// `given` are the arguments that the first plugin was shown.
fn steps<'a>(trail: &'a [Step], mut given: &'a Arguments) -> Html {
    let rows = trail.iter().map(|step| {
        let (word, detail) = match &step.said {
            Said::Allow => (Html::tag("span.good", "allow"), Html::default()),
            Said::Modify { arguments } => {
                let change = arguments
                    .as_ref()
                    .map(|arguments| Html::diff(&as_lines(given), &as_lines(arguments)));
                given = arguments.as_ref().filter(|_| step.mode != Mode::Monitor).unwrap_or(given);
                (Html::tag("span.wary", "modify"), change.unwrap_or_default())
            }
            Said::Retry { feedback } => {
                (Html::tag("span.wary", "retry"), Html::tag("p", &**feedback))
            }
            Said::Cancel { reason } => (Html::tag("span.bad", "cancel"), Html::tag("p", &**reason)),
            Said::Fault { message, .. } => {
                (Html::tag("span.bad", "fault"), Html::tag("p", &**message))
            }
            _ => Default::default(),
        };
        let remarks = [
            step.require_approval.as_ref().map(|reason| format!("wants approval: {reason}")),
            step.second_look.then(|| "a second look".into()),
            (step.mode == Mode::Monitor).then(|| "monitored, so not applied".into()),
        ];
        let logs = step.logs.iter().map(|log| format!("{}: {}", name_of(&log.level), log.message));
        let asides: Html = remarks
            .into_iter()
            .flatten()
            .chain(logs)
            .map(|text| Html::tag("pre.dim", text))
            .collect();
        row([step.plugin.as_str().into(), word, [detail, asides].into()])
    });
    rows.collect()
}

fn record(body: &Value) -> Html {
    let title = format!(
        "The record of {} at {}",
        body["plugin"].as_str().unwrap_or_default(),
        body["hook"].as_str().unwrap_or_default()
    );
    let change = body["input"]["text"]
        .as_str()
        .zip(body["did"]["outcome"]["modify"].as_str())
        .map(|(old, new)| Html::diff(old, new));
    Html::tag(
        "details",
        [
            Html::tag("summary", title),
            change.unwrap_or_default(),
            Html::tag("pre.dim", format!("{body:#}")),
        ],
    )
}

fn verdict(verdict: Verdict) -> Html {
    let tag = match verdict {
        Verdict::Allow => "span.good",
        Verdict::Ask => "span.wary",
        _ => "span.bad",
    };
    Html::tag(tag, verdict.to_string())
}

fn row<const N: usize>(cells: [Html; N]) -> Html {
    Html::tag("tr", cells.map(|cell| Html::tag("td", cell)))
}

fn as_lines(arguments: &Arguments) -> String {
    let lines = arguments.iter().map(|(key, value)| {
        format!("{key}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    });
    lines.collect::<Vec<_>>().join("\n")
}
