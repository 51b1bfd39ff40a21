//! The tools of an MCP server. They declare no effects, and all that they say is untrusted.

mod connection;
mod settings;

use std::sync::Arc;

use serde_json::{Value, json};
use tenter_engine::{Approved, Context, Definition, Output, Tool, ToolSource, async_trait};

use self::connection::Link;

/// One MCP server. It is started when an engine that has it as a source is built.
pub struct McpServer(Arc<Link>);

#[async_trait]
impl ToolSource for McpServer {
    fn name(&self) -> &str {
        &self.0.name
    }

    async fn list(&self) -> Result<Vec<Box<dyn Tool>>, String> {
        let tool = |listed: rmcp::model::Tool| {
            // MCP allows longer names, and dots in them, and providers do not.
            let name = format!("{}__{}", self.0.name, listed.name);
            let name: String = name
                .chars()
                .take(64)
                .map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
                .collect();
            let definition = Definition::new(
                name,
                listed.description.unwrap_or_default(),
                json!(listed.input_schema),
            );
            Box::new(McpTool {
                link: self.0.clone(),
                own_name: listed.name.into_owned(),
                definition,
            }) as Box<dyn Tool>
        };
        Ok(self.0.list().await?.into_iter().map(tool).collect())
    }

    fn has_changed(&self) -> bool {
        self.0.has_changed()
    }
}

struct McpTool {
    link: Arc<Link>,
    own_name: String,
    definition: Definition,
}

#[async_trait]
impl Tool for McpTool {
    fn definition(&self) -> Definition {
        self.definition.clone()
    }

    async fn run(&self, approved: Approved, _: &Context<'_>) -> Output {
        let mut output = match self.link.call(&self.own_name, &approved.call().arguments).await {
            Ok(result) if result["isError"] == true => Output::error(as_text(&result)),
            Ok(result) => Output::ok(as_text(&result)),
            Err(problem) => Output::error(format!("The server `{}` {problem}", self.link.name)),
        };
        output.untrusted = true;
        output
    }
}

/// All of a result that goes on. Hooks are shown text, so nothing else could be checked by them.
fn as_text(result: &Value) -> String {
    let block = |block: &Value| match [&block["text"], &block["resource"]["text"], &block["uri"]]
        .into_iter()
        .find_map(Value::as_str)
    {
        Some(text) => text.to_owned(),
        None => format!("[content of the type {} is left out]", block["type"]),
    };
    let blocks: Vec<String> =
        result["content"].as_array().into_iter().flatten().map(block).collect();
    match &result["structuredContent"] {
        structured if blocks.is_empty() && !structured.is_null() => structured.to_string(),
        _ => blocks.join("\n"),
    }
}
