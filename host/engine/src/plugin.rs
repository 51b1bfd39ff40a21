//! One `[[plugin]]` table, and the loaded plugin that it describes.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenter_core::{Hook, Mode};
use tenter_sandbox::{Limits, Progress, Sandbox, ToolLimits};
use toml::Spanned;

use crate::grants::{Grants, Reach};
use crate::stock::{STOCK, stock_plugin};
use crate::{Config, ConfigError, Journal};

/// Something a plugin may do beyond allow, cancel and retry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grant {
    /// Replace text, or a call's arguments within the effects that the call had.
    Modify,
    /// With `modify`, give a call other effects. The gate still judges them.
    Redirect,
}

/// A loaded plugin, as an operator would list it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PluginInfo {
    /// Its name in the config.
    pub name: String,
    /// Its `path`, as written there.
    pub path: String,
    /// The SHA-256 of the bytes that were loaded.
    pub sha256: String,
    /// The hooks that it exports and the config leaves on.
    pub hooks: Vec<Hook>,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
    /// Its tools, by their full names.
    pub tools: Vec<String>,
    /// Its grants.
    pub may: Vec<Grant>,
    /// How much weight its answers carry.
    pub mode: Mode,
    /// Whether its words leave a run's taint alone.
    pub trusted: bool,
    /// What its tools can reach.
    #[serde(flatten)]
    pub reach: Reach,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) name: Spanned<String>,
    pub(crate) path: Spanned<String>,
    #[serde(default)]
    may: Vec<Spanned<Grant>>,
    #[serde(default)]
    mode: Mode,
    trusted: Option<bool>,
    #[serde(default)]
    config: toml::Table,
    #[serde(default)]
    pub(crate) limits: Limits,
    #[serde(default)]
    pub(crate) tool_limits: ToolLimits,
    #[serde(default)]
    pub(crate) read_dirs: Vec<Spanned<String>>,
    #[serde(default)]
    pub(crate) write_dirs: Vec<Spanned<String>>,
    #[serde(default)]
    pub(crate) hosts: Vec<Spanned<String>>,
    #[serde(default)]
    pub(crate) env: Vec<Spanned<String>>,
    hooks: Option<Vec<Spanned<Hook>>>,
    pub(crate) tools: Option<Vec<Spanned<String>>>,
    pub(crate) stages: Option<Vec<Spanned<String>>>,
}

impl Settings {
    /// Reads every `[[plugin]]`, and checks what can be checked without opening a file.
    pub(crate) fn read_all(config: &Config) -> Result<Vec<Self>, ConfigError> {
        let all: Vec<Self> = config.table("plugin")?.unwrap_or_default();
        for (index, plugin) in all.iter().enumerate() {
            let name = plugin.name.get_ref();
            if !is_name(name) || name.contains("__") || name.len() > 32 {
                let error =
                    config.error(plugin.name.span(), format!("{name:?} cannot name a plugin"));
                return Err(error.fix("use up to 32 letters, digits, `-` and single `_`"));
            }
            if all[..index].iter().any(|earlier| earlier.name == plugin.name) {
                let error =
                    config.error(plugin.name.span(), format!("two plugins are named `{name}`"));
                return Err(error.fix("rename one"));
            }
            if let [only] = &plugin.may[..]
                && *only.get_ref() == Grant::Redirect
            {
                let error = config.error(only.span(), "`redirect` does nothing without `modify`");
                return Err(error.fix(r#"write `may = ["modify", "redirect"]`"#));
            }
        }
        Ok(all)
    }

    /// Its file, unless it is a stock plugin.
    pub(crate) fn file(&self, config: &Config) -> Option<PathBuf> {
        self.stock_name().is_none().then(|| config.locate(self.path.get_ref()))
    }

    fn stock_name(&self) -> Option<&str> {
        self.path.get_ref().strip_prefix("stock:")
    }

    /// An error about this plugin, pointing at its `path`.
    pub(crate) fn error(&self, config: &Config, problem: impl std::fmt::Display) -> ConfigError {
        config.error(self.path.span(), format!("plugin `{}` {problem}", self.name.get_ref()))
    }

    fn bytes(&self, config: &Config) -> Result<Arc<[u8]>, ConfigError> {
        if let Some(name) = self.stock_name() {
            let stock = stock_plugin(name).map(Arc::from);
            let names = STOCK.iter().map(|(name, _)| *name);
            return stock.ok_or_else(|| {
                config
                    .error(self.path.span(), format!("there is no stock plugin `{name}`"))
                    .suggest(name, names)
            });
        }
        let file = config.locate(self.path.get_ref());
        // One byte past the limit is enough for the sandbox to refuse it.
        let enough = self.limits.component_bytes() as u64 + 1;
        let mut bytes = Vec::new();
        match File::open(&file).and_then(|file| file.take(enough).read_to_end(&mut bytes)) {
            Ok(_) => Ok(bytes.into()),
            Err(error) => Err(self
                .error(config, format_args!("cannot be read from {}: {error}", file.display()))
                .fix(match STOCK.iter().find(|(name, _)| name == self.path.get_ref()) {
                    Some((name, _)) => format!("did you mean `stock:{name}`?"),
                    None => "build it, or correct `path`, which is relative to the config".into(),
                })
                .caused_by(error)),
        }
    }
}

pub(crate) struct Plugin {
    /// Its place in the config, and so in the chain.
    pub(crate) index: usize,
    pub(crate) info: PluginInfo,
    pub(crate) settings: Settings,
    pub(crate) grants: Arc<Grants>,
    /// As JSON.
    pub(crate) config: String,
    pub(crate) sandboxed: tenter_sandbox::Plugin,
}

impl Plugin {
    pub(crate) async fn load(
        index: usize,
        settings: Settings,
        config: &Config,
        sandbox: &Sandbox,
        keep_in: Option<&Path>,
        progress: &(dyn Fn(&str, Progress) + Sync),
    ) -> Result<Self, ConfigError> {
        let name = settings.name.get_ref();
        let grants = Arc::new(Grants::read(&settings, config)?);
        let plugin_config = to_json(toml::Value::Table(settings.config.clone())).to_string();
        let bytes = settings.bytes(config)?;
        let sandboxed = sandbox
            .load(bytes.clone(), settings.limits, &plugin_config, &|step| progress(name, step))
            .await
            .map_err(|error| settings.error(config, &error).fix(error.remedy()).caused_by(error))?;

        if let Some(file) = keep_in
            .map(|home| Journal::kept_plugin(home, sandboxed.digest()))
            .filter(|file| !file.exists())
        {
            // Without it only a replay fails, which then says so.
            let draft = file.with_extension(format!("{:x}", rand::random::<u64>()));
            let _ = fs::create_dir_all(file.with_file_name(""))
                .and_then(|()| fs::write(&draft, &bytes))
                .and_then(|()| fs::rename(&draft, &file));
        }
        if grants.listed != Reach::default() && !sandboxed.has_tools() {
            return Err(settings
                .error(
                    config,
                    "has no tools, and hooks are never given folders, hosts or variables",
                )
                .fix("remove those keys"));
        }
        let mut hooks: Vec<Hook> = sandboxed.hooks().collect();
        if let Some(wanted) = &settings.hooks {
            if let Some(absent) = wanted.iter().find(|hook| !hooks.contains(hook.get_ref())) {
                let error = config.error(
                    absent.span(),
                    format!("plugin `{name}` does not export `{}`", absent.get_ref()),
                );
                return Err(error.suggest("", hooks.iter().map(|hook| hook.name())));
            }
            hooks.retain(|hook| wanted.iter().any(|wanted| wanted.get_ref() == hook));
        }
        let info = PluginInfo {
            name: name.clone(),
            path: settings.path.get_ref().clone(),
            sha256: sandboxed.digest().to_owned(),
            hooks,
            imports: sandboxed.imports(),
            tools: Vec::new(),
            may: settings.may.iter().map(|grant| *grant.get_ref()).collect(),
            mode: settings.mode,
            trusted: settings.trusted.unwrap_or(settings.stock_name().is_some()),
            reach: grants.listed.clone(),
        };
        Ok(Self { index, info, settings, grants, config: plugin_config, sandboxed })
    }

    /// Whether it is asked at `hook` in `stage`, about `tool` if the hook concerns one.
    pub(crate) fn listens(&self, hook: Hook, stage: &str, tool: Option<&str>) -> bool {
        let passes = |filter: &Option<Vec<Spanned<String>>>, name: &str| {
            filter.as_ref().is_none_or(|names| names.iter().any(|listed| listed.get_ref() == name))
        };
        self.info.hooks.contains(&hook)
            && passes(&self.settings.stages, stage)
            && tool.is_none_or(|tool| passes(&self.settings.tools, tool))
    }

    pub(crate) fn may(&self, grant: Grant) -> bool {
        self.info.may.contains(&grant)
    }

    /// Its words, as the model and people are shown them.
    pub(crate) fn label(&self, words: &str) -> String {
        format!("[plugin {}] {words}", self.info.name)
    }
}

/// Whether providers accept `name` as part of a tool's name.
pub(crate) fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

/// Serde would turn a date into an object with a private key.
fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, value)| (key, to_json(value))).collect()
        }
    }
}
