//! One simple command: its assignments, redirects and words.

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, IoRedirect};

use super::folders::{After, Folders};
use super::programs::{is_harmless_assignment, is_shell};
use super::source::Source;
use super::word::Word;
use super::{Analysis, Walked};

impl Analysis<'_> {
    /// `at` is one folder.
    pub(super) fn simple_command(
        &mut self,
        command: &ast::SimpleCommand,
        source: &Source,
        at: &Folders,
    ) -> Walked<After> {
        let before = || command.prefix.iter().flat_map(|prefix| &prefix.0);
        let after = || command.suffix.iter().flat_map(|suffix| &suffix.0);

        // Bash expands the words first, then opens the files, then assigns.
        let mut words = Vec::new();
        let echoes = command.word_or_name.as_ref().is_some_and(|name| name.value == "echo")
            && !self.has_function("echo");
        for item in before().filter(|item| !matches!(item, Item::AssignmentWord(..))) {
            words.extend(self.item(item, source, at)?);
        }
        if let Some(program) = &command.word_or_name {
            words.extend(self.words(program, source, at)?);
        }
        for item in after() {
            words.extend(match item {
                Item::Word(word) if echoes && only_tells_status(&word.value) => vec![Word {
                    text: word.value.trim_matches('"').into(),
                    known: true,
                    span: None,
                }],
                _ => self.item(item, source, at)?,
            });
        }
        // The parser takes the `--` of `time -- ls` for the program.
        if words.first().is_some_and(|word| word.text == "--") {
            self.unknown(&words.remove(0).text, "is no program")?;
        }
        let mut redirected = false;
        for item in before().chain(after()) {
            let Item::IoRedirect(redirect) = item else { continue };
            self.redirect(redirect, source, at)?;
            redirected = true;
            if words.iter().take(3).any(|word| is_shell(&word.text)) {
                self.script_on_stdin(redirect, source, at)?;
            }
        }
        let names_a_descriptor = |word: &&Word| {
            word.text.len() > 2
                && word.text.starts_with('{')
                && word.text.ends_with('}')
                && !word.text.contains([' ', '"', ':'])
        };
        if let Some(word) = words.iter().find(names_a_descriptor).filter(|_| redirected) {
            self.unknown(&word.text, "sets a variable if a redirect follows it")?;
        }
        for item in before() {
            if let Item::AssignmentWord(_, word) = item {
                let assignment = self.word(word, source, at)?;
                self.assign(&assignment.text)?;
            }
        }

        let after = match self.builtin(&words, at)? {
            Some(after) => after,
            None => self.run(&words, at).map(|()| After::staying(at))?,
        };
        // If a redirect fails, the command does not run.
        Ok(if redirected { After { failure: after.failure.or(at), ..after } } else { after })
    }

    fn item(&mut self, item: &Item, source: &Source, at: &Folders) -> Walked<Vec<Word>> {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => self.words(word, source, at),
            Item::IoRedirect(_) => Ok(Vec::new()),
            Item::ProcessSubstitution(_, subshell) => {
                self.process_substitution(subshell, source, at)?;
                Ok(vec![Word { text: item.to_string(), known: false, span: None }])
            }
        }
    }

    /// Takes `NAME=VALUE`.
    pub(super) fn assign(&mut self, assignment: &str) -> Walked {
        if is_harmless_assignment(assignment) {
            return Ok(());
        }
        self.unknown(assignment, "sets a variable, which can change what a program does")
    }

    /// Lists the commands that a shell may be reading from its input, so that a deny rule finds them.
    fn script_on_stdin(&mut self, redirect: &IoRedirect, source: &Source, at: &Folders) -> Walked {
        let text = match redirect {
            IoRedirect::HereDocument(_, document) => document.doc.value.clone(),
            IoRedirect::HereString(_, word) => self.word(word, source, at)?.text,
            _ => return Ok(()),
        };
        self.new_shell(&text, None, false, at)
    }
}

/// Such as `"exit: $?"`. To print a number is harmless whatever the number is.
fn only_tells_status(word: &str) -> bool {
    let rest = word.replace("$?", "").replace("${PIPESTATUS[0]}", "");
    let inside = rest.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(&rest);
    rest.len() < word.len()
        && inside.chars().all(|c| c.is_ascii_alphanumeric() || " :=-_.".contains(c))
}
