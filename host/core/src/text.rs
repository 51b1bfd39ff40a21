//! Small jobs on text that several layers share.

/// Shortens `text` to at most `limit` bytes by leaving out its middle, and says whether it did.
///
/// Both ends are kept because a command's output tends to put the cause first or the verdict last.
#[doc(hidden)]
pub fn cut(text: &mut String, limit: usize) -> bool {
    if text.len() <= limit {
        return false;
    }
    const GAP: &str = "\n[… cut …]\n";
    match limit.checked_sub(GAP.len()) {
        Some(room) => {
            let head = text.floor_char_boundary(room - room / 4);
            let tail = text.ceil_char_boundary(text.len() - room / 4);
            text.replace_range(head..tail, GAP);
        }
        None => text.truncate(text.floor_char_boundary(limit)),
    }
    true
}

/// The candidate that `word` is most likely a misspelling of, if any is near.
#[doc(hidden)]
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.trim().to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cutting_never_exceeds_the_limit_or_splits_a_character() {
        let whole = format!("start{}end", "é€😀".repeat(20));
        for limit in 0..whole.len() + 2 {
            let mut text = whole.clone();
            assert_eq!(cut(&mut text, limit), limit < whole.len());
            assert!(text.len() <= limit, "{limit}: {text}");
            assert!(limit < 40 || text.starts_with("start") && text.ends_with("end"));
        }
    }

    #[test]
    fn only_a_near_miss_is_suggested() {
        let keys = ["allow", "ask", "deny"];
        assert_eq!(closest("Alow", keys), Some("allow"));
        assert_eq!(closest("colour", keys), None);
    }
}
