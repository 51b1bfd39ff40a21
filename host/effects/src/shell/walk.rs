//! Scripts, lists, pipelines and compound commands.

use brush_parser::ast::{self, AndOr, CompoundCommand, ExtendedTestExpr, SeparatorOperator};

use super::folders::{After, Folders};
use super::source::{Source, parse_script};
use super::{Analysis, Shell, Walked};

impl Analysis<'_> {
    /// Walks a script that a new shell process runs. It starts at byte `offset` of the line.
    pub(super) fn new_shell(
        &mut self,
        text: &str,
        offset: Option<usize>,
        posix: bool,
        at: &Folders,
    ) -> Walked {
        let outer = std::mem::replace(&mut self.shell, Shell { posix, ..Shell::default() });
        self.parsed(text, offset, at, true)?;
        self.uncalled_functions(at)?;
        self.shell = outer;
        Ok(())
    }

    /// Walks a script that a subshell runs.
    pub(super) fn script(&mut self, text: &str, offset: Option<usize>, at: &Folders) -> Walked {
        self.parsed(text, offset, at, false)
    }

    fn parsed(
        &mut self,
        text: &str,
        offset: Option<usize>,
        at: &Folders,
        outermost: bool,
    ) -> Walked {
        self.spend(10 + text.len() / 16)?;
        let program = match parse_script(text)? {
            Ok(program) => program,
            Err(error) => return self.unknown(text, &format!("does not parse: {error}")),
        };
        let source = Source::new(text, offset);
        let mut at = at.clone();
        self.deeper(|this| {
            for item in program.complete_commands.iter().flat_map(|list| &list.0) {
                if !(outermost && this.define(item, &source)) {
                    at = this.list_item(item, &source, &at)?.either();
                }
            }
            Ok(())
        })
    }

    pub(super) fn list(
        &mut self,
        list: &ast::CompoundList,
        source: &Source,
        at: &Folders,
    ) -> Walked<After> {
        let mut after = After::staying(at);
        for item in &list.0 {
            after = self.list_item(item, source, &after.either())?;
        }
        Ok(after)
    }

    fn list_item(
        &mut self,
        item: &ast::CompoundListItem,
        source: &Source,
        at: &Folders,
    ) -> Walked<After> {
        let ast::CompoundListItem(chain, separator) = item;
        if matches!(separator, SeparatorOperator::Async) {
            self.overlapping(true, |this| this.and_or(chain, source, at))?;
            return Ok(After::staying(at));
        }
        self.and_or(chain, source, at)
    }

    fn and_or(&mut self, chain: &ast::AndOrList, source: &Source, at: &Folders) -> Walked<After> {
        let mut after = self.pipeline(&chain.first, source, at)?;
        for link in &chain.additional {
            after = match link {
                // As in `cd src || exit 1`.
                AndOr::Or(pipeline) if self.surely_exits(pipeline) => {
                    After::staying(&after.success)
                }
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
        let [only] = &pipeline.seq[..] else {
            // Each part of a pipe is a subshell.
            self.overlapping(false, |this| {
                pipeline
                    .seq
                    .iter()
                    .try_for_each(|command| this.command(command, source, at).map(drop))
            })?;
            return Ok(After::staying(at));
        };
        let after = self.command(only, source, at)?;
        Ok(if pipeline.bang {
            After { success: after.failure, failure: after.success }
        } else {
            after
        })
    }

    fn command(&mut self, command: &ast::Command, source: &Source, at: &Folders) -> Walked<After> {
        match command {
            // Its words can differ from one folder to another.
            ast::Command::Simple(simple) => at.each().try_fold(After::default(), |after, at| {
                Ok(after.or(&self.simple_command(simple, source, &at)?))
            }),
            ast::Command::Compound(compound, redirects) => {
                self.redirected(compound, redirects.as_ref(), source, at)
            }
            ast::Command::Function(function) => {
                self.unknown(
                    &function.fname.value,
                    "is a function that is not followed; define it at the top level",
                )?;
                let ast::FunctionBody(body, redirects) = &function.body;
                self.redirected(body, redirects.as_ref(), source, at)?;
                Ok(After::staying(at))
            }
            ast::Command::ExtendedTest(test, redirects) => {
                self.redirects(redirects.as_ref(), source, at)?;
                self.test(&test.expr, source, at)?;
                Ok(After::staying(at))
            }
        }
    }

    pub(super) fn redirected(
        &mut self,
        compound: &CompoundCommand,
        redirects: Option<&ast::RedirectList>,
        source: &Source,
        at: &Folders,
    ) -> Walked<After> {
        self.redirects(redirects, source, at)?;
        let after = self.compound(compound, source, at)?;
        // If a redirect fails, the body does not run.
        let failure = if redirects.is_some() { after.failure.or(at) } else { after.failure };
        Ok(After { success: after.success, failure })
    }

    /// Walks `[[ … ]]`, with a stack of its own since a chain of `&&` nests as deep as it is long.
    fn test(&mut self, test: &ExtendedTestExpr, source: &Source, at: &Folders) -> Walked {
        let mut ahead = vec![test];
        while let Some(test) = ahead.pop() {
            let (operator, words) = match test {
                ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                    ahead.extend([&**right, &**left]);
                    continue;
                }
                ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => {
                    ahead.push(inner);
                    continue;
                }
                ExtendedTestExpr::UnaryTest(operator, word) => (operator.to_string(), vec![word]),
                ExtendedTestExpr::BinaryTest(operator, left, right) => {
                    (operator.to_string(), vec![left, right])
                }
            };
            // These take a word for a sum or a variable's name, and so can run code in it.
            let evaluates =
                matches!(&*operator, "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge" | "-v" | "-R");
            for word in words {
                let text = self.word(word, source, at)?.text;
                if evaluates && text.parse::<i64>().is_err()
                    || word.value.contains("<(")
                    || word.value.contains(">(")
                {
                    self.evaluated(&text, at)?;
                }
            }
        }
        Ok(())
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
            CompoundCommand::ForClause(clause) => self.for_each(clause, source, at)?,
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
}
