//! Each event as a report shows it.

use serde_json::Value;
use tenter_engine::{
    Arguments, CallResult, Decision, Ending, Event, Mode, Said, Status, Step, Verdict,
};

use super::html::Html;
use crate::terminal::{as_text, name_of};

pub(super) fn happening(event: &Event) -> Option<Html> {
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

pub(super) fn record(body: &Value) -> Html {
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

pub(super) fn row<const N: usize>(cells: [Html; N]) -> Html {
    Html::tag("tr", cells.map(|cell| Html::tag("td", cell)))
}

fn as_lines(arguments: &Arguments) -> String {
    let lines = arguments.iter().map(|(key, value)| format!("{key}: {}", as_text(value)));
    lines.collect::<Vec<_>>().join("\n")
}
