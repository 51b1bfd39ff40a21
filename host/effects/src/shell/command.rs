//! One simple command: its assignments, redirects and program.

use std::path::Path;

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item};
use tenter_core::{Command, Effect, ResolvedPath};

use super::folders::{After, Folders};
use super::programs::{self, Role};
use super::redirect::means_something_else_to_the_shell;
use super::source::Source;
use super::word::Word;
use super::{Analysis, Walked};
use crate::workspace::tidy;

impl Analysis<'_> {
    pub(super) fn simple_command(
        &mut self,
        command: &ast::SimpleCommand,
        source: &Source,
        at: &Folders,
    ) -> Walked<After> {
        let mut words = Vec::new();
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            match item {
                Item::AssignmentWord(assignment, word) => {
                    self.assignment(assignment, word, source, at)?
                }
                other => words.extend(self.item(other, source, at)?),
            }
        }
        if let Some(program) = &command.word_or_name {
            words.push(self.word(program, source, at)?);
        }
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            words.extend(self.item(item, source, at)?);
        }
        match words.split_first() {
            None => {}
            Some((program, arguments)) if program.text == "cd" => {
                return self.change_folder(arguments, at);
            }
            Some(_) => self.run(&words, at)?,
        }
        Ok(After::staying(at))
    }

    fn item(&mut self, item: &Item, source: &Source, at: &Folders) -> Walked<Option<Word>> {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => {
                self.word(word, source, at).map(Some)
            }
            Item::IoRedirect(redirect) => self.redirect(redirect, source, at).map(|()| None),
            Item::ProcessSubstitution(_, subshell) => {
                self.list(&subshell.list, source, at)?;
                Ok(Some(Word { text: item.to_string(), known: false, span: None }))
            }
        }
    }

    fn assignment(
        &mut self,
        assignment: &ast::Assignment,
        word: &ast::Word,
        source: &Source,
        at: &Folders,
    ) -> Walked {
        self.word(word, source, at)?;
        match &assignment.name {
            ast::AssignmentName::VariableName(name) if programs::is_harmless_variable(name) => {
                Ok(())
            }
            _ => self.unknown(&word.value, "sets a variable, which can change what a program does"),
        }
    }

    fn change_folder(&mut self, arguments: &[Word], at: &Folders) -> Walked<After> {
        let target = match arguments {
            [target] if target.known && !target.text.starts_with('-') => &target.text,
            _ => {
                let words: Vec<&str> = arguments.iter().map(|word| &*word.text).collect();
                self.unknown(
                    &format!("cd {}", words.join(" ")),
                    "is followed only with one literal folder",
                )?;
                return Ok(After::staying(&Folders { lost: true, ..at.clone() }));
            }
        };
        let mut success = Folders { candidates: Vec::new(), lost: at.lost };
        for folder in &at.candidates {
            // Bash tries the tidied path first, and the path as the kernel reads it second.
            let logical = tidy(&folder.join(target));
            let physical = self.workspace.resolve_in(folder, Path::new(target))?;
            success.lost |= means_something_else_to_the_shell(&physical);
            if self.workspace.resolve_in(&logical, Path::new(""))?.resolved != physical.resolved {
                success = success.or(&Folders::only(physical.resolved));
            }
            success = success.or(&Folders::only(logical));
        }
        Ok(After { success, failure: at.clone() })
    }

    fn run(&mut self, words: &[Word], at: &Folders) -> Walked {
        let argv: Vec<String> = words.iter().map(|word| word.text.clone()).collect();
        let role = programs::role(&argv);
        if let [shell, flag, script] = words
            && role == Role::Shell
            && !shell.text.contains('/')
            && flag.text == "-c"
            && script.known
            && !script.text.starts_with(['-', '+'])
        {
            if shell.text == "sh" && has_bash_only_syntax(&script.text) {
                self.unknown(&script.text, "means different things to sh and bash; use `bash -c`")?;
            }
            return self.script(&script.text, self.offset_inside_quotes(script), at);
        }

        let mut command = Command::new(argv, "");
        command.spans = words.iter().map(|word| word.span.clone()).collect();
        for folder in &at.candidates {
            let mut command = command.clone();
            command.cwd = self.workspace.resolve_in(folder, Path::new(""))?.shown;
            if role != Role::Prints {
                command.operands = self.operands(&words[1..], folder);
            }
            self.add(Effect::Execute(command))?;
        }

        let line = command.to_string();
        match role {
            Role::Prints => return Ok(()),
            Role::Shell | Role::Wrapper => {
                self.unknown(&line, "runs a command that is not followed; run it directly")?
            }
            Role::AltersShell => self.unknown(&line, "changes the shell that runs the rest")?,
            Role::Relinks | Role::Other => {}
        }
        self.check_paths_hold(&line, at)?;
        if role == Role::Relinks {
            self.relinked_by = command.argv.into_iter().next();
        }
        Ok(())
    }

    /// Each word that could be a path, and the value in `--file=PATH`, `-fPATH` and `@PATH`.
    fn operands(&self, arguments: &[Word], folder: &Path) -> Vec<ResolvedPath> {
        let known = arguments.iter().filter(|word| word.known).map(|word| word.text.as_str());
        known
            .flat_map(|word| {
                let value = word.split_once(['=', '@']).map(|(_, value)| value);
                let attached = word.strip_prefix('-').filter(|rest| !rest.starts_with('-'));
                [Some(word), value, attached.and_then(|rest| rest.get(1..))]
            })
            .flatten()
            .filter(|path| !path.is_empty())
            .filter_map(|path| self.workspace.resolve_in(folder, Path::new(path)).ok())
            .collect()
    }

    /// Where a quoted script's own text starts in the line, if it stands there letter for letter.
    fn offset_inside_quotes(&self, script: &Word) -> Option<usize> {
        let span = script.span.as_ref()?;
        (self.line.get(span.start + 1..span.end - 1)? == script.text).then_some(span.start + 1)
    }
}

/// `sh` may be dash, which reads these as something else: `a &>f b` is two commands there.
fn has_bash_only_syntax(script: &str) -> bool {
    ["&>", "$'", "$\"", "|&"].iter().any(|syntax| script.contains(syntax))
}
