//! The second half of a call's path: the tool, the result hooks, and exactly one result.

use serde_json::{Value, json};
use tenter_core::{CallResult, Event, Fault, Output, Status, cut};
use tenter_sandbox::{Change, Input};

use crate::analysed::Analysed;
use crate::chain::{Stop, Subject, text_of};
use crate::judge::Screened;
use crate::plugin::Plugin;
use crate::{Context, Engine, Judgement, Proposal, Run};

impl Run {
    /// Takes all calls of one model reply along the whole path, and gives one result each, in order.
    ///
    /// Hooks see every call before any runs. The calls are then gated and run one by one.
    pub async fn dispatch(&self, proposals: Vec<Proposal>) -> Vec<CallResult> {
        for proposal in &proposals {
            self.emit(&Event::ToolProposed(proposal.call().clone()));
        }
        let mut results = Vec::new();
        for judgement in self.judge_reply(proposals).await {
            results.push(self.execute(judgement).await);
        }
        results
    }

    /// Acts on a judgement: asks if need be, runs the tool, and takes its output through the hooks.
    ///
    /// The gate judges the call again as things stand now, so an old `allow` is no licence.
    pub async fn execute(&self, judgement: Judgement) -> CallResult {
        let mut result = self.result_of(judgement).await;
        cut(&mut result.text, self.engine.inner.bounds.result_kib.get() as usize * 1024);
        self.emit(&Event::ToolFinished(result.clone()));
        result
    }

    async fn result_of(
        &self,
        Judgement { decision, screened, run_id, .. }: Judgement,
    ) -> CallResult {
        let call = decision.call.clone();
        let refused =
            |reason| CallResult::new(&call, Status::Refused, format!("Not run: {reason}"));
        let not_started =
            || CallResult::new(&call, Status::NotStarted, "Not started: the run was cancelled.");

        let mut screened = match screened {
            _ if self.is_cancelled() => return not_started(),
            _ if run_id != self.id() => return refused("it was judged in another run".into()),
            None => return refused(self.deny(decision)),
            Some(screened) => screened,
        };
        let mut result = match self.until_cancelled(self.approve(&mut screened)).await {
            None => return not_started(),
            Some(Err(reason)) => refused(reason),
            Some(Ok((approved, approved_effects))) => {
                self.emit(&Event::ToolStarted { id: call.id.clone() });
                let context =
                    Context { run: self, screened: &screened, approved_effects: &approved_effects };
                let work = async {
                    let output = match self.engine.tool(&call.name) {
                        Ok(registered) => registered.tool.run(approved, &context).await,
                        Err(missing) => Output::error(missing),
                    };
                    self.review(&screened.analysed, output).await
                };
                self.until_cancelled(work).await.unwrap_or_else(|| {
                    let text = "Interrupted: the run was cancelled while this call ran, so it may have had effects.";
                    CallResult::new(&call, Status::Interrupted, text)
                })
            }
        };
        result.text.insert_str(0, &self.rewrite_notice(&screened));
        result
    }

    /// Tells the model that what ran is not what it proposed.
    fn rewrite_notice(&self, screened: &Screened) -> String {
        if screened.edits.is_empty() {
            return String::new();
        }
        let mut arguments = Value::from(screened.analysed.call.arguments.clone()).to_string();
        cut(&mut arguments, 2048);
        format!("[{} rewrote the arguments to {arguments}]\n", self.editors(&screened.edits))
    }

    fn editors<S>(&self, edits: &[(usize, S)]) -> String {
        let names = edits
            .iter()
            .map(|(index, _)| format!("plugin {}", self.engine.inner.plugins[*index].info.name));
        names.collect::<Vec<_>>().join(" and ")
    }

    /// Takes a tool's output through `on-tool-result`.
    async fn review(&self, call: &Analysed, mut output: Output) -> CallResult {
        if output.untrusted {
            self.memory().taint.mark_untrusted();
        }
        output.cut |=
            cut(&mut output.text, self.engine.inner.bounds.hook_result_kib.get() as usize * 1024);
        let metadata = json!({ "exit_code": output.exit_code, "cut": output.cut }).to_string();
        let chained = self
            .chain(Produced { call, text: output.text, failed: output.failed, metadata: &metadata })
            .await;

        let status = if output.failed { Status::Failed } else { Status::Completed };
        let (status, text) = match chained.stop {
            Some(Stop::Refused(reason) | Stop::Retry(reason)) => {
                (Status::Withheld, format!("The tool ran, but its result is withheld: {reason}"))
            }
            None if chained.edits.is_empty() => (status, chained.subject.text),
            None => (
                status,
                format!(
                    "[{} rewrote this result]\n{}",
                    self.editors(&chained.edits),
                    chained.subject.text
                ),
            ),
        };
        let mut result = CallResult::new(&call.call, status, text);
        result.trail = chained.record.hushed_trail();
        result
    }
}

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
