//! What the shell does itself, and so needs no rule: `cd`, harmless settings and jumps.

use std::path::Path;

use brush_parser::ast;

use super::files::means_something_else_to_the_shell;
use super::folders::{After, Folders};
use super::history::{Route, Use};
use super::programs::are_harmless_options;
use super::word::Word;
use super::{Analysis, Walked};
use crate::workspace::tidy;

impl Analysis<'_> {
    /// `None` if `words` are for a program.
    pub(super) fn builtin(&mut self, words: &[Word], at: &Folders) -> Walked<Option<After>> {
        let Some((name, arguments)) = words.split_first() else {
            return Ok(Some(After::staying(at)));
        };
        if let Some(index) =
            self.shell.functions.iter().rposition(|function| function.name == name.text)
        {
            return self.call(index, arguments, at).map(Some);
        }
        let texts = || arguments.iter().map(|word| &*word.text);
        match &*name.text {
            "cd" => return self.change_folder(arguments, at).map(Some),
            "break" | "continue" | "return" => {
                self.shell.jumped_from = at.clone().or(&self.shell.jumped_from)
            }
            "exit" => {}
            "set" if !arguments.is_empty() && are_harmless_options(texts()) => {}
            "export" if !arguments.is_empty() && texts().all(|word| word.contains('=')) => {
                texts().try_for_each(|assignment| self.assign(assignment))?;
            }
            _ => return Ok(None),
        }
        Ok(Some(After::staying(at)))
    }

    pub(super) fn surely_exits(&self, pipeline: &ast::Pipeline) -> bool {
        let [ast::Command::Simple(_)] = &pipeline.seq[..] else { return false };
        let text = pipeline.to_string();
        let is_exit = text == "exit"
            || text.strip_prefix("exit ").is_some_and(|code| code.parse::<u8>().is_ok());
        is_exit && !self.has_function("exit")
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
        self.rely_on(Use::Operand(Route::new(at.here().join(target))), target)?;
        // Bash tries the tidied path first, and the path as the kernel reads it second.
        let logical = tidy(&at.here().join(target));
        let physical = self.workspace.resolve_in(at.here(), Path::new(target))?;
        let mut success = Folders {
            candidates: Vec::new(),
            lost: at.lost || means_something_else_to_the_shell(&physical),
        };
        if self.workspace.resolve_in(&logical, Path::new(""))?.resolved != physical.resolved {
            success = success.or(&Folders::only(physical.resolved));
        }
        Ok(After { success: success.or(&Folders::only(logical)), failure: at.clone() })
    }
}
