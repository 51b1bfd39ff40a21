//! The difference between two texts.

use std::fmt::Write;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::{BAD, DIM, GOOD, one_line};

/// Every changed line in full, with two around it. Each line is indented, and has its controls made visible.
pub(crate) fn diff(old: &str, new: &str) -> String {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
    let mut text = String::new();
    for (index, group) in diff.grouped_ops(2).iter().enumerate() {
        if index > 0 {
            let _ = writeln!(text, "    {DIM}…{DIM:#}");
        }
        for change in group.iter().flat_map(|run| diff.iter_changes(run)) {
            let (style, sign) = match change.tag() {
                ChangeTag::Delete => (BAD, '-'),
                ChangeTag::Insert => (GOOD, '+'),
                ChangeTag::Equal => (DIM, ' '),
            };
            let line =
                change.value().strip_suffix('\n').unwrap_or(change.value()).replace('\t', "    ");
            let _ = writeln!(text, "    {style}{sign} {}{style:#}", one_line(&line));
        }
    }
    text
}
