//! From what a program does with a path to its `read` and `write` effects.

use std::path::Path;

use tenter_core::{Effect, ResolvedPath, Sweep};

use super::folders::Folders;
use super::history::{Change, Route, Use};
use super::programs::Access;
use super::{Analysis, Walked};

impl Analysis<'_> {
    /// Gives what the access changes, for the caller to record once its whole command is walked.
    pub(super) fn access(
        &mut self,
        access: &Access,
        text: &str,
        at: &Folders,
    ) -> Walked<Option<Change>> {
        match (access, text) {
            (
                Access::Read | Access::ReadTree(_) | Access::Names,
                "/dev/null" | "/dev/stdin" | "/dev/zero" | "/dev/urandom",
            )
            | (Access::Write, "/dev/null" | "/dev/stdout" | "/dev/stderr") => return Ok(None),
            _ => {}
        }
        let path = self.find(text, !matches!(access, Access::Remove(_) | Access::Replace), at)?;
        let place = path.resolved.clone();
        let (effect, change) = match access {
            Access::Read => (Effect::Read(path), None),
            Access::Names if place.is_dir() => (Effect::Read(path), None),
            Access::Names => {
                let folder = place.parent().unwrap_or(&place);
                (Effect::Read(self.workspace.resolve_in(folder, Path::new(""))?), None)
            }
            Access::ReadTree(sweep) => (Effect::Read(self.tree(path, sweep, text)?), None),
            Access::Write => {
                (Effect::Write(path), (!place.exists()).then_some(Change::Created(place)))
            }
            Access::WriteTree(sweep) => (Effect::Write(self.tree(path, sweep, text)?), None),
            Access::Remove(None) => (Effect::Write(path), Some(Change::Removed(place))),
            Access::Remove(Some(sweep)) => {
                (Effect::Write(self.tree(path, sweep, text)?), Some(Change::Removed(place)))
            }
            Access::Replace => {
                (Effect::Write(path), place.is_symlink().then_some(Change::Removed(place)))
            }
        };
        self.add_path(effect)?;
        Ok(change)
    }

    pub(super) fn find(&mut self, text: &str, follow: bool, at: &Folders) -> Walked<ResolvedPath> {
        let path = match follow {
            true => self.workspace.resolve_in(at.here(), Path::new(text))?,
            false => self.workspace.entry_in(at.here(), text)?,
        };
        if at.lost && !text.starts_with('/') {
            self.unknown(text, "is used in a folder that is not known")?;
        }
        if text != "/dev/null" && means_something_else_to_the_shell(&path) {
            self.unknown(text, "is a device, a socket or a view of the shell itself")?;
        }
        self.rely_on(Use::Path(Route::new(at.here().join(text))), text)?;
        Ok(path)
    }

    pub(super) fn tree(
        &mut self,
        path: ResolvedPath,
        sweep: &Sweep,
        text: &str,
    ) -> Walked<ResolvedPath> {
        if !path.resolved.is_dir() && !self.history.touches(&path.resolved) {
            return Ok(path);
        }
        let mut sweep = sweep.clone();
        if self.history.ignores_changed {
            (sweep.skips_hidden, sweep.skips_ignored, sweep.skips_git_ignored) =
                (false, false, false);
        }
        // Following symlinks, it can meet one that is placed anywhere.
        self.rely_on(
            Use::Tree(if sweep.follows_links { "/".into() } else { path.resolved.clone() }),
            text,
        )?;
        Ok(path.swept(sweep))
    }

    pub(super) fn add_path(&mut self, effect: Effect) -> Walked {
        if let Effect::Write(path) = &effect {
            self.history.ignores_changed |=
                ["ignore", "exclude", ".git"].iter().any(|end| path.shown.ends_with(end));
        }
        self.add(effect)
    }
}

/// `/dev/tcp/…` is a socket to bash, and `/proc/self` is a different process from here.
pub(super) fn means_something_else_to_the_shell(path: &ResolvedPath) -> bool {
    ["/dev", "/proc"]
        .iter()
        .any(|top| path.written.starts_with(top) || path.resolved.starts_with(top))
}
