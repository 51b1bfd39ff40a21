//! Programs whose first word is a script of their own: `sed`, `awk` and `jq`.

use std::iter::Peekable;
use std::str::Chars;

use super::options::{Parsed, Role, Value};
use super::table::Operands;
use super::{Access, Act, each, known};

pub(super) fn acts<'a>(language: Operands, parsed: &Parsed<'a>) -> Vec<Act<'a>> {
    let mut parts: Vec<Value<'a>> = parsed.values(Role::Pattern).collect();
    let mut files = &parsed.operands[..];
    if let ([first, rest @ ..], [], false) = (files, &parts[..], parsed.has(Role::PatternFile)) {
        parts.push(Value { text: &first.text, known: first.known });
        files = rest;
    }
    let script = parts.iter().map(|part| part.text).collect::<Vec<_>>().join("\n");
    let has = |words: &[&str]| words.iter().any(|word| script.contains(word));
    let found = match language {
        _ if parts.iter().any(|part| !part.known) => None,
        Operands::Sed => Sed(script.chars().peekable()).acts(),
        Operands::Awk => {
            let redirects = script
                .split_once("print")
                .is_some_and(|(_, rest)| rest.replace("||", "").contains(['>', '|']));
            (!redirects && !has(&["system", "getline", "ARGV", "SYMTAB", "ENVIRON", "@", "\\\n"]))
                .then(Vec::new)
        }
        _ => {
            let mut names =
                script.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.');
            (!names.any(|name| {
                matches!(name.split('.').next(), Some("import" | "include" | "env" | "ENV"))
            }))
            .then(Vec::new)
        }
    };
    let unfollowed = || {
        vec![Act::Unknown(
            "has a script that may run programs, open files or read the environment".into(),
        )]
    };
    let mut acts = found.unwrap_or_else(unfollowed);
    acts.extend(each(known(files), &Access::Read));
    if let Some(suffix) = parsed.values(Role::InPlace).last() {
        if suffix.text.contains(['*', '/']) {
            acts.extend(unfollowed());
        }
        acts.extend(each(known(files), &Access::Replace));
        let backups = known(files)
            .filter(|_| !suffix.text.is_empty())
            .map(|file| format!("{file}{}", suffix.text));
        acts.extend(backups.flat_map(|backup| {
            [Act::Path(Access::Write, backup.clone()), Act::Path(Access::Replace, backup)]
        }));
    }
    acts
}

/// Reads as much of GNU sed's language as scripts commonly use. `None` is for anything else.
struct Sed<'a>(Peekable<Chars<'a>>);

impl Sed<'_> {
    fn acts(mut self) -> Option<Vec<Act<'static>>> {
        let mut acts = Vec::new();
        while let Some(command) = self.0.next() {
            match command {
                '/' => {
                    self.part('/', true)?;
                    self.take_while(|c| matches!(c, 'I' | 'M'));
                }
                's' | 'y' => {
                    let delimiter = self
                        .0
                        .next()
                        .filter(|c| c.is_ascii_punctuation() && !"\\[]".contains(*c))?;
                    self.part(delimiter, command == 's')?;
                    self.part(delimiter, false)?;
                    self.take_while(|c| c.is_ascii_digit() || "gpiImM \t".contains(c));
                }
                'r' | 'R' | 'w' | 'W' => {
                    let access =
                        if matches!(command, 'r' | 'R') { Access::Read } else { Access::Write };
                    acts.push(Act::Path(
                        access,
                        self.take_while(|c| c != '\n').trim_start_matches([' ', '\t']).to_owned(),
                    ));
                }
                'a' | 'i' | 'c' => self.part('\n', false).unwrap_or_default(),
                '#' => drop(self.take_while(|c| c != '\n')),
                'b' | 't' | 'T' | ':' => {
                    self.take_while(|c| c == ' ');
                    self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
                    self.0.peek().is_none_or(|c| ";\n".contains(*c)).then_some(())?;
                }
                _ if command.is_ascii_digit()
                    || " \t\n;$,~+!{}=pPdDnNgGhHxlqQzF".contains(command) => {}
                _ => return None,
            }
        }
        Some(acts)
    }

    /// Skips past the next `delimiter` that is not escaped.
    fn part(&mut self, delimiter: char, is_regex: bool) -> Option<()> {
        loop {
            match self.0.next()? {
                c if c == delimiter => return Some(()),
                '\\' => drop(self.0.next()),
                // Versions of sed differ on what ends inside brackets.
                '[' if is_regex => {
                    let rest: String = self.0.clone().take(256).collect();
                    let first = if rest.starts_with('^') { 2 } else { 1 };
                    let class = rest.get(first..)?.find(']').map(|end| &rest[..first + end])?;
                    let is_named = class.contains('[') && rest[class.len()..].starts_with("]]");
                    (!class.contains(delimiter) && (is_named || !class.contains('[')))
                        .then_some(())?;
                }
                _ => {}
            }
        }
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.0.next_if(|c| wanted(*c))).collect()
    }
}
