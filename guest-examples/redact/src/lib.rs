//! Takes secrets out of tool results before the model sees them.
//!
//! It knows secrets by their shape, so it misses one that has none, or that has been encoded.

mod shapes;

wit_bindgen::generate!({
    path: "../../wit",
    inline: "package stock:redact; world plugin {
        import tenter:plugin/host@1.0.0;
        export tenter:plugin/on-tool-result@1.0.0;
    }",
    generate_all,
});

use exports::tenter::plugin::on_tool_result::{Guest, Scope, TextOutcome, ToolCall, ToolResult};
use serde::Deserialize;
use tenter::plugin::host;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    /// Further regular expressions. If one has a group, only the first group is taken out.
    patterns: Vec<String>,
}

struct Redact;
export!(Redact);

impl Guest for Redact {
    fn handle(_: Scope, _: ToolCall, output: ToolResult) -> TextOutcome {
        let config =
            serde_json::from_str::<Config>(&host::config()).map_err(|error| error.to_string());
        match config.and_then(|config| shapes::redact(&output.text, &config.patterns)) {
            Ok(text) if text == output.text => TextOutcome::Allow,
            Ok(text) => TextOutcome::Modify(text),
            Err(error) => TextOutcome::Cancel(format!("its config is wrong: {error}")),
        }
    }
}
