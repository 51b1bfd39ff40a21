//! The registry behind `ask_user` and approvals.

use tenter_agent::{AnswerError, Response};
use tenter_engine::{Answer, CallResult, Event, Status};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::support::library::{Embedded, next_inquiry};
use crate::support::*;

fn three_questions() -> Value {
    let questions = json!([
        { "question": "Which?", "options": ["a", "b"] },
        { "question": "Which others?", "options": ["c", "d", "e"], "multiple": true },
        { "question": "Why?", "required": false },
    ]);
    json!({ "id": "same", "tool": "ask_user", "arguments": { "questions": questions } })
}

fn answers(answers: &[&[&str]]) -> Response {
    Response::Answers(
        answers.iter().map(|answer| answer.iter().map(|word| word.to_string()).collect()).collect(),
    )
}

/// Starts a run, and waits until it asks. Gives the run's id, the inquiry's, and the further events.
async fn asking(embedded: &Embedded) -> (String, String, UnboundedReceiver<Event>) {
    let (options, mut events) = embedded.options();
    let session = embedded.agent().start(embedded.engine.start(options), "Go.");
    let run = session.run().id().to_owned();
    tokio::spawn(session.finish());
    (run, next_inquiry(&mut events).await, events)
}

async fn result(mut events: UnboundedReceiver<Event>) -> CallResult {
    loop {
        if let Event::ToolFinished(result) = events.recv().await.unwrap() {
            return result;
        }
    }
}

#[tokio::test]
async fn answers_are_checked_and_taken_once() {
    let project = Project::new("");
    project.script(&[calls(&[three_questions()])]);
    let embedded = Embedded::new(&project).await;
    let (_, id, events) = asking(&embedded).await;
    for (response, error) in [
        (Response::Approval(Answer::Once), AnswerError::WrongKind),
        (answers(&[&["a"]]), AnswerError::Count { asked: 3, given: 1 }),
        (answers(&[&[], &["c"], &[]]), AnswerError::Required("Which?".into())),
        (answers(&[&["a", "b"], &["c"], &[]]), AnswerError::TooMany("Which?".into())),
        (answers(&[&["c"], &["c"], &[]]), AnswerError::NoSuchOption("c".into())),
        (answers(&[&["a"], &["d", "d"], &[]]), AnswerError::NoSuchOption("d".into())),
    ] {
        assert_eq!(embedded.questions.respond(&id, response), Err(error));
    }
    let good = answers(&[&["b"], &["c", "e"], &[]]);
    assert_eq!(embedded.questions.respond(&id, good.clone()), Ok(()));
    assert_eq!(embedded.questions.respond(&id, good), Err(AnswerError::NotPending));
    assert_has!(result(events).await.text, r#""Which?","answer":["b"]"#, r#"["c","e"]"#);
}

#[tokio::test]
async fn runs_with_the_same_call_id_do_not_collide() {
    let project = Project::new("");
    project.script(&[calls(&[three_questions()])]);
    let embedded = Embedded::new(&project).await;
    let (first, _, first_events) = asking(&embedded).await;
    let (second, id, second_events) = asking(&embedded).await;

    embedded.questions.cancel_all(&first);
    assert_eq!(result(first_events).await.status, Status::Failed);
    assert!(embedded.questions.pending(&first).is_empty());
    assert_eq!(embedded.questions.pending(&second)[0].id, id);
    embedded.questions.decline(&id).unwrap();
    assert_has!(result(second_events).await.text, "declined");
}

#[test]
fn a_question_times_out_and_with_no_one_there_is_not_put() {
    let project = Project::new("[gate]\nask_timeout_ms = 20\n");
    assert_has!(project.run(&[three_questions()]).results()[0]["text"], "no one to ask");
    assert_has!(
        Terminal::start(project.command(&["run", "Go."])).exits(0),
        "No one answered in time"
    );
}

#[test]
fn a_person_answers_at_the_terminal() {
    let project = Project::new("");
    project.script(&[calls(&[three_questions()])]);
    let mut terminal = Terminal::start(project.command(&["run", "Go."]));
    for (prompt, line) in [
        ("A number", "7"),
        ("not one of the options", "B"),
        ("Numbers", "3, 1"),
        ("Enter skips", "no reason"),
    ] {
        terminal.expect(prompt);
        terminal.type_line(line);
    }
    assert_has!(terminal.exits(0), r#"["b"]"#, r#"["e","c"]"#, r#"["no reason"]"#);
}
