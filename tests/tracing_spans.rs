//! The spans that an embedder can export.

use std::sync::{Arc, Mutex};

use tenter_engine::{RunOptions, ToolCall};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::support::library::Embedded;
use crate::support::*;

/// Each span's name and its parent's id, which is a place in this list from 1.
#[derive(Clone, Default)]
struct Spans(Arc<Mutex<Vec<(&'static str, u64)>>>);

impl Subscriber for Spans {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("tenter")
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut spans = self.0.lock().unwrap();
        spans.push((span.metadata().name(), span.parent().map_or(0, Id::into_u64)));
        Id::from_u64(spans.len() as u64)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[tokio::test]
async fn a_call_has_spans_for_its_hooks_gate_and_tool_under_its_run() {
    let project = Project::new(&format!("{}{ALLOW_ALL}", probe("p", "", "")));
    let (embedded, spans) = (Embedded::new(&project).await, Spans::default());
    // With one subscriber alone, `tracing` asks whichever thread first meets a span, and other tests have none.
    let _second = tracing::Dispatch::new(Spans::default());
    let _guard = tracing::subscriber::set_default(spans.clone());
    let run = embedded.engine.start(RunOptions::default());
    run.execute(run.judge(ToolCall::new("1", "list_files", Default::default())).await).await;
    assert_eq!(
        *spans.0.lock().unwrap(),
        [("run", 0), ("hook", 1), ("gate", 1), ("tool", 1), ("hook", 1)]
    );
}
