//! The second half of a call's path: the gate as things stand, the tool, the result hooks, and
//! exactly one result.

use serde_json::{Value, json};
use tenter_core::{
    CallResult, Effect, Event, Fault, Output, RuledEffect, Status, ToolCall, cut, rewrite_label,
};
use tenter_gate::{Approved, Request};
use tenter_sandbox::{Change, Input};
use tracing::{Instrument, info_span};

use crate::analysed::{Analysed, Place};
use crate::chain::{Stop, Subject, text_of};
use crate::judge::Screened;
use crate::plugin::Plugin;
use crate::{Context, Engine, Judgement, Run};

/// A call that has met the gate.
#[expect(clippy::large_enum_variant, reason = "the large case is the usual one")]
pub(crate) enum Cleared {
    Yes { screened: Screened, approved: Approved, effects: Vec<RuledEffect> },
    No(CallResult),
}

/// A call that has had its turn.
#[expect(clippy::large_enum_variant, reason = "the large case is the usual one")]
pub(crate) enum Performed {
    Ran(Screened, Output),
    Settled(CallResult),
}

impl Performed {
    pub(crate) fn raw_text(&self) -> &str {
        match self {
            Self::Ran(_, output) => &output.text,
            Self::Settled(result) => &result.text,
        }
    }
}

impl Run {
    /// Acts on a judgement: asks if need be, runs the tool, and takes its output through the hooks.
    ///
    /// The gate judges the call again as things stand now, so an old `allow` is no licence.
    pub async fn execute(&self, judgement: Judgement) -> CallResult {
        let performed = self.perform(self.clear(judgement).await).await;
        self.announce(self.conclude(performed).await)
    }

    /// Takes the output of a call that ran elsewhere through `on-tool-result`, and counts it towards taint.
    pub async fn review_result(&self, call: &ToolCall, output: Output) -> CallResult {
        let analysed = self.engine.analyse_or_bare(call, Place::ALONE);
        if self
            .engine
            .inner
            .gate
            .rule(&Request::new(call.clone(), Some(analysed.effects.clone())))
            .reads_private
        {
            self.memory().taint.mark_private();
        }
        self.review_output(&analysed, output).await
    }

    pub(crate) async fn clear(
        &self,
        Judgement { decision, screened, run_id, .. }: Judgement,
    ) -> Cleared {
        let call = decision.call.clone();
        let refused = |notice: String, reason: String| {
            Cleared::No(CallResult::new(
                &call,
                Status::Refused,
                format!("{notice}Not run: {reason}"),
            ))
        };
        let mut screened = match screened {
            _ if self.is_cancelled() => return Cleared::No(self.not_started(&call)),
            _ if run_id != self.id() => {
                return refused(String::new(), "it was judged in another run".into());
            }
            None => return refused(String::new(), self.deny(decision)),
            Some(_) if self.failure().is_some() => return Cleared::No(self.not_started(&call)),
            Some(screened) => screened,
        };
        match self.until_cancelled(self.approve(&mut screened)).await {
            None => Cleared::No(self.not_started(&call)),
            Some(Err(reason)) => refused(self.rewrite_notice(&screened), reason),
            Some(Ok((approved, effects))) => Cleared::Yes { screened, approved, effects },
        }
    }

    pub(crate) async fn perform(&self, cleared: Cleared) -> Performed {
        let (screened, approved, effects) = match cleared {
            Cleared::Yes { screened, approved, effects } => (screened, approved, effects),
            Cleared::No(result) => return Performed::Settled(result),
        };
        let call = &screened.analysed.call;
        self.emit(Event::ToolStarted { id: call.id.clone() });
        // A call that the journal does not hold could not be told from one that never ran.
        if self.failure().is_some() {
            return Performed::Settled(self.not_started(call));
        }
        let context = Context { run: self, screened: &screened, approved_effects: &effects };
        let work = async {
            match self.engine.tool(&call.name) {
                Ok(registered) => registered.tool.run(approved, &context).await,
                Err(missing) => Output::error(missing),
            }
        };
        let span = info_span!(parent: &self.span, "tool", call = call.id, tool = call.name);
        match self.until_cancelled(work.instrument(span)).await {
            Some(output) => Performed::Ran(screened, output),
            None => Performed::Settled(CallResult::interrupted(call, CANCELLED)),
        }
    }

    pub(crate) async fn conclude(&self, performed: Performed) -> CallResult {
        let (screened, output) = match performed {
            Performed::Ran(screened, output) => (screened, output),
            Performed::Settled(result) => return result,
        };
        let reviewed = self.until_cancelled(self.review_output(&screened.analysed, output)).await;
        let mut result =
            reviewed.unwrap_or_else(|| CallResult::interrupted(&screened.analysed.call, CANCELLED));
        result.text.insert_str(0, &self.rewrite_notice(&screened));
        result
    }

    pub(crate) fn announce(&self, mut result: CallResult) -> CallResult {
        cut(&mut result.text, self.engine.inner.bounds.result_kib.get() as usize * 1024);
        self.emit(Event::ToolFinished(result.clone()));
        result
    }

    fn not_started(&self, call: &ToolCall) -> CallResult {
        CallResult::not_started(
            call,
            if self.is_cancelled() { CANCELLED } else { "the run failed" },
        )
    }

    /// Tells the model that what ran is not what it proposed.
    fn rewrite_notice(&self, screened: &Screened) -> String {
        if screened.edits.is_empty() {
            return String::new();
        }
        let mut arguments = Value::from(screened.analysed.call.arguments.clone()).to_string();
        cut(&mut arguments, 2048);
        rewrite_label(&self.editors(&screened.edits), &format!("the arguments to {arguments}"))
    }

    /// Takes a tool's output through `on-tool-result`.
    async fn review_output(&self, call: &Analysed, mut output: Output) -> CallResult {
        if output.untrusted
            || call.effects.iter().any(|effect| matches!(effect, Effect::Connect(_)))
        {
            self.memory().taint.mark_untrusted();
        }
        output.cut |=
            cut(&mut output.text, self.engine.inner.bounds.hook_result_kib.get() as usize * 1024);
        let metadata = json!({ "exit_code": output.exit_code, "cut": output.cut }).to_string();
        let chained = self
            .chain(Produced { call, text: output.text, failed: output.failed, metadata: &metadata })
            .await;

        let (status, text) = match chained.stop {
            Some(Stop::Refused(reason) | Stop::Retry(reason)) => {
                (Status::Withheld, format!("The tool ran, but its result is withheld: {reason}"))
            }
            None => (
                if output.failed { Status::Failed } else { Status::Completed },
                rewrite_label(&self.editors(&chained.edits), "this result") + &chained.subject.text,
            ),
        };
        let mut result = CallResult::new(&call.call, status, text);
        result.trail = chained.record.hushed_trail();
        result
    }
}

const CANCELLED: &str = "the run was cancelled";

/// A tool's output, as `on-tool-result` is shown it.
struct Produced<'a> {
    call: &'a Analysed,
    text: String,
    failed: bool,
    metadata: &'a str,
}

impl Subject for Produced<'_> {
    fn input(&self) -> Input<'_> {
        Input::ToolResult {
            call: self.call.for_hook(),
            text: &self.text,
            failed: self.failed,
            metadata: self.metadata,
        }
    }

    fn changed(&self, change: Change, _: &Plugin, _: &Engine) -> Result<Option<Self>, Fault> {
        let text = text_of(change)?;
        Ok((text != self.text).then_some(Self { text, ..*self }))
    }

    fn tool(&self) -> Option<&str> {
        self.call.tool()
    }
}
