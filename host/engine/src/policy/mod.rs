//! A config together with its baselines: those that it `extends`, and those of the machine.

mod baseline;
mod extends;
mod machine;
mod shared_keys;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::{Config, ConfigError, Layer, Role};
use crate::error::Error;
use crate::plugin::{Lock, RegistryPin, Settings};

use self::extends::Tree;
pub use machine::machine_baselines;
pub(crate) use shared_keys::SharedKeys;

/// A config and its baselines, read but not yet built into an engine.
pub struct Policy {
    pub(crate) layers: Layers,
    /// Each plugin's table, with the layer that has it.
    pub(crate) plugins: Vec<(Arc<Layer>, Settings)>,
    in_registries: Vec<RegistryItem>,
    /// Why each baseline that is missing from `layers` could not be read from the store.
    gaps: Vec<ConfigError>,
}

/// The layers of a policy: the machine's, then those that the project extends, and last the
/// project's. A baseline comes after those that it extends.
#[derive(Clone)]
pub(crate) struct Layers(Arc<[Arc<Layer>]>);

/// A baseline or a plugin that a policy names by an `oci://` reference.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RegistryItem {
    /// Its name in the lock file. For a baseline that is its reference.
    pub name: String,
    /// The reference, as it is written.
    pub reference: String,
    /// Whether it is a baseline, and not a plugin.
    pub is_baseline: bool,
    /// The role of the layer that names it.
    pub named_by: Role,
    /// What the lock file pins for it. For the machine's, that is the lock file beside its baseline.
    pub pin: Option<RegistryPin>,
    /// The most bytes that it may have.
    pub max_bytes: usize,
}

impl Policy {
    /// Reads the baselines of `config` and of the machine. Those from a registry are taken from the
    /// store under `home`, by their pins in `lock`.
    ///
    /// One that is not pinned or not fetched is left out, with all that it names, and is found in
    /// [`Self::in_registries`]. No engine is built from such a policy.
    pub fn read(config: &Config, lock: Option<&Lock>, home: &Path) -> Result<Self, Error> {
        Self::under(&machine_baselines(), config, lock, home)
    }

    /// Like [`Self::read`], with the files in `machine` as the machine's baselines.
    pub(crate) fn under(
        machine: &[PathBuf],
        config: &Config,
        lock: Option<&Lock>,
        home: &Path,
    ) -> Result<Self, Error> {
        let mut whole = Tree::default();
        // Whoever works on the machine's baseline names it as the config, and gets it once.
        for file in machine.iter().filter(|file| !extends::is_same_file(file, config.path())) {
            let baseline = machine::read(file)?;
            let lock = match names_registries(&baseline)? {
                true => Lock::read(&baseline)?,
                false => None,
            };
            let name = file.to_string_lossy().into_owned();
            whole.add(baseline, name, Role::Machine, lock.as_ref(), home)?;
        }
        let name = config.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        whole.add(config.clone(), name, Role::Project, lock, home)?;
        let Tree { layers, plugins, in_registries, gaps } = whole;
        Ok(Self { layers: Layers(layers.into()), plugins, in_registries, gaps })
    }

    /// The layers: the machine's, then those that the project extends, and last the project's.
    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.layers.iter()
    }

    /// All that the layers name in registries.
    pub fn in_registries(&self) -> &[RegistryItem] {
        &self.in_registries
    }

    /// Fails if a baseline is not pinned or not fetched.
    pub(crate) fn complete(mut self) -> Result<Self, ConfigError> {
        if self.gaps.is_empty() { Ok(self) } else { Err(self.gaps.remove(0)) }
    }
}

/// Whether anything in or beneath `config` can be in a registry, so that its lock file is needed
/// even by an engine that is not held to it.
pub(crate) fn names_registries(config: &Config) -> Result<bool, ConfigError> {
    Ok(config.has("extends") || Settings::read_all(config)?.iter().any(Settings::is_from_registry))
}

impl Layers {
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &Layer> + Clone {
        self.0.iter().map(AsRef::as_ref)
    }

    pub(crate) fn baselines(&self) -> impl DoubleEndedIterator<Item = &Layer> + Clone {
        self.iter().filter(|layer| layer.is_baseline())
    }

    pub(crate) fn project(&self) -> &Layer {
        self.0.last().expect("the project is always a layer")
    }

    pub(crate) fn has_baselines(&self) -> bool {
        self.0.len() > 1
    }

    /// Whether the project leaves the rules to `baseline`. An empty config leaves them to the machine's,
    /// and one with no `[gate]` to those that it extends and that have one.
    pub(crate) fn stands_in(&self, baseline: &Layer) -> bool {
        let config = &self.project().config;
        match baseline.role {
            Role::Machine => config.is_empty(),
            _ => baseline.config.has("gate") && !config.has("gate"),
        }
    }
}
