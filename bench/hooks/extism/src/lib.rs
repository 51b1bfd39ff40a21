use extism_pdk::{FnResult, plugin_fn};
use serde_json::Value;

#[plugin_fn]
pub fn handle(arguments: String) -> FnResult<String> {
    let arguments: Value = serde_json::from_str(&arguments)?;
    let forces = arguments["command"].as_str().is_some_and(|command| command.contains("--force"));
    Ok(if forces { "no force" } else { "" }.into())
}
