//! `wasi:filesystem`, with the fence asked about each path.
//!
//! A preopen keeps a guest inside its folder, and cannot close a part of it. So the path of each
//! handle is tracked here. That holds only while paths keep their meaning, so a tool can make no
//! link, and can rename nothing but a regular file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::*;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use crate::Touch;
use crate::host::Guest;

/// A check cannot be interrupted, so its work is bounded.
const MAX_PATH_BYTES: usize = 4096;
const MAX_STEPS_UP: usize = 32;

type Fd = Resource<Descriptor>;

/// The real path of each open descriptor and listing, by its handle.
#[derive(Default)]
pub(crate) struct Opened(HashMap<u32, PathBuf>);

impl Guest {
    /// Gives the entry that `path` names from `fd`, if the fence permits each of `touches`.
    fn check(&self, fd: &Fd, path: &str, touches: &[Touch]) -> FsResult<PathBuf> {
        let written = self.opened.0.get(&fd.rep()).ok_or(ErrorCode::BadDescriptor)?.join(path);
        // Checked here first, so that no error can tell what lies outside the grant.
        let is_plain = path.len() <= MAX_PATH_BYTES
            && Path::new(path).is_relative()
            && path.matches("..").count() <= MAX_STEPS_UP;
        // Whether `closed/NAME/..` works would tell whether the name exists.
        let mut left =
            written.ancestors().filter(|passed| passed.ends_with("..")).filter_map(Path::parent);
        if !is_plain || !left.all(|folder| self.permits(Touch::See, folder)) {
            return Err(ErrorCode::NotPermitted.into());
        }
        let folder = written.parent().and_then(|folder| folder.canonicalize().ok());
        let entry = folder
            .zip(written.file_name())
            .map_or_else(|| written.clone(), |(folder, name)| folder.join(name));
        match touches
            .iter()
            .all(|touch| self.permits(*touch, &written) && self.permits(*touch, &entry))
        {
            true => Ok(entry),
            false => Err(ErrorCode::NotPermitted.into()),
        }
    }

    fn permits(&self, touch: Touch, path: &Path) -> bool {
        self.access.as_ref().is_some_and(|access| access.fence.permits(touch, path))
    }
}

impl preopens::Host for Guest {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let found = preopens::Host::get_directories(&mut self.filesystem())?;
        for (fd, name) in &found {
            let folder = self
                .access
                .iter()
                .flat_map(|access| &access.folders)
                .find(|folder| folder.name == *name);
            self.opened.0.extend(folder.map(|folder| (fd.rep(), folder.path.clone())));
        }
        Ok(found)
    }
}

impl Host for Guest {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        self.filesystem().convert_error_code(error)
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        self.filesystem().filesystem_error_code(error)
    }
}

/// Methods that go on to wasmtime's own, after a check of `fd` and `path` if one is named.
macro_rules! forward {
    ($($name:ident($fd:ident $(, $argument:ident: $type:ty)*) -> $result:ty $(, $touch:ident $path:expr)?;)*) => {$(
        async fn $name(&mut self, $fd: Fd $(, $argument: $type)*) -> FsResult<$result> {
            $(self.check(&$fd, $path, &[Touch::$touch])?;)?
            self.filesystem().$name($fd $(, $argument)*).await
        }
    )*};
}

impl HostDescriptor for Guest {
    // What can be done with an open file was settled when it was opened.
    forward! {
        advise(fd, offset: u64, length: u64, advice: Advice) -> ();
        get_flags(fd) -> DescriptorFlags;
        get_type(fd) -> DescriptorType;
        metadata_hash(fd) -> MetadataHashValue;
        read(fd, length: u64, offset: u64) -> (Vec<u8>, bool);
        set_size(fd, size: u64) -> ();
        stat(fd) -> DescriptorStat;
        sync(fd) -> ();
        sync_data(fd) -> ();
        write(fd, bytes: Vec<u8>, offset: u64) -> u64;

        metadata_hash_at(fd, flags: PathFlags, path: String) -> MetadataHashValue, See &path;
        readlink_at(fd, path: String) -> String, See &path;
        stat_at(fd, flags: PathFlags, path: String) -> DescriptorStat, See &path;
        create_directory_at(fd, path: String) -> (), Write &path;
        remove_directory_at(fd, path: String) -> (), Write &path;
        set_times(fd, accessed: NewTimestamp, changed: NewTimestamp) -> (), Write "";
        set_times_at(fd, flags: PathFlags, path: String, accessed: NewTimestamp, changed: NewTimestamp) -> (), Write &path;
        unlink_file_at(fd, path: String) -> (), Write &path;
    }

    async fn open_at(
        &mut self,
        fd: Fd,
        path_flags: PathFlags,
        path: String,
        open: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let writes = flags.contains(DescriptorFlags::WRITE)
            || open.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE);
        let reads =
            flags.contains(DescriptorFlags::READ) || !flags.contains(DescriptorFlags::WRITE);
        let touches: Vec<Touch> = [writes.then_some(Touch::Write), reads.then_some(Touch::Read)]
            .into_iter()
            .flatten()
            .collect();
        let entry = self.check(&fd, &path, &touches)?;
        // Opening a named pipe would hold a thread past any deadline.
        if entry.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Err(ErrorCode::NotPermitted.into());
        }
        let opened = self.filesystem().open_at(fd, path_flags, path, open, flags).await?;
        self.opened.0.insert(opened.rep(), entry.canonicalize().unwrap_or(entry));
        Ok(opened)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let folder = self.check(&fd, "", &[Touch::See])?;
        let listing = self.filesystem().read_directory(fd).await?;
        self.opened.0.insert(listing.rep(), folder);
        Ok(listing)
    }

    async fn rename_at(
        &mut self,
        fd: Fd,
        path: String,
        new_fd: Fd,
        new_path: String,
    ) -> FsResult<()> {
        let entry = self.check(&fd, &path, &[Touch::Read, Touch::Write])?;
        self.check(&new_fd, &new_path, &[Touch::Write])?;
        if entry.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return Err(ErrorCode::NotPermitted.into());
        }
        self.filesystem().rename_at(fd, path, new_fd, new_path).await
    }

    async fn link_at(&mut self, _: Fd, _: PathFlags, _: String, _: Fd, _: String) -> FsResult<()> {
        Err(ErrorCode::NotPermitted.into())
    }

    async fn symlink_at(&mut self, _: Fd, _: String, _: String) -> FsResult<()> {
        Err(ErrorCode::NotPermitted.into())
    }

    async fn is_same_object(&mut self, fd: Fd, other: Fd) -> wasmtime::Result<bool> {
        self.filesystem().is_same_object(fd, other).await
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        self.filesystem().read_via_stream(fd, offset)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.filesystem().write_via_stream(fd, offset)
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.filesystem().append_via_stream(fd)
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        self.opened.0.remove(&fd.rep());
        HostDescriptor::drop(&mut self.filesystem(), fd)
    }
}

impl HostDirectoryEntryStream for Guest {
    async fn read_directory_entry(
        &mut self,
        listing: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let folder = self.opened.0.get(&listing.rep()).ok_or(ErrorCode::BadDescriptor)?.clone();
        loop {
            match self
                .filesystem()
                .read_directory_entry(Resource::new_borrow(listing.rep()))
                .await?
            {
                Some(entry) if !self.permits(Touch::See, &folder.join(&entry.name)) => {
                    tokio::task::coop::consume_budget().await
                }
                found => return Ok(found),
            }
        }
    }

    fn drop(&mut self, listing: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.opened.0.remove(&listing.rep());
        HostDirectoryEntryStream::drop(&mut self.filesystem(), listing)
    }
}
