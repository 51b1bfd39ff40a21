//! The crates as an embedder uses them.

use tenter_agent::{Agent, Model, Questions};
use tenter_engine::{Builder, Compiler, Config, Engine, Event, RunOptions};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::Project;
use super::guests::TENTER;

pub struct Embedded {
    pub config: Config,
    pub engine: Engine,
    pub questions: Questions,
}

impl Embedded {
    pub async fn new(project: &Project) -> Self {
        Self::with(project, |builder| builder).await
    }

    pub async fn with(project: &Project, more: impl FnOnce(Builder) -> Builder) -> Self {
        let config = Config::read(project.path("tenter.toml")).unwrap();
        let questions = Questions::default();
        let builder = Engine::builder(&config, Compiler::Process(TENTER.into()))
            .workspace(&project.root)
            .home(&project.home)
            .tools(tenter_tools::built_in(&config, Vec::new()).unwrap())
            .tool(questions.tool());
        Self { engine: more(builder).build().await.unwrap(), config, questions }
    }

    pub fn agent(&self) -> Agent {
        Agent::new(&self.config, &self.engine, Model::from_config(&self.config).unwrap()).unwrap()
    }

    /// With the registry as approver, and a stream of the run's events.
    pub fn options(&self) -> (RunOptions, UnboundedReceiver<Event>) {
        let (sender, events) = unbounded_channel();
        let options = RunOptions::default().approver(self.questions.clone());
        (options.on_event(move |timed| drop(sender.send(timed.event.clone()))), events)
    }
}

/// Skips to the next inquiry, and gives its id.
pub async fn next_inquiry(events: &mut UnboundedReceiver<Event>) -> String {
    loop {
        if let Event::QuestionAsked(inquiry) = events.recv().await.expect("the run ended") {
            return inquiry.id;
        }
    }
}
