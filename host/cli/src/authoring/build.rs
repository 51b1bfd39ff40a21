//! `tenter plugin build`

use std::fs;
use std::path::Path;

use anyhow::anyhow;
use serde_json::json;

use super::{Language, toolchain};
use crate::args::Options;
use crate::commands::exports;
use crate::failure::{Exit, Failure};
use crate::setup;
use crate::terminal::{one_line, print, print_json};

pub(crate) async fn build(
    options: &Options,
    folder: &Path,
    out: Option<&Path>,
) -> Result<Exit, Failure> {
    let language = Language::of(folder).ok_or_else(|| {
        Failure::unusable(anyhow!(
            "{} holds no plugin; name its folder, or start one with `tenter plugin new`",
            folder.display()
        ))
    })?;
    let mut built = Vec::new();
    for (name, component) in toolchain::compile(language, folder).map_err(Failure::failed)? {
        let file = out.unwrap_or(folder).join(format!("{name}.wasm"));
        // A component that works is not replaced by one that will not load.
        let draft = file.with_extension("new.wasm");
        let cannot_write =
            |error| Failure::failed(anyhow!("cannot write {}: {error}", file.display()));
        fs::create_dir_all(file.with_file_name(""))
            .and_then(|()| fs::write(&draft, &component))
            .map_err(cannot_write)?;
        let (_, plugin) = setup::lone_plugin(&draft).await?;
        fs::rename(&draft, &file).map_err(cannot_write)?;
        if !options.json {
            let size = component.len().div_ceil(1024);
            print(&format!(
                "Built {} ({size} KiB): {}\n",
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
