//! Puts a reply together from its chunks. No I/O, and the time comes from the caller.

use std::collections::{HashMap, HashSet};

use tenter_engine::{Arguments, Content, Part, Proposal, ToolCall, Usage};

use crate::{Chunk, Finish};

const MAX_ID_BYTES: usize = 128;

#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub(crate) parts: Vec<Part>,
    /// Each call's place among the parts, by slot.
    places: HashMap<usize, usize>,
    /// Each call's JSON so far, by place.
    arguments: HashMap<usize, String>,
    pub(crate) usage: Usage,
    pub(crate) finish: Option<Finish>,
    pub(crate) rewritten_by: Vec<String>,
}

impl Reply {
    pub(crate) fn push(&mut self, chunk: Chunk, now_ms: u64) {
        let last = self.parts.last_mut().map(|part| &mut part.content);
        let begun = match (chunk, last) {
            (Chunk::Text(more), Some(Content::Text { text })) => {
                *text += &more;
                None
            }
            (Chunk::Text(text), _) => Some(Content::Text { text }),
            (Chunk::Reasoning(more), Some(Content::Reasoning { text, signature }))
                if signature.is_empty() =>
            {
                *text += &more;
                None
            }
            (Chunk::Reasoning(text), _) => {
                Some(Content::Reasoning { text, signature: String::new() })
            }
            (Chunk::Signature(given), Some(Content::Reasoning { signature, .. }))
                if signature.is_empty() =>
            {
                *signature = given;
                None
            }
            (Chunk::Signature(signature), _) => {
                Some(Content::Reasoning { text: String::new(), signature })
            }
            (Chunk::SealedReasoning(data), _) => Some(Content::SealedReasoning { data }),
            (Chunk::Call { slot, id, name, arguments }, _) => {
                return self.extend_call(slot, [id, name], &arguments, now_ms);
            }
            // Servers repeat a running total, so the last one stands.
            (Chunk::Usage(usage), _) => return self.usage = usage,
            (Chunk::Finish(finish), _) => return self.finish = Some(finish),
        };
        self.parts.extend(begun.map(|content| Part::new(content, now_ms)));
        if let Some(part) = self.parts.last_mut() {
            part.ended_ms = now_ms;
        }
    }

    fn extend_call(&mut self, slot: usize, [id, name]: [String; 2], arguments: &str, now_ms: u64) {
        let place = *self.places.entry(slot).or_insert_with(|| {
            self.parts
                .push(Part::new(Content::Tool(ToolCall::new("", "", Arguments::new())), now_ms));
            self.parts.len() - 1
        });
        *self.arguments.entry(place).or_default() += arguments;
        let part = &mut self.parts[place];
        part.ended_ms = now_ms;
        if let Content::Tool(call) = &mut part.content {
            for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
                if field.is_empty() {
                    *field = value;
                }
            }
        }
    }

    pub(crate) fn text(&self) -> String {
        self.parts.iter().filter_map(|part| part.content.text()).collect()
    }

    /// Puts the text that `plugins` made of it in place of all its text.
    pub(crate) fn rewrite(&mut self, text: String, plugins: Vec<String>) {
        if plugins.is_empty() {
            return;
        }
        let is_reasoning =
            |part: &Part| part.content.text().is_none() && part.content.call().is_none();
        let place = self.parts.iter().take_while(|part| is_reasoning(part)).count();
        let time_ms = self.parts.get(place).or(self.parts.last()).map_or(0, |part| part.started_ms);
        self.parts.retain(|part| part.content.text().is_none());
        self.parts.insert(place, Part::new(Content::Text { text }, time_ms));
        for plugin in plugins {
            if !self.rewritten_by.contains(&plugin) {
                self.rewritten_by.push(plugin);
            }
        }
    }

    /// Finishes the calls, each with an id that is not among `used`. The content decides whether
    /// there are any, not the finish reason.
    pub(crate) fn proposals(&mut self, used: &HashSet<String>) -> Vec<Proposal> {
        let mut ids = HashSet::new();
        let mut proposals = Vec::new();
        for (place, part) in self.parts.iter_mut().enumerate() {
            let Content::Tool(call) = &mut part.content else { continue };
            let mut id = std::mem::take(&mut call.id);
            let mut spare = used.len() + ids.len();
            while id.is_empty()
                || id.len() > MAX_ID_BYTES
                || used.contains(&id)
                || !ids.insert(id.clone())
            {
                spare += 1;
                id = format!("call_{spare}");
            }
            let arguments = self.arguments.remove(&place).unwrap_or_default();
            let mut proposal = Proposal::parse(
                id,
                if call.name.is_empty() { "unnamed" } else { &call.name },
                &arguments,
            );
            // Blank arguments otherwise mean `{}`, but these may never have been sent.
            if self.finish == Some(Finish::Length)
                && self.arguments.is_empty()
                && arguments.trim().is_empty()
            {
                proposal = proposal.refuse(
                    "the reply was cut off before the arguments; send the whole call again",
                );
            }
            call.clone_from(proposal.call());
            proposals.push(proposal);
        }
        proposals
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call(slot: usize, id: &str, arguments: &str) -> Chunk {
        Chunk::Call { slot, id: id.into(), name: "t".into(), arguments: arguments.into() }
    }

    fn reply() -> Reply {
        let mut reply = Reply::default();
        let chunks = [
            Chunk::Reasoning("h".into()),
            Chunk::Reasoning("m".into()),
            Chunk::Signature("one".into()),
            Chunk::Signature("two".into()),
            Chunk::Text("a".into()),
            Chunk::Text("b".into()),
            call(0, "old", "{\"x\""),
            call(1, "new", ""),
            call(0, "", ":1}"),
            Chunk::Text("c".into()),
        ];
        (0..).zip(chunks).for_each(|(time, chunk)| reply.push(chunk, time));
        reply.proposals(&HashSet::from(["old".into()]));
        reply
    }

    #[test]
    fn chunks_become_timed_parts_in_order() {
        let expected = json!([
            { "kind": "reasoning", "text": "hm", "signature": "one", "started_ms": 0, "ended_ms": 2 },
            { "kind": "reasoning", "text": "", "signature": "two", "started_ms": 3, "ended_ms": 3 },
            { "kind": "text", "text": "ab", "started_ms": 4, "ended_ms": 5 },
            { "kind": "tool", "id": "call_2", "tool": "t", "arguments": { "x": 1 }, "started_ms": 6, "ended_ms": 8 },
            { "kind": "tool", "id": "new", "tool": "t", "arguments": {}, "started_ms": 7, "ended_ms": 7 },
            { "kind": "text", "text": "c", "started_ms": 9, "ended_ms": 9 },
        ]);
        assert_eq!(json!(reply().parts), expected);
    }

    #[test]
    fn a_rewrite_replaces_all_text_and_nothing_else() {
        let (before, mut after) = (reply(), reply());
        after.rewrite("z".into(), vec!["p".into()]);
        assert_eq!(after.text(), "z");
        assert_eq!(
            (&after.parts[..2], &after.parts[3..]),
            (&before.parts[..2], &before.parts[3..5])
        );
    }
}
