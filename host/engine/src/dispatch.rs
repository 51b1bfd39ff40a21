//! All calls of one reply: judged together, run in order, and given one result each.

use futures::{StreamExt, stream};
use tenter_core::{CallResult, Event, Status, ToolCall};

use crate::analysed::Place;
use crate::{Judgement, Proposal, Run};

const REFLECT: &str = "\n\n[Reflect] This call failed. Work out why before you go on, and do not repeat it unchanged.";

/// A call as the model made it, and what became of it in the hooks.
struct Judged {
    proposed: ToolCall,
    place: Place,
    judgement: Judgement,
}

impl Run {
    /// Takes all calls of one model reply along the whole path, and gives one result each, in order.
    ///
    /// Hooks see every call before any runs. The calls are then gated in order, and only neighbours
    /// that do nothing but read overlap. A call that keeps being repeated is refused, and a failed
    /// one's result asks the model to reflect.
    pub async fn dispatch(&self, proposals: Vec<Proposal>) -> Vec<CallResult> {
        let proposed: Vec<ToolCall> =
            proposals.iter().map(|proposal| proposal.call().clone()).collect();
        self.emit_all(proposed.iter().cloned().map(Event::ToolProposed).collect());
        let (judgements, retried) = self.judge_reply(proposals).await;
        let mut results = Vec::new();
        if retried {
            for judgement in judgements {
                results.push(self.execute(judgement).await);
            }
            return results;
        }

        let mut groups: Vec<Vec<Judged>> = Vec::new();
        let count = proposed.len();
        for (index, (proposed, judgement)) in proposed.into_iter().zip(judgements).enumerate() {
            let judged = Judged { proposed, place: Place { index, count }, judgement };
            match groups.last_mut() {
                Some(group) if group.last().is_some_and(|last| last.overlaps(&judged)) => {
                    group.push(judged)
                }
                _ => groups.push(vec![judged]),
            }
        }
        for group in groups {
            results.extend(self.run_group(group).await);
        }
        results
    }

    async fn run_group(&self, mut group: Vec<Judged>) -> Vec<CallResult> {
        // Neighbours in a group differ, so only its first call can be a repeat.
        let mut repeat = None;
        if let Some(first) = group.first_mut().filter(|_| self.failure().is_none()) {
            repeat = self.refuse_repeat(&first.proposed, first.place).await;
            repeat.iter().for_each(|reason| first.judgement.overrule(reason));
        }
        let (proposed, judgements): (Vec<_>, Vec<_>) =
            group.into_iter().map(|judged| (judged.proposed, judged.judgement)).unzip();
        let performed: Vec<_> = stream::iter(judgements)
            .then(|judgement| self.clear(judgement))
            .map(|cleared| self.perform(cleared))
            .buffered(self.engine.inner.bounds.max_parallel_calls.get() as usize)
            // Without this, the compiler cannot prove that the future is `Send`.
            .boxed()
            .collect()
            .await;

        // In order, so that hooks that keep state see the same however the reads were timed.
        let mut results = Vec::new();
        for (call, performed) in proposed.iter().zip(performed) {
            if repeat.take().is_none() {
                self.note_result(call, performed.raw_text());
            }
            let mut result = self.conclude(performed).await;
            if result.status == Status::Failed && self.may_reflect() {
                result.text += REFLECT;
            }
            results.push(self.announce(result));
        }
        results
    }

    fn may_reflect(&self) -> bool {
        let reflections = &mut self.memory().counts.reflections;
        *reflections = reflections.saturating_add(1);
        *reflections <= self.engine.inner.bounds.max_reflections
    }
}

impl Judged {
    /// A repeat waits for the call before it, whose result decides whether it is a doom loop.
    fn overlaps(&self, next: &Self) -> bool {
        let (this, that) = (&self.proposed, &next.proposed);
        self.judgement.only_reads()
            && next.judgement.only_reads()
            && (&this.name, &this.arguments) != (&that.name, &that.arguments)
    }
}
