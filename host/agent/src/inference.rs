//! One request to the model, tried again while its failures look passing.

use std::time::Duration;

use tenter_engine::{Event, Run};

use crate::reply::Reply;
use crate::{Chunk, Model, ProviderError, Request};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A server that asks for more patience than this gets an error shown to the user instead.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);

/// Each attempt starts a fresh [`Reply`], so a failed one leaves nothing behind.
pub(crate) async fn infer(
    model: &Model,
    request: &Request<'_>,
    run: &Run,
) -> Result<Reply, ProviderError> {
    let mut retries = 0;
    loop {
        let mut reply = Reply::default();
        let mut sink = |chunk: Chunk| {
            if let Chunk::Text(text) = &chunk {
                run.emit(&Event::TextDelta { text: text.clone() });
            }
            reply.push(chunk);
        };
        let error = match model.provider.stream(request, &mut sink).await {
            Ok(()) => return Ok(reply),
            Err(error) => error,
        };
        let wait = match &error {
            ProviderError::Passing { retry_after, .. } if retries < model.max_retries => {
                retry_after.unwrap_or_else(|| backoff(retries))
            }
            _ => return Err(error),
        };
        if wait > LONGEST_RETRY_AFTER {
            return Err(ProviderError::Lasting(format!(
                "{error} (it asks for a wait of {} s)",
                wait.as_secs()
            )));
        }
        run.emit(&Event::Retrying { error: error.to_string(), wait_ms: wait.as_millis() as u64 });
        tokio::time::sleep(wait).await;
        retries += 1;
    }
}

/// Doubles each time, less up to a quarter so that many clients do not return together.
fn backoff(retries: u32) -> Duration {
    let full = FIRST_WAIT.saturating_mul(2u32.saturating_pow(retries)).min(LONGEST_BACKOFF);
    full.mul_f64(1.0 - fastrand::f64() / 4.0)
}
