//! Programs that run other programs.

use super::options::{Parsed, Role};
use super::table::Operands;
use super::{Act, alters_shell};
use crate::shell::word::Word;

/// Variables that change how a program words its output, and not what it does.
const HARMLESS: &str = "NO_COLOR FORCE_COLOR CI RUST_BACKTRACE RUST_LOG CARGO_TERM_COLOR PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE";

pub(in crate::shell) fn is_harmless_assignment(assignment: &str) -> bool {
    match assignment.split_once('=') {
        // In some other encodings, bash would read a backslash as half of a character.
        Some(("LANG" | "LC_ALL", locale)) => {
            matches!(locale, "C" | "POSIX")
                || !locale.contains('/')
                    && [".UTF-8", ".utf8"].iter().any(|end| locale.ends_with(end))
        }
        Some((name, value)) => {
            !value.starts_with('(') && HARMLESS.split(' ').any(|known| known == name)
        }
        None => false,
    }
}

/// Such as `-euo pipefail`, which only decide when a script stops and what it prints.
pub(in crate::shell) fn are_harmless_options<'a>(mut words: impl Iterator<Item = &'a str>) -> bool {
    while let Some(word) = words.next() {
        let Some(letters) = word.strip_prefix(['-', '+']).filter(|letters| !letters.is_empty())
        else {
            return false;
        };
        let is_harmless = |letter| match letter {
            'o' => matches!(words.next(), Some("pipefail" | "errexit" | "nounset" | "xtrace")),
            _ => "euxv".contains(letter),
        };
        if !letters.chars().all(is_harmless) {
            return false;
        }
    }
    true
}

pub(super) fn wraps(operands: Operands) -> bool {
    use Operands::*;
    matches!(operands, Wrapped(_) | Timed | Environment | Fed | Unfollowed | Evaluated)
}

pub(super) fn acts<'a>(kind: Operands, parsed: &Parsed<'a>, arguments: &'a [Word]) -> Vec<Act<'a>> {
    let operands = &arguments[arguments.len() - parsed.operands.len()..];
    let after = |count: usize| Act::Runs(operands.get(count..).unwrap_or_default());
    let script =
        |text: String| Act::Script { script: Word { text, known: true, span: None }, posix: false };
    let joined = || operands.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ");
    match kind {
        Operands::Timed if parsed.unfollowed.is_none() && operands.len() > 1 => {
            vec![Act::NeedsNoRule, after(1)]
        }
        Operands::Timed => vec![after(1)],
        Operands::Wrapped(_) if parsed.has(Role::NamesOnly) => Vec::new(),
        Operands::Wrapped(count) => vec![after(count)],
        Operands::Environment => {
            let count = operands
                .iter()
                .take_while(|word| word.text.contains('=') || word.text == "-")
                .count();
            operands[..count]
                .iter()
                .map(|word| Act::Assigns(&word.text))
                .chain([after(count)])
                .collect()
        }
        Operands::Fed => vec![
            after(0),
            Act::Unknown("takes words from its input, so they are known only at run time".into()),
        ],
        Operands::Evaluated => vec![script(joined()), alters_shell()],
        // Guesses, so that a deny rule can find the command.
        _ => {
            let given =
                operands.windows(2).filter(|pair| pair[0].text == "-c").map(|pair| &*pair[1].text);
            let scripts = parsed
                .texts(Role::Pattern)
                .chain(given)
                .map(str::to_owned)
                .chain([joined()])
                .map(script);
            scripts
                .chain([
                    after(1),
                    Act::Unknown(
                        "runs a command in a way that is not followed; run it directly".into(),
                    ),
                ])
                .collect()
        }
    }
}

pub(super) fn shell<'a>(name: &str, arguments: &'a [Word]) -> Vec<Act<'a>> {
    let is_option = |index: &usize| {
        let takes_value = |word: &Word| {
            word.text.starts_with(['-', '+'])
                && !word.text.starts_with("--")
                && word.text.contains(['o', 'O'])
        };
        arguments[*index].text.starts_with(['-', '+'])
            || arguments[..*index].last().is_some_and(takes_value)
    };
    let (options, operands) =
        arguments.split_at((0..arguments.len()).take_while(is_option).count());
    let is_cluster = |word: &str| word.starts_with('-') && !word.starts_with("--");
    let has_script = options.iter().any(|word| is_cluster(&word.text) && word.text.contains('c'));
    let others: Vec<String> =
        options
            .iter()
            .filter(|word| !matches!(&*word.text, "-c" | "--" | "--norc" | "--noprofile"))
            .map(|word| {
                if is_cluster(&word.text) { word.text.replace('c', "") } else { word.text.clone() }
            })
            .collect();
    let is_plain =
        matches!(name, "sh" | "bash") && are_harmless_options(others.iter().map(String::as_str));
    let unknown = |why: &str| Act::Unknown(why.into());

    match operands.first() {
        Some(script) if script.known && has_script => {
            let posix = name != "bash";
            let doubt = if !is_plain {
                unknown("runs start-up files or another dialect; use `bash -c`")
            } else if posix && has_bash_only_syntax(&script.text) {
                unknown("means different things to sh and bash; use `bash -c`")
            } else {
                Act::NeedsNoRule
            };
            vec![doubt, Act::Script { script: script.clone(), posix }]
        }
        // A script in a file is a program like any other.
        Some(file)
            if file.known
                && is_plain
                && !file.text.contains("/dev/")
                && !file.text.contains("/proc/") =>
        {
            vec![Act::Opaque]
        }
        _ => {
            vec![Act::Opaque, unknown("runs a script that is not known; run its commands directly")]
        }
    }
}

/// `sh` may be dash, which reads these as something else: `a &>f b` is two commands there.
fn has_bash_only_syntax(script: &str) -> bool {
    ["&>", "$'", "$\"", "|&", "[[", "function ", "time "]
        .iter()
        .any(|syntax| script.contains(syntax))
}
