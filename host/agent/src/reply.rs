//! Puts a reply together from its chunks. No I/O and no clock.

use std::collections::{BTreeMap, HashSet};

use tenter_engine::{Proposal, Usage};

use crate::{Chunk, Finish};

#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub(crate) text: String,
    calls: BTreeMap<usize, Draft>,
    pub(crate) usage: Usage,
    pub(crate) finish: Option<Finish>,
}

#[derive(Debug, Default)]
struct Draft {
    id: String,
    name: String,
    arguments: String,
}

impl Reply {
    pub(crate) fn push(&mut self, chunk: Chunk) {
        match chunk {
            Chunk::Text(text) => self.text += &text,
            Chunk::Call { slot, id, name, arguments } => {
                let draft = self.calls.entry(slot).or_default();
                for (field, value) in [(&mut draft.id, id), (&mut draft.name, name)] {
                    if field.is_empty() {
                        *field = value;
                    }
                }
                draft.arguments += &arguments;
            }
            // Some servers repeat a running total, so the last one stands.
            Chunk::Usage(usage) => self.usage = usage,
            Chunk::Finish(finish) => self.finish = Some(finish),
        }
    }

    /// The calls, each with an id that is not among `used_ids`. The content decides, not the finish reason.
    pub(crate) fn proposals(&self, used_ids: &mut HashSet<String>) -> Vec<Proposal> {
        let mut proposals = Vec::new();
        for (place, draft) in (1..).zip(self.calls.values()) {
            let mut id = draft.id.clone();
            let mut spare = used_ids.len();
            while id.is_empty() || !used_ids.insert(id.clone()) {
                spare += 1;
                id = format!("call_{spare}");
            }
            // Providers refuse a history that has an empty name.
            let name = if draft.name.is_empty() { "unnamed" } else { &draft.name };
            let proposal = Proposal::parse(id, name, &draft.arguments);
            // Blank arguments otherwise mean `{}`, but these may never have been sent.
            let cut_off = self.finish == Some(Finish::Length)
                && place == self.calls.len()
                && draft.arguments.trim().is_empty();
            proposals.push(if cut_off {
                proposal
                    .refuse("the reply was cut off before the arguments; send the whole call again")
            } else {
                proposal
            });
        }
        proposals
    }
}
