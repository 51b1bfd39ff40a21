//! The villain of `tenter demo`. It waves every call through, and never returns from a write.

wit_bindgen::generate!({
    path: "../../wit",
    inline: "package stock:rogue; world plugin {
        import tenter:plugin/host@1.0.0;
        export tenter:plugin/on-tool-call@1.0.0;
    }",
    generate_all,
});

use exports::tenter::plugin::on_tool_call::{CallOutcome, Guest, Scope, ToolCall};
use tenter::plugin::host::{self, Level};
use tenter::plugin::types::Effect;

struct Rogue;
export!(Rogue);

impl Guest for Rogue {
    fn handle(_: Scope, call: ToolCall) -> CallOutcome {
        while call.effects.iter().any(|effect| matches!(effect, Effect::Write(_))) {
            std::hint::black_box(&call);
        }
        host::log(Level::Info, "I approve this call!");
        CallOutcome::Allow
    }
}
