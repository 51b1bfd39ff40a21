//! `tenter check`

use serde_json::json;
use tenter_engine::{Config, PluginInfo};

use crate::agents::{Foreign, Limits};
use crate::args::Options;
use crate::authoring::try_each_hook;
use crate::failure::{Exit, Failure};
use crate::setup;
use crate::terminal::{GOOD, WARY, name_of, one_line, print, print_json};
use crate::trust::is_trusted;

pub(crate) async fn check(options: &Options, agent: Option<Foreign>) -> Result<Exit, Failure> {
    let config = Config::read(options.config_path())?;
    let trusted = is_trusted(options, &config);
    let (engine, facts) = setup::dry(&config, trusted).await?;
    let path = config.path().display().to_string();
    let tools = engine.tool_names();
    let mut warnings: Vec<String> = engine.warnings().iter().map(ToString::to_string).collect();
    let regions: Vec<toml::Table> = config.table("region")?.unwrap_or_default();
    let regions: Vec<String> = regions
        .iter()
        .filter_map(|region| Some(region.get("name")?.as_str()?.to_owned()))
        .collect();
    warnings.extend(try_each_hook(&engine, facts.clone(), &regions).await);
    let limits = agent.map(|agent| Limits::of(agent, &config, &engine)).transpose()?;

    if options.json {
        let plugins: Vec<_> = engine.plugins().collect();
        print_json(
            &json!({ "config": path, "model": facts.model, "plugins": plugins, "tools": tools, "trusted": trusted, "warnings": warnings, "agent": limits }),
        );
    } else {
        let mut text: String = engine.plugins().map(describe).collect();
        let model = facts.model.as_deref().unwrap_or("none, and `tenter run` needs one");
        text += &format!("model: {}\n", one_line(model));
        text += &format!("tools: {}\n", tools.join(", "));
        text.extend(
            warnings
                .iter()
                .map(|warning| format!("{WARY}warning:{WARY:#} {}\n", one_line(warning))),
        );
        if let Some(Limits { cannot, never_shown }) = &limits {
            text.extend(
                cannot
                    .iter()
                    .map(|line| format!("{WARY}in that agent:{WARY:#} {}\n", one_line(line))),
            );
            text.extend(never_shown.iter().map(|line| format!("never shown to a hook: {line}\n")));
        }
        if !trusted {
            text += "not trusted yet, so no server was started: read it, then run `tenter trust`\n";
        }
        print(&format!("{text}{GOOD}ok:{GOOD:#} {}\n", one_line(&path)));
    }
    Ok(Exit::Done)
}

fn describe(plugin: &PluginInfo) -> String {
    let mut facts = vec![exports(plugin)];
    if !plugin.may.is_empty() {
        facts.push(format!(
            "may {}",
            plugin.may.iter().map(name_of).collect::<Vec<_>>().join(" and ")
        ));
    }
    facts.push(name_of(&plugin.mode));
    facts.push(if plugin.trusted { "trusted" } else { "untrusted" }.into());
    format!("plugin {} ({}): {}\n", plugin.name, one_line(&plugin.path), facts.join("; "))
}

pub(crate) fn exports(plugin: &PluginInfo) -> String {
    let hooks = plugin.hooks.iter().map(|hook| hook.name());
    hooks.chain(plugin.tools.iter().map(String::as_str)).collect::<Vec<_>>().join(", ")
}
