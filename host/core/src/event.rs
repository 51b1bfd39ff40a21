//! What happens during a run, as front ends see it.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{CallResult, Decision, ToolCall};

/// One line of `tenter run --json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Always the first event.
    RunStarted {
        /// Names the run.
        run_id: String,
    },
    /// More of the model's reply.
    TextDelta {
        /// The new text.
        text: String,
    },
    /// A request to the model failed and will be made again. Its deltas so far are void.
    Retrying {
        /// What went wrong.
        error: String,
        /// How long until the next attempt.
        wait_ms: u64,
    },
    /// The model has proposed a call.
    ToolProposed(ToolCall),
    /// Hooks and gate have spoken. A `fetch` has one more of these for each host it is redirected to.
    ToolJudged(Decision),
    /// An approved call has begun to run.
    ToolStarted {
        /// The id of the call.
        id: String,
    },
    /// A call has its result.
    ToolFinished(CallResult),
    /// Always the last event.
    RunFinished {
        /// How the run ended.
        #[serde(flatten)]
        ending: Ending,
        /// Tokens used by the whole run.
        usage: Usage,
    },
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// The model gave an answer.
    Completed {
        /// Its last reply.
        answer: String,
    },
    /// The run could not go on.
    Failed {
        /// Why.
        error: String,
    },
    /// A person stopped it.
    Cancelled,
}

/// Token counts. No token is in two of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Sent to the model, and not read from its cache.
    pub input: u64,
    /// Written by the model.
    pub output: u64,
    /// Read from the provider's prompt cache.
    pub cache_read: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.cache_read = self.cache_read.saturating_add(more.cache_read);
    }
}
