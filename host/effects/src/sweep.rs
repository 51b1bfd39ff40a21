//! What a recursive program would find beneath a folder.

use std::path::Path;

use globset::{Glob, GlobSet};
use ignore::{DirEntry, WalkBuilder};
use tenter_core::ResolvedPath;

use crate::Workspace;

impl Workspace {
    /// Every existing path that the [`Sweep`](tenter_core::Sweep) of `top` reaches, but for `top` itself.
    pub fn beneath<'a>(&'a self, top: &'a ResolvedPath) -> impl Iterator<Item = ResolvedPath> + 'a {
        let sweep = &top.sweep;
        let start = sweep.copy_of.as_deref().unwrap_or(&top.resolved);
        let (only, except) = (globs(&sweep.only), globs(&sweep.except));
        let except_folders = globs(&sweep.except_folders);
        let takes_all = only.is_empty() && except.is_empty();

        let mut walk = WalkBuilder::new(start);
        walk.standard_filters(sweep.skips_git_ignored)
            .ignore(sweep.skips_ignored)
            .hidden(sweep.skips_hidden)
            .follow_links(sweep.follows_links);
        if sweep.skips_ignored {
            walk.add_custom_ignore_filename(".rgignore");
        }
        walk.filter_entry(move |entry| match is_folder(entry) {
            true => !except_folders.is_match(entry.file_name()),
            false => {
                !except.is_match(entry.file_name())
                    && (only.is_empty() || only.is_match(entry.file_name()))
            }
        });
        let is_walked = start.symlink_metadata().is_ok_and(|start| start.is_dir());
        let entries = is_walked.then(|| walk.build()).into_iter().flatten().flatten().skip(1);
        entries.filter(move |entry| takes_all || !is_folder(entry)).filter_map(move |entry| {
            let mut found = self.child(top, entry.path().strip_prefix(start).ok()?);
            // A copy is written through whatever symlinks its destination holds.
            if sweep.follows_links || sweep.copy_of.is_some() {
                let real = self.resolve_in(&found.resolved, Path::new("")).ok()?;
                (found.shown, found.resolved) = (real.shown, real.resolved);
            }
            Some(found)
        })
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// A list with a broken glob filters nothing.
fn globs(patterns: &[String]) -> GlobSet {
    let parsed: Result<Vec<Glob>, _> = patterns.iter().map(|pattern| Glob::new(pattern)).collect();
    parsed.and_then(GlobSet::new).unwrap_or_default()
}
