wit_bindgen::generate!({
    path: "../../wit",
    inline: "package my:guard; world guard { export tenter:plugin/on-tool-call@1.0.0; }",
    generate_all,
});
use exports::tenter::plugin::on_tool_call::{CallOutcome, Guest, Scope, ToolCall};
use tenter::plugin::types::Effect;

struct LockGuard;
export!(LockGuard);

impl Guest for LockGuard {
    fn handle(_: Scope, call: ToolCall) -> CallOutcome {
        let is_lock = |effect: &Effect| matches!(effect, Effect::Write(p) if p.ends_with(".lock"));
        match call.effects.iter().any(is_lock) {
            true => CallOutcome::Cancel("let the package manager write lock files".into()),
            false => CallOutcome::Allow,
        }
    }
}
