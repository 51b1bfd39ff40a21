//! One registry for all that people are asked: approvals, and the model's own questions.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tenter_engine::{
    Answer, Approver, Asked, Closing, Decision, Event, Inquiry, Question, Run, Tool, async_trait,
};
use tokio::sync::oneshot;

use crate::ask_user::AskUser;

/// What is waiting for an answer, in any number of runs. Clones share it.
///
/// Give it to a run as its approver, and [`Self::tool`] to the engine. Then answer each
/// `QuestionAsked` event with [`Self::respond`] or [`Self::decline`].
#[derive(Clone, Default)]
pub struct Questions(Arc<Mutex<Vec<Entry>>>);

struct Entry {
    run_id: String,
    inquiry: Inquiry,
    reply: oneshot::Sender<Option<Response>>,
}

/// A person's answer to an inquiry.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Response {
    /// To an approval.
    Approval(Answer),
    /// For each question in turn, the options chosen or the one text typed. Empty skips it.
    Answers(Vec<Vec<String>>),
}

/// Why an answer was not taken. An inquiry that is pending stays so.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its case and fields mean")]
pub enum AnswerError {
    #[error("nothing is waiting for that answer: it was answered already, or time ran out")]
    NotPending,
    #[error("that is an answer to another kind of inquiry")]
    WrongKind,
    #[error("there are {asked} questions and {given} answers")]
    Count { asked: usize, given: usize },
    #[error("{0:?} needs an answer")]
    Required(String),
    #[error("{0:?} takes only one answer")]
    TooMany(String),
    #[error("{0:?} is not one of the options, or is given twice")]
    NoSuchOption(String),
}

impl Questions {
    /// The `ask_user` tool, which asks through this registry.
    pub fn tool(&self) -> impl Tool + 'static {
        AskUser(self.clone())
    }

    /// Registers an inquiry for the call `call_id`, and waits up to `gate.ask_timeout_ms`.
    ///
    /// The error says why there is no answer. Dropping the future withdraws the inquiry.
    pub async fn ask(&self, run: &Run, call_id: &str, asked: Asked) -> Result<Response, Closing> {
        let inquiry =
            Inquiry::new(format!("{:032x}", fastrand::u128(..)), call_id.to_owned(), asked);
        let (reply, replied) = oneshot::channel();
        self.entries().push(Entry { run_id: run.id().to_owned(), inquiry: inquiry.clone(), reply });
        let mut open =
            Open { questions: self, run, id: inquiry.id.clone(), closing: Closing::Unanswered };
        run.emit(Event::QuestionAsked(inquiry));
        let response = match tokio::time::timeout(run.engine().ask_timeout(), replied).await {
            Ok(Ok(response)) => response.ok_or(Closing::Declined),
            _ => Err(Closing::Unanswered),
        };
        open.closing = response.as_ref().err().copied().unwrap_or(Closing::Answered);
        response
    }

    /// Answers the inquiry `id`, if `response` fits it.
    pub fn respond(&self, id: &str, response: Response) -> Result<(), AnswerError> {
        self.settle(id, Some(response))
    }

    /// Refuses to answer it. For an approval, that is a no.
    pub fn decline(&self, id: &str) -> Result<(), AnswerError> {
        self.settle(id, None)
    }

    /// What a run is waiting for, the oldest first.
    pub fn pending(&self, run_id: &str) -> Vec<Inquiry> {
        self.entries()
            .iter()
            .filter(|entry| entry.run_id == run_id)
            .map(|entry| entry.inquiry.clone())
            .collect()
    }

    /// Leaves all of a run's inquiries unanswered. The run goes on.
    pub fn cancel_all(&self, run_id: &str) {
        self.entries().retain(|entry| entry.run_id != run_id);
    }

    /// Whether `answer` would be taken for `question`, for a front end that asks one at a time.
    pub fn check(question: &Question, answer: &[String]) -> Result<(), AnswerError> {
        let Question { question: words, options, multiple, required, .. } = question;
        let unfit = |(index, given): &(usize, &String)| {
            !options.contains(given) || answer[..*index].contains(given)
        };
        if *required && answer.iter().all(|given| given.trim().is_empty()) {
            Err(AnswerError::Required(words.clone()))
        } else if answer.len() > 1 && (!multiple || options.is_empty()) {
            Err(AnswerError::TooMany(words.clone()))
        } else if let Some((_, given)) =
            answer.iter().enumerate().find(unfit).filter(|_| !options.is_empty())
        {
            Err(AnswerError::NoSuchOption(given.clone()))
        } else {
            Ok(())
        }
    }

    fn settle(&self, id: &str, response: Option<Response>) -> Result<(), AnswerError> {
        let mut entries = self.entries();
        let index = entries
            .iter()
            .position(|entry| entry.inquiry.id == id)
            .ok_or(AnswerError::NotPending)?;
        match (&entries[index].inquiry.asked, &response) {
            (_, None) | (Asked::Approval(_), Some(Response::Approval(_))) => {}
            (Asked::Questions(questions), Some(Response::Answers(answers))) => {
                if questions.len() != answers.len() {
                    return Err(AnswerError::Count {
                        asked: questions.len(),
                        given: answers.len(),
                    });
                }
                questions
                    .iter()
                    .zip(answers)
                    .try_for_each(|(question, answer)| Self::check(question, answer))?;
            }
            _ => return Err(AnswerError::WrongKind),
        }
        entries.remove(index).reply.send(response).map_err(|_| AnswerError::NotPending)
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Approver for Questions {
    async fn approve(&self, run: &Run, decision: &Decision) -> Answer {
        match self.ask(run, &decision.call.id, Asked::Approval(Box::new(decision.clone()))).await {
            Ok(Response::Approval(answer)) => answer,
            Err(Closing::Declined) => Answer::No(None),
            _ => Answer::Unanswered,
        }
    }
}

/// Closes an inquiry however the wait for it ends.
struct Open<'a> {
    questions: &'a Questions,
    run: &'a Run,
    id: String,
    closing: Closing,
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.questions.entries().retain(|entry| entry.inquiry.id != self.id);
        self.run.emit(Event::QuestionClosed { id: self.id.clone(), closing: self.closing });
    }
}
