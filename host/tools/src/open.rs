//! Opens exactly the file that the gate judged.
//!
//! An approved path has no symlinks left in it. It is opened one folder at a time with none
//! followed, so a link that appears after the verdict makes the call fail and cannot steer it.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, File, OpenOptions};
use tenter_engine::{Approved, Effect, EffectError, Output, ResolvedPath, ToolCall, Workspace};

/// The effects of a call that does each of `accesses` to its `path` argument, by default `.`.
pub(crate) fn path_effects(
    call: &ToolCall,
    workspace: &Workspace,
    accesses: &[fn(ResolvedPath) -> Effect],
) -> Result<Option<Vec<Effect>>, EffectError> {
    let path = workspace.resolve(call.text("path").unwrap_or("."))?;
    Ok(Some(accesses.iter().map(|access| access(path.clone())).collect()))
}

/// The path that a file tool's call was approved for.
pub(crate) fn approved_path(approved: &Approved) -> io::Result<&ResolvedPath> {
    match approved.effects().first() {
        Some(Effect::Read(path) | Effect::Write(path)) => Ok(path),
        _ => Err(io::Error::other("the call was not approved for a path")),
    }
}

/// Runs file work off the async workers, and words a failure for the model.
pub(crate) async fn off_thread(
    approved: Approved,
    workspace: &Workspace,
    work: fn(&ToolCall, &Spot<'_>) -> io::Result<Output>,
) -> Output {
    let root = workspace.root().to_owned();
    let task = tokio::task::spawn_blocking(move || {
        let path = approved_path(&approved)?;
        let done = work(approved.call(), &Spot { root: &root, path: &path.resolved });
        done.map_err(|error| io::Error::other(format!("{}: {error}", path.shown)))
    });
    task.await
        .unwrap_or_else(|error| Err(error.into()))
        .unwrap_or_else(|error| Output::error(error.to_string()))
}

/// A resolved path, reached from the workspace's handle when it lies inside.
pub(crate) struct Spot<'a> {
    pub(crate) root: &'a Path,
    pub(crate) path: &'a Path,
}

impl Spot<'_> {
    /// Opens a regular file for reading.
    pub(crate) fn open(&self) -> io::Result<File> {
        let (folder, name) = self.parent(false)?;
        // Without `nonblock`, opening a named pipe would wait for a writer.
        let file = folder.open_with(
            name,
            OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true),
        )?;
        regular(file.metadata()?)?;
        Ok(file)
    }

    /// Replaces the file by rename, so that a failure part-way loses nothing. It keeps its permissions.
    pub(crate) fn write(&self, content: &[u8]) -> io::Result<()> {
        let (folder, name) = self.parent(true)?;
        let permissions = match folder.symlink_metadata(name) {
            Ok(old) => Some(regular(old)?.permissions()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        if permissions.as_ref().is_some_and(|permissions| permissions.readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        let draft = format!(".tenter-{:016x}", fastrand::u64(..));
        let mut file = folder.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
        let written = permissions
            .map_or(Ok(()), |permissions| file.set_permissions(permissions))
            .and_then(|()| file.write_all(content))
            .and_then(|()| folder.rename(&draft, &folder, name));
        if written.is_err() {
            let _ = folder.remove_file(&draft);
        }
        written
    }

    fn parent(&self, create: bool) -> io::Result<(Dir, &OsStr)> {
        let start = if self.path.starts_with(self.root) { self.root } else { Path::new("/") };
        let mut parts = self.path.strip_prefix(start).map_err(io::Error::other)?.iter();
        let name = parts.next_back().ok_or_else(|| io::Error::other(A_FOLDER))?;
        let mut folder = Dir::open_ambient_dir(start, ambient_authority())?;
        for part in parts {
            folder = match folder.open_dir_nofollow(part) {
                Err(error) if create && error.kind() == io::ErrorKind::NotFound => {
                    folder.create_dir(part)?;
                    folder.open_dir_nofollow(part)?
                }
                opened => opened?,
            };
        }
        Ok((folder, name))
    }
}

const A_FOLDER: &str = "it is a folder; use `list_files`";

fn regular(metadata: cap_std::fs::Metadata) -> io::Result<cap_std::fs::Metadata> {
    match metadata.file_type() {
        kind if kind.is_file() => Ok(metadata),
        kind if kind.is_dir() => Err(io::Error::other(A_FOLDER)),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_symlink_that_appears_after_the_verdict_is_not_followed() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        fs::create_dir(root.join("secrets")).unwrap();
        fs::write(root.join("secrets/key"), "old").unwrap();
        symlink("secrets/key", root.join("file")).unwrap();
        symlink("secrets", root.join("folder")).unwrap();

        assert!(Spot { root, path: &root.join("secrets/key") }.open().is_ok());
        for path in ["file", "folder/key"] {
            let spot = Spot { root, path: &root.join(path) };
            assert!(spot.open().is_err() && spot.write(b"new").is_err(), "{path}");
        }
        assert_eq!(fs::read_to_string(root.join("secrets/key")).unwrap(), "old");
    }
}
