//! An agent's tool result as the text that hooks are shown, and back.

use serde_json::Value;
use tenter_engine::Output;

use super::answer::Answer;
use super::payload::Payload;
use super::{Foreign, Moment};

/// Their values say what shape a result has, or are for the agent's screen alone.
const NOT_CONTENT: &[&str] = &["type", "mode", "mimeType", "media_type", "returnDisplay"];

pub(super) fn output(agent: Foreign, moment: Moment, payload: &Payload) -> Output {
    let mut response = if moment == Moment::AfterFailure {
        payload.error.clone()
    } else {
        payload.tool_response.clone()
    };
    let texts: Vec<&str> = strings(&mut response)
        .into_iter()
        .map(|text| &**text)
        .filter(|text| !text.is_empty())
        .collect();
    let mut output = Output::ok(texts.join("\n"));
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

/// Claude Code keeps the original unless a replacement has the tool's own shape. So `text` goes where
/// the longest string was, and any other that it no longer holds is emptied.
pub(super) fn replace(response: &Value, text: String) -> Answer {
    let mut shaped = if response.is_null() { "".into() } else { response.clone() };
    let mut strings = strings(&mut shaped);
    strings.sort_by_key(|string| string.len());
    if let Some(longest) = strings.pop() {
        longest.clone_from(&text);
    }
    strings
        .into_iter()
        .filter(|string| string.len() > 256 || !text.contains(&***string))
        .for_each(String::clear);
    Answer::Replace { text, shaped }
}

fn strings(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings).collect(),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| !NOT_CONTENT.contains(&key.as_str()))
            .flat_map(|(_, value)| strings(value))
            .collect(),
        _ => Vec::new(),
    }
}
