//! A run's events as a person reads them.

use std::collections::HashMap;

use tenter_engine::{
    CallResult, Decision, Ending, Engine, Event, Hook, LogLine, MessageKind, Mode, Said, Step,
    Summary, Timed, ToolCall, Verdict,
};

use super::{BAD, BOLD, Block, DIM, WARY, eprint, one_line, print, safe};

pub(crate) struct Transcript {
    block: Block,
    /// The run is going on now, so notices go to stderr and the person knows what they asked.
    live: bool,
    /// Set if the run can be resumed.
    run_id: Option<String>,
    /// Calls as the model made them, until they finish.
    proposed: HashMap<String, ToolCall>,
    /// The call whose rows are being shown.
    current: Option<String>,
    /// Decisions on calls that overlap that one, kept back so that each call's rows stay together.
    held: HashMap<String, Decision>,
    /// What their tools logged, likewise.
    logs: HashMap<String, Vec<LogLine>>,
    /// The last decision was a denial, and its reason has been shown.
    denied: bool,
    streamed: bool,
    /// Whether the unfinished line, if there is one, is reasoning.
    mid_line: Option<bool>,
}

impl Transcript {
    pub(crate) fn live(engine: &Engine) -> Self {
        let mut transcript =
            Self::new(Block::new(engine.plugins().map(|plugin| &*plugin.name)), true);
        transcript.run_id = engine.journal().map(|_| String::new());
        transcript
    }

    /// Shows events from the journal.
    pub(crate) fn replay(events: &[Timed]) {
        let steps = events.iter().flat_map(|timed| match &timed.event {
            Event::HooksAnswered { trail, .. } => &trail[..],
            Event::ToolJudged(decision) => &decision.trail,
            Event::ToolFinished(result) => &result.trail,
            _ => &[],
        });
        let mut transcript = Self::new(Block::new(steps.map(|step| &*step.plugin)), false);
        events.iter().for_each(|timed| transcript.show(&timed.event));
    }

    fn new(block: Block, live: bool) -> Self {
        let (proposed, held, logs) = Default::default();
        Self {
            block,
            live,
            run_id: None,
            proposed,
            current: None,
            held,
            logs,
            denied: false,
            streamed: false,
            mid_line: None,
        }
    }

    pub(crate) fn show(&mut self, event: &Event) {
        match event {
            Event::RunStarted { run_id, resumed } => {
                self.run_id.iter_mut().for_each(|id| id.clone_from(run_id));
                if *resumed {
                    self.notice(&format!("{DIM}resumed{DIM:#}"));
                }
            }
            Event::MessageDelivered(message)
                if !self.live || message.kind == MessageKind::Steer =>
            {
                self.lines(&format!("{BOLD}> {}{BOLD:#}\n\n", one_line(&message.text)));
            }
            Event::StageEntered { stage, .. } if stage != "main" => {
                self.lines(&format!("{BOLD}── {} ──{BOLD:#}\n", one_line(stage)));
            }
            Event::HooksAnswered { hook, trail } => self.answered(*hook, trail),
            Event::StepStarted { .. } => self.streamed = false,
            Event::TextDelta { text } => {
                self.streamed = true;
                self.stream(text, false);
            }
            Event::ReasoningDelta { text } => self.stream(text, true),
            Event::Retrying { error, wait_ms } => {
                self.notice(&format!(
                    "{WARY}retrying in {:.1} s:{WARY:#} {}",
                    *wait_ms as f64 / 1000.0,
                    one_line(error)
                ));
            }
            Event::Replied { parts, .. } => {
                if !self.streamed {
                    parts
                        .iter()
                        .filter_map(|part| part.content.text())
                        .for_each(|text| self.stream(text, false));
                }
                self.lines("");
            }
            Event::ToolProposed(call) => drop(self.proposed.insert(call.id.clone(), call.clone())),
            Event::ToolJudged(decision) if self.overlaps(decision) => {
                self.held.insert(decision.call.id.clone(), decision.clone());
            }
            Event::ToolJudged(decision) => self.judged(decision),
            Event::ToolApproved { by, .. } if !self.live => {
                self.lines(&format!("  {DIM}approved by {}{DIM:#}\n", one_line(by)))
            }
            Event::PluginRan(ran) => drop(self.logs.insert(ran.id.clone(), ran.logs.clone())),
            Event::ToolFinished(result) => self.finished(result),
            Event::StepFinished { changed_files: Some(files), .. } if !files.is_empty() => {
                self.lines(&format!("{DIM}changed: {}{DIM:#}\n\n", one_line(&files.join(", "))));
            }
            Event::Compacted { replaced, .. } => {
                self.notice(&format!("{DIM}summarised {replaced} messages to make room{DIM:#}"));
            }
            Event::RunFinished(summary) => self.ended(summary),
            _ => {}
        }
    }

    fn stream(&mut self, text: &str, reasoning: bool) {
        if text.is_empty() {
            return;
        }
        if self.mid_line == Some(!reasoning) {
            print("\n");
        }
        self.mid_line = (!text.ends_with('\n')).then_some(reasoning);
        print(&if reasoning { format!("{DIM}{}{DIM:#}", safe(text)) } else { safe(text) });
    }

    /// Prints whole lines, after ending any that is unfinished.
    fn lines(&mut self, text: &str) {
        print(&format!("{}{text}", self.mid_line.take().map_or("", |_| "\n")));
    }

    fn notice(&mut self, line: &str) {
        self.lines("");
        (if self.live { eprint } else { print })(&format!("{line}\n"));
    }

    /// Hooks that pass in silence, as most do in every round, are left out.
    fn answered(&mut self, hook: Hook, trail: &[Step]) {
        if trail.iter().any(|step| step.said != Said::Allow || !step.logs.is_empty()) {
            self.block.trail(trail, false);
            let rows = self.block.take();
            self.lines(&format!("{BOLD}◇ {hook}{BOLD:#}\n{rows}\n"));
        }
    }

    /// A call that asks is shown at once, since its prompt follows.
    fn overlaps(&self, decision: &Decision) -> bool {
        decision.verdict != Verdict::Ask
            && self.current.as_ref().is_some_and(|id| *id != decision.call.id)
    }

    fn heading(&mut self, id: &str) {
        if self.current.replace(id.to_owned()).is_none_or(|current| current != id)
            && let Some(call) = self.proposed.get(id)
        {
            self.block.call(call);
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
        let rows = self.block.take();
        self.lines(&rows);
    }

    fn finished(&mut self, result: &CallResult) {
        if let Some(decision) = self.held.remove(&result.id) {
            self.judged(&decision);
        }
        // One that a crash left open was announced before this process began.
        let unknown = || ToolCall::new(&result.id, &result.tool, Default::default());
        self.proposed.entry(result.id.clone()).or_insert_with(unknown);
        self.heading(&result.id);
        self.block.logs(&self.logs.remove(&result.id).unwrap_or_default(), false);
        self.block.result(result, std::mem::take(&mut self.denied));
        let rows = self.block.take();
        self.lines(&(rows + "\n"));
        self.proposed.remove(&result.id);
        self.current = None;
    }

    fn ended(&mut self, Summary { ending, usage, cost, undelivered, .. }: &Summary) {
        match ending {
            Ending::Failed { error } => {
                self.notice(&format!("{BAD}error:{BAD:#} {}", one_line(error)))
            }
            Ending::Completed { answer } if answer.trim().is_empty() => {
                self.notice(&format!("{WARY}the model's answer was empty{WARY:#}"));
            }
            Ending::Completed { .. } => {}
            _ => self.notice(&format!("{WARY}cancelled{WARY:#}")),
        }
        for message in undelivered {
            self.notice(&format!("{WARY}not delivered:{WARY:#} {}", one_line(&message.text)));
        }
        if usage.total() > 0 {
            let input = usage.input.saturating_add(usage.cache_write);
            let output = usage.output.saturating_add(usage.reasoning);
            let cost = if *cost > 0.0 { format!(", cost {cost:.4}") } else { String::new() };
            self.notice(&format!(
                "{DIM}tokens: {input} in, {} cached, {output} out{cost}{DIM:#}",
                usage.cache_read
            ));
        }
        if let Some(id) = self.run_id.take() {
            let prompt = if matches!(ending, Ending::Completed { .. }) { " PROMPT" } else { "" };
            self.notice(&format!("{DIM}to go on: tenter resume {id}{prompt}{DIM:#}"));
        }
    }
}
