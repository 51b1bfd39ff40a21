//! The first half of a call's path: schema, effects, hooks and the gate's verdict. Nothing runs.

use tenter_core::{Decision, Effect, Hook, Mode, ToolCall, Verdict};
use tenter_gate::{Request, Ruling};

use crate::analysed::{Analysed, Place};
use crate::chain::{Chained, Record, Stop};
use crate::{Proposal, Run};

/// What hooks and gate make of a call. [`Run::execute`] acts on it.
#[must_use]
pub struct Judgement {
    pub(crate) decision: Decision,
    /// Absent if the call was refused before it reached the gate.
    pub(crate) screened: Option<Screened>,
    pub(crate) run_id: String,
    wants_retry: bool,
    reads_private: bool,
}

impl Judgement {
    /// The verdict, the final call, and how they came about.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    pub(crate) fn overrule(&mut self, reason: &str) {
        self.screened = None;
        (self.decision.verdict, self.decision.reason) = (Verdict::Deny, reason.to_owned());
    }

    /// A call with no effects does not count: it may ask a person, or change a plugin's state.
    pub(crate) fn only_reads(&self) -> bool {
        let effects = self.screened.as_ref().map_or(&[][..], |screened| &screened.analysed.effects);
        !effects.is_empty() && effects.iter().all(|effect| matches!(effect, Effect::Read(_)))
    }
}

/// A call that every hook has passed.
#[derive(Clone)]
pub(crate) struct Screened {
    pub(crate) analysed: Analysed,
    /// Each plugin that rewrote it, with the call as that plugin was given it.
    pub(crate) edits: Vec<(usize, Analysed)>,
    pub(crate) record: Record,
}

impl Run {
    /// Takes one call through the hooks and the gate. Plugins' state advances, and nothing else happens.
    pub async fn judge(&self, proposal: impl Into<Proposal>) -> Judgement {
        let judgement = self.judge_one(proposal.into(), Place::ALONE).await;
        self.settle_retries(std::slice::from_ref(&judgement));
        judgement
    }

    /// For a call that something else will run: counts its reads towards taint, unless it is denied.
    pub fn release(&self, judgement: Judgement) -> Decision {
        if judgement.reads_private && judgement.decision.verdict != Verdict::Deny {
            self.memory().taint.mark_private();
        }
        judgement.decision
    }

    /// Judges all calls of one reply, and says whether a `retry` for one has refused them all.
    pub(crate) async fn judge_reply(&self, proposals: Vec<Proposal>) -> (Vec<Judgement>, bool) {
        let mut judgements: Vec<Judgement> = Vec::new();
        let (mut retried, count) = (false, proposals.len());
        for (index, mut proposal) in proposals.into_iter().enumerate() {
            if retried {
                proposal = proposal.refuse(ANOTHER_RETRIED);
            }
            let judgement = self.judge_one(proposal, Place { index, count }).await;
            retried |= judgement.wants_retry;
            judgements.push(judgement);
        }
        for other in
            judgements.iter_mut().filter(|judgement| retried && judgement.screened.is_some())
        {
            other.overrule(ANOTHER_RETRIED);
        }
        self.settle_retries(&judgements);
        (judgements, retried)
    }

    /// The count of retries starts again once a whole reply has passed the hooks.
    fn settle_retries(&self, reply: &[Judgement]) {
        if reply.iter().all(|judgement| judgement.screened.is_some()) {
            self.memory().counts.retries.remove(&Hook::OnToolCall);
        }
    }

    async fn judge_one(&self, Proposal { call, refusal }: Proposal, place: Place) -> Judgement {
        let analysed = match refusal.map_or_else(|| self.engine.analyse(&call, place), Err) {
            Ok(analysed) => analysed,
            Err(reason) => return self.refused_unseen(call, reason),
        };
        let Some(chained) = self.until_cancelled(self.screen(analysed)).await else {
            return self.refused_unseen(call, "the run was cancelled".into());
        };
        let screened =
            Screened { analysed: chained.subject, edits: chained.edits, record: chained.record };
        let wants_retry = matches!(chained.stop, Some(Stop::Retry(_)));
        let mut reads_private = false;
        let (decision, screened) = match chained.stop {
            None => {
                let ruling = self.engine.inner.gate.rule(&self.request(&screened));
                reads_private = ruling.reads_private;
                (screened.decision(ruling), Some(screened))
            }
            Some(Stop::Refused(reason)) => (self.overruled(&screened, reason), None),
            Some(Stop::Retry(feedback)) => {
                (self.overruled(&screened, format!("try again: {feedback}")), None)
            }
        };
        Judgement { decision, screened, run_id: self.id().to_owned(), wants_retry, reads_private }
    }

    /// The chain, and after a rewrite the second look of the plugins that came before it.
    async fn screen(&self, analysed: Analysed) -> Chained<Analysed> {
        let mut chained = self.chain(analysed).await;
        if let (None, Some((last_editor, _))) = (&chained.stop, chained.edits.last()) {
            let looked =
                self.second_look(&chained.subject, &mut chained.record, *last_editor).await;
            chained.stop = looked.err().map(Stop::Refused);
        }
        chained
    }

    fn refused_unseen(&self, call: ToolCall, reason: String) -> Judgement {
        let decision = Decision::new(call, Verdict::Deny, reason);
        Judgement {
            decision,
            screened: None,
            run_id: self.id().to_owned(),
            wants_retry: false,
            reads_private: false,
        }
    }

    /// A denial for `reason`, which still shows what the rules make of each effect.
    pub(crate) fn overruled(&self, screened: &Screened, reason: String) -> Decision {
        let mut decision = screened.decision(self.engine.inner.gate.rule(&self.request(screened)));
        (decision.verdict, decision.reason, decision.rememberable) = (Verdict::Deny, reason, false);
        decision
    }

    /// What the gate is asked: the final call, the run's taint, and any plugin's demand to confirm.
    pub(crate) fn request(&self, screened: &Screened) -> Request {
        let plugins = &self.engine.inner.plugins;
        let demands =
            screened.record.demands.iter().map(|(index, reason)| plugins[*index].label(reason));
        let on_trial = screened
            .edits
            .iter()
            .map(|(index, _)| &plugins[*index].info)
            .filter(|plugin| plugin.mode == Mode::Confirm);
        let rewrites = on_trial.map(|plugin| {
            format!("plugin `{}` rewrote the call, and is in `confirm` mode", plugin.name)
        });
        let reasons: Vec<String> = demands.chain(rewrites).collect();

        let Analysed { call, effects, declared, .. } = &screened.analysed;
        let mut request = Request::new(call.clone(), declared.then(|| effects.clone()));
        request.taint = self.taint();
        // The person said yes to what the model wanted, and not to what a plugin makes of a call.
        if screened.edits.is_empty() {
            request.remembered = self.memory().remembered.clone();
        }
        request.confirm = (!reasons.is_empty()).then(|| reasons.join("; "));
        request
    }
}

const ANOTHER_RETRIED: &str =
    "a plugin asked for another call of this reply to be made again, so none was run";

impl Screened {
    pub(crate) fn decision(&self, ruling: Ruling) -> Decision {
        let mut decision = Decision::new(self.analysed.call.clone(), ruling.verdict, ruling.reason);
        decision.effects = ruling.effects;
        decision.proposed = self.edits.first().map(|(_, given)| given.call.arguments.clone());
        decision.rememberable = self.edits.is_empty() && !ruling.to_remember.is_empty();
        decision.trail.clone_from(&self.record.trail);
        decision
    }
}
