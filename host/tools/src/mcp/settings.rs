//! The `[[mcp]]` tables.

use std::env;
use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::{self, Path};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tenter_engine::{Config, ConfigError, parse_url};
use toml::Spanned;

use super::McpServer;
use super::connection::{Link, Transport};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    name: Spanned<String>,
    command: Option<Vec<String>>,
    #[serde(default)]
    env: Vec<String>,
    url: Option<Spanned<String>>,
    token_env: Option<String>,
    timeout_ms: Option<NonZeroU32>,
}

impl McpServer {
    /// The config's servers, to be run in `workspace`. None is started yet.
    pub fn from_config(config: &Config, workspace: &Path) -> Result<Vec<Self>, ConfigError> {
        let all: Vec<Settings> = config.table("mcp")?.unwrap_or_default();
        let server = |(index, settings): (usize, &Settings)| {
            let name = settings.name.get_ref();
            let wrong = |problem: &str| {
                config.error(settings.name.span(), format!("the server {name:?} {problem}"))
            };
            if name.is_empty()
                || name.len() > 32
                || name.contains("__")
                || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            {
                return Err(wrong("cannot have that name")
                    .fix("use up to 32 letters, digits, `-` and single `_`"));
            }
            if all[..index].iter().any(|earlier| earlier.name == settings.name) {
                return Err(wrong("is named twice").fix("rename one"));
            }
            if settings
                .env
                .iter()
                .chain(&settings.token_env)
                .any(|name| name.is_empty() || name.contains(['=', '$', ' ', '\0']))
            {
                return Err(wrong("lists something that is not a variable's name")
                    .fix("give each name alone, with no `$` or value"));
            }
            let transport = match (settings.command.as_deref(), &settings.url) {
                (Some([program, arguments @ ..]), None) if settings.token_env.is_none() => {
                    let located =
                        || path::absolute(config.locate(program)).unwrap_or_default().into();
                    let program = if program.contains('/') { located() } else { program.into() };
                    let variables = settings
                        .env
                        .iter()
                        .filter_map(|name| Some((name.into(), env::var_os(name)?)))
                        .collect();
                    Transport::Process {
                        program,
                        arguments: arguments.to_vec(),
                        variables,
                        folder: workspace.to_owned(),
                    }
                }
                (None, Some(url)) if settings.env.is_empty() => {
                    let (url, _) = parse_url(url.get_ref())
                        .map_err(|error| config.error(url.span(), error.to_string()))?;
                    Transport::Http { url, token_env: settings.token_env.clone() }
                }
                _ => {
                    return Err(wrong("needs either `command` or `url`")
                        .fix("`env` goes with `command`, and `token_env` with `url`"));
                }
            };
            let timeout = settings
                .timeout_ms
                .map_or(DEFAULT_TIMEOUT, |ms| Duration::from_millis(ms.get().into()));
            Ok(Self(Arc::new(Link::new(name.clone(), transport, timeout))))
        };
        all.iter().enumerate().map(server).collect()
    }

    /// A server that is started in `workspace` as `program`, with only `variables` and `PATH`.
    pub fn process(
        name: &str,
        program: impl Into<OsString>,
        arguments: Vec<String>,
        variables: Vec<(OsString, OsString)>,
        workspace: &Path,
    ) -> Self {
        let transport = Transport::Process {
            program: program.into(),
            arguments,
            variables,
            folder: workspace.to_owned(),
        };
        Self(Arc::new(Link::new(name.to_owned(), transport, DEFAULT_TIMEOUT)))
    }
}
