//! The file of test cases.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path};

use anyhow::{Context, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tenter_engine::{Hook, decode_text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cases {
    /// As in a config's `[[plugin]]`.
    #[serde(default)]
    pub(super) plugin: toml::Table,
    #[serde(default, rename = "case")]
    pub(super) cases: Vec<Case>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Case {
    pub(super) name: String,
    /// It goes on in the run of the case before it.
    #[serde(default)]
    pub(super) continues: bool,
    pub(super) config: Option<toml::Table>,
    pub(super) state: Option<BTreeMap<String, String>>,
    #[serde(default)]
    pub(super) files: BTreeMap<String, String>,

    pub(super) hook: Option<Hook>,
    pub(super) tool: Option<String>,
    #[serde(default)]
    pub(super) arguments: Map<String, Value>,
    #[serde(default)]
    pub(super) text: String,
    #[serde(default)]
    pub(super) failed: bool,
    #[serde(default)]
    pub(super) regions: BTreeMap<String, String>,

    pub(super) expect: Answer,
    pub(super) says: Option<String>,
    pub(super) becomes: Option<Value>,
    pub(super) asks: Option<bool>,
    pub(super) notes: Option<Vec<String>>,
    pub(super) state_after: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Answer {
    Allow,
    Modify,
    Cancel,
    Retry,
    Fault,
    /// From a tool.
    Ok,
    Error,
}

impl Cases {
    pub(super) fn read(path: &Path) -> anyhow::Result<Self> {
        let parse = || {
            let text = decode_text(&fs::read(path)?)
                .map_err(|_| anyhow!("it is not text; save it as UTF-8"))?;
            let cases: Self = toml::from_str(&text.replace("\r\n", "\n"))?;
            ensure!(!cases.cases.is_empty(), "it has no `[[case]]`");
            ensure!(!cases.cases[0].continues, "its first case has nothing to continue");
            cases.cases.iter().try_for_each(|case| {
                case.check().with_context(|| format!("in the case {:?}", case.name))
            })?;
            Ok(cases)
        };
        parse().with_context(|| format!("{} cannot be used", path.display()))
    }
}

impl Case {
    /// A harmless input for `hook`.
    pub(super) fn harmless(hook: Hook) -> anyhow::Result<Self> {
        let text = format!(
            "name = ''\nexpect = 'allow'\nhook = '{hook}'\ntext = 'Hello.'\ntool = 'read_file'\narguments.path = 'README.md'"
        );
        Ok(toml::from_str(&text)?)
    }

    fn check(&self) -> anyhow::Result<()> {
        let needs_call = matches!(
            self.hook,
            None | Some(Hook::OnToolCall | Hook::OnToolResult | Hook::OnDoomLoop)
        );
        ensure!(self.tool.is_some() || !needs_call, "it needs a `tool`, or another `hook`");
        ensure!(
            self.hook.is_some() || self.text.is_empty(),
            "`text` needs a `hook`, such as \"on-tool-result\""
        );
        ensure!(
            !self.continues || self.config.is_none(),
            "a case that continues a run cannot change its `config`"
        );
        ensure!(
            self.files.keys().all(|path| is_inside(path)),
            "`files` must stay inside the workspace"
        );
        Ok(())
    }
}

pub(super) fn is_inside(path: &str) -> bool {
    Path::new(path)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}
