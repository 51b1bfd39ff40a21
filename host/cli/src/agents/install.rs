//! `tenter install`

use std::io::{ErrorKind, Write};
use std::path::{self, Path};
use std::{env, fs};

use anyhow::{Context, anyhow};
use serde_json::json;
use tenter_engine::Config;

use super::Foreign;
use super::settings::merge;
use crate::args::{Install, Options};
use crate::failure::{Exit, Failure};
use crate::setup;
use crate::terminal::{diff, one_line, print, print_json};
use crate::trust::trusted_config;

pub(crate) async fn install(
    options: &Options,
    &Install { agent, user, dry_run, uninstall }: &Install,
) -> Result<Exit, Failure> {
    let file = agent
        .settings((!user).then_some(Path::new("")))
        .ok_or_else(|| Failure::failed(anyhow!("there is no home folder")))?;
    let mut command = None;
    if !uninstall {
        // The hook names it with `--config`, which trusts it from then on.
        let config = trusted_config(options)?;
        setup::dry(&config, false).await?;
        command = Some(hook_command(agent, &config).map_err(Failure::failed)?);
    }
    let untouched = || format!("{} cannot be used, and was left as it is", file.display());
    let before = match fs::read_to_string(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => read.with_context(untouched).map_err(Failure::unusable)?,
    };
    let after = match before.is_empty() && uninstall {
        true => String::new(),
        false => merge(&before, agent, command.as_deref())
            .with_context(untouched)
            .map_err(Failure::unusable)?,
    };
    let changed = after != before;
    if changed && !dry_run {
        replace(&file, &after).with_context(untouched).map_err(Failure::failed)?;
    }

    let still = (!uninstall).then(|| still_to_trust(agent));
    if options.json {
        print_json(
            &json!({ "file": file.to_string_lossy(), "changed": changed, "dry_run": dry_run, "settings": after, "still": still }),
        );
        return Ok(Exit::Done);
    }
    let shown = one_line(&file.display().to_string());
    print(&match (changed, dry_run) {
        (false, _) => format!("{shown} needs no change.\n"),
        (true, true) => format!("{shown} would change:\n{}", diff(&before, &after)),
        (true, false) => format!("Changed {shown}.\n"),
    });
    if !uninstall && !user {
        print(
            "It now names paths of this machine, and would block anyone else. Keep it out of git, or use `--user`.\n",
        );
    }
    still.inspect(|still| {
        print(&format!(
            "{still}\nRun `tenter check --agent {}` to see what it cannot carry out.\n",
            agent.name()
        ))
    });
    Ok(Exit::Done)
}

fn hook_command(agent: Foreign, config: &Config) -> anyhow::Result<String> {
    let quoted = |path: &Path| {
        let path = path::absolute(path)?;
        let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
        anyhow::Ok(shlex::try_quote(text)?.into_owned())
    };
    // An agent need not pass its own environment on.
    let home = env::var_os("TENTER_HOME")
        .filter(|home| !home.is_empty())
        .map(|home| quoted(home.as_ref()))
        .transpose()?;
    let home = home.map(|home| format!("TENTER_HOME={home} ")).unwrap_or_default();
    Ok(format!(
        "{home}{} hook {} --config {}",
        quoted(&env::current_exe()?)?,
        agent.name(),
        quoted(config.path())?
    ))
}

/// By rename, through a symlink, and with the old file's permissions.
fn replace(file: &Path, text: &str) -> anyhow::Result<()> {
    let file = file.canonicalize().or_else(|_| path::absolute(file))?;
    let folder = file.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    file.metadata().map_or(Ok(()), |old| draft.as_file().set_permissions(old.permissions()))?;
    draft.persist(file)?;
    Ok(())
}

fn still_to_trust(agent: Foreign) -> &'static str {
    match agent {
        Foreign::Claude => {
            "Claude Code runs no hook until you trust the folder. Start it again, and look at `/hooks`."
        }
        Foreign::Codex => {
            "Codex skips a hook, and runs the call, until you trust that hook. Do so under `/hooks`, and again after each install that changes it."
        }
        Foreign::Gemini => {
            "Gemini CLI runs a project's hooks only in a folder that you trust. Start it again, and look at `/hooks`."
        }
    }
}
