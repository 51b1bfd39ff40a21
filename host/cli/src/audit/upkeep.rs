//! `tenter verify` and `tenter prune`

use serde_json::json;
use tenter_engine::{Journal, default_home};

use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::terminal::{BAD, GOOD, one_line, print, print_json};

pub(crate) fn verify(options: &Options, head: Option<&str>) -> Result<Exit, Failure> {
    let verified = Journal::open(default_home()?)?.verify(head)?;
    match &verified.flaw {
        _ if options.json => print_json(&verified),
        None => print(&format!(
            "{GOOD}ok:{GOOD:#} {} events\nhead: {}\n",
            verified.events, verified.head
        )),
        Some(flaw) => {
            let run = flaw
                .run_id
                .as_ref()
                .map(|run| format!(", near the run {}", one_line(run)))
                .unwrap_or_default();
            print(&format!("{BAD}broken{BAD:#} at event {}{run}: {}\n", flaw.seq, flaw.problem));
        }
    }
    Ok(if verified.flaw.is_none() { Exit::Done } else { Exit::Failed })
}

pub(crate) fn prune(options: &Options, before_ms: u64) -> Result<Exit, Failure> {
    let pruned = Journal::open(default_home()?)?.prune(before_ms)?;
    if options.json {
        print_json(&json!({ "pruned": pruned }));
    } else {
        print(&format!("Runs pruned: {}\n", pruned.len()));
    }
    Ok(Exit::Done)
}
