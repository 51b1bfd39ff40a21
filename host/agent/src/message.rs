//! The conversation, in a form that no provider owns.

use serde::{Deserialize, Serialize};
use tenter_engine::{CallResult, Status, ToolCall};

/// One entry of the conversation. Each call of an `Assistant` is followed by its `Result`, in order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// From a person, or a labelled note from a plugin.
    User {
        /// What was said.
        text: String,
    },
    /// From the model.
    Assistant {
        /// What it said.
        text: String,
        /// What it proposed, before any rewrite.
        calls: Vec<ToolCall>,
    },
    /// What came of one call.
    Result {
        /// The id of the call.
        id: String,
        /// What the model is told.
        text: String,
        /// The call did not run, or did not succeed.
        failed: bool,
    },
}

impl From<CallResult> for Message {
    fn from(result: CallResult) -> Self {
        Self::Result {
            id: result.id,
            text: result.text,
            failed: result.status != Status::Completed,
        }
    }
}
