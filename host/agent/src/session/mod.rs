//! One stretch of a run, from its start or a resume to its terminal event.

mod compaction;
mod context;
mod inference;
mod stage;
mod step;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tenter_engine::{
    Ending, Event, Facts, MessageKind, Run, Stop, Summary, TextPoint, async_trait, rewrite_label,
};
use tokio::sync::OwnedMutexGuard;

use crate::inbox::Inbox;
use crate::plan::Stage;
use crate::settings::Steering;
use crate::state::State;
use crate::{Agent, Handle, ProviderError, SteerError};

/// Is told when each step starts and finishes, to find out what it changed.
#[async_trait]
pub trait Snapshots: Send + Sync {
    /// The model is about to be asked.
    async fn step_started(&mut self);

    /// Its calls have all ended. Gives the files that have changed, if that is known.
    async fn step_finished(&mut self) -> Option<Vec<String>>;
}

/// A run that is ready to work. Nothing happens until [`Self::finish`] is awaited.
#[must_use]
pub struct Session {
    agent: Agent,
    inbox: Arc<Inbox>,
    state: State,
    resumed: bool,
    prompt: Option<String>,
    steers_held: Option<OwnedMutexGuard<()>>,
    snapshots: Option<Box<dyn Snapshots>>,
    /// The stage that hooks are asked in. While one is being entered, that is ahead of the state's.
    stage_index: usize,
}

/// Why a run stops short of an answer.
enum Halt {
    Cancelled,
    Failed(String),
    /// The request was too long for the model, which a compaction may mend.
    Overflow(String),
}

impl From<ProviderError> for Halt {
    fn from(error: ProviderError) -> Self {
        match error {
            ProviderError::Overflow(message) => Self::Overflow(message),
            other => Self::Failed(other.to_string()),
        }
    }
}

/// The run's answer, with the events that must be journalled together with its end.
struct Answered {
    answer: String,
    events: Vec<Event>,
}

impl Session {
    pub(crate) fn new(
        agent: Agent,
        run: Run,
        earlier: Option<State>,
        prompt: Option<String>,
    ) -> Self {
        let resumed = earlier.is_some();
        let mut state = earlier.unwrap_or_default();
        let capacity = agent.0.settings.max_queued_messages.get() as usize;
        let (inbox, steers_held) =
            Inbox::new(run, std::mem::take(&mut state.waiting), state.last_message_id, capacity);
        let stage_index =
            state.stage.as_ref().and_then(|name| agent.0.plan.index(name)).unwrap_or(0);
        Self { agent, inbox, state, resumed, prompt, steers_held, snapshots: None, stage_index }
    }

    /// The run that it works in.
    pub fn run(&self) -> &Run {
        &self.inbox.run
    }

    /// A way to steer or cancel it while it works.
    pub fn handle(&self) -> Handle {
        Handle(Arc::downgrade(&self.inbox))
    }

    /// Has each step's `changed_files` filled in.
    pub fn snapshots(self, snapshots: impl Snapshots + 'static) -> Self {
        Self { snapshots: Some(Box::new(snapshots)), ..self }
    }

    /// Works until there is an answer, a failure or a cancel. The run's last event says the same.
    ///
    /// To drop this future is to crash: the run gets no last event until it is resumed.
    pub async fn finish(mut self) -> Summary {
        let inbox = self.inbox.clone();
        let silence = Duration::from_millis(self.agent.0.settings.keepalive_ms.get().into());
        let (ending, events) = tokio::select! {
            biased;
            ended = self.reach_end() => ended,
            never = keep_alive(&inbox.run, silence) => match never {},
        };
        let mut summary = Summary::from(ending);
        (summary.usage, summary.cost) = (self.state.spent.usage, self.state.spent.cost);
        summary.undelivered = inbox.close();
        inbox.run.finish(events, summary)
    }

    async fn reach_end(&mut self) -> (Ending, Vec<Event>) {
        let ending = match self.work().await {
            Ok(Answered { answer, events }) => return (Ending::Completed { answer }, events),
            Err(Halt::Cancelled) => Ending::Cancelled,
            Err(Halt::Failed(error) | Halt::Overflow(error)) => self.fail(error).await,
        };
        (ending, self.close_step().await.into_iter().collect())
    }

    async fn work(&mut self) -> Result<Answered, Halt> {
        let mut opening =
            vec![Event::RunStarted { run_id: self.run().id().to_owned(), resumed: self.resumed }];
        opening.extend(self.state.loose_ends());
        opening.extend(self.step_finished(None));
        self.record(opening);

        if let Some(prompt) = self.prompt.take() {
            self.inbox.accept(MessageKind::Prompt, &prompt).await.map_err(|error| match error {
                SteerError::Ended => Halt::Cancelled,
                refusal => Halt::Failed(refusal.to_string()),
            })?;
        }
        self.steers_held = None;
        loop {
            self.check_bounds()?;
            self.deliver();
            if self.state.stage.is_none() {
                let entered = self.enter(0, None).await?;
                self.record(vec![entered]);
            }
            if self.state.model_spoke_last() {
                self.record(vec![Event::Noted { text: "[Carry on.]".into() }]);
            }
            self.compact_if_near_limit().await?;
            if let Some(answered) = self.step().await? {
                return Ok(answered);
            }
        }
    }

    /// Whether another request may be made.
    fn check_bounds(&self) -> Result<(), Halt> {
        let (settings, spent) = (&self.agent.0.settings, self.state.spent);
        let max_cost = settings.max_cost.as_ref().map(|cap| *cap.get_ref());
        Err(Halt::Failed(if self.run().is_cancelled() {
            return Err(Halt::Cancelled);
        } else if let Some(failure) = self.run().failure() {
            failure.to_owned()
        } else if self.state.round.saturating_sub(self.state.first_round)
            >= settings.max_rounds.get()
        {
            format!("no answer after {} rounds; raise `agent.max_rounds`", settings.max_rounds)
        } else if settings.max_total_tokens.is_some_and(|cap| spent.usage.total() >= cap.get()) {
            format!(
                "the run has used {} tokens; raise `agent.max_total_tokens`",
                spent.usage.total()
            )
        } else if max_cost.is_some_and(|cap| spent.cost >= cap) {
            format!("the run has cost {:.4}; raise `agent.max_cost`", spent.cost)
        } else {
            return Ok(());
        }))
    }

    fn deliver(&mut self) {
        let room = match self.agent.0.settings.steering {
            Steering::All => self.steers_left(),
            Steering::One => self.steers_left().min(1),
        };
        let delivered = self.inbox.take(room).into_iter().map(Event::MessageDelivered).collect();
        self.record(delivered);
    }

    fn steers_left(&self) -> u32 {
        self.agent.0.settings.max_steers.saturating_sub(self.state.steers)
    }

    async fn fail(&self, error: String) -> Ending {
        let review = self.run().review_text(TextPoint::Error, error.clone());
        let Some(reviewed) = self.run().until_cancelled(review).await else {
            return Ending::Cancelled;
        };
        let mut error = rewrite_label(&reviewed.rewritten_by, "this message") + &reviewed.value;
        if let Some(Stop::Refused(reason) | Stop::Retry(reason)) = reviewed.stop {
            error = format!("{error}; {reason}");
        }
        Ending::Failed { error }
    }

    /// Applies events and emits them. After a crash, the journal has all of them or none.
    fn record(&mut self, events: Vec<Event>) {
        events.iter().for_each(|event| self.state.apply(event));
        self.publish_facts();
        if !events.is_empty() {
            self.run().emit_all(events);
        }
    }

    fn publish_facts(&self) {
        let mut facts = Facts::default();
        facts.stage.clone_from(&self.stage().name);
        facts.stage_index = self.stage_index as u32;
        facts.round = self.state.round;
        facts.model.clone_from(&self.agent.0.model.name);
        (facts.usage, facts.cost) = (self.state.spent.usage, self.state.spent.cost);
        self.run().set_facts(facts);
    }

    fn stage(&self) -> &Stage {
        &self.agent.0.plan.stages[self.stage_index]
    }

    async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.run().until_cancelled(work).await.ok_or(Halt::Cancelled)
    }
}

/// A hook's feedback if it asked for a retry. A veto or a fault fails the run.
fn feedback(stop: Option<Stop>) -> Result<Option<String>, Halt> {
    match stop {
        None => Ok(None),
        Some(Stop::Retry(feedback)) => Ok(Some(feedback)),
        Some(Stop::Refused(reason)) => Err(Halt::Failed(reason)),
    }
}

async fn keep_alive(run: &Run, silence: Duration) -> Infallible {
    loop {
        tokio::time::sleep(silence.saturating_sub(run.quiet_for())).await;
        if run.quiet_for() >= silence {
            run.emit(Event::Keepalive);
        }
    }
}
