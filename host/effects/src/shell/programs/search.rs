//! `grep` and `rg`.

use tenter_core::Sweep;

use super::options::{Parsed, Role};
use super::{Access, Act, each, known};

pub(super) fn following() -> Sweep {
    let mut sweep = Sweep::default();
    sweep.follows_links = true;
    sweep
}

pub(super) fn acts<'a>(parsed: &Parsed<'a>, sweep: Option<Sweep>, ripgrep: bool) -> Vec<Act<'a>> {
    let has_pattern = [Role::Pattern, Role::PatternFile, Role::NamesOnly]
        .into_iter()
        .any(|role| parsed.has(role));
    let operands = parsed.operands.get(usize::from(!has_pattern)..).unwrap_or_default();
    let access = match sweep {
        _ if parsed.has(Role::NamesOnly) => Access::Names,
        _ if ripgrep => Access::ReadTree(ripgrep_filters(parsed, sweep.unwrap_or_default())),
        Some(sweep) => Access::ReadTree(grep_filters(parsed, sweep)),
        None => return each(known(operands), &Access::Read),
    };
    if operands.is_empty() { each(["."], &access) } else { each(known(operands), &access) }
}

/// Whether every program reads `glob` in the same way, as a pattern for a name.
pub(super) fn is_plain(glob: &str) -> bool {
    !glob.is_empty()
        && !glob.contains("**")
        && glob.chars().all(|c| c.is_ascii_alphanumeric() || "._-*".contains(c))
}

fn plain<'a>(globs: impl Iterator<Item = &'a str>) -> Vec<String> {
    globs.filter(|glob| is_plain(glob)).map(str::to_owned).collect()
}

/// A filter that is left out only makes the gate look at more files.
fn grep_filters(parsed: &Parsed<'_>, mut sweep: Sweep) -> Sweep {
    sweep.except_folders = plain(parsed.texts(Role::ExceptFolder));
    if !parsed.has(Role::Only) {
        sweep.except = plain(parsed.texts(Role::Except));
    } else if !parsed.has(Role::Except)
        && !parsed.has(Role::Reads)
        && parsed.values(Role::Only).all(|glob| is_plain(glob.text))
    {
        sweep.only = plain(parsed.texts(Role::Only));
    }
    sweep
}

fn ripgrep_filters(parsed: &Parsed<'_>, mut sweep: Sweep) -> Sweep {
    let wanted: Vec<&str> = parsed
        .values(Role::Glob)
        .map(|glob| glob.text)
        .filter(|glob| !glob.starts_with('!'))
        .collect();
    if wanted.is_empty() {
        sweep.except = plain(parsed.texts(Role::Glob).filter_map(|glob| glob.strip_prefix('!')));
        sweep.except_folders = sweep.except.clone();
        sweep.skips_ignored = !parsed.has(Role::Unfiltered);
        sweep.skips_git_ignored = sweep.skips_ignored;
        sweep.skips_hidden = sweep.skips_ignored && !parsed.has(Role::Kind);
    } else if !parsed.has(Role::Unfiltered) && wanted.iter().all(|glob| is_plain(glob)) {
        sweep.only = plain(wanted.into_iter());
    }
    sweep
}
