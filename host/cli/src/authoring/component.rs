//! From a project's world and a core module to a component.

use std::fs;
use std::path::Path;

use anyhow::Context;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_bindgen_core::Files;
use wit_bindgen_core::wit_parser::{Resolve, WorldId, WorldItem};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

/// What a project's `wit/` folder says.
pub(super) struct World {
    /// Of its package, and so of the plugin.
    pub(super) name: String,
    resolve: Resolve,
    id: WorldId,
}

impl World {
    pub(super) fn read(project: &Path) -> anyhow::Result<Self> {
        let mut resolve = Resolve::default();
        let folder = project.join("wit");
        let (package, _) = resolve
            .push_dir(&folder)
            .with_context(|| format!("{} cannot be used", folder.display()))?;
        let id = resolve.select_world(&[package], None)?;
        Ok(Self { name: resolve.packages[package].name.name.clone(), resolve, id })
    }

    /// Such as `on-tool-call` and `tools`.
    pub(super) fn exports(&self) -> Vec<&str> {
        let interface = |item: &WorldItem| match item {
            WorldItem::Interface { id, .. } => self.resolve.interfaces[*id].name.as_deref(),
            _ => None,
        };
        self.resolve.worlds[self.id].exports.values().filter_map(interface).collect()
    }

    pub(super) fn write_c_bindings(&mut self, folder: &Path) -> anyhow::Result<()> {
        let mut files = Files::default();
        wit_bindgen_c::Opts::default().build().generate(&mut self.resolve, self.id, &mut files)?;
        fs::create_dir_all(folder)?;
        Ok(files.iter().try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))?)
    }

    /// For a module whose toolchain knows nothing of WIT.
    pub(super) fn embed(&self, module: &mut Vec<u8>) -> anyhow::Result<()> {
        embed_component_metadata(module, &self.resolve, self.id, StringEncoding::UTF8)
    }
}

/// The adapter is left out again if the module makes no use of WASI preview 1.
pub(super) fn componentize(module: &[u8]) -> anyhow::Result<Vec<u8>> {
    ComponentEncoder::default()
        .validate(true)
        .module(module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()
}
