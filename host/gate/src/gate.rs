//! From a call's effects to a verdict.

use std::path::PathBuf;
use std::time::Duration;

use tenter_core::{Basis, Command, Effect, ResolvedPath, RuledEffect, Taint, ToolCall, Verdict};

use crate::path::{PathPattern, beneath, spellings};
use crate::rule::{Pattern, Reading, Rule};
use crate::{Admission, Approved, Pending, Places, RuleError, Settings};

/// The operator's policy.
#[derive(Debug)]
pub struct Gate {
    /// Strictest first, so that the first match decides.
    rules: Vec<Rule>,
    default: Verdict,
    private: Vec<PathPattern>,
    places: Places,
    ask_timeout: Duration,
}

/// A call for the gate to judge.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Request {
    /// The final call.
    pub call: ToolCall,
    /// What it will do, or `None` if its tool does not say.
    pub effects: Option<Vec<Effect>>,
    /// What the run has been exposed to.
    pub taint: Taint,
    /// Why a person must confirm it even if the rules would pass it. This never lifts a denial.
    pub confirm: Option<String>,
}

impl Request {
    /// `call` in a run with no taint.
    pub fn new(call: ToolCall, effects: Option<Vec<Effect>>) -> Self {
        Self { call, effects, taint: Taint::default(), confirm: None }
    }
}

/// The gate's verdict on a call, with its grounds.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Ruling {
    /// The strictest of all that applies.
    pub verdict: Verdict,
    /// Why, in words.
    pub reason: String,
    /// Each effect with its own verdict.
    pub effects: Vec<RuledEffect>,
    /// Running the call would reach a `private` path.
    pub reads_private: bool,
}

impl Gate {
    /// Builds the gate. `config` is the text that `settings` was read from, for rules' line numbers.
    pub fn new(settings: &Settings, config: &str, places: Places) -> Result<Self, RuleError> {
        let lists = [
            (Verdict::Deny, &settings.deny),
            (Verdict::Ask, &settings.ask),
            (Verdict::Allow, &settings.allow),
        ];
        let mut rules = Vec::new();
        for (verdict, texts) in lists {
            for text in texts {
                rules.push(Rule::parse(text, verdict, config, &places)?);
            }
        }
        let private = settings.private.iter().map(|text| {
            PathPattern::parse(text.get_ref().trim(), Reading::Wary, &places)
                .map_err(|flaw| flaw.at(text))
        });
        let private = private.collect::<Result<_, _>>()?;
        let ask_timeout = Duration::from_millis(settings.ask_timeout_ms.get().into());
        Ok(Self { rules, default: settings.default, private, places, ask_timeout })
    }

    /// How long a person has to answer before `ask` refuses.
    pub fn ask_timeout(&self) -> Duration {
        self.ask_timeout
    }

    /// Judges a call, and hands it back in the only form that lets it run.
    pub fn admit(&self, request: Request) -> (Ruling, Admission) {
        let ruling = self.rule(&request);
        let approved = Approved::new(request.call, request.effects.unwrap_or_default());
        let admission = match ruling.verdict {
            Verdict::Allow => Admission::Allowed(approved),
            Verdict::Ask => Admission::Ask(Pending(approved)),
            _ => Admission::Denied,
        };
        (ruling, admission)
    }

    /// Judges a call, and lets nothing run.
    pub fn rule(&self, request: &Request) -> Ruling {
        let name = &request.call.name;
        let by_name = self.rules.iter().find(|rule| rule.matches_tool(name));
        let mut effects: Vec<RuledEffect> = match (&request.effects, by_name) {
            (Some(effects), _) => effects.iter().map(|effect| self.rule_effect(effect)).collect(),
            (None, by_name) => {
                let effect = Effect::undeclared(name);
                vec![match by_name {
                    Some(rule) => RuledEffect::new(effect, rule.verdict, rule.basis()),
                    None => self.rule_effect(&effect),
                }]
            }
        };

        let reads_private = effects.iter().any(|ruled| self.reaches_private(&ruled.effect));
        if request.taint.is_untrusted() && (request.taint.is_private() || reads_private) {
            for ruled in &mut effects {
                if ruled.verdict == Verdict::Allow
                    && !matches!(ruled.effect, Effect::Read(_) | Effect::Write(_))
                {
                    (ruled.verdict, ruled.basis) = (Verdict::Ask, Basis::Taint);
                }
            }
        }

        // Of equally strict grounds the last wins, so they are listed from least to most telling.
        let grounds = effects
            .iter()
            .rev()
            .map(|ruled| (ruled.verdict, format!("{}: {}", ruled.effect, ruled.basis)))
            .chain(
                by_name
                    .filter(|rule| rule.verdict > Verdict::Allow)
                    .map(|rule| (rule.verdict, format!("call({name}): {}", rule.basis()))),
            )
            .chain(request.confirm.clone().map(|reason| (Verdict::Ask, reason)));
        let (verdict, reason) = match grounds.max_by_key(|(verdict, _)| *verdict) {
            None => (Verdict::Allow, "the call has no effects".into()),
            Some((Verdict::Allow, _)) if effects.len() > 1 => {
                (Verdict::Allow, "every effect is allowed".into())
            }
            Some(strictest) => strictest,
        };
        Ruling { verdict, reason, effects, reads_private }
    }

    /// Judges one effect by the rules alone.
    pub fn rule_effect(&self, effect: &Effect) -> RuledEffect {
        let (mut verdict, mut basis) = match effect {
            Effect::Read(path) if lies_in(path, &self.places.closed) => {
                (Verdict::Deny, Basis::Protected)
            }
            Effect::Write(path) if self.is_protected(path) => (Verdict::Deny, Basis::Protected),
            Effect::Read(_) | Effect::Write(_) | Effect::Execute(_) | Effect::Connect(_) => {
                let rule = self.rules.iter().find(|rule| rule.matches(effect));
                rule.map_or((self.default, Basis::Default), |rule| (rule.verdict, rule.basis()))
            }
            _ => (self.default.max(Verdict::Ask), Basis::Unknown),
        };
        if let (Verdict::Allow, Effect::Execute(command)) = (verdict, effect)
            && let Some(path) = self.guarded_operand(command)
        {
            (verdict, basis) = (Verdict::Ask, Basis::Operand { path: path.shown.clone() });
        }
        RuledEffect::new(effect.clone(), verdict, basis)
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

    fn is_protected(&self, path: &ResolvedPath) -> bool {
        lies_in(path, &self.places.closed) || lies_in(path, &self.places.read_only)
    }

    /// An argument that could not be read or written unasked. The program might do either.
    fn guarded_operand<'a>(&self, command: &'a Command) -> Option<&'a ResolvedPath> {
        command.operands.iter().find(|path| {
            self.is_protected(path)
                || self.rules.iter().filter(|rule| rule.verdict > Verdict::Allow).any(|rule| {
                    matches!(&rule.pattern, Pattern::Read(pattern) | Pattern::Write(pattern) if pattern.matches(path))
                })
        })
    }
}

fn lies_in(path: &ResolvedPath, places: &[PathBuf]) -> bool {
    spellings(path).any(|path| places.iter().any(|place| beneath(path, place).is_some()))
}
