//! The file system, as the gate is told of it.

use std::path::{self, Path, PathBuf};

use tenter_core::ResolvedPath;
use tenter_effects::Workspace;
use tenter_gate::{Files, Places};

pub(crate) struct Disk(pub(crate) Workspace);

impl Files for Disk {
    fn beneath<'a>(&'a self, top: &'a ResolvedPath) -> Box<dyn Iterator<Item = ResolvedPath> + 'a> {
        Box::new(self.0.beneath(top))
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        Some(self.0.resolve(path).ok()?.resolved)
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }
}

/// `home` is closed to every call, and `own_files` to writing.
pub(crate) fn places(
    workspace: &Workspace,
    home: &Path,
    own_files: impl Iterator<Item = PathBuf>,
) -> Places {
    // Both spellings, so that a symlink can be neither written through nor replaced.
    let spellings = |path: PathBuf| {
        let found = path::absolute(path).ok().and_then(|path| workspace.resolve(path).ok());
        let mut spellings: Vec<PathBuf> =
            found.into_iter().flat_map(|path| [path.resolved, path.written]).collect();
        spellings.dedup();
        spellings
    };
    let mut places = Places::default();
    places.workspace = workspace.root().to_owned();
    places.home = workspace.home().map(Path::to_owned);
    places.read_only = own_files.flat_map(spellings).collect();
    places.closed = spellings(home.to_owned());
    places
}
