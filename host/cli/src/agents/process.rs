//! `tenter hook`: one process, which ends in exactly one answer whatever goes wrong.

use std::io::{self, Read, Write};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{panic, process, thread};

use tenter_engine::decode_text;

use super::answer::{Answer, said};
use super::payload::{self, Payload};
use super::{Foreign, Moment, results, session};
use crate::args::Options;
use crate::terminal::print_json;

const MAX_INPUT_BYTES: u64 = 64 << 20;

/// How much is known of the event, for a failure on any thread to be answered by.
static MOMENT: OnceLock<Moment> = OnceLock::new();
static PAYLOAD: OnceLock<Payload> = OnceLock::new();
static ANSWERING: Mutex<()> = Mutex::new(());

pub(crate) fn hook(options: &Options, agent: Foreign, deadline_ms: u64) -> ! {
    panic::set_hook(Box::new(move |panic| {
        if !crate::is_caught(panic) {
            fail(agent, &panic.to_string());
        }
    }));
    let watchdog = thread::Builder::new().stack_size(256 << 10).spawn(move || {
        thread::sleep(Duration::from_millis(deadline_ms));
        fail(agent, &format!("there was no answer in {deadline_ms} ms; if a plugin is not compiled yet, run `tenter check`"))
    });
    match watchdog.map_err(|error| error.to_string()).and_then(|_| work(options, agent)) {
        Ok(answer) => end(agent, answer),
        Err(why) => fail(agent, &why),
    }
}

fn work(options: &Options, agent: Foreign) -> Result<Answer, String> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 == MAX_INPUT_BYTES {
        return Err("its input is over 64 MiB".into());
    }
    let input = decode_text(&bytes).map_err(|_| "its input is not text")?;
    let Some(moment) = payload::moment(agent, &input)? else { return Ok(Answer::Silence) };
    MOMENT.get_or_init(|| moment);
    let has_run = matches!(moment, Moment::AfterTool | Moment::AfterFailure);
    let parsed = if has_run {
        Payload::parse(&payload::without_half_pairs(&input))
    } else {
        Payload::parse(&input)
    }?;
    let payload = PAYLOAD.get_or_init(|| parsed);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| error.to_string())?;
    let answer = runtime.block_on(session::answer(options, agent, moment, payload));
    runtime.shutdown_background();
    answer.map_err(|failure| failure.message())
}

fn end(agent: Foreign, answer: Answer) -> ! {
    let _only_one = ANSWERING.lock().unwrap_or_else(PoisonError::into_inner);
    MOMENT.get().and_then(|moment| answer.render(agent, *moment)).iter().for_each(print_json);
    process::exit(0)
}

fn fail(agent: Foreign, why: &str) -> ! {
    match (MOMENT.get(), PAYLOAD.get()) {
        // To refuse a stop is to have the model go on, for ever.
        (Some(Moment::Stop), _) => {
            end(agent, Answer::Tell(format!("the answer was not checked, since {why}")))
        }
        // After a failure, Claude Code would show the model the result as well.
        (Some(Moment::AfterTool), Some(payload)) => end(
            agent,
            results::withhold(payload, said(&format!("the result is withheld, since {why}"))),
        ),
        _ => {
            let _only_one = ANSWERING.lock().unwrap_or_else(PoisonError::into_inner);
            let _ = writeln!(io::stderr(), "{}", said(&format!("blocked, since {why}")));
            process::exit(2)
        }
    }
}
