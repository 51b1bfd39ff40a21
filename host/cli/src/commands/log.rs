//! `tenter log`

use tenter_engine::{Journal, RunInfo, default_home};

use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::terminal::{
    DIM, Transcript, local_time, name_of, one_line, print, print_json, shortened_to,
};

pub(crate) fn log(options: &Options, run: Option<&str>) -> Result<Exit, Failure> {
    let journal = Journal::open(default_home()?)?;
    match run {
        None if options.json => journal.runs()?.iter().for_each(print_json),
        None => list(&journal.runs()?),
        Some(run) => {
            let events = journal.events(&journal.find(run)?)?;
            if options.json {
                events.iter().for_each(print_json);
            } else {
                Transcript::replay(&events);
            }
        }
    }
    Ok(Exit::Done)
}

fn list(runs: &[RunInfo]) {
    if runs.is_empty() {
        print("No runs yet.\n");
    }
    for run in runs {
        print(&format!(
            "{}  {}  {:11}  {}  {DIM}{}{DIM:#}\n",
            one_line(&run.run_id),
            local_time(run.started_ms),
            name_of(&run.status),
            shortened_to(run.prompt.as_deref().unwrap_or("-"), 50),
            one_line(&run.workspace),
        ));
    }
}
