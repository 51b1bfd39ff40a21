//! Tells that a file is unchanged without reading it.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::{create_private_folder, replace_file};

/// A file's inode, size and change time. Unlike its modification time, no program can set these back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    /// The change time, since 1970.
    changed: Duration,
}

impl Stamp {
    /// The stamp of the file with this `metadata`.
    pub fn of(metadata: &Metadata) -> Self {
        let changed = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        Self { device: metadata.dev(), inode: metadata.ino(), size: metadata.len(), changed }
    }

    /// How long before `now` the file last changed. A change time in the future counts as `now`.
    pub fn age(&self, now: SystemTime) -> Duration {
        now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().saturating_sub(self.changed)
    }

    /// Whether any change after `now` must give another stamp. A file system's clock moves in steps,
    /// so two changes that are close together can get the same time.
    fn has_settled(&self, now: SystemTime) -> bool {
        let has_only_seconds = self.changed.subsec_nanos() == 0;
        let step = Duration::from_millis(if has_only_seconds { 3000 } else { 100 });
        self.age(now) > step
    }
}

/// A small file that holds what was learned from other files, for as long as those are unchanged.
#[derive(Debug)]
pub struct Memo {
    path: PathBuf,
    /// All that the memo depends on, with which it starts.
    heading: String,
}

impl Memo {
    /// The memo at `path` about the files with these `stamps`, as they are read with these `settings`.
    /// Make it before you read those files.
    ///
    /// There is none if one of them has only just changed.
    pub fn about(stamps: &[Stamp], settings: &str, path: PathBuf) -> Option<Self> {
        let now = SystemTime::now();
        let has_settled = stamps.iter().all(|stamp| stamp.has_settled(now));
        has_settled.then(|| Self { path, heading: format!("{stamps:?} {settings:?}\n") })
    }

    /// What was written, if that was while the files had the same stamps and settings as now.
    pub fn read(&self) -> Option<String> {
        Some(fs::read_to_string(&self.path).ok()?.strip_prefix(&self.heading)?.to_owned())
    }

    /// Stores `text`. A failure is ignored, since the files can be read again instead.
    pub fn write(&self, text: &str) {
        let content = format!("{}{text}", self.heading);
        let _ = self.path.parent().map(create_private_folder);
        let _ = replace_file(&self.path, content.as_bytes(), 0o600);
    }

    /// Removes a memo that has proved wrong.
    pub fn discard(&self) {
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: Stamp = Stamp { device: 1, inode: 2, size: 3, changed: Duration::new(4, 5) };

    #[test]
    fn a_memo_holds_only_while_every_part_of_every_stamp_is_the_same() {
        let folder = tempfile::tempdir().unwrap();
        let memo =
            |second| Memo::about(&[OLD, second], "", folder.path().join("new/memo")).unwrap();
        memo(OLD).write("learned");
        assert_eq!(memo(OLD).read().unwrap(), "learned");
        assert_eq!(Memo::about(&[OLD, OLD], "other", memo(OLD).path).unwrap().read(), None);
        for changed in [
            Stamp { device: 9, ..OLD },
            Stamp { inode: 9, ..OLD },
            Stamp { size: 9, ..OLD },
            Stamp { changed: Duration::new(4, 6), ..OLD },
        ] {
            assert_eq!(memo(changed).read(), None);
        }
    }

    #[test]
    fn a_file_has_not_settled_until_the_clock_of_its_file_system_has_moved_on() {
        let has_settled = |changed_ms, now_ms| {
            let now = SystemTime::UNIX_EPOCH + Duration::from_millis(now_ms);
            Stamp { changed: Duration::from_millis(changed_ms), ..OLD }.has_settled(now)
        };
        assert!(!has_settled(10_001, 10_011) && has_settled(10_001, 10_200));
        assert!(!has_settled(10_000, 12_000) && has_settled(10_000, 14_000));
        assert!(!has_settled(20_001, 10_000), "a change time in the future");
    }
}
