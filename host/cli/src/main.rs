//! The `tenter` command: it parses arguments, calls the engine or the agent, and prints.
//!
//! Nothing that an embedder would need lives here.

mod acp;
mod agents;
mod args;
mod audit;
mod authoring;
mod commands;
mod failure;
mod mcp;
mod setup;
mod signals;
mod snapshots;
mod terminal;
mod trust;

use std::panic;
use std::process::ExitCode;

use clap::Parser;

use crate::args::{Cli, Command, PluginCommand};
use crate::commands::Start;
use crate::failure::{Exit, Failure};

fn main() -> ExitCode {
    tenter_engine::compile_if_asked();
    hide_caught_panics();
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|word| word == "--json") {
            failure::print_as_json(&error.render().to_string(), None);
        }
        error.exit()
    });
    if let Command::Hook { agent, deadline_ms } = cli.command {
        // It runs for every event of the agent, so it starts no more threads than it must.
        agents::hook(&cli.options, agent, deadline_ms);
    }
    let done = tokio::runtime::Runtime::new().map_err(Failure::failed).and_then(|runtime| {
        let done = runtime.block_on(dispatch(&cli));
        // A cancelled tool may have left a thread in a system call.
        runtime.shutdown_background();
        done
    });
    ExitCode::from(done.unwrap_or_else(|failure| failure.report(cli.options.json)) as u8)
}

async fn dispatch(Cli { command, options }: &Cli) -> Result<Exit, Failure> {
    match command {
        Command::Init => commands::init(options),
        Command::Trust => commands::trust(options),
        Command::Demo => commands::demo(options).await,
        Command::Run { prompt, work } => commands::run(options, work, Start::New(prompt)).await,
        Command::Resume { run, prompt, work } => {
            commands::run(options, work, Start::Resume { run, prompt: prompt.as_deref() }).await
        }
        Command::Log { run, filter } => audit::log(options, run.as_deref(), filter),
        Command::Lock { check } => audit::lock(options, *check).await,
        Command::Verify { head } => audit::verify(options, head.as_deref()),
        Command::Replay { run } => audit::replay(options, run.as_deref()).await,
        Command::Report { run, out, full } => audit::report(options, run, out.as_deref(), *full),
        Command::Prune { before } => audit::prune(options, *before),
        Command::Plugin(PluginCommand::Inspect { file, against }) => {
            audit::inspect(options, file, against.as_deref()).await
        }
        Command::Check { agent } => commands::check(options, *agent).await,
        Command::Hook { .. } => unreachable!("it is handled before there is a runtime"),
        Command::Install(install) => agents::install(options, install).await,
        Command::Mcp => mcp::serve(options).await,
        Command::Acp => acp::serve(options).await,
        Command::Explain { tool, arguments } => commands::explain(options, tool, arguments).await,
        Command::Plugin(PluginCommand::New { name, lang, hook, tools }) => {
            authoring::new(options, name, *lang, hook, *tools)
        }
        Command::Plugin(PluginCommand::Build { folder, out }) => {
            authoring::build(options, folder, out.as_deref()).await
        }
        Command::Plugin(PluginCommand::Test(test)) => authoring::test(options, test).await,
    }
}

/// The shell parser panics on some input, which the engine catches and turns into a refusal.
fn hide_caught_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !is_caught(panic) {
            report(panic);
        }
    }));
}

fn is_caught(panic: &panic::PanicHookInfo<'_>) -> bool {
    panic.location().is_some_and(|place| place.file().contains("brush-parser"))
}
