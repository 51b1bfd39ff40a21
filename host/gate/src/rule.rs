//! One rule: its text, its line and what it matches.

use std::ops::Range;

use globset::{Glob, GlobMatcher};
use serde_spanned::Spanned;
use tenter_core::{Basis, Effect, Verdict, closest};

use crate::Places;
use crate::command::CommandPattern;
use crate::host::HostPattern;
use crate::path::PathPattern;

const KINDS: [&str; 5] = ["read", "write", "execute", "connect", "call"];

/// A rule that cannot be understood. No gate is built, so nothing runs under half a policy.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
#[non_exhaustive]
pub struct RuleError {
    /// The bytes of the config that hold the rule.
    pub span: Range<usize>,
    /// What is wrong.
    pub problem: String,
    /// What to write instead.
    pub fix: String,
}

/// What is wrong with a pattern, and what to write instead.
pub(crate) struct Flaw(pub(crate) String, pub(crate) String);

impl Flaw {
    pub(crate) fn new(problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self(problem.into(), fix.into())
    }

    pub(crate) fn at(self, text: &Spanned<String>) -> RuleError {
        RuleError {
            span: text.span(),
            problem: format!("`{}` {}", text.get_ref(), self.0),
            fix: self.1,
        }
    }
}

/// How hard a pattern looks. A miss by an allow rule costs a prompt, and one by a deny rule a breach.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    /// Only what is written.
    Literal,
    /// Other spellings of it too.
    Wary,
}

#[derive(Debug)]
pub(crate) enum Pattern {
    Read(PathPattern),
    Write(PathPattern),
    Execute(CommandPattern),
    Connect(HostPattern),
    Call(GlobMatcher),
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) verdict: Verdict,
    pub(crate) pattern: Pattern,
    text: String,
    line: usize,
}

impl Rule {
    pub(crate) fn parse(
        text: &Spanned<String>,
        verdict: Verdict,
        config: &str,
        places: &Places,
    ) -> Result<Self, RuleError> {
        let reading = if verdict == Verdict::Allow { Reading::Literal } else { Reading::Wary };
        let pattern =
            Pattern::parse(text.get_ref().trim(), reading, places).map_err(|flaw| flaw.at(text))?;
        let line =
            config.get(..text.span().start).map_or(0, |before| before.matches('\n').count()) + 1;
        Ok(Self { verdict, pattern, text: text.get_ref().trim().to_owned(), line })
    }

    pub(crate) fn matches(&self, effect: &Effect) -> bool {
        match (&self.pattern, effect) {
            (Pattern::Read(pattern), Effect::Read(path))
            | (Pattern::Write(pattern), Effect::Write(path)) => pattern.matches(path),
            (Pattern::Execute(pattern), Effect::Execute(command)) => pattern.matches(&command.argv),
            (Pattern::Connect(pattern), Effect::Connect(host)) => pattern.matches(host),
            _ => false,
        }
    }

    pub(crate) fn matches_tool(&self, name: &str) -> bool {
        matches!(&self.pattern, Pattern::Call(pattern) if pattern.is_match(name))
    }

    pub(crate) fn basis(&self) -> Basis {
        Basis::Rule { rule: self.text.clone(), line: self.line }
    }
}

impl Pattern {
    fn parse(text: &str, reading: Reading, places: &Places) -> Result<Self, Flaw> {
        const SHAPE: &str = "write `read(PATH)`, `write(PATH)`, `execute(COMMAND)`, `connect(HOST)` or `call(TOOL)`";
        let (kind, inside) = text
            .strip_suffix(')')
            .and_then(|text| text.split_once('('))
            .ok_or_else(|| Flaw::new("is not a rule", SHAPE))?;
        let inside = inside.trim();
        if inside.is_empty() {
            return Err(Flaw::new(
                "has no pattern",
                "use `**` for every path, and `*` for every command or host",
            ));
        }
        match &*kind.trim().to_lowercase() {
            "read" => PathPattern::parse(inside, reading, places).map(Self::Read),
            "write" => PathPattern::parse(inside, reading, places).map(Self::Write),
            "execute" => CommandPattern::parse(inside, reading).map(Self::Execute),
            "connect" => HostPattern::parse(inside, reading).map(Self::Connect),
            "call" => match Glob::new(inside) {
                Ok(glob) => Ok(Self::Call(glob.compile_matcher())),
                Err(error) => Err(Flaw::new(
                    format!("is not a pattern: {}", error.kind()),
                    "name one tool, or use `*`",
                )),
            },
            other => {
                let fix = closest(other, KINDS)
                    .map_or(SHAPE.into(), |kind| format!("did you mean `{kind}({inside})`?"));
                Err(Flaw::new("is of no known kind", fix))
            }
        }
    }
}
