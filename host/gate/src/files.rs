//! All that the gate needs to know of the file system.

use std::path::{Path, PathBuf};

use tenter_core::ResolvedPath;

/// Looks at files on the gate's behalf.
pub trait Files {
    /// Every existing path that a recursive access to `top` reaches.
    fn beneath<'a>(&'a self, top: &'a ResolvedPath) -> Box<dyn Iterator<Item = ResolvedPath> + 'a>;

    /// Where the absolute `path` leads once its symlinks are followed.
    fn resolve(&self, path: &Path) -> Option<PathBuf>;

    /// Whether it is a folder.
    fn is_folder(&self, path: &Path) -> bool;
}
