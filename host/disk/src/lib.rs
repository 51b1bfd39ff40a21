//! Writes files so that a failure part-way loses nothing, and opens them without following symlinks.
//!
//! The new content goes to a temporary file in the same folder, which is then renamed over the old
//! one. A reader sees the whole old file or the whole new one, and a symlink at the file's name is
//! replaced, never followed.
//!
//! This crate never knows what a file is for.

mod location;
mod stamp;

use std::ffi::OsStr;
use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

pub use location::FileLocation;
pub use stamp::{Memo, Stamp};

/// Whether there is surely nothing at `path`. A dangling symlink is something, and so is whatever
/// cannot be looked at.
pub fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// Replaces the file at `path`, or creates it. It gets the Unix `mode`, less the umask.
pub fn replace_file(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    with_parent(path, |folder, name| replace(folder, name, content, Mode::New(mode)))
}

/// Replaces the file at `path` and keeps its permissions, or creates it with the usual ones.
pub fn edit_file(path: &Path, content: &[u8]) -> io::Result<()> {
    with_parent(path, |folder, name| edit_file_in(folder, name, content))
}

/// Like [`edit_file`], for the file `name` in a folder that is already open.
pub fn edit_file_in(folder: &Dir, name: &OsStr, content: &[u8]) -> io::Result<()> {
    let mode = match folder.symlink_metadata(name) {
        Ok(old) if old.is_file() => Mode::Kept(old.permissions()),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => Mode::New(0o666),
    };
    replace(folder, name, content, mode)
}

/// Creates the folder `path` and any missing parents, so that only their owner can enter them.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// The permissions of the file that is written.
enum Mode {
    /// This Unix mode, less the umask.
    New(u32),
    /// Exactly those of the file that it replaces.
    Kept(cap_std::fs::Permissions),
}

fn with_parent(path: &Path, write: impl FnOnce(&Dir, &OsStr) -> io::Result<()>) -> io::Result<()> {
    let path = path::absolute(path)?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
    write(&Dir::open_ambient_dir(folder, ambient_authority())?, name)
}

fn replace(folder: &Dir, name: &OsStr, content: &[u8], mode: Mode) -> io::Result<()> {
    let draft_name = format!(".tenter-{:016x}", fastrand::u64(..));
    let first_mode = match mode {
        Mode::New(mode) => mode,
        Mode::Kept(_) => 0o600,
    };
    let mut draft = folder
        .open_with(&draft_name, OpenOptions::new().write(true).create_new(true).mode(first_mode))?;
    let finish = || {
        draft.write_all(content)?;
        if let Mode::Kept(permissions) = mode {
            draft.set_permissions(permissions)?;
        }
        folder.rename(&draft_name, folder, name)
    };
    finish().inspect_err(|_| drop(folder.remove_file(&draft_name)))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn mode_of(path: &Path) -> u32 {
        path.metadata().unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn editing_keeps_permissions_and_replacing_sets_them() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("script");
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o775)).unwrap();

        edit_file(&file, b"edited").unwrap();
        assert_eq!((fs::read(&file).unwrap(), mode_of(&file)), (b"edited".into(), 0o775));
        replace_file(&file, b"new", 0o600).unwrap();
        assert_eq!((fs::read(&file).unwrap(), mode_of(&file)), (b"new".into(), 0o600));
    }

    #[test]
    fn a_symlink_is_not_followed_and_a_failure_leaves_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        fs::write(path("target"), "old").unwrap();
        symlink("target", path("link")).unwrap();
        fs::create_dir(path("folder")).unwrap();

        replace_file(&path("link"), b"new", 0o600).unwrap();
        assert_eq!(fs::read(path("target")).unwrap(), b"old");
        assert!(replace_file(&path("folder"), b"new", 0o600).is_err());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    }
}
