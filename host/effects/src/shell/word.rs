//! The value of one word: quotes removed, and the commands inside it found.

use std::ops::Range;

use brush_parser::ast;
use brush_parser::word::{TildeExpr, WordPiece, WordPieceWithSource};

use super::folders::Folders;
use super::source::{Source, parse_word};
use super::{Analysis, Walked};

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

/// A word being put together from its pieces.
#[derive(Default)]
struct Expansion {
    text: String,
    /// The same with each quoted piece blanked: what bash looks at for globs and braces.
    unquoted: String,
    at_run_time: bool,
}

impl Expansion {
    fn quoted(&mut self, text: &str) {
        self.text.push_str(text);
        self.unquoted.push('_');
    }

    fn has_pattern(&self) -> bool {
        let between = |open, close| Some(self.unquoted.split_once(open)?.1.rsplit_once(close)?.0);
        self.unquoted.contains(['*', '?'])
            || between('[', ']').is_some()
            || between('{', '}').is_some_and(|inside| inside.contains(',') || inside.contains(".."))
            // In a word shaped like an assignment, bash expands `~` after `=` and `:` too.
            || self.unquoted.contains("=~")
            || self.unquoted.contains('=') && self.unquoted.contains(":~")
    }
}

impl Analysis<'_> {
    pub(super) fn word(&mut self, word: &ast::Word, source: &Source, at: &Folders) -> Walked<Word> {
        let raw = word.value.as_str();
        let span = source.span(word, self.line);
        if let Some(text) = literal_here_document(raw) {
            return Ok(Word { text: text.to_owned(), known: true, span });
        }
        let mut expansion = Expansion::default();
        match parse_word(raw, false)? {
            Some(pieces) => {
                let offset = span.as_ref().map(|span| span.start);
                self.pieces(&pieces, raw, offset, false, at, &mut expansion)?;
            }
            None => expansion = Expansion { text: raw.into(), at_run_time: true, ..expansion },
        }
        let has_pattern = expansion.has_pattern();
        if expansion.at_run_time {
            self.unknown(raw, AT_RUN_TIME)?;
        } else if has_pattern {
            self.unknown(
                raw,
                "is a pattern, and patterns are not expanded; quote it or list the files",
            )?;
        }
        Ok(Word { text: expansion.text, known: !expansion.at_run_time && !has_pattern, span })
    }

    /// Walks text in which only expansions are special, such as a here-document's body.
    pub(super) fn expanded_text(&mut self, text: &str, at: &Folders) -> Walked {
        let mut expansion = Expansion::default();
        match parse_word(text, true)? {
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
                    into.text.push_str(text);
                    into.unquoted.push_str(text);
                }
                (WordPiece::Text(text) | WordPiece::SingleQuotedText(text), _) => into.quoted(text),
                (WordPiece::AnsiCQuotedText(text), _) if !text.contains('\\') => into.quoted(text),
                (WordPiece::EscapeSequence(escape), _) => into.quoted(&escape[1..]),
                (WordPiece::DoubleQuotedSequence(inner), _) => {
                    self.pieces(inner, raw, offset, true, at, into)?;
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
            self.expanded_text(text, at)?;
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
