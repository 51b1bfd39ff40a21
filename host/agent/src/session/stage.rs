//! What follows a reply with no calls: more work, another stage, or the end.
//!
//! The reply is stored in one transaction with what follows it. So a crash never leaves a stage
//! ended and none begun, and an answer is not stored before `on-completion` has seen it.

use tenter_engine::{Event, Region, RegionsPoint, TextPoint};

use super::inference::Ask;
use super::step::Draft;
use super::{Answered, Halt, Session, feedback};
use crate::Message;
use crate::plan::{END, is_name_character};
use crate::state::assistant;

/// How often the model is asked to name the next stage.
const MAX_CHOICES: u32 = 3;

#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
enum Sequel {
    /// The run goes on, after this event.
    More(Option<Event>),
    Answer(String),
}

impl Session {
    pub(super) async fn end_stage(&mut self, mut draft: Draft) -> Result<Option<Answered>, Halt> {
        match self.sequel(&mut draft).await {
            Ok(Sequel::More(event)) => self.end_step(draft.into_events(), event).await,
            Ok(Sequel::Answer(answer)) => {
                let mut events = draft.into_events();
                events.extend(self.close_step().await);
                Ok(Some(Answered { answer, events }))
            }
            Err(halt) => {
                // People have read it, so a resume must know of it too.
                if !draft.held {
                    self.record(draft.into_events());
                }
                Err(halt)
            }
        }
    }

    async fn sequel(&mut self, draft: &mut Draft) -> Result<Sequel, Halt> {
        if self.steers_left() > 0 && self.inbox.has_mail().await {
            return Ok(Sequel::More(None));
        }
        let reply = assistant(&draft.reply.parts, &draft.reply.rewritten_by);
        if let Some(text) = self.revise_regions(RegionsPoint::StageExit, Some(&reply)).await? {
            return Ok(Sequel::More(Some(Event::Noted { text })));
        }
        let next = self.choose_next(&reply).await?;
        match self.agent.0.plan.index(&next) {
            Some(index) => Ok(Sequel::More(Some(self.enter(index, Some(&reply)).await?))),
            None => self.complete(draft).await,
        }
    }

    /// Takes a stage through `on-stage-enter`, and gives the event that begins it.
    pub(super) async fn enter(
        &mut self,
        index: usize,
        unstored: Option<&Message>,
    ) -> Result<Event, Halt> {
        let (name, max_visits) = {
            let stage = &self.agent.0.plan.stages[index];
            (stage.name.clone(), stage.max_visits)
        };
        if !self.may_visit(&name) {
            return Err(Halt::Failed(format!(
                "the stage `{name}` has been entered {max_visits} times; raise its `max_visits`"
            )));
        }
        self.stage_index = index;
        self.publish_facts();
        let mut regions = self.regions();
        regions[0] = Region::new(Region::SYSTEM, &self.stage().prompt);
        let (regions, _) = self.show_regions(RegionsPoint::StageEnter, regions, unstored).await?;
        Ok(Event::StageEntered { stage: name, regions })
    }

    fn may_visit(&self, name: &str) -> bool {
        let plan = &self.agent.0.plan;
        let visits = self.state.visits.get(name).copied().unwrap_or(0);
        plan.index(name).is_none_or(|index| visits < plan.stages[index].max_visits)
    }

    /// Stages that have had all their visits are not offered.
    async fn choose_next(&mut self, reply: &Message) -> Result<String, Halt> {
        let next = &self.stage().next;
        let options: Vec<String> =
            next.iter().filter(|name| self.may_visit(name)).cloned().collect();
        if options.len() < 2 {
            return Ok(options.first().unwrap_or(&next[0]).clone());
        }
        let ending =
            if options.iter().any(|name| name == END) { " (`end` finishes the work.)" } else { "" };
        let text = format!(
            "Which stage comes next? Answer with one word of these: {}.{ending}",
            options.join(", ")
        );
        let messages = [&self.state.history[..], &[reply.clone(), Message::User { text }]].concat();
        for _ in 0..MAX_CHOICES {
            self.revise_regions(RegionsPoint::BeforeInference, Some(reply)).await?;
            let system = self.system_prompt();
            let answer = self.infer(Ask::Aside { system: &system, messages: &messages }).await?;
            if let Some(chosen) = named(&answer.text(), &options) {
                return Ok(chosen.clone());
            }
        }
        Err(Halt::Failed(format!(
            "the model did not choose one of the stages {}",
            options.join(", ")
        )))
    }

    async fn complete(&mut self, draft: &mut Draft) -> Result<Sequel, Halt> {
        let review = self.run().review_text(TextPoint::Completion, draft.reply.text());
        let reviewed = self.unless_cancelled(review).await?;
        let retry = feedback(reviewed.stop)?;
        draft.reply.rewrite(reviewed.value.clone(), reviewed.rewritten_by);
        if retry.is_some() || self.steers_left() > 0 && !self.inbox.close_if_empty().await {
            return Ok(Sequel::More(retry.map(|text| Event::Noted { text })));
        }
        Ok(Sequel::Answer(reviewed.value))
    }
}

/// The option that `text` names, if it names just one.
fn named<'a>(text: &str, options: &'a [String]) -> Option<&'a String> {
    let words = text.split(|c| !is_name_character(c));
    let mut found =
        options.iter().filter(|option| words.clone().any(|word| word.eq_ignore_ascii_case(option)));
    found.next().filter(|_| found.next().is_none())
}
