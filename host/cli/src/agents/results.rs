//! An agent's tool result as the text that hooks are shown, and back.

use serde_json::{Value, json};
use tenter_engine::Output;

use super::answer::Answer;
use super::payload::Payload;
use super::{Foreign, Moment};

/// Their values say what shape a result has, repeat the call, or are for the agent's screen alone.
const NOT_CONTENT: &[&str] =
    &["type", "mode", "mimeType", "media_type", "filePath", "returnDisplay"];

pub(super) fn output(agent: Foreign, moment: Moment, payload: &Payload) -> Output {
    let response =
        if moment == Moment::AfterFailure { &payload.error } else { &payload.tool_response };
    let mut output = Output::ok(match is_from_server(payload) {
        true => whole(response),
        false => strings(&mut response.clone(), false)
            .iter()
            .map(|text| text.as_str())
            .collect::<Vec<_>>()
            .join("\n"),
    });
    let marker = match (agent, moment) {
        (Foreign::Gemini, _) if payload.tool_name.as_deref() == Some("run_shell_command") => {
            Some("Exit Code: ")
        }
        (_, Moment::AfterFailure) => Some("Exit code "),
        _ => None,
    };
    output.exit_code = marker.and_then(|marker| {
        output.text.lines().rev().find_map(|line| line.strip_prefix(marker)?.parse().ok())
    });
    let is_error = response["isError"] == true || !response["error"].is_null();
    output.failed = moment == Moment::AfterFailure
        || is_error
        || output.exit_code.is_some_and(|code| code != 0);
    output
}

/// Claude Code keeps the original unless a replacement has the tool's own shape. If `text` is a label and
/// then as many lines as the hooks were shown, each goes back where it came from.
pub(super) fn replace(payload: &Payload, text: String) -> Answer {
    let mut shaped = payload.tool_response.clone();
    let strings = strings(&mut shaped, false);
    let count = |text: &str| text.split('\n').count();
    let fits = |(_, body): &(&str, &str)| {
        !is_from_server(payload)
            && count(body) == strings.iter().map(|string| count(string)).sum::<usize>()
    };
    let Some((label, body)) = text.split_once('\n').filter(fits) else {
        return withhold(payload, text);
    };
    let mut lines = body.split('\n');
    for string in strings {
        *string = lines.by_ref().take(count(string)).collect::<Vec<_>>().join("\n");
    }
    Answer::Replace { label: Some(label.to_owned()), text, shaped }
}

/// `text` goes where the longest string was, and any other that it does not hold is emptied.
pub(super) fn withhold(payload: &Payload, text: String) -> Answer {
    let mut shaped = match &payload.tool_response {
        _ if is_from_server(payload) => json!([{ "type": "text", "text": text }]),
        Value::Null => text.as_str().into(),
        response => response.clone(),
    };
    let mut strings = strings(&mut shaped, true);
    strings.sort_by_key(|string| string.len());
    strings.pop().into_iter().for_each(|longest| longest.clone_from(&text));
    strings
        .into_iter()
        .filter(|string| string.len() > 256 || !text.contains(&***string))
        .for_each(String::clear);
    Answer::Replace { text, shaped, label: None }
}

/// A server chooses its result's shape, so there the keys and numbers are content too.
fn is_from_server(payload: &Payload) -> bool {
    payload.tool_name.as_deref().is_some_and(|name| name.starts_with("mcp__"))
}

fn whole(value: &Value) -> String {
    match (value, value["type"].as_str()) {
        (Value::String(text), _) => text.clone(),
        (Value::Array(items), _) => items.iter().map(whole).collect::<Vec<_>>().join("\n"),
        (Value::Object(fields), Some("text")) if fields.len() == 2 && value["text"].is_string() => {
            whole(&value["text"])
        }
        (_, Some(kind @ ("image" | "audio"))) => {
            format!("[content of the type {kind} is left out]")
        }
        (Value::Object(fields), None) if value["content"].is_array() => {
            let parts = fields.iter().filter(|(key, _)| *key != "isError");
            parts
                .map(
                    |(key, part)| {
                        if key == "content" {
                            whole(part)
                        } else {
                            json!({ key: part }).to_string()
                        }
                    },
                )
                .collect::<Vec<_>>()
                .join("\n")
        }
        _ => value.to_string(),
    }
}

/// Those that are not empty. Encoded images and sounds are among them only `with_media`.
fn strings(value: &mut Value, with_media: bool) -> Vec<&mut String> {
    match value {
        Value::String(text) if !text.is_empty() || with_media => vec![text],
        Value::Array(items) => {
            items.iter_mut().flat_map(|item| strings(item, with_media)).collect()
        }
        Value::Object(fields) => {
            let media = if fields.contains_key("mimeType") || fields.contains_key("media_type") {
                "data"
            } else {
                "base64"
            };
            let content = fields.iter_mut().filter(|(key, _)| {
                !NOT_CONTENT.contains(&key.as_str()) && (with_media || *key != media)
            });
            content.flat_map(|(_, value)| strings(value, with_media)).collect()
        }
        _ => Vec::new(),
    }
}
