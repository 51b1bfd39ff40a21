//! The files that redirects open.

use std::path::Path;

use brush_parser::ast::{
    self, IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect,
};
use tenter_core::{Effect, ResolvedPath};

use super::folders::Folders;
use super::source::Source;
use super::word::Word;
use super::{Analysis, Walked};

type Access = fn(ResolvedPath) -> Effect;

impl Analysis<'_> {
    pub(super) fn redirects(
        &mut self,
        list: Option<&ast::RedirectList>,
        source: &Source,
        at: &Folders,
    ) -> Walked {
        list.iter().flat_map(|list| &list.0).try_for_each(|one| self.redirect(one, source, at))
    }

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
                return self.list(&subshell.list, source, at).map(drop);
            }
            IoRedirect::OutputAndError(word, _) => (word, &[Effect::Write]),
            IoRedirect::File(fd, kind, Target::Filename(word) | Target::Duplicate(word)) => {
                let accesses: &[Access] = match kind {
                    // Once on another descriptor, the file can be reopened as `/dev/stdout`.
                    Kind::Read if fd.is_some_and(|fd| fd != 0) => &[Effect::Read, Effect::Write],
                    Kind::ReadAndWrite => &[Effect::Read, Effect::Write],
                    Kind::Read | Kind::DuplicateInput => &[Effect::Read],
                    Kind::Write | Kind::Append | Kind::Clobber | Kind::DuplicateOutput => {
                        &[Effect::Write]
                    }
                };
                (word, accesses)
            }
        };
        let target = self.word(target, source, at)?;
        if matches!(redirect, IoRedirect::File(_, _, Target::Duplicate(_))) {
            match target.text.strip_suffix('-').unwrap_or(&target.text) {
                "0" => {
                    return self.unknown(&redirect.to_string(), "turns the input into an output");
                }
                descriptor if descriptor.bytes().all(|byte| byte.is_ascii_digit()) => return Ok(()),
                _ => {}
            }
        }
        self.open(&target, accesses, at)
    }

    fn open(&mut self, target: &Word, accesses: &[Access], at: &Folders) -> Walked {
        if !target.known || matches!(&*target.text, "/dev/null" | "/dev/stdout" | "/dev/stderr") {
            return Ok(());
        }
        self.check_paths_hold(&target.text, at)?;
        for folder in &at.candidates {
            let path = self.workspace.resolve_in(folder, Path::new(&target.text))?;
            if means_something_else_to_the_shell(&path) {
                self.unknown(&target.text, "is a device, a socket or a view of the shell itself")?;
            }
            for access in accesses {
                self.add(access(path.clone()))?;
            }
        }
        Ok(())
    }

    /// Adds an `unknown` if the paths in `text` may not lead where they do now.
    pub(super) fn check_paths_hold(&mut self, text: &str, at: &Folders) -> Walked {
        if at.lost {
            self.unknown(text, "is used in a folder that is not known")?;
        }
        match self.relinked_by.clone() {
            Some(program) => self.unknown(
                text,
                &format!("follows `{program}`, which can change where paths lead; run them apart"),
            ),
            None => Ok(()),
        }
    }
}

/// `/dev/tcp/…` is a socket to bash, and `/proc/self` is a different process from here.
pub(super) fn means_something_else_to_the_shell(path: &ResolvedPath) -> bool {
    ["/dev", "/proc"]
        .iter()
        .any(|top| path.written.starts_with(top) || path.resolved.starts_with(top))
}
