//! `tenter run`

use std::process;
use std::sync::Mutex;

use anyhow::anyhow;
use tenter_agent::{Agent, Model};
use tenter_engine::{Builder, Config, Ending, Run, RunOptions};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::setup;
use crate::terminal::{Prompt, Transcript, print_json};

pub(crate) async fn run(options: &Options, prompt: &str) -> Result<Exit, Failure> {
    if prompt.trim().is_empty() {
        return Err(Failure::unusable(anyhow!("the prompt is blank")));
    }
    let config = Config::read(options.config_path())?;
    converse(options, &config, setup::builder(&config, None)?, prompt).await
}

/// One run of the agent, shown at the terminal as it happens.
pub(super) async fn converse(
    options: &Options,
    config: &Config,
    builder: Builder,
    prompt: &str,
) -> Result<Exit, Failure> {
    let model = Model::from_config(config)?;
    let engine = builder.build().await?;
    let agent = Agent::new(config, &engine, model)?;

    let (as_json, transcript) = (options.json, Mutex::new(Transcript::new(&engine)));
    let mut run_options = RunOptions::default().on_event(move |event| match transcript.lock() {
        Ok(mut transcript) if !as_json => transcript.show(event),
        _ => print_json(event),
    });
    if let Some(prompt) = Prompt::at_terminal(&engine) {
        run_options = run_options.approver(prompt);
    }
    let run = engine.start(run_options);

    // A command runs in a process group of its own, so only a cancel here passes a signal on to it.
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let signals =
        kinds.into_iter().map(signal).collect::<Result<_, _>>().map_err(Failure::failed)?;
    let ending = tokio::select! {
        ending = agent.run(&run, prompt) => ending,
        never = cancel_on_signal(&run, signals) => match never {},
    };
    Ok(match ending {
        Ending::Completed { .. } => Exit::Done,
        Ending::Cancelled => Exit::Cancelled,
        _ => Exit::Failed,
    })
}

/// The first signal cancels the run, and a second gives up on it.
async fn cancel_on_signal(run: &Run, mut signals: Vec<Signal>) -> std::convert::Infallible {
    loop {
        std::future::poll_fn(|context| {
            match signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready()) {
                true => std::task::Poll::Ready(()),
                false => std::task::Poll::Pending,
            }
        })
        .await;
        if run.is_cancelled() {
            process::exit(Exit::Cancelled as i32);
        }
        run.cancel();
    }
}
