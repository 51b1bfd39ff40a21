//! Patterns for `read`, `write` and `private`.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use tenter_core::ResolvedPath;

use crate::Places;
use crate::rule::{Flaw, Reading};

#[derive(Debug)]
pub(crate) struct PathPattern {
    /// The workspace, the home folder or `/`. It is kept out of the glob, since it may hold `*` or `[`.
    base: PathBuf,
    globs: GlobSet,
    reading: Reading,
}

impl PathPattern {
    pub(crate) fn parse(text: &str, reading: Reading, places: &Places) -> Result<Self, Flaw> {
        let (base, rest) = match text.split_at_checked(1) {
            Some(("/", rest)) => (PathBuf::from("/"), rest),
            Some(("~", rest)) if rest.is_empty() || rest.starts_with('/') => {
                let unknown =
                    || Flaw::new("starts with `~`, but the home folder is not known", "set `HOME`");
                (places.home.clone().ok_or_else(unknown)?, rest)
            }
            _ => (places.workspace.clone(), text),
        };
        let mut parts: Vec<&str> =
            rest.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if parts.contains(&"..") {
            return Err(Flaw::new(
                "can never match, since paths are resolved first",
                "outside the workspace, start with `/` or `~`",
            ));
        }
        if text.ends_with('/') && parts.last() != Some(&"**") {
            parts.push("**");
        }

        let mut globs = GlobSet::builder();
        // `dir/**` covers `dir` too.
        for parts in [Some(&parts[..]), parts.strip_suffix(&["**"])].into_iter().flatten() {
            let glob = GlobBuilder::new(&parts.join("/"))
                .literal_separator(true)
                .case_insensitive(reading == Reading::Wary)
                .build();
            globs.add(glob.map_err(not_a_glob)?);
        }
        Ok(Self { base, globs: globs.build().map_err(not_a_glob)?, reading })
    }

    pub(crate) fn matches(&self, path: &ResolvedPath) -> bool {
        match self.reading {
            Reading::Literal => {
                path.resolved.strip_prefix(&self.base).is_ok_and(|rest| self.globs.is_match(rest))
            }
            Reading::Wary => spellings(path)
                .filter_map(|path| beneath(path, &self.base))
                .any(|rest| self.globs.is_match(rest)),
        }
    }
}

fn not_a_glob(error: globset::Error) -> Flaw {
    Flaw::new(
        format!("is not a pattern: {}", error.kind()),
        "put `\\` before a character that is meant literally",
    )
}

/// The file that is reached, and the path as written if that differs.
pub(crate) fn spellings(path: &ResolvedPath) -> impl Iterator<Item = &Path> {
    [Some(&*path.resolved), (path.written != path.resolved).then_some(&*path.written)]
        .into_iter()
        .flatten()
}

/// What is left of `path` under `base`, in any letter case, as some file systems would have it.
pub(crate) fn beneath<'a>(path: &'a Path, base: &Path) -> Option<&'a Path> {
    let mut parts = path.components();
    let same = base.components().all(|wanted| {
        parts.next().is_some_and(|part| part.as_os_str().eq_ignore_ascii_case(wanted))
    });
    same.then_some(parts.as_path())
}
