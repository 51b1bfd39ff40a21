//! Tells whether the process that claimed a run is still alive.
//!
//! It holds a lock on a file of its own, which the kernel lets go however the process ends. One
//! file serves all of its runs, so ten thousand runs need no more descriptors than one.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

const FOLDER: &str = "owners";

pub(super) struct Owner {
    pub(super) name: String,
    path: PathBuf,
    _locked: File,
}

impl Owner {
    pub(super) fn new(home: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(home.join(FOLDER))?;
        let name = format!("{:016x}", rand::random::<u64>());
        let path = home.join(FOLDER).join(&name);
        let file = File::create_new(&path)?;
        file.lock()?;
        Ok(Self { name, path, _locked: file })
    }

    /// Also clears away the file of one that has died.
    pub(super) fn is_alive(home: &Path, name: &str) -> io::Result<bool> {
        // The name comes from the journal, so it is kept from leading out of the folder.
        let path = home.join(FOLDER).join(name.replace(['/', '.'], "_"));
        match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => {
                let _ = fs::remove_file(path);
                Ok(false)
            }
            Ok(Err(TryLockError::WouldBlock)) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Ok(Err(TryLockError::Error(error))) | Err(error) => Err(error),
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
