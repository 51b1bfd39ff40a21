//! The sandbox as a library: what cannot be shown from outside a process.

use std::sync::Arc;

use tenter_engine::{Fault, Hook, Outcome, Region, ToolCall};
use tenter_sandbox::*;

use crate::support::guests::{TENTER, kept, probe_file};
use crate::support::{Value, json};

async fn load(limits: Value, rules: Value) -> Arc<Plugin> {
    let compiler = Compiler::Process(TENTER.into());
    let sandbox = Sandbox::new(compiler, Some(kept("home/cache")), Allocation::Pooled).unwrap();
    let (wasm, config) = (std::fs::read(probe_file()).unwrap(), json!({ "rules": rules }));
    let limits = serde_json::from_value(limits).unwrap();
    Arc::new(sandbox.load(wasm.into(), limits, &config.to_string(), &|_| {}).await.unwrap())
}

async fn say(plugin: Arc<Plugin>, text: &'static str) -> Result<Outcome<Change>, Fault> {
    let scope = Scope::default();
    plugin.invoke(Invocation::new(&scope, State::default()), Input::UserMessage(text)).await.answer
}

#[tokio::test]
async fn every_hook_can_be_invoked() {
    let rules = Hook::ALL.iter().map(|hook| json!({ "on": hook, "do": "cancel", "with": hook }));
    let plugin = load(json!({ "timeout_ms": 60_000 }), rules.collect()).await;
    let (call, regions) = (ToolCall::new("1", "t", Default::default()), [Region::new("a", "b")]);
    let call = Subject::new(&call, &[], "{}");
    let inputs = [
        Input::UserMessage(""),
        Input::StageEnter(&regions),
        Input::BeforeInference(&regions),
        Input::AfterInference { text: "", tool_names: &[], tokens_used: 1, metadata: "{}" },
        Input::ToolCall(call),
        Input::ToolResult { call, text: "", failed: false, metadata: "{}" },
        Input::DoomLoop { call, repeats: 3 },
        Input::Compaction(""),
        Input::StageExit(&regions),
        Input::Completion(""),
        Input::Error(""),
    ];
    assert_eq!(inputs.map(|input| input.hook()), Hook::ALL);
    for input in inputs {
        let report =
            plugin.invoke(Invocation::new(&Scope::default(), State::default()), input).await;
        assert_eq!(report.answer, Ok(Outcome::Cancel(input.hook().to_string())));
    }
}

#[tokio::test]
async fn the_same_invocation_gives_the_same_report() {
    let rules = json!([{ "on": "on-user-message", "do": "look-around" }]);
    let scope = Scope::default();
    let invocation = Invocation::new(&scope, State::default());
    let mut reports = Vec::new();
    for _ in 0..2 {
        let plugin = load(json!({ "timeout_ms": 60_000 }), rules.clone()).await;
        let report = plugin.invoke(invocation.clone(), Input::UserMessage("")).await;
        reports.push((report.answer, report.logs, report.fuel.unwrap()));
    }
    assert_eq!(reports[0], reports[1]);
}

/// There is one thread, so the quick calls can only finish if the busy guest makes way.
#[tokio::test(flavor = "current_thread")]
async fn a_busy_guest_lets_other_tasks_run() {
    for action in ["spin", "host-call-flood"] {
        let rules = json!([{ "on": "on-user-message", "when": "busy", "do": action }]);
        let plugin = load(json!({ "timeout_ms": 60_000, "fuel": u64::MAX }), rules).await;
        let busy = tokio::spawn(say(plugin.clone(), "busy"));
        for _ in 0..10 {
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            assert_eq!(say(plugin.clone(), "quick").await, Ok(Outcome::Allow));
        }
        assert!(!busy.is_finished(), "{action}");
        busy.abort();
    }
}

#[tokio::test]
async fn a_full_pool_makes_callers_wait() {
    let rules = json!([{ "on": "on-user-message", "do": "sleep" }]);
    let plugin = load(json!({ "timeout_ms": 200 }), rules).await;
    let calls: Vec<_> = (0..150).map(|_| tokio::spawn(say(plugin.clone(), ""))).collect();
    for call in calls {
        assert_eq!(call.await.unwrap(), Err(Fault::Timeout { limit_ms: 200 }));
    }
}

/// There is one thread, which another task holds for longer than the limit once the guest makes way.
#[tokio::test(flavor = "current_thread")]
async fn time_given_to_other_tasks_is_not_the_guests() {
    let plugin = load(
        json!({ "timeout_ms": 1500 }),
        json!([{ "on": "on-user-message", "do": "look-around" }]),
    )
    .await;
    let call = tokio::spawn(say(plugin, ""));
    let other = tokio::spawn(async { std::thread::sleep(std::time::Duration::from_millis(1600)) });
    assert_eq!(call.await.unwrap(), Ok(Outcome::Allow));
    assert!(other.is_finished());
}
