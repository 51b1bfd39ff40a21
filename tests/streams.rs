//! The OpenAI-compatible provider, against the ways in which real servers stream and fail.

use crate::support::server::{Answer, Server, delta, finish};
use crate::support::*;

const KEY: &str = "key-that-must-not-leak";

fn call_delta(fields: Value) -> Value {
    delta(json!({ "tool_calls": [fields] }))
}

fn function(name: &str, arguments: &str) -> Value {
    json!({ "name": name, "arguments": arguments })
}

fn run(server: &Server, settings: &str) -> (Project, Ran) {
    let model = server.model(&format!("api_key_env = 'MODEL_KEY'\n{settings}"));
    let project = Project::new(&(model + ALLOW_ALL));
    project.write("a", "A");
    project.write("b", "B");
    let ran = Ran::of(project.command(&["run", "Go.", "--json"]).env("MODEL_KEY", KEY));
    assert_lacks!(ran.stdout.clone() + &ran.stderr, KEY);
    (project, ran)
}

/// Plays `first` and then a plain answer.
fn play(first: Answer) -> (Server, Project, Ran) {
    let server = Server::new([first, Answer::text("Done.")]);
    let (project, ran) = run(&server, "");
    (server, project, ran.ok())
}

#[test]
fn a_call_in_pieces_is_run_and_its_result_sent_back() {
    let pieces = [r#"{"pa"#, r#"th": "#, r#""a"}"#]
        .map(|piece| call_delta(json!({ "index": 0, "function": { "arguments": piece } })));
    let start = [
        delta(json!({ "role": "assistant", "content": null })),
        delta(json!({ "content": "Looking." })),
        call_delta(json!({ "index": 0, "id": "x", "function": function("read_file", "") })),
    ];
    let (server, _, ran) =
        play(Answer::stream(&[&start[..], &pieces, &[finish("tool_calls")]].concat()));
    assert_eq!(ran.ending()["answer"], "Done.");
    assert_has!(server.requests()[0].head, "post /v1/chat/completions ", format!("bearer {KEY}"));
    let call = json!({ "id": "x", "type": "function", "function": function("read_file", r#"{"path":"a"}"#) });
    assert_eq!(
        server.messages(1)[1..],
        [
            json!({ "role": "user", "content": "Go." }),
            json!({ "role": "assistant", "content": "Looking.", "tool_calls": [call] }),
            json!({ "role": "tool", "tool_call_id": "x", "content": "A" }),
        ]
    );
}

#[test]
fn two_calls_stay_two_whatever_their_indexes_and_ids() {
    for (indexes, ids) in [
        (json!([0, 0]), json!(["x", "y"])),
        (json!([null, null]), json!(["x", "y"])),
        (json!([0, 1]), json!(["x", "x"])),
        (json!([null, null]), json!([null, null])),
    ] {
        let calls = [(0, r#"{"path":"a"}"#), (1, r#"{"path":"b"}"#)].map(|(at, arguments)| {
            call_delta(json!({ "index": indexes[at], "id": ids[at], "function": function("read_file", arguments) }))
        });
        let results = play(Answer::stream(&calls)).2.results();
        assert_eq!([&results[0]["text"], &results[1]["text"]], ["A", "B"], "{indexes} {ids}");
        assert_ne!(results[0]["id"], results[1]["id"]);
    }
}

#[test]
fn blank_arguments_are_an_empty_object() {
    let calls = [(0, "list_files"), (1, "read_file")]
        .map(|(index, name)| call_delta(json!({ "index": index, "function": function(name, "") })));
    let (_, _, ran) = play(Answer::stream(&calls));
    assert_eq!(ran.statuses(), ["completed", "refused"]);
    assert_has!(ran.results()[1]["text"], r#""path" is a required"#);
}

#[test]
fn a_call_that_is_cut_off_is_never_mended() {
    let cut = function("write_file", r#"{"path":"a.txt","content":"first li"#);
    let cut = call_delta(json!({ "index": 0, "id": "x", "function": cut }));
    let ended = ["length", "stop", "tool_calls"]
        .map(|reason| Answer::stream(&[cut.clone(), finish(reason)]));
    for answer in ended.into_iter().chain([Answer::events(&[cut])]) {
        let (server, project, _) = play(answer);
        assert!(!project.has("a.txt"));
        let [.., reply, result] = &server.messages(1)[..] else { panic!() };
        assert_eq!(reply["tool_calls"][0]["function"]["arguments"], "{}");
        assert_eq!(result["tool_call_id"], "x");
        assert_has!(result["content"], "cut off");
    }
}

#[test]
fn the_content_decides_and_not_the_finish_reason() {
    let whole =
        call_delta(json!({ "index": 0, "function": function("read_file", r#"{"path":"a"}"#) }));
    assert_eq!(play(Answer::stream(&[whole, finish("stop")])).2.statuses(), ["completed"]);
    let (server, _, ran) =
        play(Answer::stream(&[delta(json!({ "content": "Hi." })), finish("tool_calls")]));
    assert_eq!((ran.ending()["answer"].text(), server.requests().len()), ("Hi.", 1));
}

#[test]
fn chunks_with_no_choices_are_fine_and_usage_counts_once() {
    let usage = |output| {
        let cached = json!({ "cached_tokens": 30 });
        json!({ "choices": [], "usage": { "prompt_tokens": 100, "completion_tokens": output, "prompt_tokens_details": cached } })
    };
    let events = [
        json!({ "choices": [] }),
        delta(json!({ "content": "Hi." })),
        usage(1),
        finish("stop"),
        usage(7),
    ];
    let usage = &play(Answer::stream(&events)).2.ending()["usage"];
    assert_eq!([&usage["input"], &usage["cache_read"], &usage["output"]], [70, 30, 7]);
}

#[test]
fn a_lasting_failure_is_one_clear_error() {
    let echoes_key = json!({ "error": { "message": format!("Wrong key {KEY}") } }).to_string();
    for (answer, words) in [
        (Answer::new("401 Unauthorized", &echoes_key), ["401", "Wrong key [key]"]),
        (Answer::new("200 OK\ncontent-type: text/html", "<html>Log in"), ["200", "HTML"]),
        (Answer::new("404 Not Found", ""), ["404", "model.base_url"]),
        (Answer::new("307 Moved\nlocation: /elsewhere", ""), ["307", "model.base_url"]),
        (Answer::new("500 Oops\nx-should-retry: false", "no"), ["500", "no"]),
        (Answer::new("429 Slow Down\nretry-after: 3600", ""), ["429", "3600 s"]),
    ] {
        let server = Server::new([answer]);
        let ending = run(&server, "").1.exits(1).ending();
        assert_has!(ending["error"], server.url("/v1/chat/completions"), words[0], words[1]);
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn a_server_that_is_down_is_named() {
    // Bound and never listening, so the port refuses and no other test can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    let model =
        format!("[model]\nprovider = 'openai'\nname = 'm'\nbase_url = '{url}'\nmax_retries = 0");
    let ran = Project::new(&model).tenter(&["run", "Go."]).exits(1);
    assert_has!(ran.stderr, url, "cannot be reached");
    assert_eq!(ran.stderr.matches("error:").count(), 1);
}

#[test]
fn a_passing_failure_is_retried_and_leaves_nothing_behind() {
    let half = [delta(json!({ "content": "Half" }))];
    for (answer, words) in [
        (Answer::new("503 Busy", ""), "503"),
        (Answer::events(&half), "before the reply was finished"),
        (Answer::events(&half).stalling(), "model.idle_timeout_ms"),
        (
            Answer::stream(&[half[0].clone(), json!({ "error": { "message": "overloaded" } })]),
            "overloaded",
        ),
    ] {
        let server = Server::new([answer, Answer::text("Whole.")]);
        let ran = run(&server, "idle_timeout_ms = 1500").1.ok();
        assert_has!(ran.all("retrying")[0]["error"], words);
        assert_eq!(ran.ending()["answer"], "Whole.");
        assert_eq!(server.messages(1), server.messages(0));
    }
}

#[test]
fn retries_wait_as_told_and_come_to_an_end() {
    let server = Server::new([Answer::new("429 Slow Down\nretry-after-ms: 7", "")]);
    let ran = run(&server, "max_retries = 2").1.exits(1);
    let waits: Vec<_> = ran.all("retrying").iter().map(|event| event["wait_ms"].clone()).collect();
    assert_eq!((waits, server.requests().len()), (vec![json!(7); 2], 3));
}

#[test]
fn a_command_does_not_inherit_the_key() {
    let ran = play(Answer::calls(&[shell("printenv")])).2;
    assert_has!(ran.results()[0]["text"], "PATH=");
    assert_lacks!(ran.results()[0]["text"], "MODEL_KEY");
}
