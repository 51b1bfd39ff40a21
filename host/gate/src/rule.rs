//! One rule: its text, its line and what it matches.

use std::ops::Range;

use globset::{GlobBuilder, GlobMatcher};
use serde_spanned::Spanned;
use tenter_core::{Basis, Effect, Verdict, closest};

use crate::command::CommandPattern;
use crate::host::HostPattern;
use crate::path::PathPattern;
use crate::{Files, Places};

const MAX_BYTES: usize = 1024;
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
    pub(crate) text: Spanned<String>,
    line: usize,
}

impl Rule {
    pub(crate) fn parse(
        text: &Spanned<String>,
        verdict: Verdict,
        config: &str,
        places: &Places,
        files: &dyn Files,
    ) -> Result<Self, RuleError> {
        let reading = if verdict == Verdict::Allow { Reading::Literal } else { Reading::Wary };
        let pattern = check_typing(text.get_ref())
            .and_then(|rule| Pattern::parse(rule, reading, places, files))
            .map_err(|flaw| flaw.at(text))?;
        let line =
            config.get(..text.span().start).map_or(0, |before| before.matches('\n').count()) + 1;
        Ok(Self { verdict, pattern, text: text.clone(), line })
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
        Basis::Rule { rule: self.text.get_ref().trim().to_owned(), line: self.line }
    }
}

/// Trims a rule, and refuses what a word processor puts in unseen, since it would then never match.
pub(crate) fn check_typing(text: &str) -> Result<&str, Flaw> {
    let is_typographic = |c: &char| {
        c.is_control() && *c != '\t'
            || c.is_whitespace() && !c.is_ascii()
            || matches!(
                c,
                '\u{ad}' | '\u{200b}'..='\u{201f}' | '\u{2060}' | '\u{2212}' | '\u{feff}'
            )
    };
    match text.trim().chars().find(is_typographic) {
        _ if text.len() > MAX_BYTES => {
            Err(Flaw::new("is too long", format!("keep a rule to {MAX_BYTES} bytes")))
        }
        Some(c) => Err(Flaw::new(
            format!("holds the character U+{:04X}", u32::from(c)),
            "type it again with plain spaces, hyphens and quotes",
        )),
        None => Ok(text.trim()),
    }
}

impl Pattern {
    fn parse(
        text: &str,
        reading: Reading,
        places: &Places,
        files: &dyn Files,
    ) -> Result<Self, Flaw> {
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
        let is_another = |kind: &&str| {
            inside.split(')').skip(1).any(|rest| {
                rest.trim_start_matches([',', ' ', ';']).starts_with(&format!("{kind}("))
            })
        };
        if KINDS.iter().any(is_another) {
            return Err(Flaw::new("holds several rules", "put each in quotes of its own"));
        }
        match &*kind.trim().to_lowercase() {
            "read" => PathPattern::parse(inside, reading, places, files).map(Self::Read),
            "write" => PathPattern::parse(inside, reading, places, files).map(Self::Write),
            "execute" => CommandPattern::parse(inside, reading).map(Self::Execute),
            "connect" => HostPattern::parse(inside, reading).map(Self::Connect),
            "call" if inside.contains('{') => {
                Err(Flaw::new("has braces", "write one rule for each tool, or use `*`"))
            }
            "call" => {
                match GlobBuilder::new(inside).case_insensitive(reading == Reading::Wary).build() {
                    Ok(glob) => Ok(Self::Call(glob.compile_matcher())),
                    Err(error) => Err(Flaw::new(
                        format!("is not a pattern: {}", error.kind()),
                        "name one tool, or use `*`",
                    )),
                }
            }
            other => {
                let fix = closest(other, KINDS)
                    .map_or(SHAPE.into(), |kind| format!("did you mean `{kind}({inside})`?"));
                Err(Flaw::new("is of no known kind", fix))
            }
        }
    }
}
