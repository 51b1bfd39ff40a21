//! Builds the engine that every command works through.

use std::env;

use anyhow::Context;
use tenter_agent::{Agent, Model};
use tenter_engine::{Allocation, Builder, Compiler, Config, Engine};

use crate::failure::Failure;
use crate::terminal::compile_progress;

/// An engine with the built-in tools, which compiles plugins in a copy of this program.
pub(crate) fn builder(
    config: &Config,
    hidden_env: impl IntoIterator<Item = String>,
) -> Result<Builder, Failure> {
    let program =
        env::current_exe().context("cannot find the `tenter` program").map_err(Failure::failed)?;
    let hidden_env = hidden_env.into_iter().chain(Model::check(config)?).collect();
    let tools = tenter_tools::built_in(config, hidden_env)?;
    Ok(Engine::builder(config, Compiler::Process(program))
        .tools(tools)
        .on_progress(compile_progress()))
}

/// For a command that makes a few calls and asks no model. The whole config is still checked.
pub(crate) async fn short_lived(config: &Config) -> Result<Engine, Failure> {
    let engine = builder(config, None)?.allocation(Allocation::OnDemand).build().await?;
    Agent::check(config, &engine)?;
    Ok(engine)
}
