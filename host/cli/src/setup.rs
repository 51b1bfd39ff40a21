//! Builds the engine that every command works through.

use std::env;
use std::path::Path;

use anyhow::{Context, anyhow};
use tenter_agent::{Agent, Model, Questions};
use tenter_engine::{Allocation, Builder, Compiler, Config, Engine, Error, Facts, PluginInfo};
use tenter_tools::McpServer;

use crate::agents::installed_settings;
use crate::failure::Failure;
use crate::terminal::compile_progress;

/// The variables in which other agents keep their providers' keys.
const KEYS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "OPENAI_API_KEY",
    "CODEX_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
];

/// A copy of this program.
pub(crate) fn compiler() -> Result<Compiler, Failure> {
    env::current_exe()
        .map(Compiler::Process)
        .context("cannot find the `tenter` program")
        .map_err(Failure::failed)
}

/// An engine that keeps every key that it knows of out of the journal.
pub(crate) fn silent(config: &Config) -> Result<Builder, Failure> {
    let model: Option<toml::Table> = config.table("model")?;
    let servers: Vec<toml::Table> = config.table("mcp")?.unwrap_or_default();
    let named = model
        .iter()
        .chain(&servers)
        .filter_map(|table| table.get("api_key_env").or(table.get("token_env"))?.as_str());
    let keys = named
        .chain(KEYS.iter().copied())
        .filter(|name| !name.contains(['=', '\0']) && !name.is_empty())
        .filter_map(|name| env::var(name).ok());
    Ok(keys.fold(Engine::builder(config, compiler()?), |builder, key| builder.secret(key.trim())))
}

/// The same, showing a slow compile.
pub(crate) fn bare(config: &Config) -> Result<Builder, Failure> {
    Ok(silent(config)?.on_progress(compile_progress()))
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

/// The same for work in `workspace`, with the MCP servers of a config that is trusted.
pub(crate) fn whole(
    config: &Config,
    questions: &Questions,
    workspace: &Path,
) -> Result<Builder, Failure> {
    let builder = builder(config, questions, Vec::new())?
        .workspace(workspace)
        .protect(installed_settings(workspace));
    Ok(McpServer::from_config(config, workspace)?.into_iter().fold(builder, Builder::source))
}

/// For a command that makes a few calls, asks no model and records nothing. The whole config is
/// still checked. Also gives the facts that a run would start with.
pub(crate) async fn dry(config: &Config, start_servers: bool) -> Result<(Engine, Facts), Failure> {
    let (questions, here) = (Questions::default(), Path::new("."));
    McpServer::from_config(config, here)?;
    let builder = match start_servers {
        true => whole(config, &questions, here)?,
        false => builder(config, &questions, Vec::new())?.protect(installed_settings(here)),
    };
    let engine = builder.allocation(Allocation::OnDemand).journal(false).build().await?;
    let facts = Agent::check(config, &engine)?;
    Ok((engine, facts))
}

/// Loads a component just as a config that names it, and grants it nothing, would.
pub(crate) async fn lone_plugin(file: &Path) -> Result<(Engine, PluginInfo), Failure> {
    let text = format!(
        "[[plugin]]\nname = '{LONE}'\npath = {}",
        toml::Value::from(&*file.to_string_lossy())
    );
    let builder =
        bare(&Config::parse("tenter.toml", &text)?)?.unlocked().allocation(Allocation::OnDemand);
    let engine = builder.journal(false).build().await.map_err(|error| without_line(error, file))?;
    let mut plugin =
        engine.plugins().next().cloned().context("no plugin").map_err(Failure::failed)?;
    plugin.tools =
        plugin.tools.iter().map(|tool| tool.replacen(&format!("{LONE}__"), "", 1)).collect();
    Ok((engine, plugin))
}

/// The name of the plugin in a config that a command makes up.
pub(crate) const LONE: &str = "plugin";

/// An error in such a config, as one about `file`.
pub(crate) fn without_line(error: Error, file: &Path) -> Failure {
    let Error::Config(error) = error else { return error.into() };
    let problem = error.problem().replacen(&format!("plugin `{LONE}`"), "the plugin", 1);
    let fix = error.remedy().map(|fix| format!("; {fix}")).unwrap_or_default();
    Failure::unusable(anyhow!("{}: {problem}{fix}", file.display()))
}
