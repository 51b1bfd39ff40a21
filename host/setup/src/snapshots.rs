//! Finds the files that a step changed, by comparing the workspace before and after it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tenter_agent::Snapshots;
use tenter_disk::Stamp;
use tenter_engine::async_trait;

/// A file larger than this is not read, and is compared by its size and modification time.
const MAX_READ_BYTES: u64 = 8 << 20;
/// File times are coarse, so a file that changed this recently could change again and keep them.
const SETTLING_TIME: Duration = Duration::from_secs(3);

type Snapshot = BTreeMap<PathBuf, FileState>;

#[derive(Clone, Copy)]
struct FileState {
    /// While this stays the same, the file need not be read again. It is `None` for a file that
    /// changed within [`SETTLING_TIME`].
    stamp: Option<Stamp>,
    digest: u64,
}

/// Tells a session which files of its workspace each step changed.
///
/// It leaves out `.git`, and whatever `.gitignore` and `.ignore` files name.
pub struct FileSnapshots {
    root: PathBuf,
    latest: Arc<Snapshot>,
}

impl FileSnapshots {
    /// Watches the files under the folder `root`.
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), latest: Arc::default() }
    }

    /// Takes a new snapshot, and returns the one that it replaces.
    async fn take_snapshot(&mut self) -> Option<Arc<Snapshot>> {
        let (root, previous) = (self.root.clone(), self.latest.clone());
        let snapshot = tokio::task::spawn_blocking(move || scan(&root, &previous)).await.ok()?;
        Some(mem::replace(&mut self.latest, Arc::new(snapshot)))
    }
}

#[async_trait]
impl Snapshots for FileSnapshots {
    async fn step_started(&mut self) {
        self.take_snapshot().await;
    }

    async fn step_finished(&mut self) -> Option<Vec<String>> {
        let before = self.take_snapshot().await?;
        let after = &self.latest;
        let paths: BTreeSet<&PathBuf> = before.keys().chain(after.keys()).collect();
        let mut changed = Vec::new();
        for path in paths {
            let old = before.get(path).map(|file| file.digest);
            let new = after.get(path).map(|file| file.digest);
            if old != new {
                changed.push(path.strip_prefix(&self.root).unwrap_or(path).display().to_string());
            }
        }
        Some(changed)
    }
}

fn scan(root: &Path, previous: &Snapshot) -> Snapshot {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    let mut snapshot = Snapshot::new();
    for entry in walk.build().flatten() {
        let Ok(metadata) = entry.metadata() else { continue };
        if metadata.is_dir() {
            continue;
        }
        let stamp = Stamp::of(&metadata);
        let state = match previous.get(entry.path()) {
            Some(unchanged) if unchanged.stamp == Some(stamp) => *unchanged,
            _ => FileState {
                stamp: (stamp.age(SystemTime::now()) >= SETTLING_TIME).then_some(stamp),
                digest: digest(entry.path(), &metadata),
            },
        };
        snapshot.insert(entry.into_path(), state);
    }
    snapshot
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
