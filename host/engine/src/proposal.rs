//! A call as a model made it, which need not be well formed.

use serde_json::Value;
use tenter_core::{Arguments, ToolCall};

/// Well under serde's own limit, so that an event which wraps the arguments can be read back.
const MAX_DEPTH: usize = 64;

/// A call that has met nothing yet. Even one that cannot be run gets a result, in its turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    pub(crate) call: ToolCall,
    pub(crate) refusal: Option<String>,
}

impl Proposal {
    /// A call whose arguments are still JSON text. Blank text is `{}`.
    ///
    /// Broken JSON is never mended: the call will be refused, and its arguments read as `{}`.
    pub fn parse(id: impl Into<String>, name: impl Into<String>, arguments: &str) -> Self {
        let parsed = if arguments.trim().is_empty() {
            Ok(Arguments::new())
        } else {
            parse_object(arguments)
        };
        let refusal = parsed.as_ref().err().map(|why| format!("{why}; send the whole call again"));
        Self { call: ToolCall::new(id, name, parsed.unwrap_or_default()), refusal }
    }

    /// Has the call refused for `reason`, before any hook sees it.
    #[must_use]
    pub fn refuse(self, reason: impl Into<String>) -> Self {
        Self { refusal: Some(reason.into()), ..self }
    }

    /// Why the call will be refused, if that is settled already.
    pub fn refusal(&self) -> Option<&str> {
        self.refusal.as_deref()
    }

    /// The call, in a form that is safe to send back to a provider.
    pub fn call(&self) -> &ToolCall {
        &self.call
    }
}

impl From<ToolCall> for Proposal {
    fn from(call: ToolCall) -> Self {
        Self { call, refusal: None }
    }
}

/// The error does not quote the text.
pub(crate) fn parse_object(text: &str) -> Result<Arguments, String> {
    match serde_json::from_str(text) {
        Ok(value) if depth(&value) > MAX_DEPTH => {
            Err(format!("the arguments nest over {MAX_DEPTH} deep"))
        }
        Ok(Value::Object(arguments)) => Ok(arguments),
        Ok(_) => Err("the arguments are not a JSON object".into()),
        Err(error) if error.is_eof() => {
            Err("the arguments are not JSON, since they are cut off".into())
        }
        Err(error) => Err(format!("the arguments are not JSON ({error})")),
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
