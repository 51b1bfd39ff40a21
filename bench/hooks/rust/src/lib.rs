wit_bindgen::generate!({
    path: "../../../wit",
    inline: "package bench:hook; world hook { export tenter:plugin/on-tool-call@1.0.0; }",
    generate_all,
});
use exports::tenter::plugin::on_tool_call::{CallOutcome, Guest, Scope, ToolCall};
use serde_json::Value;

struct Hook;
export!(Hook);

impl Guest for Hook {
    fn handle(_: Scope, call: ToolCall) -> CallOutcome {
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        match arguments["command"].as_str().is_some_and(|command| command.contains("--force")) {
            true => CallOutcome::Cancel("no force".into()),
            false => CallOutcome::Allow,
        }
    }
}
