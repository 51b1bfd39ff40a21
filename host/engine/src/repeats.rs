//! The doom loop: a model that keeps making the same call and getting the same result.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use tenter_core::{Fault, Hook, ToolCall, rewrite_label};
use tenter_sandbox::{Change, Input};

use crate::analysed::{Analysed, Place};
use crate::chain::{Stop, Subject, text_of};
use crate::plugin::Plugin;
use crate::{Engine, Reviewed, Run};

/// The latest call and result, as digests, and how often they have come in a row.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Streak {
    call: String,
    result: String,
    count: u32,
}

impl Run {
    /// `result` is as it was before any hook, which could hide a change or add one.
    pub(crate) fn note_result(&self, call: &ToolCall, result: &str) {
        let (call, result) = (fingerprint(call), format!("{:x}", Sha256::digest(result)));
        let counts = &mut self.memory().counts;
        if (&counts.streak.call, &counts.streak.result) != (&call, &result) {
            counts.streak = Streak { call, result, count: 0 };
            counts.retries.remove(&Hook::OnDoomLoop);
        }
        counts.streak.count += 1;
    }

    /// The reason to refuse `call` as a repeat, unless it is none or a hook waives the check.
    pub(crate) async fn refuse_repeat(&self, call: &ToolCall, place: Place) -> Option<String> {
        let repeats = {
            let streak = &self.memory().counts.streak;
            let enough = streak.count >= self.engine.inner.bounds.max_repeats.get();
            (enough && streak.call == fingerprint(call)).then_some(streak.count)?
        };
        let reviewed = self.until_cancelled(self.review_repeat_at(call, repeats, place)).await?;
        match reviewed.stop {
            Some(Stop::Retry(feedback)) => {
                self.memory().notes.push(feedback);
                return None;
            }
            Some(Stop::Refused(reason)) => self.fail(format!("the model repeats a call: {reason}")),
            None => {}
        }
        self.memory().counts.streak.count += 1;
        Some(rewrite_label(&reviewed.rewritten_by, "this refusal") + &reviewed.value)
    }

    /// Takes the refusal of a call that has had the same result `repeats` times through `on-doom-loop`.
    pub async fn review_repeat(&self, call: &ToolCall, repeats: u32) -> Reviewed<String> {
        self.review_repeat_at(call, repeats, Place::ALONE).await
    }

    async fn review_repeat_at(
        &self,
        call: &ToolCall,
        repeats: u32,
        place: Place,
    ) -> Reviewed<String> {
        let refusal = format!(
            "this call has had the same result {repeats} times in a row; do something else"
        );
        let call = self.engine.analyse_or_bare(call, place);
        self.review(Repeated { call: &call, repeats, refusal }, |repeated| repeated.refusal).await
    }
}

fn fingerprint(call: &ToolCall) -> String {
    let mut call = json!([call.name, call.arguments]);
    call.sort_all_objects();
    format!("{:x}", Sha256::digest(call.to_string()))
}

struct Repeated<'a> {
    call: &'a Analysed,
    repeats: u32,
    refusal: String,
}

impl Subject for Repeated<'_> {
    fn input(&self) -> Input<'_> {
        Input::DoomLoop { call: self.call.for_hook(), repeats: self.repeats }
    }

    fn changed(&self, change: Change, _: &Plugin, _: &Engine) -> Result<Option<Self>, Fault> {
        let refusal = text_of(change)?;
        Ok((refusal != self.refusal).then_some(Self { refusal, ..*self }))
    }

    fn tool(&self) -> Option<&str> {
        self.call.tool()
    }
}
