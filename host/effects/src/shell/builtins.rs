//! What the shell does itself, and so needs no rule: `cd`, harmless settings, jumps and functions.

use std::path::Path;
use std::rc::Rc;

use brush_parser::ast::{self, SeparatorOperator};

use super::files::means_something_else_to_the_shell;
use super::folders::{After, Folders};
use super::history::{Route, Use};
use super::programs::are_harmless_options;
use super::source::Source;
use super::word::Word;
use super::{Analysis, Walked};
use crate::workspace::tidy;

pub(super) struct Function {
    name: String,
    definition: Rc<(ast::FunctionBody, Source)>,
    called: bool,
}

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

    pub(super) fn has_function(&self, name: &str) -> bool {
        self.shell.functions.iter().any(|function| function.name == name)
    }

    /// Takes a top-level item as a function's definition, if it is one and nothing else.
    pub(super) fn define(&mut self, item: &ast::CompoundListItem, source: &Source) -> bool {
        let ast::CompoundListItem(chain, SeparatorOperator::Sequence) = item else { return false };
        let ([ast::Command::Function(function)], []) =
            (&chain.first.seq[..], &chain.additional[..])
        else {
            return false;
        };
        let name = function.fname.value.clone();
        // Bash calls `command_not_found_handle` by itself.
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && name != "command_not_found_handle";
        if is_plain {
            let definition = Rc::new((function.body.clone(), source.clone()));
            self.shell.functions.push(Function { name, definition, called: false });
        }
        is_plain
    }

    fn call(&mut self, index: usize, arguments: &[Word], at: &Folders) -> Walked<After> {
        self.shell.functions[index].called = true;
        let (ast::FunctionBody(body, redirects), source) =
            &*self.shell.functions[index].definition.clone();
        let outer = self.shell.variables.clone();
        self.shell.variables.retain(|name, _| name.parse::<u8>().is_err());
        let known = arguments.iter().take_while(|word| word.known);
        self.shell.variables.extend(
            (1..=9).zip(known).map(|(number, word)| (number.to_string(), word.text.clone())),
        );
        let after = self.deeper(|this| this.redirected(body, redirects.as_ref(), source, at))?;
        self.shell.variables = outer;
        Ok(after.or(&After::staying(&self.shell.jumped_from)))
    }

    /// Something that was not followed may call them.
    pub(super) fn uncalled_functions(&mut self, at: &Folders) -> Walked {
        while let Some(index) = self.shell.functions.iter().position(|function| !function.called) {
            self.call(index, &[], at)?;
        }
        Ok(())
    }
}
