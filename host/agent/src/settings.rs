//! The `[agent]` and `[[stage]]` tables.

use std::num::NonZeroU32;

use serde::Deserialize;
use tenter_engine::{Config, ConfigError, Engine};
use toml::Spanned;

const DEFAULT_PROMPT: &str =
    "You are a careful software engineer. Use the tools to do what the user asks.";

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Bounds {
    pub(crate) max_rounds: NonZeroU32,
    pub(crate) max_calls_per_reply: NonZeroU32,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            max_rounds: const { NonZeroU32::new(1000).expect("it is not zero") },
            max_calls_per_reply: const { NonZeroU32::new(64).expect("it is not zero") },
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stage {
    name: Spanned<String>,
    prompt: Option<String>,
    tools: Option<Vec<Spanned<String>>>,
}

impl Stage {
    pub(crate) fn read(config: &Config, engine: &Engine) -> Result<Self, ConfigError> {
        let mut stages = config.table::<Vec<Self>>("stage")?.unwrap_or_default().into_iter();
        let stage = stages.next().unwrap_or(Self {
            name: Spanned::new(0..0, "main".into()),
            prompt: None,
            tools: None,
        });
        if let Some(second) = stages.next() {
            return Err(config
                .error(second.name.span(), "a run has one stage")
                .fix("remove this one"));
        }
        for tool in stage.tools.iter().flatten() {
            if !engine.tool_names().any(|known| known == tool.get_ref()) {
                let error =
                    config.error(tool.span(), format!("there is no tool `{}`", tool.get_ref()));
                return Err(error.suggest(tool.get_ref(), engine.tool_names()));
            }
        }
        engine.check_stages([stage.name()].into_iter())?;
        Ok(stage)
    }

    pub(crate) fn name(&self) -> &str {
        self.name.get_ref()
    }

    pub(crate) fn prompt(&self) -> &str {
        self.prompt.as_deref().unwrap_or(DEFAULT_PROMPT)
    }

    pub(crate) fn has_tool(&self, name: &str) -> bool {
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(|tool| tool.get_ref() == name))
    }
}
