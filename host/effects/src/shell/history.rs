//! Paths are resolved before the line runs. This finds those that the line itself may re-point.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use globset::GlobMatcher;

use super::{Analysis, Walked};
use crate::workspace::follow_symlinks;

/// Something that a command does to the names in the file system.
pub(super) enum Change {
    /// A file or folder appears here.
    Created(PathBuf),
    /// This goes, with any symlinks in it.
    Removed(PathBuf),
    /// Whatever appears here may be, or hold, a symlink.
    Placed(PathBuf),
    /// Symlinks may appear anywhere, as when an archive is unpacked.
    Anywhere,
}

/// Something that an effect was worked out from.
pub(super) enum Use {
    /// Where a path leads.
    Path(Route),
    /// The same for a word that may be no path at all.
    Operand(Route),
    /// Where the entries of a folder lead.
    Tree(PathBuf),
    /// Which entries a folder has, at any depth.
    Shape(PathBuf),
    /// Which of a folder's own entries match a glob.
    Listing(PathBuf, GlobMatcher),
}

/// An absolute path, and the entries that it passes through with whether each is a symlink.
pub(super) struct Route(PathBuf, OnceCell<Vec<(PathBuf, bool)>>);

impl Route {
    pub(super) fn new(path: PathBuf) -> Self {
        Self(path, OnceCell::new())
    }

    fn passes(&self, place: &Path, only_links: bool) -> bool {
        let entries = self.1.get_or_init(|| {
            let mut entries = Vec::new();
            let _ = follow_symlinks(PathBuf::new(), &self.0, |entry, is_link| {
                entries.push((entry.to_owned(), is_link))
            });
            entries
        });
        entries.iter().any(|(entry, is_link)| (*is_link || !only_links) && entry.starts_with(place))
    }
}

impl Change {
    fn upsets(&self, used: &Use) -> bool {
        let (Self::Created(place) | Self::Removed(place) | Self::Placed(place)) = self else {
            return !matches!(used, Use::Operand(_));
        };
        match (self, used) {
            (Self::Created(_), Use::Path(_) | Use::Operand(_)) => false,
            (_, Use::Path(route) | Use::Operand(route)) => {
                route.passes(place, matches!(self, Self::Removed(_)))
            }
            (Self::Placed(_), Use::Tree(top) | Use::Shape(top)) => place.starts_with(top),
            (Self::Created(_), Use::Shape(top)) => place.starts_with(top) && place != top,
            (_, Use::Tree(_) | Use::Shape(_)) => false,
            (_, Use::Listing(folder, glob)) => {
                match place.strip_prefix(folder).map(|below| below.iter().next()) {
                    Ok(Some(name)) => glob.is_match(name),
                    _ => !matches!(self, Self::Created(_)) && folder.starts_with(place),
                }
            }
        }
    }
}

#[derive(Default)]
pub(super) struct History {
    /// Each with the command that makes it.
    changes: Vec<(Change, String)>,
    /// Uses by commands that may still be running, each with its spelling.
    live: Vec<(Use, String)>,
    /// How many pipes and background jobs the walk is inside.
    overlaps: usize,
    /// A job is in the background, so nothing that is live is known to end.
    has_jobs: bool,
    /// An ignore file has been written, so what a program leaves out is not known.
    pub(super) ignores_changed: bool,
}

impl History {
    pub(super) fn len(&self) -> usize {
        self.changes.len()
    }

    /// Whether a change after the first `count` could upset something that came before it.
    pub(super) fn relinked_since(&self, count: usize) -> bool {
        self.changes[count..]
            .iter()
            .any(|(change, _)| matches!(change, Change::Placed(_) | Change::Anywhere))
    }

    /// Whether something may have come or gone at `path` or beneath it.
    pub(super) fn touches(&self, path: &Path) -> bool {
        self.changes.iter().any(|(change, _)| match change {
            Change::Created(place) => place.starts_with(path),
            Change::Removed(place) | Change::Placed(place) => path.starts_with(place),
            Change::Anywhere => true,
        })
    }
}

const APART: &str = "which can change where it leads; run them apart";

impl Analysis<'_> {
    /// Adds an `unknown` if what `text` was worked out from may not hold when it runs.
    pub(super) fn rely_on(&mut self, used: Use, text: &str) -> Walked {
        self.spend(1 + self.history.changes.len() / 16)?;
        if let Some((_, by)) = self.history.changes.iter().find(|(change, _)| change.upsets(&used))
        {
            self.unknown(text, &format!("follows `{by}`, {APART}"))?;
        }
        if self.history.overlaps > 0 {
            self.history.live.push((used, text.to_owned()));
        }
        Ok(())
    }

    /// Notes what the command `by` changes. Its own uses are the live ones after the first `others`.
    pub(super) fn record(&mut self, changes: Vec<Change>, by: &str, others: usize) -> Walked {
        for change in changes {
            self.spend(1 + others / 16)?;
            if let Some((_, text)) =
                self.history.live[..others].iter().find(|(used, _)| change.upsets(used))
            {
                self.unknown(&text.clone(), &format!("runs beside `{by}`, {APART}"))?;
            }
            self.history.changes.push((change, by.to_owned()));
        }
        Ok(())
    }

    pub(super) fn live_uses(&self) -> usize {
        self.history.live.len()
    }

    /// Walks commands that run at the same time, and that outlive the walk if in the `background`.
    pub(super) fn overlapping<T>(
        &mut self,
        background: bool,
        walk: impl FnOnce(&mut Self) -> Walked<T>,
    ) -> Walked<T> {
        let before = self.live_uses();
        self.history.overlaps += 1;
        self.history.has_jobs |= background;
        let walked = walk(self);
        self.history.overlaps -= 1;
        if self.history.overlaps == 0 && !self.history.has_jobs {
            self.history.live.truncate(before);
        }
        walked
    }
}
