//! Shell functions. One that is defined at the top level is walked wherever it is called.

use std::rc::Rc;

use brush_parser::ast::{self, SeparatorOperator};

use super::folders::{After, Folders};
use super::source::Source;
use super::word::Word;
use super::{Analysis, Walked};

pub(super) struct Function {
    pub(super) name: String,
    definition: Rc<(ast::FunctionBody, Source)>,
    called: bool,
}

impl Analysis<'_> {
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

    pub(super) fn call(&mut self, index: usize, arguments: &[Word], at: &Folders) -> Walked<After> {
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
