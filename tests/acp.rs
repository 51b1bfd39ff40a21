//! `tenter acp`, driven by the official SDK's client.

use crate::support::guests::TENTER;
use crate::support::peers::peer;
use crate::support::*;

#[test]
fn an_editor_prompts_permits_steers_cancels_and_loads() {
    let project = Project::new("[gate]\nallow = ['execute(sleep *)']\n");
    let question = call(
        "ask_user",
        json!({ "questions": [{ "question": "Colour?", "options": ["red", "blue"] }] }),
    );
    let slow = json!({ "id": "slow", "tool": "shell", "arguments": { "command": "sleep 400" } });
    project.script(&[json!({ "text": "Writing.", "calls": [write("a", "x"), write("b", "x"), question], "usage": { "input": 7 } }), says("Written."), calls(&[slow])]);
    let seen = Ran::of(project.program("node").arg(peer("acp-client.mjs")).arg(TENTER)).ok().json();
    let texts = |updates: &str, kind: &str| -> Vec<String> {
        let of_kind = seen[updates]
            .as_array()
            .unwrap()
            .iter()
            .filter(|update| update["sessionUpdate"] == kind);
        of_kind.map(|update| update["content"]["text"].text().to_owned()).collect()
    };

    assert_eq!(seen["hello"]["protocolVersion"], 1);
    assert_eq!(seen["hello"]["_meta"]["steering"]["supported"], true);
    assert_has!(
        seen["permissions"][0]["toolCall"]["content"][0]["content"]["text"],
        "write(a)",
        "+ x"
    );
    assert!(project.has("a") && !project.has("b"));
    assert_has!(seen["updates"].to_string(), r#"\"answer\":[\"blue\"]"#, r#""used":7"#);
    assert_eq!(texts("updates", "agent_message_chunk"), ["Writing.", "Written."]);
    assert_eq!(
        [&seen["first"]["stopReason"], &seen["second"]["stopReason"], &seen["third"]["stopReason"]],
        ["end_turn", "cancelled", "end_turn"]
    );

    assert_eq!(
        [&seen["steered"]["outcome"], &seen["late"]["outcome"]],
        ["injected", "promptRequired"]
    );
    assert_eq!(seen["second"]["_meta"]["tenter"]["undelivered"], json!(["Never read."]));
    assert_eq!(texts("replayed", "user_message_chunk"), ["Go.", "Be brief.", "Again."]);
    assert_eq!(texts("replayed", "agent_message_chunk"), ["Writing.", "Written.", "Done."]);
}
