//! Guarantees 7 and 8 over many runs in which everything goes wrong at random.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use tenter_agent::{
    Agent, Chunk, Finish, Message, Model, Provider, ProviderError, Request, Response,
};
use tenter_engine::{Answer, Event, Hook, Usage, async_trait};
use tokio::task::{JoinSet, yield_now};

use crate::support::library::Embedded;
use crate::support::*;

const RUNS: u64 = 1000;

/// Usually nothing, and otherwise a word that makes the hook which is shown it misbehave.
fn trigger(random: &mut Rng) -> &'static str {
    ["crash!", "veto!", "again!"].get(random.usize(..24)).copied().unwrap_or("fine")
}

struct Erratic {
    random: Mutex<Rng>,
    /// The text of each request that had tools, so not of a summary's.
    sent: Arc<Mutex<Vec<Vec<String>>>>,
}

#[async_trait]
impl Provider for Erratic {
    async fn stream(
        &self,
        request: &Request<'_>,
        sink: &mut (dyn FnMut(Chunk) + Send),
    ) -> Result<(), ProviderError> {
        assert_valid(request.messages);
        self.sent.lock().unwrap().push(request.messages.iter().map(Message::text).collect());
        let mut random = self.random.lock().unwrap().fork();
        sink(Chunk::Text(trigger(&mut random).into()));
        for slot in 0..random.usize(..4) {
            yield_now().await;
            let word = trigger(&mut random);
            let (name, arguments) = match random.u8(..6) {
                0 => ("ask_user", json!({ "questions": [{ "question": word }] })),
                1 => ("write_file", json!({ "path": "asks", "content": word })),
                2 => ("nothing", json!(word)),
                3 => ("read_file", json!({ "path": "missing" })),
                _ => ("read_file", json!({ "path": word })),
            };
            let id = ["", "same", "call_2"][random.usize(..3)].into();
            sink(Chunk::Call { slot, id, name: name.into(), arguments: arguments.to_string() });
        }
        let mut usage = Usage::default();
        usage.input = random.u64(..900);
        sink(Chunk::Usage(usage));
        sink(Chunk::Finish(Finish::Stop));
        match random.u8(..30) {
            0 => Err(ProviderError::Lasting("down".into())),
            1 => Err(ProviderError::Overflow("too long".into())),
            2..6 => Err(ProviderError::Passing {
                message: "busy".into(),
                retry_after: Some(Duration::ZERO),
            }),
            _ => Ok(()),
        }
    }
}

/// It starts and ends on the user's side, and each call is followed at once by its result.
fn assert_valid(history: &[Message]) {
    let mut owed: Vec<&str> = Vec::new();
    let mut ids = std::collections::HashSet::new();
    for message in history {
        match message {
            Message::Result { id, .. } => assert_eq!(owed.remove(0), id),
            _ => {
                assert!(owed.is_empty(), "{history:#?}");
                owed.extend(
                    message.calls().map(|call| &*call.id).inspect(|id| assert!(ids.insert(*id))),
                );
            }
        }
    }
    assert!(owed.is_empty() && matches!(history[0], Message::User { .. }), "{history:#?}");
    assert!(!matches!(history.last(), Some(Message::Assistant { .. })), "{history:#?}");
}

/// Gives the run's events.
async fn one_run(embedded: &Embedded, seed: u64) -> Vec<Value> {
    let mut random = Rng::with_seed(seed);
    let sent = Arc::new(Mutex::new(Vec::new()));
    let model = Model::new(Erratic { random: Mutex::new(random.fork()), sent: sent.clone() })
        .context_tokens(1000);
    let agent = Agent::new(&embedded.config, &embedded.engine, model).unwrap();
    let (options, mut stream) = embedded.options();
    let session = agent.start(embedded.engine.start(options), "Go.");
    let (run, handle) = (session.run().id().to_owned(), session.handle());
    let finished = tokio::spawn(session.finish());

    let (mut events, mut steers) = (Vec::new(), JoinSet::new());
    while let Some(event) = stream.recv().await {
        if let Event::QuestionAsked(inquiry) = &event {
            let _ = match random.u8(..4) {
                0 => embedded.questions.respond(&inquiry.id, Response::Approval(Answer::Once)),
                1 => embedded
                    .questions
                    .respond(&inquiry.id, Response::Answers(vec![vec!["so".into()]])),
                2 => embedded.questions.decline(&inquiry.id),
                _ => Ok(()),
            };
        }
        match random.u8(..150) {
            0 => handle.cancel(),
            1..12 => {
                let (handle, text) =
                    (handle.clone(), format!("steer {} {}", events.len(), trigger(&mut random)));
                steers.spawn(async move { handle.steer(&text).await });
            }
            _ => {}
        }
        events.push(event);
    }
    let summary = finished.await.unwrap();

    let json: Vec<Value> = events.iter().map(|event| json!(event)).collect();
    let of = |kind: &str, key: &str| -> Vec<Value> {
        json.iter().filter(|event| event["type"] == kind).map(|event| event[key].clone()).collect()
    };
    assert_eq!(
        (of("run_finished", "type").len(), events.last()),
        (1, Some(&Event::RunFinished(summary.clone())))
    );
    let replied: Vec<Value> = of("replied", "parts")
        .iter()
        .flat_map(|parts| parts.as_array().unwrap())
        .filter_map(|part| part.get("id").cloned())
        .collect();
    assert_eq!([&of("tool_proposed", "id"), &of("tool_finished", "id")], [&replied; 2]);
    assert_eq!(of("step_started", "step"), of("step_finished", "step"));
    assert_eq!(of("question_asked", "id"), of("question_closed", "id"));
    assert!(embedded.questions.pending(&run).is_empty());

    let mut accepted: Vec<_> = steers.join_all().await.into_iter().flatten().collect();
    accepted.sort_by_key(|message| message.id);
    let mut settled = of("message_delivered", "text");
    settled.extend(summary.undelivered.iter().map(|message| json!(message.text)));
    settled.retain(|text| text != "Go.");
    assert_eq!(settled, accepted.iter().map(|message| json!(message.text)).collect::<Vec<_>>());
    for message in &accepted {
        let most = sent
            .lock()
            .unwrap()
            .iter()
            .map(|texts| texts.iter().filter(|text| **text == message.text).count())
            .max();
        assert!(
            most.unwrap_or(0) <= usize::from(!summary.undelivered.contains(message)),
            "{message:?}"
        );
    }

    events.retain(|event| !event.is_passing());
    let journal = embedded.engine.journal().unwrap().events(&run).unwrap();
    assert_eq!(
        json!(journal.into_iter().map(|timed| timed.event).collect::<Vec<_>>()),
        json!(events)
    );
    json
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_runs_with_random_faults_keep_their_books() {
    let shown_text = [
        Hook::OnUserMessage,
        Hook::AfterInference,
        Hook::OnToolCall,
        Hook::OnToolResult,
        Hook::AfterCompaction,
        Hook::OnError,
    ];
    let rules = shown_text.map(|hook| {
        [("crash", "panic"), ("veto", "cancel"), ("again", "retry")]
            .map(|(word, act)| format!("{{ on = '{hook}', when = '{word}!', do = '{act}' }}"))
            .join(",")
    });
    let tables = "[gate]\nallow = ['read(**)']\nask_timeout_ms = 20\n[agent]\nmax_rounds = 6\nmax_steers = 3\nmax_queued_messages = 3\n";
    let plugin = probe("p", &format!("hooks = {}", json!(shown_text)), &rules.join(","));
    let project = Project::new(&(plugin + tables));
    project.write("fine", "fine");
    let embedded = Arc::new(Embedded::new(&project).await);

    let mut workers = JoinSet::new();
    for first in 0..8 {
        let embedded = embedded.clone();
        workers.spawn(async move {
            let mut events = Vec::new();
            for seed in (first..RUNS).step_by(8) {
                let embedded = embedded.clone();
                let run = tokio::spawn(async move { one_run(&embedded, seed).await });
                events.extend(run.await.unwrap_or_else(|_| panic!("with seed {seed}")));
            }
            events
        });
    }

    // The runs prove little unless they reached the hard cases.
    let mut seen: BTreeMap<String, usize> = BTreeMap::new();
    for event in workers.join_all().await.iter().flatten() {
        let detail =
            ["status", "closing"].iter().find_map(|key| event[key].as_str()).unwrap_or_default();
        *seen.entry(format!("{} {detail}", event["type"].text()).trim().into()).or_default() += 1;
        *seen.entry("handed back".into()).or_default() +=
            event["undelivered"].as_array().map_or(0, Vec::len);
    }
    for case in [
        "run_finished completed",
        "run_finished failed",
        "run_finished cancelled",
        "tool_finished not_started",
        "tool_finished interrupted",
        "question_closed unanswered",
        "compacted",
        "retrying",
        "handed back",
    ] {
        assert!(seen.get(case).is_some_and(|count| *count > 0), "no {case} in {seen:#?}");
    }
}
