//! `tenter plugin test`

use std::path::{self, Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, anyhow};
use serde::Serialize;
use serde_json::{Value, json};
use tenter_agent::Questions;
use tenter_engine::{Config, Engine, Side};

use super::Language;
use super::cases::{Answer, Case, Cases, is_inside};
use super::component::World;
use super::trial::{Seen, Trial};
use crate::args::{Options, Test};
use crate::failure::{Exit, Failure};
use crate::setup::{self, LONE};
use crate::terminal::{
    BAD, Block, DIM, GOOD, WARY, diff, name_of, note, one_line, print, print_json,
};

#[derive(Serialize)]
struct Verdict {
    name: String,
    /// Empty if it passed.
    failures: Vec<Mismatch>,
    warnings: Vec<&'static str>,
    #[serde(flatten)]
    seen: Option<Seen>,
}

#[derive(Serialize)]
struct Mismatch {
    what: &'static str,
    expected: Value,
    found: Value,
}

pub(crate) async fn test(
    options: &Options,
    Test { folder, cases, plugin: component, allow_grants }: &Test,
) -> Result<Exit, Failure> {
    let file = cases.clone().unwrap_or_else(|| folder.join("tests.toml"));
    let Cases { mut plugin, cases } = Cases::read(&file).map_err(Failure::unusable)?;
    if let Some(key) = reaches_outside(&plugin).filter(|_| !allow_grants) {
        return Err(Failure::unusable(anyhow!(
            "{} grants the plugin `{key}` on this machine; read it, then add `--allow-grants`",
            file.display()
        )));
    }
    let component =
        locate(folder, component.as_deref(), &file, &plugin).map_err(Failure::unusable)?;
    if is_stale(folder, component.as_ref()) {
        note("warning: the code has changed since it was built; run `tenter plugin build`");
    }
    plugin.insert("name".into(), LONE.into());
    plugin.insert("path".into(), component.into());
    let scratch = tempfile::tempdir().map_err(Failure::failed)?;
    let workspace = scratch.path().join("workspace");

    let mut verdicts = Vec::new();
    let mut loaded: Option<(&Option<toml::Table>, Engine)> = None;
    for sequence in cases.chunk_by(|_, next| next.continues) {
        clear(&workspace, &plugin).map_err(Failure::failed)?;
        let config = &sequence[0].config;
        let engine = match loaded.take().filter(|(loaded, _)| *loaded == config) {
            Some((_, engine)) => engine,
            None => load(&plugin, config, &workspace, &file).await?,
        };
        let trial = Trial::new(&engine);
        for case in sequence {
            let verdict = judge(&trial, case).await;
            if !options.json {
                show(&verdict);
            }
            verdicts.push(verdict);
        }
        loaded = Some((config, engine));
    }
    let failed = verdicts.iter().filter(|verdict| !verdict.failures.is_empty()).count();
    if options.json {
        print_json(
            &json!({ "passed": verdicts.len() - failed, "failed": failed, "cases": verdicts }),
        );
    } else {
        print(&format!("\n{} passed, {failed} failed\n", verdicts.len() - failed));
    }
    Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
}

fn locate(
    folder: &Path,
    named: Option<&Path>,
    cases: &Path,
    plugin: &toml::Table,
) -> anyhow::Result<String> {
    let file: PathBuf = match (named, plugin.get("path").and_then(toml::Value::as_str)) {
        (Some(file), _) => file.into(),
        (_, Some(stock)) if stock.starts_with("stock:") => return Ok(stock.into()),
        (_, Some(path)) => cases.with_file_name(path),
        _ => folder.join(format!(
            "{}.wasm",
            World::read(folder).context("name the component with `--plugin`")?.name
        )),
    };
    match file.is_file() {
        true => Ok(path::absolute(file)?.to_string_lossy().into_owned()),
        false => Err(anyhow!("there is no {}; run `tenter plugin build` first", file.display())),
    }
}

/// The file may have come with a download, and it is no config that anyone has trusted.
fn reaches_outside(plugin: &toml::Table) -> Option<&'static str> {
    let listed = |key: &str| plugin.get(key).and_then(toml::Value::as_array).into_iter().flatten();
    let leaves = |key: &&str| {
        listed(key).any(|item| !key.ends_with("_dirs") || !item.as_str().is_some_and(is_inside))
    };
    ["read_dirs", "write_dirs", "hosts", "env"].into_iter().find(leaves)
}

fn is_stale(folder: &Path, component: &Path) -> bool {
    let changed = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let source =
        Language::of(folder).and_then(|language| changed(&folder.join(language.files()[0].0)));
    source.zip(changed(component)).is_some_and(|(source, built)| source > built)
}

/// Leaves the workspace empty but for the folders that the plugin is granted.
fn clear(workspace: &Path, plugin: &toml::Table) -> io::Result<()> {
    let _ = fs::remove_dir_all(workspace);
    let granted = ["read_dirs", "write_dirs"]
        .into_iter()
        .filter_map(|key| plugin.get(key)?.as_array())
        .flatten();
    let mut folders =
        granted.filter_map(toml::Value::as_str).filter(|path| is_inside(path)).chain([""]);
    fs::create_dir(workspace)?;
    folders.try_for_each(|folder| fs::create_dir_all(workspace.join(folder)))
}

async fn load(
    plugin: &toml::Table,
    config: &Option<toml::Table>,
    workspace: &Path,
    file: &Path,
) -> Result<Engine, Failure> {
    let mut plugin = plugin.clone();
    plugin.extend(config.clone().map(|config| ("config".into(), config.into())));
    let hosts = plugin.get("hosts").and_then(toml::Value::as_array).into_iter().flatten();
    let allow: Vec<String> =
        hosts.filter_map(toml::Value::as_str).map(|host| format!("connect({host})")).collect();
    let text = format!(
        "plugin = [{}]\ngate = {{ default = 'allow', allow = {} }}",
        toml::Value::from(plugin),
        toml::Value::from(allow)
    );
    let config = Config::parse(workspace.join("tenter.toml"), &text)?;
    let builder = setup::builder(&config, &Questions::default(), Vec::new())?.workspace(workspace);
    builder.journal(false).build().await.map_err(|error| setup::without_line(error, file))
}

async fn judge(trial: &Trial, case: &Case) -> Verdict {
    let mut verdict =
        Verdict { name: case.name.clone(), failures: Vec::new(), warnings: Vec::new(), seen: None };
    let mut compare = |what, expected: Option<Value>, found: Value| {
        verdict.failures.extend(
            expected.filter(|expected| *expected != found).map(|expected| Mismatch {
                what,
                expected,
                found,
            }),
        );
    };
    let seen = match prepare_and_put(trial, case).await {
        Ok(seen) => seen,
        Err(error) => {
            compare("the case", Some(json!("reaches the plugin")), json!(format!("{error:#}")));
            return verdict;
        }
    };
    let label = format!("[plugin {LONE}] ");
    let notes: Vec<String> =
        trial.run.drain_notes().iter().map(|note| note.replacen(&label, "", 1)).collect();
    compare("expect", Some(json!(case.expect)), json!(seen.outcome));
    compare(
        "says",
        case.says.as_ref().filter(|part| !seen.says.contains(*part)).map(|part| json!(part)),
        json!(seen.says),
    );
    compare("becomes", case.becomes.clone(), seen.becomes.clone());
    compare("asks", case.asks.map(Value::from), json!(seen.asks));
    compare("notes", case.notes.as_ref().map(|notes| json!(notes)), json!(notes));
    compare(
        "state_after",
        case.state_after.as_ref().map(|state| json!(state)),
        json!(trial.run.plugin_state(LONE, side(trial, case))),
    );
    if seen.outcome == Answer::Modify && !is_stable(trial, case, &seen).await {
        verdict.warnings.push(
            "given its own rewrite, it rewrites again or objects, so a second look would refuse the call",
        );
    }
    verdict.seen = Some(seen);
    verdict
}

async fn prepare_and_put(trial: &Trial, case: &Case) -> anyhow::Result<Seen> {
    for (path, text) in &case.files {
        let path = trial.run.engine().workspace().root().join(path);
        fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, text))?;
    }
    case.state
        .iter()
        .for_each(|state| trial.run.set_plugin_state(LONE, side(trial, case), state.clone()));
    trial.put(case, LONE).await
}

fn side(trial: &Trial, case: &Case) -> Side {
    if case.hook.is_none() && trial.own_tool(case, LONE).is_some() {
        Side::Tools
    } else {
        Side::Hooks
    }
}

async fn is_stable(trial: &Trial, case: &Case, seen: &Seen) -> bool {
    let mut again = case.clone();
    match &seen.becomes {
        _ if seen.was.is_null() => return true,
        Value::String(text) => again.text.clone_from(text),
        Value::Object(arguments) if case.tool.is_some() => again.arguments.clone_from(arguments),
        regions => again.regions = serde_json::from_value(regions.clone()).unwrap_or_default(),
    }
    let second = prepare_and_put(&Trial::new(trial.run.engine()), &again).await;
    second.is_ok_and(|second| second.outcome == Answer::Allow)
}

fn show(Verdict { name, failures, warnings, seen }: &Verdict) {
    let mark = if failures.is_empty() {
        format!("{GOOD}ok{GOOD:#}  ")
    } else {
        format!("{BAD}FAIL{BAD:#}")
    };
    let mut text = format!("{mark} {}", one_line(name));
    if let Some(Seen { outcome, fuel, memory_bytes, micros, .. }) = seen {
        let fuel = fuel.map_or_else(|| "?".into(), |fuel| fuel.to_string());
        let (mib, ms) = (*memory_bytes as f64 / f64::from(1 << 20), *micros as f64 / 1000.0);
        text +=
            &format!("  {DIM}{}, {fuel} fuel, {mib:.1} MiB, {ms:.1} ms{DIM:#}", name_of(outcome));
    }
    text.push('\n');
    for Mismatch { what, expected, found } in failures {
        text += &format!(
            "  {what} {DIM}(- expected, + found){DIM:#}\n{}",
            diff(&as_lines(expected), &as_lines(found))
        );
    }
    if let Some(seen) = seen {
        if failures.is_empty() {
            text += &diff(&as_lines(&seen.was), &as_lines(&seen.becomes));
        } else if !seen.says.is_empty() {
            text += &format!("  it said: {}\n", one_line(&seen.says));
        }
        let mut block = Block::new([]);
        block.logs(&seen.logs, true);
        text += &block.take();
    }
    text.extend(warnings.iter().map(|warning| format!("  {WARY}warning:{WARY:#} {warning}\n")));
    print(&text);
}

fn as_lines(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => format!("{text}\n"),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| format!("{key} = {value}\n")).collect()
        }
        other => format!("{other}\n"),
    }
}
