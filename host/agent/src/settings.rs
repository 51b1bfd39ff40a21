//! The `[agent]` table.

use std::num::{NonZeroU32, NonZeroU64};

use serde::Deserialize;
use tenter_engine::{Config, ConfigError};
use toml::Spanned;

/// How many waiting messages enter at one round boundary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Steering {
    All,
    One,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) max_rounds: NonZeroU32,
    pub(crate) max_calls_per_reply: NonZeroU32,
    pub(crate) max_total_tokens: Option<NonZeroU64>,
    pub(crate) max_cost: Option<Spanned<f64>>,
    pub(crate) compact_at: Spanned<f64>,
    pub(crate) steering: Steering,
    pub(crate) max_queued_messages: NonZeroU32,
    pub(crate) max_steers: u32,
    pub(crate) keepalive_ms: NonZeroU32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_rounds: const { NonZeroU32::new(1000).expect("it is not zero") },
            max_calls_per_reply: const { NonZeroU32::new(64).expect("it is not zero") },
            max_total_tokens: None,
            max_cost: None,
            compact_at: Spanned::new(0..0, 0.8),
            steering: Steering::All,
            max_queued_messages: const { NonZeroU32::new(100).expect("it is not zero") },
            max_steers: 256,
            keepalive_ms: const { NonZeroU32::new(30_000).expect("it is not zero") },
        }
    }
}

impl Settings {
    pub(crate) fn caps_spending(&self) -> bool {
        self.max_total_tokens.is_some() || self.max_cost.is_some()
    }

    pub(crate) fn read(config: &Config, priced: bool) -> Result<Self, ConfigError> {
        let settings: Self = config.table("agent")?.unwrap_or_default();
        if !(0.1..=1.0).contains(settings.compact_at.get_ref()) {
            let error = config.error(settings.compact_at.span(), "this is no share of the context");
            return Err(error.fix("use a number from 0.1 to 1"));
        }
        match &settings.max_cost {
            Some(cap) if !cap.get_ref().is_finite() || *cap.get_ref() <= 0.0 => {
                Err(config.error(cap.span(), "this is no cost").fix("use a number above 0"))
            }
            Some(cap) if !priced => Err(config
                .error(cap.span(), "`max_cost` would never be reached, since nothing has a price")
                .fix("add `prices = { input = …, output = … }` to `[model]`, per million tokens")),
            _ => Ok(settings),
        }
    }
}
