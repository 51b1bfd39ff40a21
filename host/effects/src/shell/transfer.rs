//! The reads and writes of `cp`, `mv` and `ln`.

use tenter_core::{Effect, ResolvedPath, Sweep};

use super::folders::Folders;
use super::history::{Change, Use};
use super::programs::{Access, How, Transfer};
use super::{Analysis, Walked};

impl Analysis<'_> {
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
}
