//! Finds the files that a step changed, by comparing the workspace before and after it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenter_agent::Snapshots;
use tenter_engine::{async_trait, now_ms};

/// A larger file is compared by its size and times alone.
const MAX_READ_BYTES: u64 = 8 << 20;
/// File times are coarse, so a file this new could change again and keep its times.
const SETTLING_SECONDS: i64 = 2;

type Files = BTreeMap<PathBuf, Seen>;

#[derive(Clone, Copy)]
struct Seen {
    /// Inode, size and change time, if those can be relied on to show the next change.
    stamp: Option<(u64, u64, i64, i64)>,
    digest: u64,
}

/// Leaves out `.git` and what ignore files name.
pub(crate) struct FileSnapshots {
    root: PathBuf,
    last: Arc<Files>,
}

impl FileSnapshots {
    pub(crate) fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), last: Arc::default() }
    }

    /// Gives the snapshot before this one.
    async fn advance(&mut self) -> Option<Arc<Files>> {
        let (root, last) = (self.root.clone(), self.last.clone());
        let now = tokio::task::spawn_blocking(move || scan(&root, &last)).await.ok()?;
        Some(std::mem::replace(&mut self.last, Arc::new(now)))
    }
}

#[async_trait]
impl Snapshots for FileSnapshots {
    async fn step_started(&mut self) {
        self.advance().await;
    }

    async fn step_finished(&mut self) -> Option<Vec<String>> {
        let (before, after) = (self.advance().await?, &self.last);
        let digest = |files: &Files, path| files.get::<PathBuf>(path).map(|seen| seen.digest);
        let paths: BTreeSet<&PathBuf> = before.keys().chain(after.keys()).collect();
        let changed = paths.into_iter().filter(|path| digest(&before, path) != digest(after, path));
        Some(
            changed
                .filter_map(|path| Some(path.strip_prefix(&self.root).ok()?.display().to_string()))
                .collect(),
        )
    }
}

fn scan(root: &Path, last: &Files) -> Files {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    let files = walk.build().flatten().filter_map(|entry| {
        let metadata = entry.metadata().ok().filter(|metadata| !metadata.is_dir())?;
        let stamp = (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec());
        let seen = last
            .get(entry.path())
            .copied()
            .filter(|seen| seen.stamp == Some(stamp))
            .unwrap_or_else(|| {
                let settled =
                    metadata.ctime().saturating_add(SETTLING_SECONDS) < (now_ms() / 1000) as i64;
                Seen { stamp: settled.then_some(stamp), digest: digest(entry.path(), &metadata) }
            });
        Some((entry.into_path(), seen))
    });
    files.collect()
}

fn digest(path: &Path, metadata: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    metadata.mode().hash(&mut hasher);
    if metadata.is_file() && metadata.len() <= MAX_READ_BYTES {
        fs::read(path).ok().hash(&mut hasher);
    } else {
        (fs::read_link(path).ok(), metadata.len(), metadata.modified().ok()).hash(&mut hasher);
    }
    hasher.finish()
}
