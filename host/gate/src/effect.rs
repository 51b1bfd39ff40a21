//! The verdict on one effect.

use std::mem::discriminant;
use std::path::PathBuf;

use tenter_core::{Basis, Command, Effect, ResolvedPath, RuledEffect, Verdict};

use crate::Gate;
use crate::path::{beneath, spellings};
use crate::rule::{Pattern, Rule};

/// A call that reaches more than this asks, rather than keep the call waiting.
const MAX_BENEATH: usize = 500_000;

impl Gate {
    /// Judges one effect by the rules alone, and a recursive one by its top alone.
    pub fn rule_effect(&self, effect: &Effect) -> RuledEffect {
        let (verdict, basis) = self.verdict(effect);
        RuledEffect::new(effect.clone(), verdict, basis)
    }

    /// Whether a running call may have `effect`: the rules allow it, or ask only what was answered for the call.
    pub fn is_open(&self, effect: &Effect, approved: &[RuledEffect]) -> bool {
        let asking = || {
            self.rules.iter().filter(|rule| rule.verdict == Verdict::Ask && rule.matches(effect))
        };
        let (verdict, basis) = self.verdict(effect);
        let answered = |RuledEffect { effect: asked, .. }: &RuledEffect| {
            discriminant(effect) == discriminant(asked)
                && effect.lies_within(asked)
                && self.verdict(asked).1 == basis
                && asking().all(|rule| rule.matches(asked))
        };
        verdict == Verdict::Allow || verdict == Verdict::Ask && approved.iter().any(answered)
    }

    /// Whether an effect reads, or hands a program, a `private` path.
    pub fn reaches_private(&self, effect: &Effect) -> bool {
        let is_private = |path| self.private.iter().any(|pattern| pattern.matches(path));
        match effect {
            Effect::Read(path) => is_private(path),
            Effect::Execute(command) => command.operands.iter().any(is_private),
            _ => false,
        }
    }

    /// Judges an effect with all that lies beneath it.
    pub(crate) fn rule_whole(
        &self,
        effect: &Effect,
        reads_private: &mut bool,
        walked: &mut usize,
    ) -> RuledEffect {
        let mut ruled = self.rule_effect(effect);
        *reads_private |= self.reaches_private(effect);
        let (top, same_access): (_, fn(ResolvedPath) -> Effect) = match effect {
            Effect::Read(top) => (top, Effect::Read),
            Effect::Write(top) => (top, Effect::Write),
            _ => return ruled,
        };
        if !top.recursive || ruled.verdict == Verdict::Deny {
            return ruled;
        }
        let mut guarded = None;
        for path in self.files.beneath(top) {
            *walked += 1;
            if *walked > MAX_BENEATH {
                *reads_private |= !self.private.is_empty();
                guarded.get_or_insert(Basis::Vast);
                break;
            }
            let (shown, inner) = (path.shown.clone(), same_access(path));
            *reads_private |= self.reaches_private(&inner);
            match self.verdict(&inner) {
                (_, Basis::Protected) => {
                    return RuledEffect::new(
                        ruled.effect,
                        Verdict::Deny,
                        Basis::Beneath { path: shown },
                    );
                }
                (Verdict::Allow, _) => {}
                (_, basis) if basis == ruled.basis => {}
                _ => drop(guarded.get_or_insert(Basis::Beneath { path: shown })),
            }
        }
        if let Some(basis) = guarded {
            (ruled.verdict, ruled.basis) = (Verdict::Ask, basis);
        }
        ruled
    }

    fn verdict(&self, effect: &Effect) -> (Verdict, Basis) {
        let by_rules = |fallback| {
            let rule = self.rules.iter().find(|rule| rule.matches(effect));
            rule.map_or(fallback, |rule| (rule.verdict, rule.basis()))
        };
        let default = (self.default, Basis::Default);
        match effect {
            Effect::Read(path) if lies_in(path, &self.places.closed) => {
                (Verdict::Deny, Basis::Protected)
            }
            Effect::Write(path) if self.is_protected(path) => (Verdict::Deny, Basis::Protected),
            Effect::Connect(host) if host.fenced && host.is_local() => {
                let names_it = |pattern: &Pattern| matches!(pattern, Pattern::Connect(pattern) if pattern.names(host));
                let found = by_rules((Verdict::Deny, Basis::Local));
                let is_named = self.rules.iter().any(|rule| names_it(&rule.pattern));
                if is_named || found.0 == Verdict::Deny {
                    found
                } else {
                    (Verdict::Deny, Basis::Local)
                }
            }
            Effect::Execute(command)
                if command.operands.iter().any(|path| lies_in(path, &self.places.closed)) =>
            {
                (Verdict::Deny, Basis::Protected)
            }
            Effect::Execute(command) => match by_rules(default) {
                (Verdict::Allow, _) if let Some(path) = self.guarded_operand(command) => {
                    (Verdict::Ask, Basis::Operand { path: path.shown.clone() })
                }
                found => found,
            },
            Effect::Read(_) | Effect::Write(_) | Effect::Connect(_) => by_rules(default),
            _ => (self.default.max(Verdict::Ask), Basis::Unknown),
        }
    }

    pub(crate) fn is_protected(&self, path: &ResolvedPath) -> bool {
        lies_in(path, &self.places.closed) || lies_in(path, &self.places.read_only)
    }

    /// An argument that could not be read or written unasked. The program might do either.
    fn guarded_operand<'a>(&self, command: &'a Command) -> Option<&'a ResolvedPath> {
        command.operands.iter().find(|path| {
            let guards = |rule: &Rule| match &rule.pattern {
                Pattern::Read(pattern) => pattern.matches(path),
                Pattern::Write(pattern) => !command.only_reads && pattern.matches(path),
                _ => false,
            };
            !command.only_reads && self.is_protected(path)
                || self.rules.iter().take_while(|rule| rule.verdict > Verdict::Allow).any(guards)
        })
    }
}

fn lies_in(path: &ResolvedPath, places: &[PathBuf]) -> bool {
    spellings(path).any(|path| places.iter().any(|place| beneath(path, place).is_some()))
}
