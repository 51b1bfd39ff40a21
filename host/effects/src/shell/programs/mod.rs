//! What a program does with its words. Nothing here looks at the file system.

mod find;
mod git;
mod options;
mod scripts;
mod search;
mod table;
mod wrappers;

use tenter_core::Sweep;

use self::options::{Parsed, Role};
use self::table::Operands;
pub(super) use self::wrappers::{are_harmless_options, is_harmless_assignment};
use super::word::Word;

/// One thing that a program does.
pub(super) enum Act<'a> {
    /// It only starts what follows, and is not an effect itself.
    NeedsNoRule,
    /// It may read or write any of its words.
    Opaque,
    /// The same, but it changes none of them.
    OpaqueReader,
    /// It reads these trees if it runs outside a git repository.
    OutsideRepository(Vec<&'a str>),
    Unknown(String),
    Path(Access, String),
    Transfer(Transfer<'a>),
    /// It can put a symlink anywhere.
    Relinks,
    Assigns(&'a str),
    Connects(&'a str),
    Runs(&'a [Word]),
    Script {
        script: Word,
        posix: bool,
    },
}

#[derive(Clone)]
pub(super) enum Access {
    Read,
    ReadTree(Sweep),
    /// Only the names in a folder, or the one name in the folder around it.
    Names,
    Write,
    WriteTree(Sweep),
    /// The entry itself, and not where a symlink leads.
    Remove(Option<Sweep>),
    Replace,
}

pub(super) struct Transfer<'a> {
    pub(super) how: How,
    pub(super) sources: Vec<&'a str>,
    pub(super) target: &'a str,
    /// Whether the target is a folder to put them in, if an option says.
    pub(super) into: Option<bool>,
}

pub(super) enum How {
    Copy,
    /// With folders, and with symlinks as they are.
    CopyTree(Sweep),
    Move,
    HardLink,
    Symlink,
}

fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

pub(super) fn is_shell(program: &str) -> bool {
    base_name(program).ends_with("sh")
        && table::find(base_name(program)).is_some_and(|known| known.operands == Operands::Shell)
}

/// `words` starts with the program.
pub(super) fn acts(words: &[Word]) -> Vec<Act<'_>> {
    let [program, arguments @ ..] = words else { return Vec::new() };
    // Some file systems find a program in any letter case.
    let name = base_name(&program.text).to_ascii_lowercase();
    let Some(program) = table::find(&name) else { return vec![Act::Opaque] };
    let permutes = !wrappers::wraps(program.operands)
        && !matches!(program.operands, Operands::Awk | Operands::Formatted);
    let parsed = Parsed::new(&program, arguments, permutes);
    let mut acts = of_options(&parsed, program.operands);
    acts.extend(of_operands(program.operands, &parsed, &name, arguments));
    acts
}

fn of_options<'a>(parsed: &Parsed<'a>, kind: Operands) -> Vec<Act<'a>> {
    let mut acts = Vec::new();
    if let Some(option) = &parsed.unfollowed {
        acts.extend([
            Act::Opaque,
            Act::Unknown(format!("has the option `{option}`, which is not followed")),
        ]);
    }
    let read = [Role::Reads, Role::PatternFile, Role::NamedFile]
        .into_iter()
        .flat_map(|role| parsed.texts(role));
    acts.extend(each(
        read.chain(parsed.texts(Role::Data).filter_map(|data| data.strip_prefix('@'))),
        &Access::Read,
    ));
    let prints = |path: &str| path == "-" && matches!(kind, Operands::Urls | Operands::Downloaded);
    acts.extend(each(parsed.texts(Role::Writes).filter(|path| !prints(path)), &Access::Write));
    if matches!(kind, Operands::Read | Operands::Compared | Operands::ReadThenWritten) {
        acts.extend(each(parsed.doubtful.iter().copied(), &Access::Read));
    }
    acts
}

fn of_operands<'a>(
    kind: Operands,
    parsed: &Parsed<'a>,
    name: &str,
    arguments: &'a [Word],
) -> Vec<Act<'a>> {
    let mut acts = Vec::new();
    let operands = || known(&parsed.operands);
    let sweep = (parsed.has(Role::Recursive) || parsed.has(Role::Follows)).then(|| {
        let mut sweep = Sweep::default();
        sweep.follows_links = parsed.has(Role::Follows);
        sweep
    });
    // `%n` assigns to a variable.
    let assigns = |format: &str| {
        format.split('%').skip(1).any(|rest| {
            rest.trim_start_matches(|c: char| c.is_ascii_digit() || "#'-+ .*hjlLtz".contains(c))
                .starts_with('n')
        })
    };
    match kind {
        Operands::Tested if arguments.iter().any(|word| word.text == "-v") => {
            acts.push(alters_shell())
        }
        Operands::Formatted if operands().take(1).any(assigns) => acts.push(alters_shell()),
        Operands::Text | Operands::Tested | Operands::Formatted => {}
        Operands::Compared => acts.extend(each(operands(), &Access::ReadTree(search::following()))),
        Operands::Read => acts.extend(each(operands(), &Access::Read)),
        Operands::ReadThenWritten => {
            acts.extend(each(operands(), &Access::Read));
            acts.extend(each(
                known(parsed.operands.get(1..).unwrap_or_default()).filter(|path| *path != "-"),
                &Access::Write,
            ));
        }
        Operands::ListedHere if parsed.operands.is_empty() => {
            acts.extend(each(["."], &Access::Names))
        }
        Operands::Listed | Operands::ListedHere => acts.extend(each(operands(), &Access::Names)),
        // `mkdir -p a/../b` makes `a` too.
        Operands::Written
            if operands().any(|path| path.trim_start_matches(['.', '/']).contains("/..")) =>
        {
            acts.extend(each(operands(), &Access::Write));
            acts.push(Act::Unknown("has `..` inside a path; write it without".into()));
        }
        Operands::Written => acts.extend(each(operands(), &Access::Write)),
        Operands::Removed => acts.extend(each(operands(), &Access::Remove(sweep))),
        Operands::ModeThenWritten => {
            // In `chmod -x file`, the mode looks like an option.
            let is_mode = |word: &Word| {
                word.text.starts_with('-')
                    && !word.text.starts_with("--")
                    && !word.text.trim_matches(['-', 'R', 'v', 'c', 'f', 'h']).is_empty()
            };
            let skipped = usize::from(!arguments.iter().any(is_mode));
            let paths = known(parsed.operands.get(skipped..).unwrap_or_default());
            acts.extend(each(paths, &sweep.map_or(Access::Write, Access::WriteTree)));
        }
        Operands::Copied => acts.extend(transfer(sweep.map_or(How::Copy, How::CopyTree), parsed)),
        Operands::Moved => acts.extend(transfer(How::Move, parsed)),
        Operands::Linked if parsed.has(Role::Symbolic) => {
            acts.extend(transfer(How::Symlink, parsed))
        }
        Operands::Linked => acts.extend(transfer(How::HardLink, parsed)),
        Operands::Searched | Operands::Ripgrep => {
            acts.extend(search::acts(parsed, sweep, kind == Operands::Ripgrep))
        }
        Operands::Filtered | Operands::Sed | Operands::Awk => {
            acts.extend(scripts::acts(kind, parsed))
        }
        Operands::Find => acts.extend(find::acts(arguments)),
        Operands::Git => acts.extend(git::acts(arguments)),
        Operands::Dd => {
            acts.extend(each(
                operands().filter_map(|word| word.strip_prefix("if=")),
                &Access::Read,
            ));
            acts.extend(each(
                operands().filter_map(|word| word.strip_prefix("of=")),
                &Access::Write,
            ));
        }
        Operands::Urls | Operands::Downloaded => {
            acts.extend(download(parsed, kind == Operands::Downloaded))
        }
        Operands::Unpacked => acts.extend([Act::Opaque, Act::Relinks]),
        Operands::AltersShell => acts.extend([Act::Opaque, alters_shell()]),
        Operands::Shell => acts.extend(wrappers::shell(name, arguments)),
        kind => acts.extend(wrappers::acts(kind, parsed, arguments)),
    }
    acts
}

fn alters_shell() -> Act<'static> {
    Act::Unknown("changes the shell that runs the rest".into())
}

fn known<'a>(words: &[&'a Word]) -> impl Iterator<Item = &'a str> {
    words.iter().filter(|word| word.known).map(|word| word.text.as_str())
}

/// For a program that reads, `-` is its input.
fn each<'a, 'b>(paths: impl IntoIterator<Item = &'a str>, access: &Access) -> Vec<Act<'b>> {
    let reads = matches!(access, Access::Read | Access::ReadTree(_));
    let paths = paths.into_iter().filter(|path| !(path.is_empty() || reads && *path == "-"));
    paths.map(|path| Act::Path(access.clone(), path.to_owned())).collect()
}

fn transfer<'a>(how: How, parsed: &Parsed<'a>) -> Vec<Act<'a>> {
    let mut sources = parsed.operands.clone();
    let (target, into) = match parsed.values(Role::Target).last() {
        Some(folder) => (folder.known.then_some(folder.text), Some(true)),
        None if sources.len() == 1 && matches!(how, How::Symlink | How::HardLink) => {
            (Some("."), Some(true))
        }
        None => (
            sources.pop().filter(|last| last.known).map(|last| &*last.text),
            parsed.has(Role::NoTarget).then_some(false),
        ),
    };
    let mut acts = Vec::new();
    if sources.iter().any(|source| !source.known) || target.is_none() && !sources.is_empty() {
        acts.extend([Act::Opaque, Act::Unknown("has a path that is not known".into())]);
    }
    let Some(target) = target else { return acts };
    let sources: Vec<&str> = known(&sources).collect();
    if parsed.has(Role::Either) {
        acts.push(Act::Transfer(Transfer {
            how: How::Symlink,
            sources: sources.clone(),
            target,
            into: Some(false),
        }));
    }
    acts.push(Act::Transfer(Transfer { how, sources, target, into }));
    acts
}

fn download<'a>(parsed: &Parsed<'a>, always_redirects: bool) -> Vec<Act<'a>> {
    let mut acts: Vec<Act<'a>> =
        known(&parsed.operands).chain(parsed.texts(Role::Url)).map(Act::Connects).collect();
    if always_redirects || parsed.has(Role::Redirects) {
        acts.push(Act::Unknown(
            "follows redirects to hosts that are not known; use `fetch`, or curl without `-L`"
                .into(),
        ));
    }
    let expands = parsed
        .texts(Role::Reads)
        .chain(parsed.texts(Role::Writes))
        .any(|path| path.contains(['{', '[', '#']));
    if expands
        || parsed
            .texts(Role::Format)
            .any(|format| format.starts_with('@') || format.contains("%output"))
    {
        acts.push(Act::Unknown("has curl work out the name of a file".into()));
    }
    acts
}
