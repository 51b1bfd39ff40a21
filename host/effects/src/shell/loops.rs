//! Loops. One over known words is unrolled, and one pass stands for any other.

use std::env;

use brush_parser::ast;

use super::folders::Folders;
use super::source::Source;
use super::{Analysis, Walked};

const MAX_PASSES: usize = 200;

impl Analysis<'_> {
    pub(super) fn for_each(
        &mut self,
        clause: &ast::ForClauseCommand,
        source: &Source,
        at: &Folders,
    ) -> Walked<Folders> {
        let (name, mut end) = (&clause.variable_name, Folders::default());
        for mut at in at.each() {
            let mut values = Vec::new();
            for value in clause.values.iter().flatten() {
                values.extend(self.words(value, source, &at)?);
            }
            let is_free = is_plain_variable(name) && !self.shell.variables.contains_key(name);
            if !is_free
                || values.is_empty()
                || values.len() > MAX_PASSES
                || values.iter().any(|value| !value.known)
            {
                self.unknown(
                    &format!("for {name}"),
                    "is followed only with a lower-case variable and up to 200 known words",
                )?;
                end = end.or(&self.repeated(&[&clause.body.list], source, &at)?);
                continue;
            }
            for value in values {
                self.shell.variables.insert(name.clone(), value.text);
                at =
                    self.list(&clause.body.list, source, &at)?.either().or(&self.shell.jumped_from);
            }
            self.shell.variables.remove(name);
            end = end.or(&at);
        }
        Ok(end)
    }

    /// Walks a loop's first pass, and its second if the first changes what that would meet.
    pub(super) fn repeated(
        &mut self,
        lists: &[&ast::CompoundList],
        source: &Source,
        at: &Folders,
    ) -> Walked<Folders> {
        let (changes, mut end) = (self.history.len(), at.clone());
        for _ in 0..2 {
            let before = self.history.len();
            for list in lists {
                end = self.list(list, source, &end)?.either().or(&end).or(&self.shell.jumped_from);
            }
            if end != *at || self.history.relinked_since(changes) {
                let body = lists.last().map(ToString::to_string).unwrap_or_default();
                self.unknown(&body, "is repeated, and may change what its paths mean")?;
                break;
            }
            if self.history.len() == before {
                break;
            }
        }
        Ok(end)
    }
}

/// One that means nothing to a shell, and that no program would inherit.
fn is_plain_variable(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && !["path", "cdpath", "fpath", "histchars", "auto_resume"].contains(&name)
        && env::var_os(name).is_none()
}
