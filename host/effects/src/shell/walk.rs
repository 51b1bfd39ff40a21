//! Scripts, lists, pipelines and compound commands.

use brush_parser::ast::{self, AndOr, CompoundCommand, SeparatorOperator};

use super::folders::{After, Folders};
use super::source::{Source, parse_script};
use super::{Analysis, MAX_DEPTH, Walked};
use crate::EffectError;

impl Analysis<'_> {
    /// Walks a script that runs in a shell of its own. It starts at byte `offset` of the line.
    pub(super) fn script(&mut self, text: &str, offset: Option<usize>, at: &Folders) -> Walked {
        if self.depth == MAX_DEPTH {
            return Err(EffectError::TooComplex);
        }
        let program = match parse_script(text)? {
            Ok(program) => program,
            Err(error) => return self.unknown(text, &format!("does not parse: {error}")),
        };
        let source = Source::new(text, offset);
        let mut at = at.clone();
        self.depth += 1;
        for list in &program.complete_commands {
            at = self.list(list, &source, &at)?.either();
        }
        self.depth -= 1;
        Ok(())
    }

    pub(super) fn list(
        &mut self,
        list: &ast::CompoundList,
        source: &Source,
        at: &Folders,
    ) -> Walked<After> {
        let mut after = After::staying(at);
        for ast::CompoundListItem(chain, separator) in &list.0 {
            let before = after.either();
            after = self.and_or(chain, source, &before)?;
            if matches!(separator, SeparatorOperator::Async) {
                after = After::staying(&before);
            }
        }
        Ok(after)
    }

    fn and_or(&mut self, chain: &ast::AndOrList, source: &Source, at: &Folders) -> Walked<After> {
        let mut after = self.pipeline(&chain.first, source, at)?;
        for link in &chain.additional {
            after = match link {
                AndOr::And(pipeline) => {
                    let next = self.pipeline(pipeline, source, &after.success)?;
                    After { success: next.success, failure: next.failure.or(&after.failure) }
                }
                AndOr::Or(pipeline) => {
                    let next = self.pipeline(pipeline, source, &after.failure)?;
                    After { success: next.success.or(&after.success), failure: next.failure }
                }
            };
        }
        Ok(after)
    }

    fn pipeline(
        &mut self,
        pipeline: &ast::Pipeline,
        source: &Source,
        at: &Folders,
    ) -> Walked<After> {
        let mut after = After::staying(at);
        for command in &pipeline.seq {
            after = self.command(command, source, at)?;
        }
        Ok(if pipeline.seq.len() > 1 {
            // Each part of a pipe is a subshell.
            After::staying(at)
        } else if pipeline.bang {
            After { success: after.failure, failure: after.success }
        } else {
            after
        })
    }

    fn command(&mut self, command: &ast::Command, source: &Source, at: &Folders) -> Walked<After> {
        match command {
            ast::Command::Simple(simple) => self.simple_command(simple, source, at),
            ast::Command::Compound(compound, redirects) => {
                self.redirects(redirects.as_ref(), source, at)?;
                let after = self.compound(compound, source, at)?;
                // If a redirect fails, the body does not run.
                let failure =
                    if redirects.is_some() { after.failure.or(at) } else { after.failure };
                Ok(After { success: after.success, failure })
            }
            ast::Command::Function(function) => {
                self.unknown(
                    &function.fname.value,
                    "is a shell function, and calls are not followed",
                )?;
                let ast::FunctionBody(body, redirects) = &function.body;
                self.redirects(redirects.as_ref(), source, at)?;
                self.compound(body, source, at)?;
                Ok(After::staying(at))
            }
            ast::Command::ExtendedTest(test, redirects) => {
                self.redirects(redirects.as_ref(), source, at)?;
                self.evaluated(&test.to_string(), at)?;
                Ok(After::staying(at))
            }
        }
    }

    fn compound(
        &mut self,
        compound: &CompoundCommand,
        source: &Source,
        at: &Folders,
    ) -> Walked<After> {
        let end = match compound {
            CompoundCommand::BraceGroup(group) => return self.list(&group.list, source, at),
            CompoundCommand::Subshell(subshell) => {
                self.list(&subshell.list, source, at)?;
                at.clone()
            }
            CompoundCommand::IfClause(clause) => self.conditional(clause, source, at)?,
            CompoundCommand::CaseClause(clause) => self.case(clause, source, at)?,
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.repeated(&[&clause.0, &clause.1.list], source, at)?
            }
            CompoundCommand::ForClause(clause) => {
                self.unknown(&format!("for {}", clause.variable_name), "sets a variable")?;
                for value in clause.values.iter().flatten() {
                    self.word(value, source, at)?;
                }
                self.repeated(&[&clause.body.list], source, at)?
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                let parts = [&clause.initializer, &clause.condition, &clause.updater];
                for part in parts.into_iter().flatten() {
                    self.evaluated(&part.value, at)?;
                }
                self.repeated(&[&clause.body.list], source, at)?
            }
            CompoundCommand::Arithmetic(arithmetic) => {
                self.evaluated(&arithmetic.expr.value, at)?;
                // The parser takes `( (ls) )` for arithmetic, where bash runs `ls`.
                self.script(&arithmetic.expr.value, None, at)?;
                at.clone()
            }
            CompoundCommand::Coprocess(coprocess) => {
                self.unknown("coproc", "sets variables")?;
                self.command(&coprocess.body, source, at)?;
                at.clone()
            }
        };
        Ok(After::staying(&end))
    }

    fn conditional(
        &mut self,
        clause: &ast::IfClauseCommand,
        source: &Source,
        at: &Folders,
    ) -> Walked<Folders> {
        let others = clause.elses.iter().flatten().map(|arm| (arm.condition.as_ref(), &arm.body));
        let mut untaken = at.clone();
        let mut end = Folders::default();
        for (condition, body) in [(Some(&clause.condition), &clause.then)].into_iter().chain(others)
        {
            let tested = match condition {
                Some(condition) => self.list(condition, source, &untaken)?,
                None => After::staying(&untaken),
            };
            end = end.or(&self.list(body, source, &tested.success)?.either());
            untaken = tested.failure;
        }
        Ok(end.or(&untaken))
    }

    fn case(
        &mut self,
        clause: &ast::CaseClauseCommand,
        source: &Source,
        at: &Folders,
    ) -> Walked<Folders> {
        self.word(&clause.value, source, at)?;
        // An arm can fall through, so each may start wherever an earlier one ended.
        let mut end = at.clone();
        for arm in &clause.cases {
            for pattern in &arm.patterns {
                self.word(pattern, source, &end)?;
            }
            if let Some(body) = &arm.cmd {
                end = self.list(body, source, &end)?.either().or(&end);
            }
        }
        Ok(end)
    }

    /// Walks one pass of a loop, which stands for all unless it changes what the next would meet.
    fn repeated(
        &mut self,
        lists: &[&ast::CompoundList],
        source: &Source,
        at: &Folders,
    ) -> Walked<Folders> {
        let mut end = at.clone();
        for list in lists {
            end = self.list(list, source, &end)?.either().or(&end);
        }
        if end.candidates.len() > at.candidates.len() || self.relinked_by.is_some() {
            let body = lists.last().map(ToString::to_string).unwrap_or_default();
            self.unknown(&body, "is repeated, and may change what its paths mean")?;
        }
        Ok(end)
    }
}
