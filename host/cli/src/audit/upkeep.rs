//! `tenter verify` and `tenter prune`

use serde_json::json;
use tenter_engine::{Flaw, Journal, default_home};

use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::terminal::{BAD, GOOD, one_line, print, print_json};

pub(crate) fn verify(options: &Options, head: Option<&str>) -> Result<Exit, Failure> {
    let verified = Journal::existing(default_home()?)?.verify(head)?;
    match &verified.flaw {
        _ if options.json => print_json(&verified),
        None => {
            let pruned = if verified.pruned.is_empty() {
                String::new()
            } else {
                format!("pruned runs: {}\n", one_line(&verified.pruned.join(" ")))
            };
            print(&format!(
                "{GOOD}ok:{GOOD:#} {} events\n{pruned}head: {}\n",
                verified.events, verified.head
            ));
        }
        Some(flaw) => print(&format!("{BAD}{}{BAD:#}\n", broken(flaw))),
    }
    Ok(if verified.flaw.is_none() { Exit::Done } else { Exit::Failed })
}

pub(super) fn broken(flaw: &Flaw) -> String {
    let run = flaw
        .run_id
        .as_ref()
        .map(|run| format!(", near the run {}", one_line(run)))
        .unwrap_or_default();
    format!("The journal is broken at event {}{run}: {}", flaw.seq, flaw.problem)
}

pub(crate) fn head_hash(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let is_whole = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_whole.then(|| text.to_owned()).ok_or("give all 64 hex digits that `tenter verify` printed")
}

pub(crate) fn prune(options: &Options, before_ms: u64) -> Result<Exit, Failure> {
    let pruned = Journal::existing(default_home()?)?.prune(before_ms)?;
    if options.json {
        print_json(&json!({ "pruned": pruned }));
    } else {
        print(&format!("Runs pruned: {}\n", pruned.len()));
    }
    Ok(Exit::Done)
}
