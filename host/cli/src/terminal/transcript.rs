//! Prints a run's events for a person, as they happen or from the journal.

use std::io::{self, IsTerminal};

use tenter_core::text::{escape_controls, one_line};
use tenter_engine::{Ending, Engine, Event, Hook, MessageKind, Step, Summary, Timed, Usage};
use tenter_review::words::is_worth_showing;

use super::calls::CallRows;
use super::{BAD, BOLD, Block, DIM, LogDetail, Setting, WARY, eprint, print};

/// Prints events in the order in which it is given them.
pub(crate) struct Transcript {
    calls: CallRows,
    /// Lays out the answers of hooks that are not about a call.
    hook_rows: Block,
    /// The run is going on now. Notices then go to stderr, and the person's own prompt is not repeated.
    is_live: bool,
    setting: Setting,
    /// The run is live and journalled, and the command ends with it, so its end says how to resume it.
    can_resume: bool,
    /// A person is watching, so each step that had calls is followed by what has been spent.
    shows_spending: bool,
    /// The tokens used since the run started or was resumed, and their cost.
    spent: (Usage, f64),
    step_has_calls: bool,
    /// How many questions wait for an answer. A command's output must not push one off the screen.
    open_questions: usize,
    run_id: String,
    /// The run has a reply of a model. An agent with its own loop need not pass any on.
    has_reply: bool,
    /// The text of this step's reply has been printed piece by piece.
    reply_was_streamed: bool,
    /// What is on the last line, if that has no line end yet.
    open_line: Option<Stream>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stream {
    Reply,
    Reasoning,
}

impl Transcript {
    /// A transcript for a run of `engine` that is about to start.
    pub(crate) fn live(engine: &Engine, setting: Setting) -> Self {
        let plugins: Vec<&str> = engine.plugins().map(|plugin| plugin.name.as_str()).collect();
        let mut transcript = Self::new(&plugins);
        transcript.is_live = true;
        transcript.setting = setting;
        transcript.can_resume = engine.journal().is_some() && setting == Setting::SingleRun;
        transcript.shows_spending = io::stderr().is_terminal();
        transcript.calls.hides_told = true;
        transcript
    }

    /// Prints a run's `events` from the journal.
    pub(crate) fn print_recorded(events: &[Timed]) {
        let steps = events.iter().flat_map(|timed| match &timed.event {
            Event::HooksAnswered { trail, .. } => &trail[..],
            Event::ToolJudged(decision) => &decision.trail,
            Event::ToolFinished(result) => &result.trail,
            _ => &[],
        });
        let plugins: Vec<&str> = steps.map(|step| step.plugin.as_str()).collect();
        let mut transcript = Self::new(&plugins);
        for timed in events {
            transcript.show(&timed.event);
        }
        transcript.close_calls();
    }

    fn new(plugins: &[&str]) -> Self {
        Self {
            calls: CallRows::new(Block::new(plugins.iter().copied())),
            hook_rows: Block::new(plugins.iter().copied()),
            is_live: false,
            setting: Setting::SingleRun,
            can_resume: false,
            shows_spending: false,
            spent: Default::default(),
            step_has_calls: false,
            open_questions: 0,
            run_id: String::new(),
            has_reply: false,
            reply_was_streamed: false,
            open_line: None,
        }
    }

    /// Prints what a person needs to know of the run's next event, which may be nothing.
    pub(crate) fn show(&mut self, event: &Event) {
        match event {
            Event::RunStarted { run_id, resumed } => {
                self.run_id.clone_from(run_id);
                if *resumed && self.setting == Setting::SingleRun {
                    self.close_calls();
                    self.notice(&format!("{DIM}resumed{DIM:#}"));
                }
            }
            Event::MessageDelivered(message)
                if !self.is_live || message.kind == MessageKind::Steer =>
            {
                self.close_calls();
                self.lines(&format!("{BOLD}> {}{BOLD:#}\n\n", one_line(&message.text)));
            }
            Event::StageEntered { stage, .. } if stage != "main" => {
                self.lines(&format!("{BOLD}── {} ──{BOLD:#}\n", one_line(stage)));
            }
            Event::HooksAnswered { hook, trail } if is_worth_showing(trail) => {
                self.hooks_answered(*hook, trail);
            }
            Event::StepStarted { .. } => {
                self.reply_was_streamed = false;
                self.step_has_calls = false;
            }
            Event::TokensUsed { usage, cost } => {
                self.spent.0 += *usage;
                self.spent.1 += cost;
            }
            Event::QuestionAsked(_) => self.open_questions += 1,
            Event::QuestionClosed { .. } => {
                self.open_questions = self.open_questions.saturating_sub(1);
            }
            Event::TextDelta { text } => {
                self.reply_was_streamed = true;
                self.stream(text, Stream::Reply);
            }
            Event::ReasoningDelta { text } => self.stream(text, Stream::Reasoning),
            Event::Retrying { error, wait_ms } => {
                let (seconds, error) = (*wait_ms as f64 / 1000.0, one_line(error));
                self.notice(&format!("{WARY}retrying in {seconds:.1} s:{WARY:#} {error}"));
            }
            Event::Replied { parts, .. } => {
                self.has_reply = true;
                if !self.reply_was_streamed {
                    for text in parts.iter().filter_map(|part| part.content.text()) {
                        self.stream(text, Stream::Reply);
                    }
                }
                self.end_open_line();
            }
            Event::ToolProposed(call) => {
                self.step_has_calls = true;
                self.calls.proposed(call);
            }
            Event::ToolJudged(decision) => self.calls.judged(decision),
            Event::ToolApproved { by, .. } if !self.is_live => {
                self.lines(&format!("  {DIM}approved by {}{DIM:#}\n", one_line(by)));
            }
            Event::PluginRan(ran) => self.calls.plugin_ran(ran),
            Event::ToolFinished(result) => self.calls.finished(result),
            Event::StepFinished { changed_files, .. } => {
                self.step_finished(changed_files.as_deref().unwrap_or_default());
            }
            Event::Compacted { replaced, .. } => {
                self.notice(&format!("{DIM}summarised {replaced} messages to make room{DIM:#}"));
            }
            Event::RunFinished(summary) => {
                self.close_calls();
                self.run_finished(summary);
            }
            _ => {}
        }
        self.print_call_rows();
    }

    /// Prints the next piece of the output of the running call `id`.
    pub(crate) fn show_output(&mut self, id: &str, text: &str) {
        self.calls.output(id, text, self.open_questions == 0);
        self.print_call_rows();
    }

    fn close_calls(&mut self) {
        self.calls.close();
        self.print_call_rows();
    }

    fn print_call_rows(&mut self) {
        let rows = self.calls.take();
        if !rows.is_empty() {
            self.lines(&rows);
        }
    }

    /// Prints a piece of the model's text. Reply and reasoning never share a line.
    fn stream(&mut self, text: &str, stream: Stream) {
        if text.is_empty() {
            return;
        }
        if self.open_line != Some(stream) {
            self.end_open_line();
        }
        self.open_line = if text.ends_with('\n') { None } else { Some(stream) };
        let text = escape_controls(text);
        match stream {
            Stream::Reply => print(&text),
            Stream::Reasoning => print(&format!("{DIM}{text}{DIM:#}")),
        }
    }

    fn end_open_line(&mut self) {
        if self.open_line.take().is_some() {
            print("\n");
        }
    }

    /// Prints `text`, which is whole lines.
    fn lines(&mut self, text: &str) {
        self.end_open_line();
        print(text);
    }

    /// Prints a line about the run itself.
    fn notice(&mut self, line: &str) {
        self.end_open_line();
        let line = format!("{line}\n");
        if self.is_live { eprint(&line) } else { print(&line) }
    }

    fn hooks_answered(&mut self, hook: Hook, trail: &[Step]) {
        self.hook_rows.trail(trail, LogDetail::Brief);
        let rows = self.hook_rows.take();
        self.lines(&format!("{BOLD}◇ {hook}{BOLD:#}\n{rows}\n"));
    }

    fn step_finished(&mut self, changed_files: &[String]) {
        if !changed_files.is_empty() {
            let files = one_line(&changed_files.join(", "));
            self.lines(&format!("{DIM}changed: {files}{DIM:#}\n\n"));
        }
        let (usage, cost) = self.spent;
        if self.shows_spending && self.step_has_calls && usage.total() > 0 {
            self.notice(&format!("{DIM}tokens this turn: {}{DIM:#}\n", spending(usage, cost)));
        }
    }

    fn run_finished(&mut self, Summary { ending, usage, cost, undelivered, .. }: &Summary) {
        match ending {
            Ending::Failed { error } => {
                self.notice(&format!("{BAD}error:{BAD:#} {}", one_line(error)));
            }
            Ending::Completed { answer } if self.has_reply && answer.trim().is_empty() => {
                self.notice(&format!("{WARY}the model's answer was empty{WARY:#}"));
            }
            Ending::Completed { .. } => {}
            _ => self.notice(&format!("{WARY}cancelled{WARY:#}")),
        }
        for message in undelivered {
            self.notice(&format!("{WARY}not delivered:{WARY:#} {}", one_line(&message.text)));
        }
        if usage.total() > 0 {
            let label =
                if self.setting == Setting::Conversation { "tokens in all" } else { "tokens" };
            self.notice(&format!("{DIM}{label}: {}{DIM:#}", spending(*usage, *cost)));
        }
        if self.can_resume {
            let prompt = if matches!(ending, Ending::Completed { .. }) { " PROMPT" } else { "" };
            self.notice(&format!("{DIM}to go on: tenter resume {}{prompt}{DIM:#}", self.run_id));
        }
    }
}

fn spending(usage: Usage, cost: f64) -> String {
    let input = usage.input.saturating_add(usage.cache_write);
    let cached = usage.cache_read;
    let output = usage.output.saturating_add(usage.reasoning);
    let cost = if cost > 0.0 { format!(", cost {cost:.4}") } else { String::new() };
    format!("{input} in, {cached} cached, {output} out{cost}")
}
