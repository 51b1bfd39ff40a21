//! A plugin for tests. It exports every hook and a tool, and does whatever its config says:
//!
//!     config = { rules = [{ on = "on-tool-call", when = "spin", do = "spin" }] }
//!
//! Each rule for the hook whose `when` occurs in the input runs in turn, until one gives an outcome.

mod actions;
mod reach;

wit_bindgen::generate!({
    path: "../../../wit",
    inline: "package test:probe; world probe {
        import tenter:plugin/host@1.0.0;
        export tenter:plugin/on-user-message@1.0.0;
        export tenter:plugin/on-stage-enter@1.0.0;
        export tenter:plugin/before-inference@1.0.0;
        export tenter:plugin/after-inference@1.0.0;
        export tenter:plugin/on-tool-call@1.0.0;
        export tenter:plugin/on-tool-result@1.0.0;
        export tenter:plugin/on-doom-loop@1.0.0;
        export tenter:plugin/after-compaction@1.0.0;
        export tenter:plugin/on-stage-exit@1.0.0;
        export tenter:plugin/on-completion@1.0.0;
        export tenter:plugin/on-error@1.0.0;
        export tenter:plugin/tools@1.0.0;
    }",
    generate_all,
});

use exports::tenter::plugin::*;
use serde::Deserialize;
use serde_json::{Value, json};
use tenter::plugin::host;
use tenter::plugin::types::{CallOutcome, Region, RegionsOutcome, Scope, TextOutcome, ToolCall};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    rules: Vec<Rule>,
    /// Pairs of a name and a schema.
    tools: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    on: Option<String>,
    #[serde(default)]
    when: String,
    /// Only while fewer retries than this have been granted.
    until: Option<u32>,
    r#do: String,
    #[serde(default)]
    with: String,
}

fn config() -> Config {
    serde_json::from_str(&host::config()).unwrap()
}

/// `text` is what `modify` would replace, and `extra` the rest of the input.
fn answer(hook: &str, scope: &Scope, text: &str, extra: Value) -> TextOutcome {
    let input = json!({
        "hook": hook, "text": text, "extra": extra,
        "run_id": scope.run_id, "stage": scope.stage, "stage_index": scope.stage_index,
        "round": scope.round, "retries": scope.retries, "metadata": parsed(&scope.metadata),
    });
    let searched = format!("{text} {extra}");
    let applies = |rule: &&Rule| {
        rule.on.as_deref().unwrap_or("on-tool-call") == hook
            && searched.contains(&rule.when)
            && rule.until.is_none_or(|until| scope.retries < until)
    };
    let config = config();
    let mut outcomes = config
        .rules
        .iter()
        .filter(applies)
        .filter_map(|rule| actions::act(&rule.r#do, &rule.with, text, &input));
    outcomes.next().unwrap_or(TextOutcome::Allow)
}

fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

fn shown(call: &ToolCall) -> Value {
    let effects: Vec<String> = call.effects.iter().map(|effect| format!("{effect:?}")).collect();
    json!({ "id": call.id, "name": call.name, "effects": effects, "metadata": parsed(&call.metadata) })
}

/// Regions are read and written as a JSON list of pairs.
fn regions(hook: &str, scope: &Scope, regions: Vec<Region>) -> RegionsOutcome {
    let pairs: Vec<_> = regions.into_iter().map(|region| (region.name, region.text)).collect();
    match answer(hook, scope, &json!(pairs).to_string(), Value::Null) {
        TextOutcome::Allow => RegionsOutcome::Allow,
        TextOutcome::Cancel(reason) => RegionsOutcome::Cancel(reason),
        TextOutcome::Retry(feedback) => RegionsOutcome::Retry(feedback),
        TextOutcome::Modify(pairs) => {
            let pairs: Vec<(String, String)> = serde_json::from_str(&pairs).unwrap();
            RegionsOutcome::Modify(
                pairs.into_iter().map(|(name, text)| Region { name, text }).collect(),
            )
        }
    }
}

struct Probe;
export!(Probe);

macro_rules! hooks {
    ($($module:ident $name:literal),* => text) => {$(
        impl $module::Guest for Probe {
            fn handle(scope: Scope, text: String) -> TextOutcome {
                answer($name, &scope, &text, Value::Null)
            }
        }
    )*};
    ($($module:ident $name:literal),* => regions) => {$(
        impl $module::Guest for Probe {
            fn handle(scope: Scope, given: Vec<Region>) -> RegionsOutcome {
                regions($name, &scope, given)
            }
        }
    )*};
}

hooks!(on_user_message "on-user-message", after_compaction "after-compaction", on_completion "on-completion", on_error "on-error" => text);
hooks!(on_stage_enter "on-stage-enter", before_inference "before-inference", on_stage_exit "on-stage-exit" => regions);

impl after_inference::Guest for Probe {
    fn handle(scope: Scope, reply: after_inference::Reply) -> TextOutcome {
        let extra = json!({ "tools": reply.tool_names, "tokens": reply.tokens_used, "metadata": parsed(&reply.metadata) });
        answer("after-inference", &scope, &reply.text, extra)
    }
}

impl on_tool_call::Guest for Probe {
    fn handle(scope: Scope, call: ToolCall) -> CallOutcome {
        match answer("on-tool-call", &scope, &call.arguments, shown(&call)) {
            TextOutcome::Allow => CallOutcome::Allow,
            TextOutcome::Modify(arguments) => CallOutcome::Modify(arguments),
            TextOutcome::Cancel(reason) => CallOutcome::Cancel(reason),
            TextOutcome::Retry(feedback) => CallOutcome::Retry(feedback),
        }
    }
}

impl on_tool_result::Guest for Probe {
    fn handle(scope: Scope, call: ToolCall, output: on_tool_result::ToolResult) -> TextOutcome {
        let extra = json!({ "call": shown(&call), "failed": output.failed, "metadata": parsed(&output.metadata) });
        answer("on-tool-result", &scope, &output.text, extra)
    }
}

impl on_doom_loop::Guest for Probe {
    fn handle(scope: Scope, call: ToolCall, repeats: u32) -> TextOutcome {
        answer("on-doom-loop", &scope, &call.arguments, json!({ "repeats": repeats }))
    }
}

impl tools::Guest for Probe {
    fn describe() -> Vec<tools::Definition> {
        let define = |(name, input_schema)| tools::Definition {
            name,
            description: "A probe".into(),
            input_schema,
        };
        config().tools.into_iter().map(define).collect()
    }

    fn call(scope: Scope, name: String, arguments: String) -> Result<String, String> {
        match answer("tools", &scope, &arguments, name.into()) {
            TextOutcome::Allow => Ok("done".into()),
            TextOutcome::Modify(text) => Ok(text),
            TextOutcome::Cancel(text) | TextOutcome::Retry(text) => Err(text),
        }
    }
}
