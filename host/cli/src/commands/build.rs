//! `tenter plugin build`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::{Value, json};
use tenter_engine::{Config, Error, PluginInfo};
use wit_component::ComponentEncoder;

use super::check::exports;
use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::setup;
use crate::terminal::{one_line, print, print_json};

const TARGET: &str = "wasm32-unknown-unknown";

pub(crate) async fn build(
    options: &Options,
    folder: &Path,
    out: Option<&Path>,
) -> Result<Exit, Failure> {
    if !folder.join("Cargo.toml").is_file() {
        return Err(Failure::unusable(anyhow!(
            "{} has no Cargo.toml; name the plugin's folder",
            folder.display()
        )));
    }
    let mut built = Vec::new();
    for (name, module) in cargo_build(folder).map_err(Failure::failed)? {
        let file = out.unwrap_or(folder).join(format!("{name}.wasm"));
        componentize(&module, &file)
            .with_context(|| format!("cannot make a component of `{name}`"))
            .map_err(Failure::failed)?;
        let plugin = load(&file).await?;
        if !options.json {
            print(&format!(
                "Built {}: {}\n",
                one_line(&file.display().to_string()),
                exports(&plugin)
            ));
        }
        built.push(json!({ "path": file.to_string_lossy(), "sha256": plugin.sha256, "hooks": plugin.hooks, "tools": plugin.tools }));
    }
    if options.json {
        print_json(&json!({ "built": built }));
    }
    Ok(Exit::Done)
}

/// Gives each library's name, with dashes, and its core module.
fn cargo_build(folder: &Path) -> anyhow::Result<Vec<(String, PathBuf)>> {
    let output = Command::new("cargo")
        .args([
            "build",
            "--release",
            "--target",
            TARGET,
            "--message-format=json-render-diagnostics",
        ])
        .current_dir(folder)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo; install Rust first")?;
    if !output.status.success() {
        bail!("cargo failed; if it cannot find `core` or `std`, run `rustup target add {TARGET}`");
    }
    let messages = output
        .stdout
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    // A dependency's library lands in `deps`, and the plugin's own beside it.
    let is_plugin = |file: &&str| {
        file.ends_with(".wasm") && !Path::new(file).with_file_name("").ends_with("deps")
    };
    let modules: Vec<_> = messages
        .filter_map(|message| {
            let module = message["filenames"]
                .as_array()?
                .iter()
                .filter_map(Value::as_str)
                .find(is_plugin)?;
            Some((message["target"]["name"].as_str()?.replace('_', "-"), module.into()))
        })
        .collect();
    ensure!(
        !modules.is_empty(),
        "cargo built no WebAssembly; put `crate-type = [\"cdylib\"]` under `[lib]`"
    );
    Ok(modules)
}

fn componentize(module: &Path, file: &Path) -> anyhow::Result<()> {
    let component =
        ComponentEncoder::default().validate(true).module(&fs::read(module)?)?.encode()?;
    fs::create_dir_all(file.with_file_name(""))?;
    Ok(fs::write(file, component)?)
}

/// Loads the component just as a config that names it would.
async fn load(file: &Path) -> Result<PluginInfo, Failure> {
    // A JSON string is a TOML string too.
    let text = format!("[[plugin]]\nname = 'NAME'\npath = {}", json!(file.to_string_lossy()));
    let config = Config::parse("tenter.toml", &text)?;
    let engine =
        setup::bare(&config)?.journal(false).build().await.map_err(|error| match error {
            Error::Config(error) => {
                let problem =
                    error.problem().replacen("plugin `NAME`", &file.display().to_string(), 1);
                Failure::unusable(anyhow!(
                    "{problem}{}",
                    error.remedy().map(|fix| format!("; {fix}")).unwrap_or_default()
                ))
            }
            other => other.into(),
        })?;
    let mut plugin =
        engine.plugins().next().cloned().context("no plugin").map_err(Failure::failed)?;
    plugin.tools = plugin.tools.iter().map(|tool| tool.replacen("NAME__", "", 1)).collect();
    Ok(plugin)
}
