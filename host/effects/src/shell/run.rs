//! One program that is run, and what it is known to do.

use std::path::Path;

use tenter_core::{Command, Effect, ResolvedPath, Sweep};

use super::folders::Folders;
use super::history::{Change, Route, Use};
use super::programs::{self, Access, Act};
use super::word::Word;
use super::{Analysis, Walked};
use crate::parse_url;

impl Analysis<'_> {
    /// `at` is one folder.
    pub(super) fn run(&mut self, words: &[Word], at: &Folders) -> Walked {
        let Some(program) = words.first() else { return Ok(()) };
        let acts = programs::acts(words);
        let mut command = Command::new(words.iter().map(|word| word.text.clone()).collect(), "");
        let line = command.to_string();
        self.spend(line.len() / 16)?;
        let others = self.live_uses();

        let is_standard = program
            .text
            .rsplit_once('/')
            .is_none_or(|(folder, _)| matches!(folder, "/bin" | "/usr/bin"));
        if !is_standard || !acts.iter().any(|act| matches!(act, Act::NeedsNoRule)) {
            command.spans = words.iter().map(|word| word.span.clone()).collect();
            let cwd = self.workspace.resolve_in(at.here(), Path::new(""))?;
            command.cwd = cwd.shown;
            self.rely_on(Use::Operand(Route::new(at.here().to_owned())), &line)?;
            command.only_reads = is_standard && !acts.iter().any(|act| matches!(act, Act::Opaque));
            if !command.only_reads || acts.iter().any(|act| matches!(act, Act::OpaqueReader)) {
                command.operands = self.operands(&words[1..], at, &cwd.resolved)?;
            }
            self.add(Effect::Execute(command))?;
        }

        let mut changes = Vec::new();
        for act in acts {
            match act {
                Act::NeedsNoRule => {}
                Act::Opaque | Act::OpaqueReader if at.lost => {
                    self.unknown(&line, "runs in a folder that is not known")?
                }
                Act::Opaque | Act::OpaqueReader => {}
                Act::OutsideRepository(_)
                    if at.here().ancestors().any(|folder| {
                        folder.join(".git/HEAD").exists() || folder.join(".git").is_file()
                    }) => {}
                Act::OutsideRepository(paths) => {
                    paths.iter().try_for_each(|path| {
                        self.access(&Access::ReadTree(Sweep::default()), path, at).map(drop)
                    })?;
                }
                Act::Unknown(why) => self.unknown(&line, &why)?,
                Act::Path(access, path) => changes.extend(self.access(&access, &path, at)?),
                Act::Transfer(transfer) => changes.extend(self.transfer(&transfer, at)?),
                Act::Relinks => changes.push(Change::Anywhere),
                Act::Assigns(assignment) => self.assign(assignment)?,
                Act::Connects(url) => self.connect(url)?,
                Act::Runs(inner) => self.deeper(|this| this.run(inner, at))?,
                Act::Script { script, posix } => {
                    self.new_shell(&script.text, self.offset_inside_quotes(&script), posix, at)?;
                }
            }
        }
        self.record(changes, &program.text, others)
    }

    fn connect(&mut self, url: &str) -> Walked {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        // Programs disagree about what else a host can look like, and curl expands `{a,b}`.
        let is_plain = !authority.is_empty()
            && authority.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:".contains(c));
        let parsed = parse_url(&format!("{scheme}://{rest}"));
        if !is_plain || parsed.is_err() {
            self.unknown(url, "is not a plain http or https URL")?;
        }
        parsed.map_or(Ok(()), |(_, host)| self.add(Effect::Connect(host)))
    }

    /// Each word that could be a path, and the value in `--file=PATH`, `-fPATH`, `@PATH` and `HEAD:PATH`.
    fn operands(
        &mut self,
        arguments: &[Word],
        at: &Folders,
        real_cwd: &Path,
    ) -> Walked<Vec<ResolvedPath>> {
        let mut operands = Vec::new();
        for word in arguments.iter().filter(|word| word.known).map(|word| word.text.as_str()) {
            let value = word.split_once(['=', '@', ':']).map(|(_, value)| value);
            let attached = word
                .strip_prefix('-')
                .filter(|rest| !rest.starts_with('-'))
                .and_then(|rest| rest.get(1..));
            for path in
                [Some(word), value, attached].into_iter().flatten().filter(|path| !path.is_empty())
            {
                self.rely_on(Use::Operand(Route::new(at.here().join(path))), word)?;
                operands.extend(self.workspace.resolve_below(at.here(), real_cwd, Path::new(path)));
            }
        }
        Ok(operands)
    }

    /// Where a quoted script's own text starts in the line, if it stands there letter for letter.
    fn offset_inside_quotes(&self, script: &Word) -> Option<usize> {
        let span = script.span.as_ref()?;
        (self.line.get(span.start + 1..span.end - 1)? == script.text).then_some(span.start + 1)
    }
}
