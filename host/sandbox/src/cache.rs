//! Compiled code on disk.
//!
//! An entry is the code, then a SHA-256 of its name and the code. Loading damaged code can crash the
//! process, so the digest is checked first. It catches damage, not someone who can write here.

use std::fs::{self, DirBuilder, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use wasmtime::Engine;

const DIGEST_BYTES: usize = 32;

/// The place of one component's code under one engine's settings.
pub(crate) struct Entry {
    folder: PathBuf,
    name: String,
}

impl Entry {
    pub(crate) fn new(folder: &Path, component_digest: &str, engine: &Engine) -> Self {
        let mut settings = StableHasher(Sha256::new());
        engine.precompile_compatibility_hash().hash(&mut settings);
        Self {
            folder: folder.to_owned(),
            name: format!("{component_digest}-{:016x}.cwasm", settings.finish()),
        }
    }

    /// The code, unless it is missing or damaged.
    pub(crate) fn read(&self) -> Option<Vec<u8>> {
        let mut code = fs::read(self.folder.join(&self.name)).ok()?;
        let digest = code.split_off(code.len().checked_sub(DIGEST_BYTES)?);
        (digest == self.digest(&code)).then_some(code)
    }

    /// The file, unless it is missing or damaged. It is checked through a small buffer, since fresh memory is slow.
    pub(crate) fn sound_file(&self) -> Option<PathBuf> {
        let path = self.folder.join(&self.name);
        let mut file = File::open(&path).ok()?;
        let length = file.metadata().ok()?.len().checked_sub(DIGEST_BYTES as u64)?;
        let (mut hasher, mut digest) = (Sha256::new().chain_update(&self.name), [0; DIGEST_BYTES]);
        io::copy(&mut (&file).take(length), &mut hasher).ok()?;
        file.read_exact(&mut digest).ok()?;
        (digest == *hasher.finalize()).then_some(path)
    }

    /// Writes by rename, so that another process sees a whole entry or none.
    pub(crate) fn write(&self, code: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(code)?;
        file.write_all(&self.digest(code))?;
        file.persist(self.folder.join(&self.name))?;
        Ok(())
    }

    fn digest(&self, code: &[u8]) -> [u8; DIGEST_BYTES] {
        Sha256::new().chain_update(&self.name).chain_update(code).finalize().into()
    }
}

/// The standard library's hasher may change between Rust releases.
struct StableHasher(Sha256);

impl Hasher for StableHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.clone().finalize().iter().take(8).fold(0, |hash, byte| hash << 8 | u64::from(*byte))
    }
}
