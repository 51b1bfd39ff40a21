//! Where a run stands, as a fold over its events.
//!
//! The loop applies each event that it emits, and a resume applies those in the journal. So a
//! resumed run cannot differ from one that was never stopped.

use std::collections::{BTreeMap, HashSet, VecDeque};

use tenter_engine::{
    CallResult, Closing, Content, Ending, Event, MessageKind, Part, Region, Status, ToolCall,
    Usage, UserMessage, rewrite_label,
};

use crate::Message;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) history: Vec<Message>,
    /// `None` before the first stage, and after an answer.
    pub(crate) stage: Option<String>,
    pub(crate) visits: BTreeMap<String, u32>,
    /// Those that hooks have replaced, by name.
    pub(crate) regions: BTreeMap<String, Region>,
    pub(crate) spent: Spent,
    pub(crate) round: u32,
    /// The round, and the steers delivered, since the run last ended.
    pub(crate) first_round: u32,
    pub(crate) steers: u32,
    pub(crate) step: u32,
    /// What the step has cost so far, while one is open.
    pub(crate) open_step: Option<Spent>,
    pub(crate) call_ids: HashSet<String>,
    /// Accepted and not delivered. A live run keeps these in its inbox instead.
    pub(crate) waiting: VecDeque<UserMessage>,
    pub(crate) last_message_id: u64,
    pub(crate) size: Size,
    open_calls: Vec<(ToolCall, Phase)>,
    open_questions: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Spent {
    pub(crate) usage: Usage,
    pub(crate) cost: f64,
}

/// Two guesses at the tokens of the next request.
#[derive(Default)]
pub(crate) struct Size {
    /// From the length of the history alone.
    pub(crate) history: u64,
    /// The provider's count for the last request, with an estimate for what came after it.
    pub(crate) counted: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Unannounced,
    Pending,
    Running,
}

impl State {
    pub(crate) fn apply(&mut self, event: &Event) {
        match event {
            Event::MessageAccepted(message) => {
                self.last_message_id = message.id;
                self.waiting.push_back(message.clone());
            }
            Event::MessageDelivered(message) => {
                self.waiting.retain(|waiting| waiting.id != message.id);
                self.steers += u32::from(message.kind == MessageKind::Steer);
                self.tell(rewrite_label(&message.rewritten_by, "this message") + &message.text);
            }
            Event::Noted { text } => self.tell(text.clone()),
            Event::StageEntered { stage, regions } => {
                self.stage = Some(stage.clone());
                *self.visits.entry(stage.clone()).or_default() += 1;
                self.regions.remove(Region::SYSTEM);
                self.replace(regions);
                if self.model_spoke_last() {
                    self.tell(format!("[The stage `{stage}` begins. Follow its instructions.]"));
                }
            }
            Event::RegionsChanged { regions } => self.replace(regions),
            Event::StepStarted { step } => {
                (self.step, self.open_step) = (*step, Some(Spent::default()))
            }
            Event::TokensUsed { usage, cost } => {
                for spent in self.open_step.iter_mut().chain([&mut self.spent]) {
                    spent.usage += *usage;
                    spent.cost += cost;
                }
                self.size.counted = usage.total();
            }
            Event::Replied { round, parts, rewritten_by } => {
                self.round = *round;
                let reply = assistant(parts, rewritten_by);
                self.call_ids.extend(reply.calls().map(|call| call.id.clone()));
                self.open_calls =
                    reply.calls().map(|call| (call.clone(), Phase::Unannounced)).collect();
                self.size.history += reply.tokens();
                self.history.push(reply);
            }
            Event::ToolProposed(call) => self.advance(&call.id, Phase::Pending),
            Event::ToolStarted { id } => self.advance(id, Phase::Running),
            Event::ToolFinished(CallResult { id, text, status, .. }) => {
                // A tool can make calls of its own, which are no part of the conversation.
                if let Some(index) = self.open_calls.iter().position(|(call, _)| call.id == *id) {
                    self.open_calls.remove(index);
                    let failed = *status != Status::Completed;
                    self.push(Message::Result { id: id.clone(), text: text.clone(), failed });
                }
            }
            Event::QuestionAsked(inquiry) => self.open_questions.push(inquiry.id.clone()),
            Event::QuestionClosed { id, .. } => self.open_questions.retain(|open| open != id),
            Event::StepFinished { round, .. } => (self.round, self.open_step) = (*round, None),
            Event::Compacted { round, replaced, summary, rewritten_by } => {
                self.round = *round;
                let label = rewrite_label(rewritten_by, "this summary");
                let text = format!("[A summary of the conversation so far]\n{label}{summary}");
                self.history.splice(..self.history.len().min(*replaced), [Message::User { text }]);
                self.size =
                    Size { history: self.history.iter().map(Message::tokens).sum(), counted: 0 };
            }
            Event::RunFinished(summary) => {
                self.waiting.clear();
                (self.first_round, self.steers) = (self.round, 0);
                if matches!(summary.ending, Ending::Completed { .. }) {
                    self.stage = None;
                    self.visits.clear();
                }
            }
            _ => {}
        }
    }

    /// The events that close whatever a crash left open, but for the step.
    pub(crate) fn loose_ends(&self) -> Vec<Event> {
        const CRASH: &str = "Tenter was stopped";
        let questions = self.open_questions.iter();
        let questions = questions
            .map(|id| Event::QuestionClosed { id: id.clone(), closing: Closing::Unanswered });
        let unannounced = self.open_calls.iter().filter(|(_, phase)| *phase == Phase::Unannounced);
        let results = self.open_calls.iter().map(|(call, phase)| match phase {
            Phase::Running => CallResult::interrupted(call, CRASH),
            _ => CallResult::not_started(call, CRASH),
        });
        questions
            .chain(unannounced.map(|(call, _)| Event::ToolProposed(call.clone())))
            .chain(results.map(Event::ToolFinished))
            .collect()
    }

    /// Whether there is nothing to do without a new prompt.
    pub(crate) fn is_idle(&self) -> bool {
        self.waiting.is_empty()
            && self.stage.is_none()
            && (self.history.is_empty() || self.model_spoke_last())
    }

    /// Providers take such a history as a reply to carry on, or refuse it.
    pub(crate) fn model_spoke_last(&self) -> bool {
        matches!(self.history.last(), Some(Message::Assistant { .. }))
    }

    fn tell(&mut self, text: String) {
        self.push(Message::User { text });
    }

    fn push(&mut self, message: Message) {
        let tokens = message.tokens();
        self.size.history += tokens;
        self.size.counted = self.size.counted.saturating_add(tokens);
        self.history.push(message);
    }

    fn replace(&mut self, regions: &[Region]) {
        self.regions.extend(regions.iter().map(|region| (region.name.clone(), region.clone())));
    }

    fn advance(&mut self, id: &str, to: Phase) {
        self.open_calls
            .iter_mut()
            .filter(|(call, _)| call.id == id)
            .for_each(|(_, phase)| *phase = to);
    }
}

/// A reply as the model is shown it from then on.
pub(crate) fn assistant(parts: &[Part], rewritten_by: &[String]) -> Message {
    let mut parts: Vec<Content> = parts.iter().map(|part| part.content.clone()).collect();
    if let Some(Content::Text { text }) = parts.iter_mut().find(|part| part.text().is_some()) {
        text.insert_str(0, &rewrite_label(rewritten_by, "this reply"));
    }
    Message::Assistant { parts }
}
