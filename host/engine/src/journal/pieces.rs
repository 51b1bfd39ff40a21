//! Long strings are stored once. In a body, one is a NUL and then the digest of its last piece, and a
//! string that starts with a NUL of its own gets a second.
//!
//! Hooks are shown the whole conversation in each round. Since a piece's digest covers those before
//! it, only what is new is added each time.

use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::Trouble;

pub(super) type Digest = [u8; 32];

const LONG_BYTES: usize = 1024;
const PIECE_BYTES: usize = 2048;
const MARK: char = '\0';

pub(super) fn each_string(
    value: &mut Value,
    visit: &mut impl FnMut(&mut String) -> Result<(), Trouble>,
) -> Result<(), Trouble> {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().try_for_each(|item| each_string(item, visit)),
        Value::Object(fields) => {
            fields.values_mut().try_for_each(|field| each_string(field, visit))
        }
        _ => Ok(()),
    }
}

pub(super) fn put_away(journal: &Connection, text: &mut String) -> Result<(), Trouble> {
    if text.len() < LONG_BYTES {
        if text.starts_with(MARK) {
            text.insert(0, MARK);
        }
        return Ok(());
    }
    let (mut pieces, mut rest, mut last) = (Vec::new(), text.as_str(), None);
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        let digest = digest(last, piece);
        pieces.push((digest, last.replace(digest), piece));
        rest = after;
    }
    let mut insert = journal.prepare_cached("INSERT OR IGNORE INTO pieces VALUES (?, ?, ?)")?;
    for (digest, before, piece) in pieces.iter().rev() {
        if insert.execute(params![digest, before, piece])? == 0 {
            break;
        }
    }
    *text = format!("{MARK}{}", hex(&last.unwrap_or_default()));
    Ok(())
}

pub(super) fn bring_back(journal: &Connection, text: &mut String) -> Result<(), Trouble> {
    if text.starts_with("\0\0") {
        text.remove(0);
    } else if text.starts_with(MARK) {
        let mut pieces = Vec::new();
        walk(journal, text, |_, piece| {
            pieces.push(piece);
            true
        })?;
        *text = pieces.into_iter().rev().collect();
    }
    Ok(())
}

/// Shows `visit` each piece that `text` refers to, last first and checked, for as long as it says to go on.
pub(super) fn walk(
    journal: &Connection,
    text: &str,
    mut visit: impl FnMut(Digest, String) -> bool,
) -> Result<(), Trouble> {
    let mut next = text.strip_prefix(MARK).and_then(unhex);
    let mut select = journal.prepare_cached("SELECT before, text FROM pieces WHERE digest = ?")?;
    while let Some(wanted) = next {
        let found: Option<(Option<Digest>, String)> =
            select.query_row([wanted], |row| row.try_into()).optional()?;
        let (before, piece) = found
            .filter(|(before, piece)| digest(*before, piece) == wanted)
            .ok_or(Trouble::Piece)?;
        next = before;
        if !visit(wanted, piece) {
            break;
        }
    }
    Ok(())
}

fn digest(before: Option<Digest>, piece: &str) -> Digest {
    Sha256::new().chain_update(before.unwrap_or_default()).chain_update(piece).finalize().into()
}

pub(super) fn hex(digest: &Digest) -> String {
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn unhex(text: &str) -> Option<Digest> {
    let bytes =
        (0..32).map(|index| u8::from_str_radix(text.get(2 * index..2 * index + 2)?, 16).ok());
    bytes.collect::<Option<Vec<u8>>>()?.try_into().ok()
}
