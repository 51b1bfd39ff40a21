//! Splits a program's words into options and operands, as `getopt_long` would.

use super::table::Program;
use crate::shell::word::Word;

/// What an option means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Text that is no path.
    Value,
    Reads,
    Writes,
    /// Text, or `@` and a file that is read.
    Data,
    /// Text in which curl finds further files.
    Format,
    Url,
    /// What the first operand would otherwise be.
    Pattern,
    PatternFile,
    /// Globs for the names that a recursive program opens.
    Only,
    Except,
    ExceptFolder,
    /// Either of those, and it overrides ignore files.
    Glob,
    /// A kind of file, which is opened even if hidden.
    Kind,
    /// The folder that the operands go into.
    Target,
    /// A name, and then text.
    Named,
    /// A name, and then a file that is read.
    NamedFile,

    /// The last operand is not taken for a folder.
    NoTarget,
    /// It may or may not be.
    Either,
    Recursive,
    /// Recursive, and through symlinks.
    Follows,
    /// Hidden or ignored files are opened too.
    Unfiltered,
    NamesOnly,
    Symbolic,
    /// The files are replaced. A suffix for backups may be attached.
    InPlace,
    /// The server decides where else it connects.
    Redirects,
    /// A flag whose name starts like another option's.
    Plain,
    /// A flag, in a list of all that are followed.
    Flag,
    Unknown,
}

impl Role {
    fn takes_value(self) -> bool {
        use Role::*;
        matches!(
            self,
            Value
                | Reads
                | Writes
                | Data
                | Format
                | Url
                | Pattern
                | PatternFile
                | Only
                | Except
                | ExceptFolder
                | Glob
                | Kind
                | Target
                | Named
                | NamedFile
        )
    }
}

/// A word, or the part of one that follows an option's name.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub(super) text: &'a str,
    pub(super) known: bool,
}

#[derive(Default)]
pub(super) struct Parsed<'a> {
    options: Vec<(Role, Value<'a>)>,
    pub(super) operands: Vec<&'a Word>,
    /// Words that were taken for values, and that an option which is not listed would make operands.
    pub(super) doubtful: Vec<&'a str>,
    /// The first option that is not followed.
    pub(super) unfollowed: Option<String>,
}

impl<'a> Parsed<'a> {
    /// Options may follow operands if the program `permutes`.
    pub(super) fn new(program: &Program, words: &'a [Word], permutes: bool) -> Self {
        let (mut parsed, mut words, mut after_unlisted) = (Self::default(), words.iter(), false);
        while let Some(word) = words.next() {
            let text = word.text.as_str();
            // As in `head -100c FILE`, or `--unlisted -n FILE`.
            let is_doubtful = std::mem::take(&mut after_unlisted)
                || text.get(1..).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
            if text == "--" {
                break;
            }
            if text.len() < 2 || !text.starts_with('-') {
                parsed.operands.push(word);
                if permutes { continue } else { break }
            }
            let mut take = |name: &str, attached: Option<&'a str>| {
                let role = role(program, name);
                if matches!(role, Role::Named | Role::NamedFile) {
                    words.next();
                }
                after_unlisted =
                    role == Role::Plain && attached.is_none() && name.starts_with("--");
                let value = match attached {
                    None if role.takes_value() => {
                        words.next().map(|next| Value { text: &next.text, known: next.known })
                    }
                    _ => Some(Value { text: attached.unwrap_or_default(), known: word.known }),
                };
                if is_doubtful && attached.is_none() && role.takes_value() {
                    parsed.doubtful.extend(value.map(|value| value.text));
                }
                if role == Role::Unknown {
                    parsed.unfollowed.get_or_insert_with(|| name.to_owned());
                }
                parsed.options.extend(value.map(|value| (role, value)));
                role.takes_value() || role == Role::InPlace
            };
            if text.starts_with("--") {
                let (name, value) =
                    text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
                take(name, value);
                continue;
            }
            for (at, letter) in text.char_indices().skip(1) {
                if take(
                    &format!("-{letter}"),
                    Some(&text[at + letter.len_utf8()..]).filter(|rest| !rest.is_empty()),
                ) {
                    break;
                }
            }
        }
        parsed.operands.extend(words);
        parsed
    }

    pub(super) fn has(&self, role: Role) -> bool {
        self.values(role).next().is_some()
    }

    pub(super) fn values(&self, role: Role) -> impl Iterator<Item = Value<'a>> {
        self.options.iter().filter(move |(found, _)| *found == role).map(|(_, value)| *value)
    }

    /// The values that are known before the line runs.
    pub(super) fn texts(&self, role: Role) -> impl Iterator<Item = &'a str> {
        self.values(role).filter(|value| value.known).map(|value| value.text)
    }
}

fn role(program: &Program, name: &str) -> Role {
    let listed = || {
        program
            .options
            .iter()
            .flat_map(|(role, names)| names.split_ascii_whitespace().map(|name| (*role, name)))
    };
    let abbreviates =
        || name.starts_with("--") && listed().any(|(_, known)| known.starts_with(name));
    match listed().find(|(_, known)| *known == name) {
        Some((role, _)) => role,
        None if abbreviates() || program.options.iter().any(|(role, _)| *role == Role::Flag) => {
            Role::Unknown
        }
        None => Role::Plain,
    }
}
