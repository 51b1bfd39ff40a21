//! What one call of a tool is granted. A hook is never given any of it.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use tenter_core::Host;

/// The folders, variables and hosts that a tool can reach.
#[derive(Clone)]
#[non_exhaustive]
pub struct Access {
    /// Its preopens.
    pub folders: Vec<Folder>,
    /// Its whole environment.
    pub variables: Vec<(String, String)>,
    /// Is asked about each path and each request.
    pub fence: Arc<dyn Fence>,
}

impl Access {
    /// No folders and no variables.
    pub fn new(fence: Arc<dyn Fence>) -> Self {
        Self { folders: Vec::new(), variables: Vec::new(), fence }
    }
}

/// One granted folder.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Folder {
    /// What the guest knows it by.
    pub name: String,
    /// Where it is, with symlinks followed.
    pub path: PathBuf,
    /// Whether the guest may change it.
    pub writable: bool,
}

impl Folder {
    /// The folder at `path`, under `name`.
    pub fn new(name: String, path: PathBuf, writable: bool) -> Self {
        Self { name, path, writable }
    }
}

/// How a tool wants to use a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Touch {
    /// To see its name, size and times.
    See,
    /// To read it.
    Read,
    /// To make, change or remove it.
    Write,
}

/// Keeps parts of a grant closed.
#[async_trait]
pub trait Fence: Send + Sync {
    /// `path` is absolute, and may hold symlinks.
    fn permits(&self, touch: Touch, path: &Path) -> bool;

    /// Where `host` may be reached, or why it may not.
    async fn addresses(&self, host: &Host) -> Result<Vec<SocketAddr>, String>;
}
