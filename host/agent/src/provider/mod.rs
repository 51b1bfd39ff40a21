//! Where replies come from.

mod anthropic;
mod http;
mod model;
mod openai;
mod script;

use std::time::Duration;

use tenter_engine::{Definition, Usage, async_trait};

pub use model::{Model, ModelInfo};

use crate::Message;

/// A source of model replies.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Makes one attempt at a reply, passing its chunks to `sink` as they come.
    ///
    /// After an error, the chunks so far are thrown away. The future is dropped on a cancel.
    async fn stream(
        &self,
        request: &Request<'_>,
        sink: &mut (dyn FnMut(Chunk) + Send),
    ) -> Result<(), ProviderError>;
}

/// What the model is asked.
#[derive(Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The system prompt.
    pub system: &'a str,
    /// The conversation so far.
    pub messages: &'a [Message],
    /// The tools that it may call.
    pub tools: &'a [Definition],
    /// Requests that this run has made before.
    pub round: u32,
}

/// A piece of a reply.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Chunk {
    /// More text.
    Text(String),
    /// More of the model's thinking.
    Reasoning(String),
    /// Ends a stretch of thinking, with what the provider wants back beside it.
    Signature(String),
    /// Thinking that only the provider can read.
    SealedReasoning(String),
    /// More of a call.
    Call {
        /// Tells the reply's calls apart.
        slot: usize,
        /// The call's id, or empty. The first that is given stands.
        id: String,
        /// The tool's name, or empty. The first that is given stands.
        name: String,
        /// More of the arguments' JSON text.
        arguments: String,
    },
    /// The tokens of the whole request so far.
    Usage(Usage),
    /// Why the reply ended.
    Finish(Finish),
}

/// Why a reply ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finish {
    /// The model was done, with or without calls.
    Stop,
    /// It reached its token limit.
    Length,
    /// The provider would not go on.
    Refusal,
}

/// A request that gave no reply. No message holds the provider's key.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProviderError {
    /// The same request may work later.
    #[error("{message}")]
    Passing {
        /// What went wrong.
        message: String,
        /// How long the server asked to be left alone.
        retry_after: Option<Duration>,
    },
    /// It will not.
    #[error("{0}")]
    Lasting(String),
    /// It is too long for the model's context.
    #[error("{0}")]
    Overflow(String),
}

/// A model may have made up any name or id, and providers refuse a history with other characters.
fn plain(name: &str) -> String {
    name.chars()
        .take(64)
        .map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
        .collect()
}

/// Arguments come as JSON text, or from some sources as the JSON itself.
fn json_text(arguments: &serde_json::Value) -> String {
    match arguments {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text.clone(),
        value => value.to_string(),
    }
}
