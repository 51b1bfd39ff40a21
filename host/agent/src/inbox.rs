//! Messages on their way into a run. Each that is accepted is delivered once, or handed back.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tenter_engine::{Event, MessageKind, Run, Stop, TextPoint, UserMessage};
use tokio::sync::OwnedMutexGuard;

/// Why a message was not accepted. The run has kept nothing of it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its case and fields mean")]
pub enum SteerError {
    #[error("the message is blank")]
    Blank,
    #[error("{0} messages are waiting already")]
    Full(usize),
    #[error("the message was refused: {0}")]
    Refused(String),
    #[error("the run has ended")]
    Ended,
}

/// Reaches one session from elsewhere. It does not keep the run alive, and never reaches another.
#[derive(Clone)]
pub struct Handle(pub(crate) Weak<Inbox>);

impl Handle {
    /// Takes `text` through `on-user-message`, and queues it for the next round.
    ///
    /// It waits until the session is at work and has taken its prompt.
    pub async fn steer(&self, text: &str) -> Result<UserMessage, SteerError> {
        let inbox = self.0.upgrade().ok_or(SteerError::Ended)?;
        inbox.queue().has_room(inbox.capacity)?;
        if text.trim().is_empty() {
            return Err(SteerError::Blank);
        }
        let _turn = inbox.turn.lock().await;
        inbox.accept(MessageKind::Steer, text).await
    }

    /// Stops the model's stream, hooks, tools and prompts. Each call still gets its result.
    pub fn cancel(&self) {
        self.0.upgrade().inspect(|inbox| inbox.run.cancel());
    }
}

pub(crate) struct Inbox {
    pub(crate) run: Run,
    capacity: usize,
    /// Held while a message is with the hooks. It is fair, so messages keep their order.
    turn: Arc<tokio::sync::Mutex<()>>,
    queue: Mutex<Queue>,
}

struct Queue {
    waiting: VecDeque<UserMessage>,
    last_id: u64,
    closed: bool,
}

impl Queue {
    fn has_room(&self, capacity: usize) -> Result<(), SteerError> {
        match self.waiting.iter().filter(|message| message.kind == MessageKind::Steer).count() {
            _ if self.closed => Err(SteerError::Ended),
            count if count >= capacity => Err(SteerError::Full(count)),
            _ => Ok(()),
        }
    }
}

impl Inbox {
    /// No steer is looked at until the guard is dropped, so that the prompt comes first.
    pub(crate) fn new(
        run: Run,
        waiting: VecDeque<UserMessage>,
        last_id: u64,
        capacity: usize,
    ) -> (Arc<Self>, Option<OwnedMutexGuard<()>>) {
        let turn = Arc::new(tokio::sync::Mutex::new(()));
        let first = turn.clone().try_lock_owned().ok();
        let queue = Mutex::new(Queue { waiting, last_id, closed: false });
        (Arc::new(Self { run, capacity, turn, queue }), first)
    }

    pub(crate) async fn accept(
        &self,
        kind: MessageKind,
        text: &str,
    ) -> Result<UserMessage, SteerError> {
        let capacity = if kind == MessageKind::Steer { self.capacity } else { usize::MAX };
        self.queue().has_room(capacity)?;
        if text.trim().is_empty() {
            return Err(SteerError::Blank);
        }
        let review = self.run.review_text(TextPoint::UserMessage(kind), text.to_owned());
        let reviewed = self.run.until_cancelled(review).await.ok_or(SteerError::Ended)?;
        if let Some(Stop::Refused(reason) | Stop::Retry(reason)) = reviewed.stop {
            return Err(SteerError::Refused(reason));
        }
        // Locked until it is journalled and queued, so that the run cannot end in between.
        let mut queue = self.queue();
        queue.has_room(capacity)?;
        queue.last_id += 1;
        let mut message = UserMessage::new(queue.last_id, kind, reviewed.value);
        message.rewritten_by = reviewed.rewritten_by;
        self.run.emit(Event::MessageAccepted(message.clone()));
        queue.waiting.push_back(message.clone());
        Ok(message)
    }

    /// Takes the oldest messages, with at most `steers` steers among them, and any prompt.
    pub(crate) fn take(&self, mut steers: u32) -> Vec<UserMessage> {
        let waiting = &mut self.queue().waiting;
        let due = |message: &UserMessage| {
            message.kind == MessageKind::Prompt
                || steers.checked_sub(1).inspect(|left| steers = *left).is_some()
        };
        let (taken, left): (Vec<_>, Vec<_>) = waiting.drain(..).partition(due);
        *waiting = left.into();
        taken
    }

    /// Whether a message is waiting, once those that are with the hooks have come through.
    pub(crate) async fn has_mail(&self) -> bool {
        let _turn = self.turn.lock().await;
        !self.queue().waiting.is_empty()
    }

    /// Refuses further messages, unless one is waiting. Says whether it did.
    pub(crate) async fn close_if_empty(&self) -> bool {
        let _turn = self.turn.lock().await;
        let mut queue = self.queue();
        queue.closed = queue.waiting.is_empty();
        queue.closed
    }

    /// Refuses further messages, and gives back those that are waiting.
    pub(crate) fn close(&self) -> Vec<UserMessage> {
        let mut queue = self.queue();
        queue.closed = true;
        queue.waiting.drain(..).collect()
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
