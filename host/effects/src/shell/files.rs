//! From what a program does with a path to its `read` and `write` effects.

use std::path::Path;

use tenter_core::{Effect, ResolvedPath, Sweep};

use super::folders::Folders;
use super::history::{Change, Route, Use};
use super::programs::{Access, How, Transfer};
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

    /// `cp`, `mv` and `ln`.
    pub(super) fn transfer(
        &mut self,
        transfer: &Transfer<'_>,
        at: &Folders,
    ) -> Walked<Vec<Change>> {
        let Transfer { how, sources, target, into } = transfer;
        let found = self.find(target, true, at)?.resolved;
        let may_change = self.history.touches(&found);
        let is_folder = *into == Some(true) || sources.len() > 1 || found.is_dir();
        let mut changes = Vec::new();
        for source in sources {
            let name = source.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            let inside = format!(
                "{}/{}",
                target.trim_end_matches('/'),
                if name == ".." { "." } else { name }
            );
            let goes_inside =
                *into != Some(false) && (is_folder || may_change || target.ends_with('/'));
            // `ln -n` and `mv -T` replace a symlink to a folder.
            let goes_there =
                *into == Some(false) || *into != Some(true) && (!is_folder || may_change);
            let places = [goes_inside.then_some(&*inside), goes_there.then_some(*target)];

            let origin = self.take_from(how, source, at, &mut changes)?;
            for place in places.into_iter().flatten() {
                changes.push(self.put(how, origin.as_ref(), place, at)?);
            }
        }
        Ok(changes)
    }

    fn take_from(
        &mut self,
        how: &How,
        source: &str,
        at: &Folders,
        changes: &mut Vec<Change>,
    ) -> Walked<Option<ResolvedPath>> {
        let accesses = match how {
            How::Symlink => return Ok(None),
            How::Copy => vec![Access::Read],
            How::CopyTree(sweep) => vec![Access::ReadTree(sweep.clone())],
            // The new name reaches the same bytes.
            How::HardLink => vec![Access::Read, Access::Write],
            How::Move => vec![Access::Remove(Some(Sweep::default()))],
        };
        for access in &accesses {
            changes.extend(self.access(access, source, at)?);
        }
        let origin = self.find(source, !matches!(how, How::Move), at)?;
        if matches!(how, How::Move) {
            let read = self.tree(origin.clone(), &Sweep::default(), source)?;
            self.add_path(Effect::Read(read))?;
        }
        if matches!(how, How::Move | How::CopyTree(_)) {
            self.rely_on(Use::Shape(origin.resolved.clone()), source)?;
        }
        Ok(Some(origin))
    }

    fn put(
        &mut self,
        how: &How,
        origin: Option<&ResolvedPath>,
        place: &str,
        at: &Folders,
    ) -> Walked<Change> {
        let entry = self.find(place, false, at)?;
        let mut written = if matches!(how, How::Copy | How::CopyTree(_)) {
            self.find(place, true, at)?
        } else {
            entry.clone()
        };
        let origin = origin.map(|origin| &origin.resolved);
        if let (How::Move | How::CopyTree(_), Some(origin)) =
            (how, origin.filter(|origin| origin.is_dir()))
        {
            let mut sweep =
                if let How::CopyTree(sweep) = how { sweep.clone() } else { Sweep::default() };
            sweep.copy_of = Some(origin.clone());
            self.rely_on(Use::Tree(written.resolved.clone()), place)?;
            written = written.swept(sweep);
        }
        let reached = written.resolved.clone();
        if !(matches!(how, How::Copy) && place == "/dev/null") {
            self.add_path(Effect::Write(written))?;
        }
        let is_plain_file = origin.is_some_and(|origin| !origin.is_dir() && !origin.is_symlink());
        Ok(match how {
            How::Copy => Change::Created(reached),
            How::Move if is_plain_file && !entry.resolved.is_symlink() => Change::Created(reached),
            // With `cp -a`, a symlink replaces the entry and a file goes through it.
            How::CopyTree(_) if entry.resolved != reached => {
                self.add_path(Effect::Write(entry))?;
                Change::Anywhere
            }
            _ => Change::Placed(reached),
        })
    }

    fn find(&mut self, text: &str, follow: bool, at: &Folders) -> Walked<ResolvedPath> {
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

    fn tree(&mut self, path: ResolvedPath, sweep: &Sweep, text: &str) -> Walked<ResolvedPath> {
        if !path.resolved.is_dir() && !self.history.touches(&path.resolved) {
            return Ok(path);
        }
        let mut sweep = sweep.clone();
        if self.history.ignores_changed {
            (sweep.skips_hidden, sweep.skips_ignored) = (false, false);
        }
        // Following symlinks, it can meet one that is placed anywhere.
        self.rely_on(
            Use::Tree(if sweep.follows_links { "/".into() } else { path.resolved.clone() }),
            text,
        )?;
        Ok(path.swept(sweep))
    }

    fn add_path(&mut self, effect: Effect) -> Walked {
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
