//! An HTTP server on loopback that gives prepared answers and keeps what it was asked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Answer {
    /// The status and any headers, one a line.
    head: String,
    body: String,
    /// After the body, says nothing until the client gives up.
    stalls: bool,
}

impl Answer {
    pub fn new(head: &str, body: &str) -> Self {
        Self { head: head.into(), body: body.into(), stalls: false }
    }

    /// A stream of these events, which then just ends.
    pub fn events(events: &[Value]) -> Self {
        let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        Self::new("200 OK\ncontent-type: text/event-stream", &body)
    }

    /// A whole stream in OpenAI's form.
    pub fn stream(events: &[Value]) -> Self {
        let mut answer = Self::events(events);
        answer.body += "data: [DONE]\n\n";
        answer
    }

    pub fn text(text: &str) -> Self {
        Self::stream(&[delta(json!({ "content": text })), finish("stop")])
    }

    pub fn calls(calls: &[Value]) -> Self {
        let deltas = calls.iter().enumerate().map(|(index, call)| {
            let function =
                json!({ "name": call["tool"], "arguments": call["arguments"].to_string() });
            delta(json!({ "tool_calls": [{ "index": index, "function": function }] }))
        });
        Self::stream(&deltas.chain([finish("tool_calls")]).collect::<Vec<_>>())
    }

    pub fn overflow() -> Self {
        let error =
            json!({ "error": { "message": "too long", "type": "exceed_context_size_error" } });
        Self::new("400 Bad Request\ncontent-type: application/json", &error.to_string())
    }

    pub fn stalling(self) -> Self {
        Self { stalls: true, ..self }
    }
}

pub fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta }] })
}

pub fn finish(reason: &str) -> Value {
    json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: Value,
}

pub struct Server {
    /// With its port.
    pub host: String,
    requests: Arc<Mutex<Vec<Request>>>,
    stalled: Arc<Mutex<Vec<TcpStream>>>,
}

impl Server {
    /// Gives the answers in order, and then the last one again and again.
    pub fn new(answers: impl Into<Vec<Answer>>) -> Self {
        let answers = answers.into();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let stalled = Arc::new(Mutex::new(Vec::new()));
        let (kept, open) = (requests.clone(), stalled.clone());
        thread::spawn(move || {
            for (count, stream) in listener.incoming().flatten().enumerate() {
                let answer = answers[count.min(answers.len() - 1)].clone();
                if answer.stalls {
                    open.lock().unwrap().push(stream.try_clone().unwrap());
                }
                let kept = kept.clone();
                thread::spawn(move || serve(&stream, &answer, &kept));
            }
        });
        Self { host, requests, stalled }
    }

    /// Ends the answers that are stalling.
    pub fn release(&self) {
        self.stalled
            .lock()
            .unwrap()
            .drain(..)
            .for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    /// A `[model]` table that names this server.
    pub fn model(&self, settings: &str) -> String {
        let provider = if settings.contains("provider") { "" } else { "provider = 'openai'" };
        format!("[model]\n{provider}\nname = 'm'\nbase_url = '{}'\n{settings}\n", self.url("/v1"))
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// The messages of the request with this number, from 0.
    pub fn messages(&self, request: usize) -> Vec<Value> {
        self.requests()[request].body["messages"].as_array().unwrap().clone()
    }
}

fn serve(mut stream: &TcpStream, answer: &Answer, kept: &Mutex<Vec<Request>>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while reader.read_line(&mut head).ok()? > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let body = serde_json::from_slice(&body).unwrap_or_default();
    kept.lock().unwrap().push(Request { head, body });

    let head = answer.head.replace('\n', "\r\n");
    write!(stream, "HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{}", answer.body).ok()?;
    if answer.stalls {
        reader.read_to_end(&mut Vec::new()).ok()?;
    }
    Some(())
}
