//! Guarantee 8: an accepted message is delivered once, or handed back.

use tenter_agent::{Handle, Questions, Response, SteerError};
use tenter_engine::{Answer as Said, Ending, Summary};

use crate::support::library::{Embedded, next_inquiry};
use crate::support::server::{Answer, Server};
use crate::support::*;

/// Runs `act` while a call waits for approval, and then approves it. Gives what the model was last sent.
async fn during_a_call(config: &str, act: impl AsyncFnOnce(&Handle)) -> (Summary, Vec<Value>) {
    let server = Server::new([Answer::calls(&[write("a", "")]), Answer::text("Done.")]);
    let project = Project::new(&(server.model("") + config));
    let embedded = Embedded::new(&project).await;
    let (options, mut events) = embedded.options();
    let session = embedded.agent().start(embedded.engine.start(options), "Go.");
    let (handle, finished) = (session.handle(), tokio::spawn(session.finish()));
    let id = next_inquiry(&mut events).await;
    act(&handle).await;
    let _ = Questions::respond(&embedded.questions, &id, Response::Approval(Said::Once));
    let summary = finished.await.unwrap();
    assert_eq!(handle.steer("late").await, Err(SteerError::Ended));
    (summary, server.messages(server.requests().len() - 1))
}

async fn send_two(handle: &Handle) {
    handle.steer("one").await.unwrap();
    handle.steer("two").await.unwrap();
}

fn outline(messages: &[Value]) -> String {
    let word = |message: &Value| {
        message[if message["role"] == "user" { "content" } else { "role" }].text().to_owned()
    };
    messages.iter().map(word).collect::<Vec<_>>().join(" ")
}

fn handed_back(summary: &Summary) -> Vec<&str> {
    summary.undelivered.iter().map(|message| &*message.text).collect()
}

#[tokio::test]
async fn messages_enter_in_order_after_the_pending_results() {
    let (_, all) = during_a_call("", send_two).await;
    assert_eq!(outline(&all), "system Go. assistant tool one two");
    let (_, one) = during_a_call("[agent]\nsteering = 'one'", send_two).await;
    assert_eq!(outline(&one), "system Go. assistant tool one assistant two");
}

#[tokio::test]
async fn a_cancel_a_failure_or_the_cap_hands_messages_back() {
    let (summary, _) = during_a_call("", async |handle| {
        send_two(handle).await;
        handle.cancel();
    })
    .await;
    assert_eq!((&summary.ending, handed_back(&summary)), (&Ending::Cancelled, vec!["one", "two"]));
    let (summary, _) = during_a_call("[agent]\nmax_rounds = 1", send_two).await;
    assert_eq!(handed_back(&summary), ["one", "two"]);
    let (summary, sent) = during_a_call("[agent]\nmax_steers = 1", send_two).await;
    assert_eq!(
        (&*outline(&sent), handed_back(&summary)),
        ("system Go. assistant tool one", vec!["two"])
    );
}

#[tokio::test]
async fn a_blank_vetoed_or_surplus_message_is_refused_at_once() {
    let plugin =
        probe("p", "", "{ on = 'on-user-message', when = 'veto', do = 'cancel', with = 'no' }");
    let (_, sent) = during_a_call(&(plugin + "[agent]\nmax_queued_messages = 2"), async |handle| {
        assert_eq!(handle.steer(" \n").await, Err(SteerError::Blank));
        assert_eq!(handle.steer("veto").await, Err(SteerError::Refused("[plugin p] no".into())));
        send_two(handle).await;
        assert_eq!(handle.steer("three").await, Err(SteerError::Full(2)));
    })
    .await;
    assert_eq!(outline(&sent), "system Go. assistant tool one two");
}

#[test]
fn a_line_typed_during_the_last_token_keeps_the_run_going() {
    let stalls =
        Answer::events(&[server::delta(json!({ "content": "Nearly" })), server::finish("stop")])
            .stalling();
    let server = Server::new([stalls, Answer::text("Done.")]);
    let project = Project::new(&server.model(""));
    let mut terminal = Terminal::start(project.command(&["run", "Go."]));
    terminal.expect("Nearly");
    terminal.type_line("one more thing");
    terminal.expect("queued");
    server.release();
    terminal.exits(0);
    assert_eq!(outline(&server.messages(1)), "system Go. assistant one more thing");
}

#[test]
fn a_message_that_was_handed_back_stays_out_of_a_resume() {
    let server = Server::new([
        Answer::events(&[server::delta(json!({ "content": "Hm" }))]).stalling(),
        Answer::text("Done."),
    ]);
    let project = Project::new(&server.model(""));
    let mut terminal = Terminal::start(project.command(&["run", "Go."]));
    terminal.expect("Hm");
    terminal.type_line("never mind");
    terminal.expect("queued");
    terminal.interrupt();
    assert_has!(terminal.exits(130), "not delivered: never mind");
    project.resume(&[]).ok();
    assert_eq!(outline(&server.messages(1)), "system Go.");
}
