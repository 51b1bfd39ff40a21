//! Patterns for `read`, `write` and `private`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use tenter_core::ResolvedPath;

use crate::rule::{Flaw, Reading};
use crate::{Files, Places};

const MAX_PARTS: usize = 64;
const MAX_BRACES: usize = 16;

#[derive(Debug)]
pub(crate) struct PathPattern {
    /// The workspace, home or root folder, and the parts of the pattern up to the first with a wildcard.
    pub(crate) base: PathBuf,
    /// Where that leads, if it passes a symlink.
    pub(crate) real_base: Option<PathBuf>,
    /// The parts after it.
    pub(crate) parts: Vec<String>,
    tail: Tail,
    reading: Reading,
}

/// Matches what is left of a path under the base. The usual cases need no glob to be compiled.
#[derive(Debug)]
enum Tail {
    Nothing,
    Anything,
    /// `**/NAME`
    EndsIn(PathBuf),
    /// `**/NAME/**`
    Passes(PathBuf),
    Globs(GlobSet),
}

impl PathPattern {
    pub(crate) fn parse(
        text: &str,
        reading: Reading,
        places: &Places,
        files: &dyn Files,
    ) -> Result<Self, Flaw> {
        let (mut base, rest) = match text.split_at_checked(1) {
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
        check_shape(text, &parts)?;
        if text.ends_with('/') && parts.last() != Some(&"**") {
            parts.push("**");
        }
        base.extend(parts.drain(..parts.iter().take_while(|part| is_literal(part)).count()));
        Ok(Self {
            real_base: files.resolve(&base).filter(|real| *real != base),
            base,
            tail: Tail::new(&parts, reading)?,
            parts: parts.into_iter().map(str::to_owned).collect(),
            reading,
        })
    }

    pub(crate) fn matches(&self, path: &ResolvedPath) -> bool {
        match self.reading {
            Reading::Literal => path
                .resolved
                .strip_prefix(&self.base)
                .is_ok_and(|rest| self.tail.matches(rest, self.reading)),
            Reading::Wary => [&self.base].into_iter().chain(&self.real_base).any(|base| {
                spellings(path)
                    .filter_map(|path| beneath(path, base))
                    .any(|rest| self.tail.matches(rest, self.reading))
            }),
        }
    }

    /// Whether it matches all that `other` does, as far as that is plain to see.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let Ok(deeper) = other.base.strip_prefix(&self.base) else { return false };
        let theirs: Vec<&str> = deeper
            .iter()
            .filter_map(|part| part.to_str())
            .chain(other.parts.iter().map(String::as_str))
            .collect();
        // Entry `n` says whether the parts so far cover the first `n` of theirs.
        let mut covered: Vec<bool> = (0..=theirs.len()).map(|count| count == 0).collect();
        for part in &self.parts {
            let fits = |their: &str| {
                their == part
                    || their != "**"
                        && part.split_once('*').is_some_and(|(start, end)| {
                            is_literal(start)
                                && is_literal(end)
                                && their.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
                        })
            };
            covered = (0..=theirs.len())
                .map(|count| match part == "**" {
                    true => covered[..=count].contains(&true),
                    false => count > 0 && covered[count - 1] && fits(theirs[count - 1]),
                })
                .collect();
        }
        covered[theirs.len()]
    }
}

impl Tail {
    fn new(parts: &[&str], reading: Reading) -> Result<Self, Flaw> {
        Ok(match parts {
            [] => Self::Nothing,
            ["**"] => Self::Anything,
            ["**", name] if is_literal(name) => Self::EndsIn(name.into()),
            ["**", name, "**"] if is_literal(name) => Self::Passes(name.into()),
            _ => {
                let mut globs = GlobSet::builder();
                // `dir/**` covers `dir` too.
                for parts in [Some(parts), parts.strip_suffix(&["**"])].into_iter().flatten() {
                    let glob = GlobBuilder::new(&parts.join("/"))
                        .literal_separator(true)
                        .case_insensitive(reading == Reading::Wary)
                        .build();
                    globs.add(glob.map_err(not_a_glob)?);
                }
                Self::Globs(globs.build().map_err(not_a_glob)?)
            }
        })
    }

    fn matches(&self, rest: &Path, reading: Reading) -> bool {
        let is = |part: &OsStr, name: &Path| {
            part == name || reading == Reading::Wary && part.eq_ignore_ascii_case(name)
        };
        match self {
            Self::Nothing => rest.as_os_str().is_empty(),
            Self::Anything => true,
            Self::EndsIn(name) => rest.file_name().is_some_and(|last| is(last, name)),
            Self::Passes(name) => rest.iter().any(|part| is(part, name)),
            Self::Globs(globs) => globs.is_match(rest),
        }
    }
}

fn is_literal(part: &str) -> bool {
    !part.contains(['*', '?', '[', ']', '{', '}', '\\'])
}

fn check_shape(text: &str, parts: &[&str]) -> Result<(), Flaw> {
    let separates = |after: &str| {
        after.starts_with("**") || after.starts_with(|c: char| c.is_alphanumeric() || c == '.')
    };
    Err(if parts.contains(&"..") {
        Flaw::new(
            "can never match, since paths are resolved first",
            "outside the workspace, start with `/` or `~`",
        )
    } else if text.split('\\').skip(1).any(separates) {
        Flaw::new("has `\\` between folders", "write `/`")
    } else if text.starts_with(['"', '\'']) {
        Flaw::new("has quotes around its path", "remove them; spaces need none")
    } else if text.starts_with('$') {
        Flaw::new(
            "starts with a variable, and rules have none",
            "write the path out, or start with `~`",
        )
    } else if parts.len() > MAX_PARTS || text.matches('{').count() > MAX_BRACES {
        Flaw::new("is too intricate", "split it into several rules")
    } else {
        return Ok(());
    })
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
