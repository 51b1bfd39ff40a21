//! `tenter plugin new`

use std::fs;
use std::path::Path;

use anyhow::{Context, anyhow};
use serde_json::json;
use tenter_engine::Hook;

use super::component::World;
use super::language::{Language, template};
use crate::args::Options;
use crate::failure::{Exit, Failure};
use crate::terminal::{one_line, print, print_json};

const CONTRACT: &str = include_str!("../../assets/plugin.wit");

pub(crate) fn new(
    options: &Options,
    folder: &Path,
    language: Language,
    hooks: &[String],
    tools: bool,
) -> Result<Exit, Failure> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
    };
    if !name.split('-').all(is_word) || name.len() > 32 {
        return Err(Failure::unusable(anyhow!(
            "{name:?} cannot name a plugin; use up to 32 lower-case letters, digits and `-`, as in `lock-guard`"
        )));
    }
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Failure::unusable(anyhow!(
            "{} is not empty, and was left as it is",
            folder.display()
        )));
    }
    let mut exports: Vec<&str> = Hook::ALL
        .iter()
        .map(|hook| hook.name())
        .filter(|name| hooks.iter().any(|hook| hook == name))
        .collect();
    exports.extend(tools.then_some("tools"));
    if exports.is_empty() {
        exports.push(Hook::OnToolCall.name());
    }
    write(folder, name, language, &exports)
        .with_context(|| format!("cannot write to {}", folder.display()))
        .map_err(Failure::failed)?;

    let (shown, source) = (folder.display().to_string(), language.files()[0].0);
    if options.json {
        print_json(&json!({ "folder": shown, "source": source, "exports": exports }));
    } else {
        let shown = one_line(&shown);
        print(&format!(
            "Wrote {shown}. Its code is in {source}. Next, in that folder:\n  tenter plugin build\n  tenter plugin test\n"
        ));
    }
    Ok(Exit::Done)
}

fn write(folder: &Path, name: &str, language: Language, exports: &[&str]) -> anyhow::Result<()> {
    let lines: String = exports
        .iter()
        .map(|export| format!("    export tenter:plugin/{export}@1.0.0;\n"))
        .collect();
    // With `%`, a name may also be one of WIT's keywords.
    let world = format!(
        "package local:%{name};\n\nworld plugin {{\n    import tenter:plugin/host@1.0.0;\n{lines}}}\n"
    );
    let ignored = format!("/*.wasm\n{}", language.ignored());
    let shared = [
        ("wit/world.wit", &*world),
        ("wit/deps/tenter/plugin.wit", CONTRACT),
        ("tests.toml", template!("tests.toml")),
        ("README.md", template!("README.md.in")),
        (".gitignore", &*ignored),
    ];
    for (path, template) in language.files().into_iter().chain(shared) {
        let text = sections(template, exports)
            .replace("{{name}}", name)
            .replace("{{source}}", language.files()[0].0);
        fs::create_dir_all(folder.join(path).with_file_name(""))?;
        fs::write(folder.join(path), text)?;
    }
    if language == Language::C {
        World::read(folder)?.write_c_bindings(&folder.join("bindings"))?;
    }
    Ok(())
}

/// A comment such as `// @on-error` starts lines that are kept only for that export, or for `all`.
fn sections(template: &str, exports: &[&str]) -> String {
    let mut wanted = true;
    let kept = template.lines().filter(|line| {
        match line.strip_prefix("// @").or(line.strip_prefix("# @")) {
            Some(export) => {
                wanted = export == "all" || exports.contains(&export);
                false
            }
            None => wanted,
        }
    });
    kept.collect::<Vec<_>>().join("\n").trim_end().to_owned() + "\n"
}
