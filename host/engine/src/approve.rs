//! The last look before a tool runs: effects afresh, the gate, and if need be a person.

use std::sync::Arc;

use async_trait::async_trait;
use tenter_core::{Arguments, Decision, Event, RuledEffect};
use tenter_gate::{Admission, Approved};
use tracing::field::{Empty, display};
use tracing::info_span;

use crate::Run;
use crate::analysed::Analysed;
use crate::judge::Screened;

/// Puts the gate's questions to a person.
#[async_trait]
pub trait Approver: Send + Sync {
    /// Whether the call in `decision` may run. It is the final call, exactly as the tool would get it.
    ///
    /// The future is dropped when the run is cancelled, or when `gate.ask_timeout_ms` is up.
    async fn approve(&self, run: &Run, decision: &Decision) -> Answer;

    /// Who answers, for the journal. By default the user that this process runs as.
    fn name(&self) -> String {
        std::env::var("USER").unwrap_or_else(|_| "the user".into())
    }
}

/// What a person said.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// Run this call.
    Once,
    /// And let these same effects pass for the rest of the run, if the decision is `rememberable`.
    ForRun,
    /// Do not, and tell the model this, if anything.
    No(Option<String>),
    /// The question was withdrawn before anyone answered.
    Unanswered,
}

impl Run {
    /// Takes a screened call through the gate as things stand now. The error is worded for the model.
    pub(crate) async fn approve(
        &self,
        screened: &mut Screened,
    ) -> Result<(Approved, Vec<RuledEffect>), String> {
        // Earlier calls of the reply may have moved a symlink or changed the branch.
        if let Err(reason) = self.refresh(screened).await {
            return Err(self.deny(self.overruled(screened, reason)));
        }
        self.pass_gate(screened).await
    }

    /// Has a running call's next step judged like a call of its own.
    pub(crate) async fn follow(
        &self,
        running: &Screened,
        arguments: Arguments,
    ) -> Result<(), String> {
        let analysed = running.analysed.with(arguments, &self.engine)?;
        if analysed.declared && analysed.effects == running.analysed.effects {
            return Ok(());
        }
        let mut next = Screened { analysed, edits: Vec::new(), record: running.record.clone() };
        next.record.trail.clear();
        next.record.demands.clear();
        if let Err(reason) = self.second_look(&next.analysed, &mut next.record, usize::MAX).await {
            return Err(self.deny(self.overruled(&next, reason)));
        }
        self.pass_gate(&next).await.map(drop)
    }

    /// Announces a denial, and gives its reason.
    pub(crate) fn deny(&self, decision: Decision) -> String {
        let reason = decision.reason.clone();
        self.emit(Event::ToolJudged(decision));
        reason
    }

    /// Works the effects out again. If hooks were shown something else, they take a second look.
    async fn refresh(&self, screened: &mut Screened) -> Result<(), String> {
        let now = screened.analysed.again(&self.engine)?;
        let changed = now.effects != screened.analysed.effects;
        screened.analysed = now;
        if !changed && !self.branch_has_changed(screened) {
            return Ok(());
        }
        screened.record.git_branch = self.engine.workspace().git_branch();
        self.check_rewrites_still_narrow(screened)?;
        self.second_look(&screened.analysed, &mut screened.record, usize::MAX).await
    }

    fn branch_has_changed(&self, Screened { record, .. }: &Screened) -> bool {
        !record.looks.is_empty() && self.engine.workspace().git_branch() != record.git_branch
    }

    fn check_rewrites_still_narrow(&self, screened: &Screened) -> Result<(), String> {
        let mut rewritten: Analysed = screened.analysed.clone();
        for (index, given) in screened.edits.iter().rev() {
            let plugin = &self.engine.inner.plugins[*index];
            let given = given.again(&self.engine)?;
            rewritten.check_narrows(&given, plugin).map_err(|fault| self.blame(plugin, &fault))?;
            rewritten = given;
        }
        Ok(())
    }

    async fn pass_gate(&self, screened: &Screened) -> Result<(Approved, Vec<RuledEffect>), String> {
        let span = info_span!(parent: &self.span, "gate", call = screened.analysed.call.id, verdict = Empty);
        let (ruling, admission) =
            span.in_scope(|| self.engine.inner.gate.admit(self.request(screened)));
        span.record("verdict", display(ruling.verdict));
        drop(span);
        let reads_private = ruling.reads_private;
        let to_remember = ruling.to_remember.clone();
        let decision = screened.decision(ruling);
        self.emit(Event::ToolJudged(decision.clone()));
        let approved = match admission {
            Admission::Allowed(approved) => approved,
            Admission::Denied => return Err(format!("the gate denies {}", decision.reason)),
            Admission::Ask(pending) => {
                let for_run =
                    self.ask(&decision, screened).await? == Answer::ForRun && decision.rememberable;
                if for_run {
                    Arc::make_mut(&mut self.memory().remembered).extend(to_remember);
                }
                let by = self
                    .options
                    .approver
                    .as_ref()
                    .map(|approver| approver.name())
                    .unwrap_or_default();
                self.emit(Event::ToolApproved { id: decision.call.id.clone(), by, for_run });
                pending.confirm()
            }
        };
        if reads_private {
            self.memory().taint.mark_private();
        }
        Ok((approved, decision.effects))
    }

    async fn ask(&self, decision: &Decision, screened: &Screened) -> Result<Answer, String> {
        let unanswered = |why: &str| {
            // The reason may hold a plugin's words, and is about to reach the model.
            for (index, _) in &screened.record.demands {
                self.heard_from(&self.engine.inner.plugins[*index]);
            }
            format!("it needs a person's approval ({}), and {why}", decision.reason)
        };
        let approver =
            self.options.approver.as_ref().ok_or_else(|| unanswered("there is no one to ask"))?;
        match tokio::time::timeout(self.engine.ask_timeout(), approver.approve(self, decision))
            .await
        {
            Err(_) | Ok(Answer::Unanswered) => Err(unanswered("no one answered in time")),
            Ok(Answer::No(None)) => Err("the user said no".into()),
            Ok(Answer::No(Some(message))) => Err(format!("the user said no: {message}")),
            // The yes was for the effects that were shown, and a person can take minutes.
            Ok(_)
                if screened.analysed.again(&self.engine)?.effects != screened.analysed.effects
                    || self.branch_has_changed(screened) =>
            {
                Err("what it would do changed while the user was being asked".into())
            }
            Ok(yes) => Ok(yes),
        }
    }
}
