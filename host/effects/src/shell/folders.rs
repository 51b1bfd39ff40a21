//! Which folder a command runs in, when that depends on whether a `cd` worked.

use std::path::{Path, PathBuf};

/// Past this many candidates the folder counts as lost.
const MAX_CANDIDATES: usize = 8;

/// Every folder that the shell may be in at some point of a script.
///
/// The paths are logical, as in `$PWD`: `cd ..` after a symlink goes back the way it came.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Folders {
    pub(super) candidates: Vec<PathBuf>,
    /// It may be in yet another.
    pub(super) lost: bool,
}

impl Folders {
    pub(super) fn only(folder: PathBuf) -> Self {
        Self { candidates: vec![folder], lost: false }
    }

    /// Each candidate alone.
    pub(super) fn each(&self) -> impl Iterator<Item = Self> {
        self.candidates
            .iter()
            .map(|folder| Self { candidates: vec![folder.clone()], lost: self.lost })
    }

    /// The candidate of one that [`Self::each`] gave.
    pub(super) fn here(&self) -> &Path {
        self.candidates.first().map_or(Path::new("/"), PathBuf::as_path)
    }

    pub(super) fn or(mut self, other: &Self) -> Self {
        self.lost |= other.lost;
        for folder in &other.candidates {
            if self.candidates.contains(folder) {
                continue;
            }
            if self.candidates.len() == MAX_CANDIDATES {
                self.lost = true;
            } else {
                self.candidates.push(folder.clone());
            }
        }
        self
    }
}

/// Where the shell may be after a command, by how the command ended.
#[derive(Debug, Clone, Default)]
pub(super) struct After {
    pub(super) success: Folders,
    pub(super) failure: Folders,
}

impl After {
    pub(super) fn staying(folders: &Folders) -> Self {
        Self { success: folders.clone(), failure: folders.clone() }
    }

    pub(super) fn or(self, other: &Self) -> Self {
        Self { success: self.success.or(&other.success), failure: self.failure.or(&other.failure) }
    }

    pub(super) fn either(self) -> Folders {
        self.success.or(&self.failure)
    }
}
