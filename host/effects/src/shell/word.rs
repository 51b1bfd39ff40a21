//! The values of one word: quotes removed, patterns expanded, and the commands inside it found.

use std::ops::Range;

use brush_parser::ast;
use brush_parser::word::{TildeExpr, WordPiece, WordPieceWithSource};

use super::folders::Folders;
use super::glob::is_glob;
use super::source::{Source, check_nesting, parse_word};
use super::{Analysis, Walked, braces};

const AT_RUN_TIME: &str = "is known only at run time; write its value out";

/// A word after expansion.
#[derive(Debug, Clone)]
pub(super) struct Word {
    /// Its value. A part that is not known keeps its spelling.
    pub(super) text: String,
    /// Whether `text` is exactly what the program will be given.
    pub(super) known: bool,
    pub(super) span: Option<Range<usize>>,
}

/// A piece of a word. Only a bare character can be part of a pattern.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Atom {
    Bare(char),
    Quoted(String),
}

impl Atom {
    /// Its character, or one that means nothing in a pattern.
    pub(super) fn unquoted(&self) -> char {
        match self {
            Self::Bare(c) => *c,
            Self::Quoted(_) => '"',
        }
    }
}

pub(super) fn joined(atoms: &[Atom]) -> String {
    let mut text = String::new();
    for atom in atoms {
        match atom {
            Atom::Bare(c) => text.push(*c),
            Atom::Quoted(quoted) => text += quoted,
        }
    }
    text
}

/// A word being put together from its pieces.
#[derive(Default)]
struct Expansion {
    atoms: Vec<Atom>,
    at_run_time: bool,
    has_variable: bool,
}

impl Expansion {
    fn quoted(&mut self, text: &str) {
        self.atoms.push(Atom::Quoted(text.to_owned()));
    }
}

/// Bash expands `~` at the start, and in a word shaped like an assignment after `=` and `:` too.
fn has_tilde(atoms: &[Atom]) -> bool {
    let text: String = atoms.iter().map(Atom::unquoted).collect();
    let assigns = text.contains('=') && !text.starts_with('-');
    text.starts_with('~') || assigns && (text.contains("=~") || text.contains(":~"))
}

impl Analysis<'_> {
    /// The words that a command is given for `word`. `at` is one folder.
    pub(super) fn words(
        &mut self,
        word: &ast::Word,
        source: &Source,
        at: &Folders,
    ) -> Walked<Vec<Word>> {
        let (raw, span) = (word.value.as_str(), source.span(word, self.line));
        let Expansion { atoms, at_run_time, has_variable } = self.expansion(raw, &span, at)?;
        let whole = |known| vec![Word { text: joined(&atoms), known, span: span.clone() }];
        let has_braces = braces::has_braces(&atoms);
        if at_run_time || !has_braces && !is_glob(&atoms) && !has_tilde(&atoms) {
            return Ok(whole(!at_run_time));
        }
        // Braces are expanded first, so they can spell a variable's name.
        let spells_more = has_variable || self.shell.posix || atoms.contains(&Atom::Bare('$'));
        let alternatives = match has_braces {
            true if spells_more => None,
            true => braces::expand(&atoms),
            false => Some(vec![atoms.clone()]),
        };
        let Some(alternatives) =
            alternatives.filter(|words| !words.iter().any(|word| has_tilde(word)))
        else {
            self.unknown(raw, "is an expansion that is not followed; quote it or write it out")?;
            return Ok(whole(false));
        };
        let mut words = Vec::new();
        for alternative in alternatives.iter().filter(|atoms| !atoms.is_empty()) {
            self.spend(1 + alternative.len() / 16)?;
            let matches =
                if is_glob(alternative) { self.glob(alternative, at)? } else { Default::default() };
            matches.doubt.map_or(Ok(()), |why| self.unknown(raw, why))?;
            if matches.paths.is_empty() {
                words.push(Word {
                    text: joined(alternative),
                    known: matches.doubt.is_none(),
                    span: None,
                });
            }
            words.extend(matches.paths.into_iter().map(|text| Word {
                text,
                known: true,
                span: None,
            }));
        }
        Ok(words)
    }

    /// The value of a word that stands where bash expands no pattern, as in an assignment.
    pub(super) fn word(&mut self, word: &ast::Word, source: &Source, at: &Folders) -> Walked<Word> {
        let span = source.span(word, self.line);
        let Expansion { atoms, at_run_time, .. } = self.expansion(&word.value, &span, at)?;
        Ok(Word { text: joined(&atoms), known: !at_run_time, span })
    }

    fn expansion(
        &mut self,
        raw: &str,
        span: &Option<Range<usize>>,
        at: &Folders,
    ) -> Walked<Expansion> {
        self.spend(1 + raw.len() / 16)?;
        let mut expansion = Expansion::default();
        if !raw.contains(['\'', '"', '\\', '$', '`', '~']) {
            expansion.atoms = raw.chars().map(Atom::Bare).collect();
        } else if let Some(text) = literal_here_document(raw).filter(|_| !self.has_function("cat"))
        {
            expansion.quoted(text);
        } else if let Some(pieces) = parse_word(check_nesting(raw)?, false) {
            let offset = span.as_ref().map(|span| span.start);
            self.pieces(&pieces, raw, offset, false, at, &mut expansion)?;
        } else {
            expansion.quoted(raw);
            expansion.at_run_time = true;
        }
        if expansion.at_run_time {
            self.unknown(raw, AT_RUN_TIME)?;
        }
        Ok(expansion)
    }

    /// The value of `$NAME` or `${NAME}`, if it is known and stays one word.
    fn variable(&self, spelling: &str, quoted: bool) -> Option<&str> {
        let name = spelling.strip_prefix('$')?;
        let name = name.strip_prefix('{').and_then(|name| name.strip_suffix('}')).unwrap_or(name);
        let value = self.shell.variables.get(name)?;
        let splits =
            value.is_empty() || value.contains([' ', '\t', '\n', '*', '?', '[', ']', '\\']);
        (quoted || !splits).then_some(value)
    }

    /// Walks text in which only expansions are special, such as a here-document's body.
    pub(super) fn expanded_text(&mut self, text: &str, at: &Folders) -> Walked {
        let mut expansion = Expansion::default();
        self.spend(text.len() / 16)?;
        match parse_word(text, true) {
            Some(pieces) => self.pieces(&pieces, text, None, true, at, &mut expansion)?,
            None => expansion.at_run_time = true,
        }
        // Bash joins continued lines first, which can spell an expansion that the parser missed.
        if expansion.at_run_time || text.contains("$\\\n") {
            self.unknown(text, AT_RUN_TIME)?;
        }
        Ok(())
    }

    /// Walks a test or a sum. Either can assign to variables and evaluate their contents as code.
    pub(super) fn evaluated(&mut self, text: &str, at: &Folders) -> Walked {
        self.unknown(text, "is an expression, and expressions are not followed")?;
        self.expanded_text(text, at)
    }

    fn pieces(
        &mut self,
        pieces: &[WordPieceWithSource],
        raw: &str,
        offset: Option<usize>,
        quoted: bool,
        at: &Folders,
        into: &mut Expansion,
    ) -> Walked {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let spelling = raw.get(*start_index..*end_index).unwrap_or(raw);
            match (piece, self.workspace.home().and_then(|home| home.to_str())) {
                // The parser falls back to plain text on an expansion that it cannot read.
                (WordPiece::Text(text), _)
                    if text.contains('`')
                        || text == "$" && starts_expansion(&raw[*end_index..]) =>
                {
                    into.at_run_time = true;
                    into.quoted(text);
                }
                (WordPiece::Text(text), _) if !quoted => {
                    into.atoms.extend(text.chars().map(Atom::Bare));
                }
                (WordPiece::Text(text) | WordPiece::SingleQuotedText(text), _) => into.quoted(text),
                (WordPiece::AnsiCQuotedText(text), _) if !text.contains('\\') => into.quoted(text),
                (WordPiece::EscapeSequence(escape), _) => into.quoted(&escape[1..]),
                (WordPiece::DoubleQuotedSequence(inner), _) => {
                    into.quoted("");
                    self.pieces(inner, raw, offset, true, at, into)?;
                }
                (WordPiece::ParameterExpansion(_), _)
                    if let Some(value) = self.variable(spelling, quoted) =>
                {
                    into.has_variable = true;
                    into.quoted(value);
                }
                (WordPiece::TildeExpansion(TildeExpr::Home), Some(home))
                    if raw == "~" || raw.starts_with("~/") =>
                {
                    into.quoted(home);
                }
                (other, _) => {
                    into.at_run_time = true;
                    into.quoted(spelling);
                    let inner_offset = |skip| offset.map(|offset| offset + start_index + skip);
                    match other {
                        WordPiece::CommandSubstitution(script) => {
                            self.script(script, inner_offset(2), at)?
                        }
                        WordPiece::BackquotedCommandSubstitution(script) => {
                            self.script(script, inner_offset(1), at)?;
                        }
                        // Such as `${x:-$(ls)}`.
                        _ if spelling.len() > 2 => self.nested_text(&spelling[1..], at)?,
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    fn nested_text(&mut self, text: &str, at: &Folders) -> Walked {
        if text.contains("$(") || text.contains('`') {
            self.deeper(|this| this.expanded_text(text, at))?;
        }
        Ok(())
    }
}

fn starts_expansion(after_dollar: &str) -> bool {
    after_dollar.starts_with(|c: char| c.is_ascii_alphanumeric() || "({[_@*#?$!-".contains(c))
}

/// The text of `"$(cat <<'END' … END)"`, which is how models write a commit message.
fn literal_here_document(raw: &str) -> Option<&str> {
    let inside = raw.strip_prefix("\"$(cat <<")?.strip_suffix(")\"")?;
    let (delimiter, rest) = inside.trim_start_matches(' ').strip_prefix('\'')?.split_once("'\n")?;
    let body = rest
        .trim_end_matches(' ')
        .strip_suffix('\n')?
        .strip_suffix(delimiter)?
        .strip_suffix('\n')?;
    let plain =
        !delimiter.is_empty() && delimiter.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    // Inside a substitution bash also ends the document at a line such as `END)`.
    let ends_early = body.split('\n').any(|line| line.starts_with(delimiter));
    (plain && !ends_early).then(|| body.trim_end_matches('\n'))
}
