//! What all runs of one config share.

use std::sync::Arc;

use tenter_engine::{Config, ConfigError, Engine, Facts, JournalError, Run};

use crate::plan::Plan;
use crate::settings::Settings;
use crate::state::State;
use crate::{Model, Session};

/// A model and its stages. Clones are cheap, and serve any number of runs at once.
#[derive(Clone)]
pub struct Agent(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) model: Model,
    pub(crate) plan: Plan,
    pub(crate) settings: Settings,
}

/// Why a run was not taken up. It is left as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its case and fields mean")]
pub enum ResumeError {
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("the run has no work left; give it a new prompt")]
    NeedsPrompt,
    #[error("the run is in the stage {0:?}, which the config does not have")]
    NoSuchStage(String),
}

impl Agent {
    /// Reads the config's `[agent]`, `[[stage]]` and `[[region]]` tables, and checks them against
    /// `engine`'s tools.
    pub fn new(config: &Config, engine: &Engine, model: Model) -> Result<Self, ConfigError> {
        let settings = Settings::read(config, model.prices.is_some())?;
        Ok(Self(Arc::new(Parts { plan: Plan::read(config, engine)?, settings, model })))
    }

    /// Checks those tables as [`Self::new`] would, with no model at hand. Gives the facts that a
    /// run starts with.
    pub fn check(config: &Config, engine: &Engine) -> Result<Facts, ConfigError> {
        let model = Model::check(config)?;
        Settings::read(config, model.as_ref().is_none_or(|model| model.priced))?;
        let mut facts = Facts::default();
        facts.stage.clone_from(&Plan::read(config, engine)?.stages[0].name);
        facts.model = model.map(|model| model.name);
        Ok(facts)
    }

    /// The size of its model's context.
    pub fn context_tokens(&self) -> u64 {
        self.0.model.context_tokens
    }

    /// Sets a run from [`Engine::start`] to work on `prompt`.
    pub fn start(&self, run: Run, prompt: impl Into<String>) -> Session {
        Session::new(self.clone(), run, None, Some(prompt.into()))
    }

    /// Carries on a run from [`Engine::resume`], with a further prompt if one is given.
    ///
    /// A call that was running is reported to the model as interrupted, and is not run again. A run
    /// that has completed starts again at the first stage, with its conversation.
    pub fn resume(&self, run: Run, prompt: Option<String>) -> Result<Session, ResumeError> {
        let mut state = State::default();
        let events = run.engine().journal().ok_or(JournalError::Off)?.events(run.id())?;
        events.iter().for_each(|timed| state.apply(&timed.event));
        if let Some(stage) = state.stage.as_ref().filter(|name| self.0.plan.index(name).is_none()) {
            return Err(ResumeError::NoSuchStage(stage.clone()));
        }
        if prompt.is_none() && state.is_idle() {
            return Err(ResumeError::NeedsPrompt);
        }
        Ok(Session::new(self.clone(), run, (!events.is_empty()).then_some(state), prompt))
    }
}
