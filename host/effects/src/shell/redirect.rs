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
        if let IoRedirect::File(Some(10..), ..) = redirect
            && self.shell.posix
        {
            self.unknown(
                &redirect.to_string(),
                "means different things to sh and bash; use `bash -c`",
            )?;
        }
        let (target, accesses): (_, &[Access]) = match redirect {
            IoRedirect::HereDocument(_, document) => return self.here_document(document, at),
            IoRedirect::File(_, _, Target::Fd(_)) => return Ok(()),
            IoRedirect::HereString(_, word) => return self.word(word, source, at).map(drop),
            IoRedirect::File(_, _, Target::ProcessSubstitution(_, subshell)) => {
                return self.process_substitution(subshell, source, at);
            }
            IoRedirect::OutputAndError(word, _) => (word, &[Access::Write]),
            IoRedirect::File(fd, kind, Target::Filename(word) | Target::Duplicate(word)) => {
                let accesses: &[Access] = match kind {
                    // Once on another descriptor, the file can be reopened as `/dev/stdout`.
                    Kind::Read if fd.is_some_and(|fd| fd != 0) => &[Access::Read, Access::Write],
                    // And on the input's, as `/dev/stdin`.
                    Kind::Write | Kind::Append | Kind::Clobber if *fd == Some(0) => {
                        &[Access::Read, Access::Write]
                    }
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
            if let IoRedirect::File(fd, kind, Target::Duplicate(_)) = redirect {
                let onto_input = fd.map_or(matches!(kind, Kind::DuplicateInput), |fd| fd == 0);
                let name = target.text.strip_suffix('-').unwrap_or(&target.text);
                match name.parse::<u32>() {
                    _ if name.is_empty() => continue,
                    Ok(from) if from == 0 || onto_input => {
                        return self
                            .unknown(&redirect.to_string(), "mixes the input with an output");
                    }
                    Ok(_) if !name.starts_with('+') => continue,
                    // Bash expands such a word a second time, and ends one at a leading `-`.
                    _ if onto_input
                        || name.starts_with('-')
                        || name.contains([
                            '$', '`', '*', '?', '[', '{', '~', '\\', '"', '\'', '(',
                        ]) =>
                    {
                        self.unknown(&redirect.to_string(), "is not a plain redirect; use `&>`")?;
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

    pub(super) fn process_substitution(
        &mut self,
        subshell: &ast::SubshellCommand,
        source: &Source,
        at: &Folders,
    ) -> Walked {
        // Bash 5.2 prints the script and parses it again, and can lose a `;` after a here-document.
        let script = subshell.to_string();
        if script.contains("<<") {
            self.unknown(&script, "has a here-document inside a process substitution")?;
        }
        self.overlapping(true, |this| this.list(&subshell.list, source, at)).map(drop)
    }

    fn here_document(&mut self, document: &ast::IoHereDocument, at: &Folders) -> Walked {
        let (spelling, body) = (&*document.here_end.value, &*document.doc.value);
        let unquoted = |quote| spelling.strip_prefix(quote)?.strip_suffix(quote);
        let tag =
            unquoted('\'').or(unquoted('"')).or(spelling.strip_prefix('\\')).unwrap_or(spelling);
        // Bash joins continued lines before it looks for the tag, and the parser does not.
        let joins_tag = || {
            body.ends_with("\\\n")
                || body.replace("\\\n", "").lines().any(|line| line.trim_start_matches('\t') == tag)
        };
        if tag.is_empty()
            || !tag.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
            || document.requires_expansion && joins_tag()
        {
            self.unknown(
                body,
                "may end at another line than it seems to; use a plain tag, such as 'END'",
            )?;
        }
        if document.requires_expansion { self.expanded_text(body, at) } else { Ok(()) }
    }
}
