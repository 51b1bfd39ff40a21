//! The files that redirects open.

use brush_parser::ast::{
    self, IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect,
};

use super::folders::Folders;
use super::programs::Access;
use super::source::Source;
use super::{Analysis, Walked};

impl Analysis<'_> {
    pub(super) fn redirects(
        &mut self,
        list: Option<&ast::RedirectList>,
        source: &Source,
        at: &Folders,
    ) -> Walked {
        at.each().try_for_each(|at| {
            list.iter().flat_map(|list| &list.0).try_for_each(|one| self.redirect(one, source, &at))
        })
    }

    /// `at` is one folder.
    pub(super) fn redirect(
        &mut self,
        redirect: &IoRedirect,
        source: &Source,
        at: &Folders,
    ) -> Walked {
        let (target, accesses): (_, &[Access]) = match redirect {
            IoRedirect::HereDocument(_, document) if document.requires_expansion => {
                return self.expanded_text(&document.doc.value, at);
            }
            IoRedirect::HereDocument(..) | IoRedirect::File(_, _, Target::Fd(_)) => return Ok(()),
            IoRedirect::HereString(_, word) => return self.word(word, source, at).map(drop),
            IoRedirect::File(_, _, Target::ProcessSubstitution(_, subshell)) => {
                return self
                    .overlapping(true, |this| this.list(&subshell.list, source, at))
                    .map(drop);
            }
            IoRedirect::OutputAndError(word, _) => (word, &[Access::Write]),
            IoRedirect::File(fd, kind, Target::Filename(word) | Target::Duplicate(word)) => {
                let accesses: &[Access] = match kind {
                    // Once on another descriptor, the file can be reopened as `/dev/stdout`.
                    Kind::Read if fd.is_some_and(|fd| fd != 0) => &[Access::Read, Access::Write],
                    Kind::ReadAndWrite => &[Access::Read, Access::Write],
                    Kind::Read | Kind::DuplicateInput => &[Access::Read],
                    Kind::Write | Kind::Append | Kind::Clobber | Kind::DuplicateOutput => {
                        &[Access::Write]
                    }
                };
                (word, accesses)
            }
        };
        let mut targets = self.words(target, source, at)?;
        // Only bash expands a glob here.
        if self.shell.posix {
            targets.push(self.word(target, source, at)?);
        }
        for target in targets.iter().filter(|target| target.known) {
            if matches!(redirect, IoRedirect::File(_, _, Target::Duplicate(_))) {
                match target.text.strip_suffix('-').unwrap_or(&target.text) {
                    "0" => {
                        return self
                            .unknown(&redirect.to_string(), "turns the input into an output");
                    }
                    descriptor if descriptor.bytes().all(|byte| byte.is_ascii_digit()) => continue,
                    // Bash expands such a word a second time.
                    name if name
                        .contains(['$', '`', '*', '?', '[', '{', '~', '\\', '"', '\'', '(']) =>
                    {
                        self.unknown(&redirect.to_string(), "is expanded twice; use `&>`")?;
                    }
                    _ => {}
                }
            }
            let (others, mut changes) = (self.live_uses(), Vec::new());
            for access in accesses {
                changes.extend(self.access(access, &target.text, at)?);
            }
            self.record(changes, &format!("> {}", target.text), others)?;
        }
        Ok(())
    }
}
