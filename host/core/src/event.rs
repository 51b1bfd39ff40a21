//! What happens during a run, as front ends see it and the journal keeps it.

use serde::{Deserialize, Serialize};

use crate::{
    CallResult, Closing, Decision, Hook, Inquiry, Part, PluginRun, Region, Step, Taint, ToolCall,
    Usage, UserMessage,
};

/// An event with its time: one line of `tenter run --json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timed {
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
    /// When, in milliseconds since 1970.
    pub time_ms: u64,
}

impl Timed {
    /// `event`, at `time_ms`.
    pub fn new(event: Event, time_ms: u64) -> Self {
        Self { event, time_ms }
    }
}

/// Something that happened in a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Always the first event, also after a resume.
    RunStarted {
        /// Names the run.
        run_id: String,
        /// It has earlier events in the journal.
        resumed: bool,
    },
    /// A person's message has passed the hooks. It will be delivered once, or handed back.
    MessageAccepted(UserMessage),
    /// That message has entered the conversation.
    MessageDelivered(UserMessage),
    /// A stage has begun.
    StageEntered {
        /// Its name.
        stage: String,
        /// The regions that `on-stage-enter` replaced.
        regions: Vec<Region>,
    },
    /// Hooks have replaced these regions.
    RegionsChanged {
        /// With their new text.
        regions: Vec<Region>,
    },
    /// Plugins have answered at a hook point. Those about a call are in its own events.
    HooksAnswered {
        /// Where.
        hook: Hook,
        /// What each said.
        trail: Vec<Step>,
    },
    /// The host or a plugin has told the model something.
    Noted {
        /// As the model reads it.
        text: String,
    },
    /// A step is one reply of the model, and the calls in it.
    StepStarted {
        /// Counts from 1.
        step: u32,
    },
    /// More of the model's reply. Not journalled, and only [`Self::Replied`] makes it final.
    TextDelta {
        /// The new text.
        text: String,
    },
    /// The same for its reasoning.
    ReasoningDelta {
        /// The new text.
        text: String,
    },
    /// A request to the model failed and will be made again. Its deltas so far are void.
    Retrying {
        /// What went wrong.
        error: String,
        /// How long until the next attempt.
        wait_ms: u64,
    },
    /// A request has cost something, whether or not its reply is kept.
    TokensUsed {
        /// Its tokens.
        usage: Usage,
        /// Their price.
        cost: f64,
    },
    /// A reply has entered the conversation.
    Replied {
        /// Requests that the model has answered so far.
        round: u32,
        /// Its text, reasoning and calls, in order.
        parts: Vec<Part>,
        /// The plugins that changed its text.
        rewritten_by: Vec<String>,
    },
    /// A call is pending.
    ToolProposed(ToolCall),
    /// Hooks and gate have spoken. A `fetch` has one more of these for each host it is redirected to.
    ToolJudged(Decision),
    /// A person has said yes to a call.
    ToolApproved {
        /// The id of the call.
        id: String,
        /// Who, as far as the approver knows.
        by: String,
        /// The yes stands for the rest of the run.
        for_run: bool,
    },
    /// The run has been exposed to more than before.
    TaintRaised(Taint),
    /// An approved call is running.
    ToolStarted {
        /// The id of the call.
        id: String,
    },
    /// A plugin's tool has returned, or been stopped.
    PluginRan(PluginRun),
    /// A call has its result.
    ToolFinished(CallResult),
    /// A person is being asked.
    QuestionAsked(Inquiry),
    /// They no longer are.
    QuestionClosed {
        /// The id of the inquiry.
        id: String,
        /// Why not.
        closing: Closing,
    },
    /// A step is over.
    StepFinished {
        /// As in [`Self::StepStarted`].
        step: u32,
        /// Requests that the model has answered so far.
        round: u32,
        /// The tokens of this step.
        usage: Usage,
        /// Their price.
        cost: f64,
        /// The files that it changed, if snapshots are taken.
        changed_files: Option<Vec<String>>,
    },
    /// A summary has replaced the start of the conversation.
    Compacted {
        /// Requests that the model has answered so far.
        round: u32,
        /// How many messages it stands for.
        replaced: usize,
        /// Its text.
        summary: String,
        /// The plugins that changed it.
        rewritten_by: Vec<String>,
    },
    /// Nothing has happened for a while, and the run is alive. Not journalled.
    Keepalive,
    /// Always the last event.
    RunFinished(Summary),
}

impl Event {
    /// Whether it is only for those who watch, and stays out of the journal.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::TextDelta { .. } | Self::ReasoningDelta { .. } | Self::Keepalive)
    }
}

/// What a run came to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// How it ended.
    #[serde(flatten)]
    pub ending: Ending,
    /// Tokens used by the whole run, before any resume too.
    pub usage: Usage,
    /// Their price.
    pub cost: f64,
    /// Accepted messages that the model never saw. A resume does not deliver them.
    pub undelivered: Vec<UserMessage>,
}

impl From<Ending> for Summary {
    fn from(ending: Ending) -> Self {
        Self { ending, usage: Usage::default(), cost: 0.0, undelivered: Vec::new() }
    }
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// The model gave an answer.
    Completed {
        /// Its last reply.
        answer: String,
    },
    /// The run could not go on.
    Failed {
        /// Why.
        error: String,
    },
    /// A person stopped it.
    Cancelled,
}
