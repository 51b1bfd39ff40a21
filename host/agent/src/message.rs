//! The conversation, in a form that no provider owns.

use std::fmt::{self, Write};

use serde_json::Value;
use tenter_engine::{Content, ToolCall, estimate_tokens};

/// One entry of the conversation. Each call of an `Assistant` is followed by its `Result`, in order.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// From a person, or a labelled note from the host or a plugin.
    User {
        /// What was said.
        text: String,
    },
    /// From the model.
    Assistant {
        /// Its text, reasoning and calls, in order. The calls are as it proposed them.
        parts: Vec<Content>,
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

impl Message {
    /// Its text, without reasoning or calls.
    pub fn text(&self) -> String {
        match self {
            Self::User { text } | Self::Result { text, .. } => text.clone(),
            Self::Assistant { parts } => parts.iter().filter_map(Content::text).collect(),
        }
    }

    /// The calls that it makes.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        let parts = match self {
            Self::Assistant { parts } => &parts[..],
            _ => &[],
        };
        parts.iter().filter_map(Content::call)
    }

    pub(crate) fn tokens(&self) -> u64 {
        estimate_tokens(&self.to_string())
    }
}

/// As hooks and summaries read it.
impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User { text } => writeln!(f, "[user]\n{text}"),
            Self::Result { id, text, .. } => writeln!(f, "[result {id}]\n{text}"),
            Self::Assistant { .. } => {
                writeln!(f, "[assistant]\n{}", self.text())?;
                self.calls().try_for_each(|call| {
                    writeln!(
                        f,
                        "[call {}] {} {}",
                        call.id,
                        call.name,
                        Value::from(call.arguments.clone())
                    )
                })
            }
        }
    }
}

pub(crate) fn transcript<'a>(messages: impl IntoIterator<Item = &'a Message>) -> String {
    messages.into_iter().fold(String::new(), |mut text, message| {
        let _ = write!(text, "{message}");
        text
    })
}
