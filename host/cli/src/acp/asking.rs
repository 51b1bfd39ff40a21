//! Approvals and the model's questions, put to the person in the editor.

use std::sync::Arc;

use agent_client_protocol::UntypedMessage;
use serde_json::{Map, Value, json};
use tenter_agent::Response;
use tenter_engine::{Answer, Asked, Decision, Inquiry, Question};

use super::session::Session;
use super::updates::{final_call, verbatim};
use crate::terminal::plain_prompt;

/// Anything but a fitting answer declines.
pub(super) async fn ask(session: Arc<Session>, inquiry: Inquiry) {
    let response = match &inquiry.asked {
        Asked::Approval(decision) => session.approval(decision).await.map(Response::Approval),
        Asked::Questions(questions) if session.has_forms => {
            session.form(&inquiry.call_id, questions).await.map(Response::Answers)
        }
        Asked::Questions(questions) => {
            session.choices(&inquiry.call_id, questions).await.map(Response::Answers)
        }
        _ => None,
    };
    if response.is_none_or(|response| session.questions.respond(&inquiry.id, response).is_err()) {
        let _ = session.questions.decline(&inquiry.id);
    }
}

fn option(id: &str, name: &str, kind: &str) -> Value {
    json!({ "optionId": id, "name": name, "kind": kind })
}

impl Session {
    async fn approval(&self, decision: &Decision) -> Option<Answer> {
        let mut call = final_call(decision, self.engine.workspace());
        (call["toolCallId"], call["content"]) = (
            json!(decision.call.id),
            json!([verbatim(&plain_prompt(decision, self.engine.workspace()))]),
        );
        let mut options =
            vec![option("once", "Allow", "allow_once"), option("no", "Refuse", "reject_once")];
        if decision.rememberable {
            options.insert(1, option("run", "Allow exactly this for the session", "allow_always"));
        }
        match &*self.pick(call, options).await? {
            "once" => Some(Answer::Once),
            "run" => Some(Answer::ForRun),
            _ => None,
        }
    }

    /// With no forms, a permission request is all that an editor has, and it can offer only one choice.
    async fn choices(&self, call_id: &str, questions: &[Question]) -> Option<Vec<Vec<String>>> {
        let mut answers = Vec::new();
        for question in questions {
            question.options.first()?;
            let call = json!({ "toolCallId": call_id, "title": format!("The model asks: {}", question.question) });
            let options = question
                .options
                .iter()
                .enumerate()
                .map(|(index, name)| option(&index.to_string(), name, "allow_once"));
            let picked = self
                .pick(call, options.chain([option("no", "Do not answer", "reject_once")]).collect())
                .await?;
            answers.push(vec![question.options.get(picked.parse::<usize>().ok()?)?.clone()]);
        }
        Some(answers)
    }

    async fn form(&self, call_id: &str, questions: &[Question]) -> Option<Vec<Vec<String>>> {
        let field = |question: &Question| match (&question.options[..], question.multiple) {
            ([], _) => json!({ "type": "string", "title": question.question }),
            (options, false) => {
                json!({ "type": "string", "title": question.question, "enum": options })
            }
            (options, true) => {
                json!({ "type": "array", "title": question.question, "items": { "type": "string", "enum": options } })
            }
        };
        let keyed = || {
            questions.iter().enumerate().map(|(index, question)| (format!("q{index}"), question))
        };
        let properties: Map<_, _> = keyed().map(|(key, question)| (key, field(question))).collect();
        let required: Vec<String> =
            keyed().filter(|(_, question)| question.required).map(|(key, _)| key).collect();
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        let request = json!({ "toolCallId": call_id, "mode": "form", "message": "The model asks:", "requestedSchema": schema });
        let reply = self
            .request("elicitation/create", request)
            .await
            .filter(|reply| reply["action"] == "accept")?;
        let answer = |(key, _)| match &reply["content"][key] {
            Value::String(text) => vec![text.clone()],
            other => serde_json::from_value(other.clone()).unwrap_or_default(),
        };
        Some(keyed().map(answer).collect())
    }

    async fn pick(&self, call: Value, options: Vec<Value>) -> Option<String> {
        let reply = self
            .request("session/request_permission", json!({ "toolCall": call, "options": options }))
            .await?;
        reply["outcome"]["optionId"]
            .as_str()
            .filter(|_| reply["outcome"]["outcome"] == "selected")
            .map(str::to_owned)
    }

    async fn request(&self, method: &str, mut params: Value) -> Option<Value> {
        params["sessionId"] = json!(self.id);
        self.editor.send_request(UntypedMessage::new(method, params).ok()?).block_task().await.ok()
    }
}
