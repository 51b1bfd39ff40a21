//! The `[model]` table, and the provider that it describes.

use std::env;
use std::num::NonZeroU32;
use std::time::Duration;

use reqwest::Url;
use serde::Deserialize;
use tenter_engine::{Config, ConfigError, parse_url};
use toml::Spanned;

use super::http::Endpoint;
use super::openai::OpenAi;
use super::script::Script;
use crate::Provider;

const DEFAULT_RETRIES: u32 = 3;
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Openai,
    Script,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    provider: Spanned<Kind>,
    name: Option<String>,
    base_url: Option<Spanned<String>>,
    api_key_env: Option<Spanned<String>>,
    path: Option<Spanned<String>>,
    max_tokens: Option<NonZeroU32>,
    temperature: Option<f64>,
    max_retries: Option<u32>,
    idle_timeout_ms: Option<NonZeroU32>,
}

/// What goes into every request beside the conversation.
pub(super) struct Sampling {
    pub(super) name: String,
    pub(super) max_tokens: Option<NonZeroU32>,
    pub(super) temperature: Option<f64>,
}

/// A provider, with how the loop should treat it.
pub struct Model {
    pub(crate) provider: Box<dyn Provider>,
    pub(crate) max_retries: u32,
}

impl Model {
    /// A provider of your own.
    pub fn new(provider: impl Provider + 'static) -> Self {
        Self { provider: Box::new(provider), max_retries: DEFAULT_RETRIES }
    }

    /// The provider in the config's `[model]` table. Its key is read from the environment now.
    pub fn from_config(config: &Config) -> Result<Self, ConfigError> {
        let missing = || {
            config
                .error(None, "has no `[model]` table")
                .fix("add one with `provider`, `name` and `base_url`")
        };
        let settings: Settings = config.table("model")?.ok_or_else(missing)?;
        let key = settings.key(config)?;
        settings.build(config, key)
    }

    /// Checks the `[model]` table, if there is one, without needing its key.
    /// Gives the name of the key's variable, which tools should not be shown.
    pub fn check(config: &Config) -> Result<Option<String>, ConfigError> {
        let Some(settings) = config.table::<Settings>("model")? else { return Ok(None) };
        settings.build(config, None)?;
        Ok(settings.key_variable(config)?.map(|name| name.get_ref().clone()))
    }
}

impl Settings {
    fn build(&self, config: &Config, key: Option<String>) -> Result<Model, ConfigError> {
        let needs = |key: &str| {
            config
                .error(self.provider.span(), format!("this provider needs `{key}`"))
                .fix(format!("add `{key} = \"…\"` to `[model]`"))
        };
        let provider: Box<dyn Provider> = match self.provider.get_ref() {
            Kind::Script => {
                Box::new(Script::read(config, self.path.as_ref().ok_or_else(|| needs("path"))?)?)
            }
            Kind::Openai => {
                let name = self.name.clone().ok_or_else(|| needs("name"))?;
                let url = self.url(config, "https://api.openai.com/v1", "chat/completions")?;
                let idle = self
                    .idle_timeout_ms
                    .map_or(DEFAULT_IDLE_TIMEOUT, |ms| Duration::from_millis(ms.get().into()));
                let sampling =
                    Sampling { name, max_tokens: self.max_tokens, temperature: self.temperature };
                Box::new(OpenAi { endpoint: Endpoint::new(url, key, idle), sampling })
            }
        };
        Ok(Model { provider, max_retries: self.max_retries.unwrap_or(DEFAULT_RETRIES) })
    }

    fn url(&self, config: &Config, default: &str, path: &str) -> Result<Url, ConfigError> {
        let base = self.base_url.as_ref().map_or(default, |url| url.get_ref().trim());
        let (mut url, _) = parse_url(base).map_err(|error| {
            let span = self.base_url.as_ref().map(Spanned::span);
            config.error(span, error.to_string()).fix("write it like `http://127.0.0.1:8080/v1`")
        })?;
        let base_path = url.path().trim_end_matches('/');
        let base_path = base_path.strip_suffix(path).unwrap_or(base_path).trim_end_matches('/');
        url.set_path(&format!("{base_path}/{path}"));
        Ok(url)
    }

    fn key_variable(&self, config: &Config) -> Result<Option<&Spanned<String>>, ConfigError> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        match &self.api_key_env {
            // No span, so that a key which was pasted here is not printed.
            Some(name) if !is_name(name.get_ref()) => Err(config
                .error(None, "`api_key_env` is not the name of an environment variable")
                .fix("put the key in a variable, and its name here, with no `$`")),
            name => Ok(name.as_ref()),
        }
    }

    fn key(&self, config: &Config) -> Result<Option<String>, ConfigError> {
        let Some(name) = self.key_variable(config)? else { return Ok(None) };
        let unusable = |problem| {
            config.error(name.span(), format!("the variable `{}` {problem}", name.get_ref()))
        };
        match env::var(name.get_ref()).unwrap_or_default().trim() {
            "" => Err(unusable("is not set")
                .fix("set it, or remove `api_key_env` if the server needs no key")),
            key if key.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Some(key.to_owned())),
            _ => Err(unusable("holds characters that a key cannot").fix("copy the key again")),
        }
    }
}
