//! `tenter mcp`: the tools of plugins and of other servers, behind the hooks and the gate.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Context;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ElicitationAction, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ServerConfig,
};
use rmcp::service::{ElicitationMode, RequestContext};
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tenter_agent::Questions;
use tenter_engine::{
    Answer, Approver, CallResult, Decision, Engine, Event, Proposal, Run, RunOptions, Status,
    async_trait,
};

use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::terminal::plain_prompt;
use crate::trust::trusted_config;
use crate::{setup, signals};

pub(crate) async fn serve(options: &Options) -> Result<Exit, Failure> {
    let config = trusted_config(options)?;
    let engine = setup::whole(&config, &Questions::default(), ".".as_ref())?.build().await?;
    let server = Server { engine, run: OnceLock::new(), calls: AtomicU64::new(0) };
    let service = server
        .serve((tokio::io::stdin(), tokio::io::stdout()))
        .await
        .context("no MCP client is on stdio")
        .map_err(Failure::failed)?;
    let stop = service.cancellation_token();
    signals::on_stop(move || stop.cancel()).map_err(Failure::failed)?;
    service.waiting().await.map_err(Failure::failed)?;
    Ok(Exit::Done)
}

/// One connection is one run.
struct Server {
    engine: Engine,
    run: OnceLock<Run>,
    calls: AtomicU64,
}

impl Server {
    async fn run(&self, client: &Peer<RoleServer>) -> Result<&Run, ErrorData> {
        refresh(self.engine.clone(), client.clone()).await?;
        Ok(self.run.get_or_init(|| {
            let options = RunOptions::default().front_end("mcp");
            let can_ask = client.supported_elicitation_modes().contains(&ElicitationMode::Form);
            self.engine.start(if can_ask {
                options.approver(Elicit(client.clone()))
            } else {
                options
            })
        }))
    }
}

async fn refresh(engine: Engine, client: Peer<RoleServer>) -> Result<(), ErrorData> {
    if engine
        .refresh_tools()
        .await
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))?
    {
        let _ = client.notify_tool_list_changed().await;
    }
    Ok(())
}

/// The client has file and shell tools of its own.
fn is_served(name: &str) -> bool {
    name.contains("__")
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value)
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let info = json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "capabilities": { "tools": { "listChanged": true } },
            "serverInfo": { "name": "tenter", "version": env!("CARGO_PKG_VERSION") },
        });
        typed(info).unwrap_or_default()
    }

    /// Later ones have no session, in which taint could last and a person be asked.
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        let known = ProtocolVersion::KNOWN_VERSIONS
            .iter()
            .filter(|version| **version <= ProtocolVersion::LATEST_WITH_INITIALIZE);
        known.cloned().collect()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.run(&context.peer).await?.offer(is_served).into_iter().map(|mut tool| {
            tool.input_schema["type"] = "object".into();
            typed(json!({ "name": tool.name, "description": tool.description, "inputSchema": tool.input_schema }))
        });
        Ok(ListToolsResult::with_all_items(tools.collect::<Result<_, _>>()?))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let run = self.run(&context.peer).await?;
        if !is_served(&request.name) || !self.engine.may_have_tool(&request.name) {
            return Err(ErrorData::invalid_params(
                format!("there is no tool {:?}", request.name),
                None,
            ));
        }
        let id = format!("call_{}", self.calls.fetch_add(1, Ordering::Relaxed) + 1);
        let proposal = Proposal::parse(
            id,
            &*request.name,
            &Value::from(request.arguments.unwrap_or_default()).to_string(),
        );
        let call = proposal.call().clone();
        run.emit(Event::ToolProposed(call.clone()));
        let result = context
            .ct
            .run_until_cancelled(async { run.execute(run.judge(proposal).await).await })
            .await
            .unwrap_or_else(|| {
                let result = CallResult::interrupted(&call, "the client cancelled");
                run.emit(Event::ToolFinished(result.clone()));
                result
            });
        // The result must not wait for a server to start again.
        tokio::spawn(refresh(self.engine.clone(), context.peer.clone()));
        let content: Vec<Value> = [result.text]
            .into_iter()
            .chain(run.drain_notes())
            .map(|text| json!({ "type": "text", "text": text }))
            .collect();
        typed::<CallToolResult>(
            json!({ "content": content, "isError": result.status != Status::Completed }),
        )
        .map(Into::into)
    }
}

struct Elicit(Peer<RoleServer>);

#[async_trait]
impl Approver for Elicit {
    async fn approve(&self, run: &Run, decision: &Decision) -> Answer {
        let schema = json!({ "type": "object", "properties": { "run": { "type": "boolean", "title": "Run it", "default": false } }, "required": ["run"] });
        let message = plain_prompt(decision, run.engine().workspace());
        let Ok(request) =
            typed(json!({ "mode": "form", "message": message, "requestedSchema": schema }))
        else {
            return Answer::Unanswered;
        };
        match self.0.create_elicitation(request).await {
            Ok(reply)
                if reply.action == ElicitationAction::Accept
                    && reply.content.as_ref().is_some_and(|form| form["run"] == true) =>
            {
                Answer::Once
            }
            Ok(_) => Answer::No(None),
            Err(_) => Answer::Unanswered,
        }
    }
}
