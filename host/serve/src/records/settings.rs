//! `records.toml`, which names the server that a machine sends its records to.
//!
//! It is read only from the administrator's folder and from the user's own, so no project can name one.

use std::path::{Path, PathBuf};
use std::{env, fs};

use reqwest::Url;
use serde::Deserialize;
use tenter_core::MACHINE_FOLDER;
use tenter_core::text::decode_file;
use tenter_review::Disclosure;
use tenter_setup::registry::is_loopback;

use super::SendError;

const NAME: &str = "records.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    url: String,
    token: Option<String>,
    token_file: Option<PathBuf>,
    #[serde(default)]
    send: Disclosure,
}

pub(super) struct Settings {
    /// The URL that takes records.
    pub(super) endpoint: Url,
    pub(super) token: String,
    pub(super) disclosure: Disclosure,
}

/// The administrator's file if there is one, or else the user's if there is one.
pub(super) fn file(home: &Path) -> Option<PathBuf> {
    [Path::new(MACHINE_FOLDER), home]
        .into_iter()
        .map(|folder| folder.join(NAME))
        .find(|it| !tenter_disk::is_absent(it))
}

impl Settings {
    pub(super) fn read(home: &Path) -> Result<Self, SendError> {
        let file = file(home).ok_or_else(|| SendError::NoSettings(home.join(NAME)))?;
        let unusable = |problem: String| SendError::Settings { file: file.clone(), problem };
        let text = read_text(&file)?;
        // The parser's own text would quote the line, which can hold the token.
        let keys: Keys = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            unusable(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
        })?;
        let endpoint = Url::parse(&format!("{}/v1/records", keys.url.trim().trim_end_matches('/')))
            .map_err(|error| unusable(format!("`url` cannot be used: {error}")))?;
        if !(endpoint.scheme() == "https" || endpoint.scheme() == "http" && is_loopback(&endpoint))
        {
            return Err(unusable(
                "`url` must start with `https://`, unless it is on loopback".into(),
            ));
        }
        let token = match (keys.token, keys.token_file) {
            (Some(token), None) => token,
            (None, Some(path)) => read_text(&match (path.strip_prefix("~"), env::home_dir()) {
                (Ok(rest), Some(user)) => user.join(rest),
                _ => file.with_file_name(path),
            })?,
            _ => return Err(unusable("it needs one of `token` and `token_file`".into())),
        };
        Ok(Self { endpoint, token: token.trim().to_owned(), disclosure: keys.send })
    }
}

fn read_text(file: &Path) -> Result<String, SendError> {
    let unusable = |problem: String| SendError::Settings { file: file.to_owned(), problem };
    let bytes = fs::read(file).map_err(|error| unusable(error.to_string()))?;
    decode_file(&bytes).map_err(|_| unusable("it is not UTF-8 text".into()))
}
