//! `tenter lock`

use serde_json::json;
use tenter_agent::Questions;
use tenter_engine::{Allocation, Config, Error, Lock};

use super::write_anew;
use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::setup;
use crate::terminal::{one_line, print, print_json, safe};
use crate::trust::trusted_config;

pub(crate) async fn lock(options: &Options, check: bool) -> Result<Exit, Failure> {
    let mut config = Config::read(options.config_path())?;
    if config.table::<toml::Value>("mcp")?.is_some() {
        config = trusted_config(options)?;
    }
    let (path, pinned) = (Lock::path(&config), Lock::read(&config)?);
    // A check must not start a server or run a plugin that is not the pinned one.
    let builder = setup::whole(&config, &Questions::default(), ".".as_ref())?
        .allocation(Allocation::OnDemand)
        .journal(false);
    let mut ending = "is up to date";
    let differences = match (check, &pinned) {
        (true, None) => vec!["there is no lock file; run `tenter lock`".into()],
        (true, Some(_)) => match builder.build().await {
            Err(Error::Unpinned { differences, .. }) => differences,
            built => built.map(|_| Vec::new())?,
        },
        (false, _) => {
            let now = builder.unlocked().build().await?.lock()?;
            if pinned.as_ref() != Some(&now) {
                write_anew(&path, &now.to_toml(), 0o666)?;
                ending = "is written";
            }
            pinned.map(|pinned| pinned.differences(&now)).unwrap_or_default()
        }
    };
    let shown = path.display().to_string();
    if options.json {
        print_json(&json!({ "lock": shown, "differences": differences }));
    } else {
        let lines: String = differences.iter().map(|difference| safe(difference) + "\n").collect();
        let ending = if check && !differences.is_empty() { "does not match" } else { ending };
        print(&format!("{lines}{} {ending}.\n", one_line(&shown)));
    }
    Ok(if check && !differences.is_empty() { Exit::Failed } else { Exit::Done })
}
