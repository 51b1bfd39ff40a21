//! `tenter plugin inspect`

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::{self, Path};

use anyhow::{Context, anyhow};
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use tenter_engine::{Allocation, Config, Definition, Hook, RunOptions, stock_plugin};
use toml::{Table, Value};
use wasmparser::{KnownCustom, Parser, Payload};

use super::abilities;
use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::setup::{self, LONE};
use crate::terminal::{diff, one_line, print, print_json};

#[derive(Serialize)]
struct Inspection {
    sha256: String,
    bytes: usize,
    /// These two are what the file says of itself.
    language: &'static str,
    toolchain: BTreeSet<String>,
    hooks: Vec<Hook>,
    tools: Vec<Definition>,
    /// Each with what it gets.
    imports: BTreeMap<String, String>,
    /// Its name in the config, if one names it.
    configured_as: Option<String>,
    sees: Vec<String>,
    can: Vec<String>,
}

pub(crate) async fn inspect(
    options: &Options,
    file: &Path,
    against: Option<&Path>,
) -> Result<Exit, Failure> {
    let config = match options.config.is_some() || options.config_path().exists() {
        true => Config::read(options.config_path())?,
        false => Config::parse(options.config_path(), "")?,
    };
    let tables: Vec<Table> = config.table("plugin")?.unwrap_or_default();
    let names = |table: &Table, file: &Path| {
        let path = table.get("path").and_then(Value::as_str).unwrap_or_default();
        let listed = if path.starts_with("stock:") { path.into() } else { config.locate(path) };
        read(&listed).ok().is_some_and(|listed| read(file).is_ok_and(|bytes| bytes == listed))
    };
    let tables_of =
        |file| tables.iter().filter(|table| names(table, file)).cloned().reduce(at_most);
    let table = [file].into_iter().chain(against).find_map(tables_of);
    let table = table.as_ref();

    let new = look(file, &config, table).await?;
    let Some(old) = against else {
        if options.json {
            print_json(&new)
        } else {
            print(&new.describe())
        }
        return Ok(Exit::Done);
    };
    let old = look(old, &config, table).await?;
    if options.json {
        let (before, after) = (json!(old), json!(new));
        let changed: Vec<&String> = after
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys())
            .filter(|key| before[key] != after[key])
            .collect();
        print_json(&json!({ "changed": changed, "old": before, "new": after }));
    } else if old.sha256 == new.sha256 {
        print("The two are the same.\n");
    } else {
        print(&diff(&old.describe(), &new.describe()));
        print(
            "Its code has changed too, which is not shown here. `tenter replay --config` shows what it decides differently.\n",
        );
    }
    Ok(Exit::Done)
}

/// All that a component may do when a config lists it twice.
fn at_most(mut all: Table, other: Table) -> Table {
    for (key, value) in other {
        match (all.get_mut(&key), value) {
            (Some(Value::Array(list)), Value::Array(more)) => list.extend(more),
            (Some(Value::String(name)), Value::String(other)) if key == "name" => {
                *name += &format!("` or `{other}")
            }
            (Some(Value::Boolean(granted)), Value::Boolean(too)) => *granted |= too,
            (_, value) => _ = all.entry(key).or_insert(value),
        }
    }
    all.retain(|key, _| !matches!(key, "mode" | "hooks" | "tools" | "stages"));
    all
}

fn read(file: &Path) -> anyhow::Result<Vec<u8>> {
    match file.to_str().and_then(|name| name.strip_prefix("stock:")) {
        Some(name) => Ok(stock_plugin(name).context("there is no such stock plugin")?.into()),
        None if file.is_file() => Ok(fs::read(file)?),
        None => Err(anyhow!("it is not a file")),
    }
}

/// Of its code, only `describe` runs, in the sandbox with nothing granted.
async fn look(file: &Path, config: &Config, table: Option<&Table>) -> Result<Inspection, Failure> {
    let mut settings = table.cloned().unwrap_or_default();
    let is_stock = file.to_string_lossy().starts_with("stock:");
    let path =
        if is_stock { file.to_owned() } else { path::absolute(file).map_err(Failure::failed)? };
    let filters: Vec<String> = ["tools", "stages"]
        .into_iter()
        .filter_map(|key| Some(format!("only for the {key} {}", settings.remove(key)?)))
        .collect();
    settings.insert("path".into(), path.to_string_lossy().as_ref().into());
    let configured_as = settings
        .insert("name".into(), LONE.into())
        .and_then(|name| name.as_str().map(str::to_owned));

    let lone = Config::parse(config.path(), &format!("plugin = [{}]", Value::from(settings)))?;
    let builder = setup::bare(&lone)?.unlocked().allocation(Allocation::OnDemand).journal(false);
    let engine = builder.build().await.map_err(|error| setup::without_line(error, file))?;
    let plugin = engine.plugins().next().context("no plugin").map_err(Failure::failed)?;
    let bytes =
        read(file).ok().filter(|bytes| format!("{:x}", Sha256::digest(bytes)) == plugin.sha256);
    let bytes = bytes
        .with_context(|| format!("{} changed while it was read", file.display()))
        .map_err(Failure::failed)?;

    let mut tools = engine.start(RunOptions::default()).offer(|_| true);
    tools.iter_mut().for_each(|tool| tool.name = tool.name.split_off(LONE.len() + 2));
    let toolchain = producers(&bytes);
    let sees = plugin.hooks.iter().map(|hook| format!("{hook}: {}", abilities::sees(*hook)));
    Ok(Inspection {
        sha256: plugin.sha256.clone(),
        bytes: bytes.len(),
        language: language(&bytes, &toolchain),
        toolchain,
        hooks: plugin.hooks.clone(),
        imports: plugin
            .imports
            .iter()
            .map(|import| (import.clone(), abilities::gets(import, plugin)))
            .collect(),
        configured_as,
        sees: sees
            .chain(filters)
            .chain(
                (!tools.is_empty())
                    .then(|| "tools: the arguments that the model gives them".into()),
            )
            .collect(),
        can: abilities::can(plugin),
        tools,
    })
}

fn producers(bytes: &[u8]) -> BTreeSet<String> {
    let sections =
        Parser::new(0).parse_all(bytes).map_while(Result::ok).filter_map(|payload| match payload {
            Payload::CustomSection(section) => match section.as_known() {
                KnownCustom::Producers(fields) => Some(fields),
                _ => None,
            },
            _ => None,
        });
    let named = sections.flatten().flatten().flat_map(|field| field.values).flatten().take(100);
    named
        .map(|tool| {
            format!("{:.60} {:.40}", tool.name, tool.version.split(" (").next().unwrap_or_default())
                .trim()
                .to_owned()
        })
        .collect()
}

fn language(bytes: &[u8], toolchain: &BTreeSet<String>) -> &'static str {
    let text = String::from_utf8_lossy(bytes);
    let made_by = |tool: &str| toolchain.iter().any(|found| found.starts_with(tool));
    match () {
        () if text.contains("componentize_py") => "Python",
        () if text.contains("quickjs") || text.contains("StarlingMonkey") => {
            "JavaScript or TypeScript"
        }
        () if made_by("Go") || text.contains("runtime.goexit") => "Go",
        () if made_by("wit-bindgen-c ") => "C",
        () if made_by("wit-bindgen-rust") || made_by("Rust") => "Rust",
        () => "unknown",
    }
}

impl Inspection {
    fn describe(&self) -> String {
        let toolchain: Vec<&str> = self.toolchain.iter().map(String::as_str).collect();
        let under = self
            .configured_as
            .as_ref()
            .map_or("with no grants, since no config names it".into(), |name| {
                format!("as the plugin `{name}` of the config")
            });
        let mut text = format!(
            "sha256     {}\nsize       {} bytes\nlanguage   {}, by its own account\n",
            self.sha256, self.bytes, self.language
        );
        let _ = writeln!(
            text,
            "toolchain  {}\njudged     {}",
            one_line(&toolchain.join(", ")),
            one_line(&under)
        );
        let tools = self.tools.iter().flat_map(|tool| {
            [format!("{}: {}", tool.name, tool.description), format!("  {}", tool.input_schema)]
        });
        let imports = self.imports.iter().map(|(name, gets)| format!("{name}: {gets}"));
        let cannot = [
            "approve a call, add one, or change its tool",
            "reach a file, a variable or the network from a hook",
            "lower taint",
        ];
        let sections = [
            ("It sees", self.sees.clone()),
            ("It can", self.can.clone()),
            ("It cannot", cannot.map(Into::into).into()),
            ("Its tools", tools.collect()),
            ("Its imports get", imports.collect()),
        ];
        for (heading, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            let _ = writeln!(text, "\n{heading}:");
            text.extend(lines.iter().map(|line| format!("  {}\n", one_line(line))));
        }
        text
    }
}
