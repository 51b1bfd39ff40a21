//! From a call's effects to a verdict.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tenter_core::{Basis, Effect, RuledEffect, Taint, ToolCall, Verdict};

use crate::path::PathPattern;
use crate::rule::{Reading, Rule, check_typing};
use crate::{Admission, Approved, Files, Pending, Places, RuleError, Settings};

/// The operator's policy.
pub struct Gate {
    /// Strictest first, so that the first match decides.
    pub(crate) rules: Vec<Rule>,
    pub(crate) default: Verdict,
    pub(crate) private: Vec<PathPattern>,
    pub(crate) places: Places,
    pub(crate) files: Box<dyn Files + Send + Sync>,
    ask_timeout: Duration,
    advisory: bool,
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
    /// What a person has allowed for the rest of the run, from [`Ruling::to_remember`].
    pub remembered: Arc<BTreeSet<String>>,
}

impl Request {
    /// `call` in a run with no taint.
    pub fn new(call: ToolCall, effects: Option<Vec<Effect>>) -> Self {
        Self { call, effects, taint: Taint::default(), confirm: None, remembered: Arc::default() }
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
    /// What a yes for the rest of the run would cover. Empty if no such answer can be given.
    pub to_remember: Vec<String>,
}

impl Gate {
    /// Builds the gate. `config` is the text that `settings` was read from, for rules' line numbers.
    pub fn new(
        settings: &Settings,
        config: &str,
        places: Places,
        files: impl Files + Send + Sync + 'static,
    ) -> Result<Self, RuleError> {
        let lists = [
            (Verdict::Deny, &settings.deny),
            (Verdict::Ask, &settings.ask),
            (Verdict::Allow, &settings.allow),
        ];
        let mut rules = Vec::new();
        for (verdict, texts) in lists {
            for text in texts {
                rules.push(Rule::parse(text, verdict, config, &places, &files)?);
            }
        }
        let private = settings.private.iter().map(|text| {
            check_typing(text.get_ref())
                .and_then(|pattern| PathPattern::parse(pattern, Reading::Wary, &places, &files))
                .map_err(|flaw| flaw.at(text))
        });
        let private = private.collect::<Result<_, _>>()?;
        let ask_timeout = Duration::from_millis(settings.ask_timeout_ms.get().into());
        Ok(Self {
            rules,
            default: settings.default,
            private,
            places,
            files: Box::new(files),
            ask_timeout,
            advisory: false,
        })
    }

    /// For use inside an agent that has permissions of its own. What `default = "ask"` would ask about is left to those.
    #[must_use]
    pub fn advisory(self) -> Self {
        let default = if self.default == Verdict::Ask { Verdict::Allow } else { self.default };
        Self { default, advisory: true, ..self }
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
        let (mut reads_private, mut walked) = (false, 0);
        let mut effects: Vec<RuledEffect> = match (&request.effects, by_name) {
            (Some(effects), _) => effects
                .iter()
                .map(|effect| self.rule_whole(effect, &mut reads_private, &mut walked))
                .collect(),
            (None, by_name) => {
                let effect = Effect::undeclared(name);
                vec![match by_name {
                    Some(rule) => RuledEffect::new(effect, rule.verdict, rule.basis()),
                    None if self.advisory => RuledEffect::new(effect, self.default, Basis::Default),
                    None => self.rule_effect(&effect),
                }]
            }
        };

        let tainted = request.taint.is_untrusted() && (request.taint.is_private() || reads_private);
        let by_name = by_name.filter(|rule| rule.verdict > Verdict::Allow);
        let mut to_remember = (request.confirm.is_none() && by_name.is_none()).then(Vec::new);
        for ruled in &mut effects {
            let could_leak = tainted && !matches!(ruled.effect, Effect::Read(_) | Effect::Write(_));
            // An agent that cannot ask lets `unknown` pass, and must not once the run is tainted.
            if could_leak
                && (ruled.verdict == Verdict::Allow
                    || self.advisory && ruled.verdict == Verdict::Ask)
            {
                (ruled.verdict, ruled.basis) = (Verdict::Ask, Basis::Taint);
            }
            if ruled.verdict == Verdict::Allow {
                continue;
            }
            match key(ruled).filter(|_| ruled.verdict == Verdict::Ask && !could_leak) {
                Some(key) if request.remembered.contains(&key) => {
                    (ruled.verdict, ruled.basis) = (Verdict::Allow, Basis::Remembered)
                }
                Some(key) => to_remember.iter_mut().for_each(|keys| keys.push(key.clone())),
                None => to_remember = None,
            }
        }

        // Of equally strict grounds the last wins, so they are listed from least to most telling.
        let grounds = effects
            .iter()
            .rev()
            .map(|ruled| (ruled.verdict, format!("{}: {}", ruled.effect, ruled.basis)))
            .chain(by_name.map(|rule| (rule.verdict, format!("call({name}): {}", rule.basis()))))
            .chain(request.confirm.clone().map(|reason| (Verdict::Ask, reason)));
        let (verdict, reason) = match grounds.max_by_key(|(verdict, _)| *verdict) {
            None => (Verdict::Allow, "the call has no effects".into()),
            Some((Verdict::Allow, _)) if effects.len() > 1 => {
                (Verdict::Allow, "every effect is allowed".into())
            }
            Some(strictest) => strictest,
        };
        Ruling {
            verdict,
            reason,
            effects,
            reads_private,
            to_remember: to_remember.unwrap_or_default(),
        }
    }
}

/// Names an effect and why it asks. A rule's line is left out, since a config can change before a resume.
fn key(ruled: &RuledEffect) -> Option<String> {
    let effect = match &ruled.effect {
        Effect::Read(path) | Effect::Write(path) => format!("{} {}", ruled.effect, path.recursive),
        Effect::Execute(command) => format!("{:?} {:?}", command.argv, command.cwd),
        Effect::Connect(host) => format!("{} {}", host.name, host.port),
        _ => return None,
    };
    Some(match &ruled.basis {
        Basis::Rule { rule, .. } => format!("{effect:?} {rule}"),
        Basis::Operand { path } | Basis::Beneath { path } => format!("{effect:?} {path}"),
        _ => format!("{effect:?}"),
    })
}
