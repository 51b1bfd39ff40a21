//! Builds the engine that every command works through.

use std::env;

use anyhow::Context;
use tenter_agent::{Agent, Model, Questions};
use tenter_engine::{Allocation, Builder, Compiler, Config, Engine, Facts};

use crate::failure::Failure;
use crate::terminal::compile_progress;

/// An engine that compiles plugins in a copy of this program.
pub(crate) fn bare(config: &Config) -> Result<Builder, Failure> {
    let program =
        env::current_exe().context("cannot find the `tenter` program").map_err(Failure::failed)?;
    Ok(Engine::builder(config, Compiler::Process(program)).on_progress(compile_progress()))
}

/// The same with the built-in tools, whose commands are not shown `hidden_env` or the model's key.
pub(crate) fn builder(
    config: &Config,
    questions: &Questions,
    mut hidden_env: Vec<String>,
) -> Result<Builder, Failure> {
    hidden_env.extend(Model::check(config)?.and_then(|model| model.key_variable));
    Ok(bare(config)?.tools(tenter_tools::built_in(config, hidden_env)?).tool(questions.tool()))
}

/// For a command that makes a few calls, asks no model and records nothing. The whole config is
/// still checked. Also gives the facts that a run would start with.
pub(crate) async fn dry(config: &Config) -> Result<(Engine, Facts), Failure> {
    let builder = builder(config, &Questions::default(), Vec::new())?;
    let engine = builder.allocation(Allocation::OnDemand).journal(false).build().await?;
    let facts = Agent::check(config, &engine)?;
    Ok((engine, facts))
}
