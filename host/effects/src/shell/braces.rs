//! Brace expansion, for the well-formed cases. Bash has rules of its own for the rest.

use super::word::Atom::{self, Bare};

const MAX_WORDS: usize = 1000;
const MAX_ATOMS: usize = 1 << 20;
const MAX_BRACES: usize = 32;

/// Whether bash could see a list or a sequence in the word.
pub(super) fn has_braces(word: &[Atom]) -> bool {
    let text: String = word.iter().map(Atom::unquoted).collect();
    let Some((_, opened)) = text.split_once('{') else { return false };
    let has_list = opened.split_once(',').is_some_and(|(_, rest)| rest.contains('}'));
    has_list
        || opened
            .split('{')
            .any(|part| part.split_once('}').is_some_and(|(inside, _)| inside.contains("..")))
}

/// `None` if the word has a brace that is not part of a plain list or sequence, or gives too many words.
pub(super) fn expand(word: &[Atom]) -> Option<Vec<Vec<Atom>>> {
    if word.iter().filter(|atom| **atom == Bare('{')).count() > MAX_BRACES {
        return None;
    }
    let (mut done, mut ahead) = (Vec::new(), vec![word.to_vec()]);
    while let Some(word) = ahead.pop() {
        let Some(open) = word.iter().position(|atom| matches!(atom, Bare('{' | '}'))) else {
            done.push(word);
            continue;
        };
        let (items, length) = group(&word[open..])?;
        let count = done.len() + ahead.len() + items.len();
        if count > MAX_WORDS || count * word.len() > MAX_ATOMS {
            return None;
        }
        ahead.extend(
            items.iter().rev().map(|item| [&word[..open], item, &word[open + length..]].concat()),
        );
    }
    Some(done)
}

/// The items of the group that `atoms` starts with, and its length.
fn group(atoms: &[Atom]) -> Option<(Vec<Vec<Atom>>, usize)> {
    let inside = atoms.strip_prefix(&[Bare('{')])?;
    let (mut items, mut depth) = (vec![Vec::new()], 0);
    for (index, atom) in inside.iter().enumerate() {
        match (atom, depth) {
            (Bare('}'), 0) if items.len() == 1 => return Some((sequence(&items[0])?, index + 2)),
            (Bare('}'), 0) => return Some((items, index + 2)),
            (Bare(','), 0) => items.push(Vec::new()),
            _ => {
                depth += i32::from(*atom == Bare('{')) - i32::from(*atom == Bare('}'));
                items.last_mut()?.push(atom.clone());
            }
        }
    }
    None
}

/// Such as `1..5`, with no padding and no step.
fn sequence(atoms: &[Atom]) -> Option<Vec<Vec<Atom>>> {
    let text: String = atoms.iter().map(Atom::unquoted).collect();
    let number =
        |digits: &str| digits.parse::<u16>().ok().filter(|number| number.to_string() == digits);
    let (first, last) = text.split_once("..")?;
    let (first, last) = (number(first)?, number(last)?);
    let mut items: Vec<Vec<Atom>> = (first.min(last)..=first.max(last))
        .take(MAX_WORDS + 1)
        .map(|number| number.to_string().chars().map(Bare).collect())
        .collect();
    if first > last {
        items.reverse();
    }
    Some(items)
}
