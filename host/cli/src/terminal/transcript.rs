//! A run's events as a person reads them.

use std::collections::HashMap;

use tenter_engine::{Decision, Ending, Engine, Event, Mode, Said, ToolCall, Usage, Verdict};

use super::{BAD, Block, DIM, WARY, eprint, one_line, print, safe};

pub(crate) struct Transcript {
    block: Block,
    /// Calls as the model made them, until their heading is shown.
    proposed: HashMap<String, ToolCall>,
    /// The last decision was a denial, and its reason has been shown.
    denied: bool,
    mid_line: bool,
}

impl Transcript {
    pub(crate) fn new(engine: &Engine) -> Self {
        Self { block: Block::new(engine), proposed: HashMap::new(), denied: false, mid_line: false }
    }

    pub(crate) fn show(&mut self, event: &Event) {
        if let Event::TextDelta { text } = event {
            self.mid_line = !text.ends_with('\n');
            return print(&safe(text));
        }
        if std::mem::take(&mut self.mid_line) {
            print("\n");
        }
        match event {
            Event::ToolProposed(call) => drop(self.proposed.insert(call.id.clone(), call.clone())),
            Event::ToolJudged(decision) => self.judged(decision),
            Event::ToolFinished(result) => {
                self.heading(&result.id);
                self.block.result(result, std::mem::take(&mut self.denied));
                print(&(self.block.take() + "\n"));
            }
            Event::Retrying { error, wait_ms } => {
                eprint(&format!(
                    "{WARY}retrying in {:.1} s:{WARY:#} {}\n",
                    *wait_ms as f64 / 1000.0,
                    one_line(error)
                ));
            }
            Event::RunFinished { ending, usage } => finished(ending, usage),
            _ => {}
        }
    }

    fn heading(&mut self, id: &str) {
        if let Some(call) = self.proposed.remove(id) {
            self.block.call(&call);
        }
    }

    fn judged(&mut self, decision: &Decision) {
        self.heading(&decision.call.id);
        self.block.trail(&decision.trail, false);
        self.denied = decision.verdict == Verdict::Deny;
        let by_plugin = decision.trail.last().is_some_and(|step| {
            step.mode != Mode::Monitor
                && !step.second_look
                && !matches!(step.said, Said::Allow | Said::Modify { .. })
        });
        if !by_plugin {
            self.block.verdict("gate", decision);
        }
        print(&self.block.take());
    }
}

fn finished(ending: &Ending, usage: &Usage) {
    match ending {
        Ending::Failed { error } => eprint(&format!("{BAD}error:{BAD:#} {}\n", one_line(error))),
        Ending::Cancelled => eprint(&format!("{WARY}cancelled{WARY:#}\n")),
        _ => {}
    }
    if *usage != Usage::default() {
        eprint(&format!(
            "{DIM}tokens: {} in, {} cached, {} out{DIM:#}\n",
            usage.input, usage.cache_read, usage.output
        ));
    }
}
