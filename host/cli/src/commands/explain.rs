//! `tenter explain`

use anyhow::anyhow;
use tenter_engine::{Config, Proposal, RunOptions};

use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::setup;
use crate::terminal::{Block, print, print_json};
use crate::trust::is_trusted;

pub(crate) async fn explain(
    options: &Options,
    tool: &str,
    arguments: &str,
) -> Result<Exit, Failure> {
    let proposal = Proposal::parse("explain", tool, arguments);
    if proposal.refusal().is_some() {
        let why = serde_json::from_str::<serde_json::Value>(arguments)
            .err()
            .map(|error| format!(" ({error})"));
        let example = r#"tenter explain shell '{"command": "ls"}'"#;
        return Err(Failure::unusable(anyhow!(
            "the arguments are not a JSON object{}; write them like: {example}",
            why.unwrap_or_default()
        )));
    }
    let config = Config::read(options.config_path())?;
    let (engine, facts) =
        setup::dry(&config, tool.contains("__") && is_trusted(options, &config)).await?;
    let run = engine.start(RunOptions::default().front_end("explain"));
    run.set_facts(facts);
    let mut block = Block::new(engine.plugins().map(|plugin| &*plugin.name));
    block.call(proposal.call());
    let judgement = run.judge(proposal).await;

    let decision = judgement.decision();
    if options.json {
        print_json(decision);
    } else {
        block.trail(&decision.trail, true);
        block.effects(&decision.effects);
        block.verdict("verdict", decision);
        print(&block.take());
    }
    Ok(Exit::Done)
}
