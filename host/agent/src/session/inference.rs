//! One request to the model, tried again while its failures look passing.

use std::time::Duration;

use tenter_engine::{Definition, Event, estimate_tokens, now_ms};

use super::{Halt, Session};
use crate::reply::Reply;
use crate::{Chunk, Message, ProviderError, Request};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A server that asks for more patience than this gets an error shown to the user instead.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);

pub(super) enum Ask<'a> {
    /// The conversation, whose reply is shown as it arrives unless its text is `held`.
    Step { tools: &'a [Definition], held: bool },
    /// A question of the host's own, which is not shown and does not enter the conversation.
    Aside { system: &'a str, messages: &'a [Message] },
}

impl Session {
    /// Each attempt starts a fresh [`Reply`], so a failed one leaves nothing behind but its cost.
    pub(super) async fn infer(&mut self, ask: Ask<'_>) -> Result<Reply, Halt> {
        let mut retries = 0;
        loop {
            self.check_bounds()?;
            let mut reply = Reply::default();
            let attempt = self.unless_cancelled(self.attempt(&ask, &mut reply)).await;
            if reply.usage.total() == 0
                && self.agent.0.settings.caps_spending()
                && matches!(attempt, Ok(Ok(())))
            {
                // Some servers count nothing, and a cap must still be reached.
                reply.usage.input =
                    self.state.size.history + estimate_tokens(&self.system_prompt());
                reply.usage.output = estimate_tokens(&reply.text());
            }
            if reply.usage.total() > 0 {
                let cost = self.agent.0.model.cost(reply.usage);
                self.record(vec![Event::TokensUsed { usage: reply.usage, cost }]);
            }
            let Err(error) = attempt? else {
                self.state.round += 1;
                self.publish_facts();
                return Ok(reply);
            };
            let wait = match &error {
                ProviderError::Passing { retry_after, .. }
                    if retries < self.agent.0.model.max_retries =>
                {
                    retry_after.unwrap_or_else(|| backoff(retries))
                }
                _ => return Err(error.into()),
            };
            if wait > LONGEST_RETRY_AFTER {
                return Err(Halt::Failed(format!(
                    "{error} (it asks for a wait of {} s)",
                    wait.as_secs()
                )));
            }
            self.record(vec![Event::Retrying {
                error: error.to_string(),
                wait_ms: wait.as_millis() as u64,
            }]);
            self.unless_cancelled(tokio::time::sleep(wait)).await?;
            retries += 1;
        }
    }

    async fn attempt(&self, ask: &Ask<'_>, reply: &mut Reply) -> Result<(), ProviderError> {
        let round = self.state.round;
        let system = self.system_prompt();
        let request = match *ask {
            Ask::Step { tools, .. } => {
                Request { system: &system, messages: &self.state.history, tools, round }
            }
            Ask::Aside { system, messages } => Request { system, messages, tools: &[], round },
        };
        let mut sink = |chunk: Chunk| {
            match (&chunk, ask) {
                (Chunk::Text(text), Ask::Step { held: false, .. }) => {
                    self.run().emit(Event::TextDelta { text: text.clone() })
                }
                (Chunk::Reasoning(text), Ask::Step { .. }) => {
                    self.run().emit(Event::ReasoningDelta { text: text.clone() })
                }
                _ => {}
            }
            reply.push(chunk, now_ms());
        };
        self.agent.0.model.provider.stream(&request, &mut sink).await
    }
}

/// Doubles each time, less up to a quarter so that many clients do not return together.
fn backoff(retries: u32) -> Duration {
    let full = FIRST_WAIT.saturating_mul(2u32.saturating_pow(retries)).min(LONGEST_BACKOFF);
    full.mul_f64(1.0 - fastrand::f64() / 4.0)
}
