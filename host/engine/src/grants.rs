//! What a plugin's tools are granted.

use std::env;
use std::path::{self, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use tenter_core::{Effect, Host};
use tenter_effects::{EffectError, Workspace, parse_url};
use tenter_sandbox::{Access, Folder};
use toml::Spanned;

use crate::fence::CallFence;
use crate::plugin::Settings;
use crate::{Config, ConfigError};

/// What a plugin's tools can reach, as its table lists it. Its hooks get none of this.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reach {
    /// Folders that they can read.
    pub read_dirs: Vec<String>,
    /// Folders that they can read and write.
    pub write_dirs: Vec<String>,
    /// Hosts that they can send HTTP requests to.
    pub hosts: Vec<String>,
    /// Variables that they are shown.
    pub env: Vec<String>,
}

pub(crate) struct Grants {
    pub(crate) listed: Reach,
    /// Each with its name and whether it is writable. Symlinks are followed for each call.
    folders: Vec<(String, PathBuf, bool)>,
    hosts: Vec<Host>,
}

impl Grants {
    pub(crate) fn read(settings: &Settings, config: &Config) -> Result<Self, ConfigError> {
        let texts =
            |list: &[Spanned<String>]| list.iter().map(|item| item.get_ref().clone()).collect();
        let Settings { read_dirs, write_dirs, hosts, env, .. } = settings;
        let listed = Reach {
            read_dirs: texts(read_dirs),
            write_dirs: texts(write_dirs),
            hosts: texts(hosts),
            env: texts(env),
        };
        if env.iter().any(|name| {
            name.get_ref().is_empty() || name.get_ref().contains(['=', '$', '*', ' ', '\0'])
        }) {
            // Not at its own span, so that a value which was pasted there is not printed.
            return Err(settings
                .error(config, "has an entry under `env` that is not a variable's name")
                .fix("list each name alone, with no `$`, `*` or value"));
        }

        let mut folders: Vec<(String, PathBuf, bool)> = Vec::new();
        for (name, writable) in write_dirs
            .iter()
            .map(|name| (name, true))
            .chain(read_dirs.iter().map(|name| (name, false)))
        {
            let path = path::absolute(config.locate(name.get_ref()).join(".")).unwrap_or_default();
            if !path.is_dir() {
                return Err(config
                    .error(name.span(), format!("{} is not a folder", path.display()))
                    .fix("make it, or correct the path, which is relative to the config"));
            }
            if !folders.iter().any(|(known, ..)| known == name.get_ref()) {
                folders.push((name.get_ref().clone(), path, writable));
            }
        }
        let hosts = hosts.iter().map(|name| {
            let is_bare = !name.get_ref().contains(['/', '*', '@', '?', '#', '\\']);
            let found = parse_url(&format!("https://{}", name.get_ref())).ok().filter(|_| is_bare);
            let unusable = || {
                config
                    .error(name.span(), "this does not name one host")
                    .fix("write it like `api.example.com` or `localhost:8080`")
            };
            found.map(|(_, host)| host.fenced()).ok_or_else(unusable)
        });
        Ok(Self { listed, folders, hosts: hosts.collect::<Result<_, _>>()? })
    }

    /// A call of any of the plugin's tools may do all of this.
    pub(crate) fn effects(&self, workspace: &Workspace) -> Result<Vec<Effect>, EffectError> {
        let mut effects = Vec::new();
        for (_, path, writable) in &self.folders {
            let path = workspace.resolve(path)?;
            effects.push(Effect::Read(path.clone()));
            effects.extend(writable.then_some(Effect::Write(path)));
        }
        effects.extend(self.hosts.iter().cloned().map(Effect::Connect));
        Ok(effects)
    }

    /// Opens the folders at the paths that were approved.
    pub(crate) fn access(&self, fence: Arc<CallFence>) -> Access {
        let approved = fence.approved.iter().filter_map(|ruled| match &ruled.effect {
            Effect::Read(path) => Some(path.resolved.clone()),
            _ => None,
        });
        let folders = self
            .folders
            .iter()
            .zip(approved)
            .map(|((name, _, writable), path)| Folder::new(name.clone(), path, *writable))
            .collect();
        let mut access = Access::new(fence);
        access.folders = folders;
        access.variables = self
            .listed
            .env
            .iter()
            .filter_map(|name| Some((name.clone(), env::var(name).ok()?)))
            .collect();
        access
    }
}
