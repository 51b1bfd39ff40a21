//! Puts the gate's questions to the person at the terminal.

use std::io::{self, IsTerminal};
use std::thread;

use rustix::termios::{QueueSelector, tcflush};
use tenter_engine::{Answer, Approver, Decision, Engine, async_trait};
use tokio::sync::{Mutex, mpsc};

use super::{BOLD, Block, eprint, one_line};

pub(crate) struct Prompt {
    engine: Engine,
    /// Started by the first question, since reading would stop a run in the background.
    lines: Mutex<Option<mpsc::UnboundedReceiver<String>>>,
}

impl Prompt {
    /// `None` if there is no one to ask. Piped input is never taken for a yes.
    pub(crate) fn at_terminal(engine: &Engine) -> Option<Self> {
        (io::stdin().is_terminal() && io::stderr().is_terminal())
            .then(|| Self { engine: engine.clone(), lines: Mutex::new(None) })
    }
}

#[async_trait]
impl Approver for Prompt {
    async fn approve(&self, decision: &Decision) -> Answer {
        let mut lines = self.lines.lock().await;
        // What was typed before the question was shown cannot be its answer.
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
        let lines = lines.get_or_insert_with(read_lines);
        while lines.try_recv().is_ok() {}

        let mut block = Block::new(&self.engine);
        block.arguments(&decision.call);
        block.effects(&decision.effects);
        eprint(&format!(
            "\n{BOLD}Run this `{}` call?{BOLD:#}\n{}",
            one_line(&decision.call.name),
            block.take()
        ));
        loop {
            eprint(&format!("{BOLD}[y]es, [n]o, or no and a message for the model:{BOLD:#} "));
            let Some(line) = lines.recv().await else { return Answer::No(None) };
            let (word, message) =
                line.trim().split_once([' ', ',', ':']).unwrap_or((line.trim(), ""));
            match (&*word.to_lowercase(), message.trim()) {
                ("y" | "yes", "") => return Answer::Once,
                ("n" | "no", "") => return Answer::No(None),
                ("n" | "no", message) => return Answer::No(Some(message.to_owned())),
                _ => {}
            }
        }
    }
}

/// A read of stdin cannot be cancelled, so it has a thread of its own.
fn read_lines() -> mpsc::UnboundedReceiver<String> {
    let (sender, receiver) = mpsc::unbounded_channel();
    thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    receiver
}
