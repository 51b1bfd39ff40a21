//! What secrets look like.

use regex_lite::Regex;

/// A name, texts of which a match must hold one, and the pattern. The texts spare most results
/// from any regular expression at all.
const SHAPES: &[(&str, &[&str], &str)] = &[
    // With no end line, the output was cut inside the key.
    (
        "private key",
        &["PRIVATE KEY"],
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:.*?-----END [A-Z ]*-----|[\sA-Za-z0-9+/=]{40,})",
    ),
    ("AWS key", &["AKIA", "ASIA"], r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    (
        "GitHub token",
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"\b(?:gh[pousr]|github_pat)_\w{30,}",
    ),
    ("GitLab token", &["glpat-"], r"\bglpat-[\w-]{20,}"),
    ("API key", &["sk-", "k_live_", "k_test_"], r"\b(?:sk-|[sr]k_(?:live|test)_)[\w-]{20,}"),
    ("Google key", &["AIza"], r"\bAIza[\w-]{35}"),
    ("Slack token", &["xox"], r"\bxox[a-z]-[\w-]{10,}"),
    (
        "package token",
        &["npm_", "pypi-", "hf_"],
        r"\b(?:(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-[\w-]{50,})",
    ),
    ("JWT", &["eyJ"], r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),
    ("password", &["://"], r"://[^\s:/@]*:([^\s/@$\[{<][^\s/@]*)@"),
    (
        "credentials",
        &["uthorization"],
        r#"uthorization"?:\s*"?(?:Bearer|Basic|token) ([\w.~+/=-]{12,})"#,
    ),
    // As in a `.env` file or the output of `env`. Source code has spaces around its `=`.
    (
        "secret",
        &["SECRET", "TOKEN", "PASSW", "_KEY"],
        r#"(?:SECRET|TOKEN|PASSWORD|PASSWD|(?:API|ACCESS|SECRET|PRIVATE)_KEY)=["']?([^\s"'$\[{<][^\s"']{5,})"#,
    ),
];

/// The error names a pattern of `extra` that is not a regular expression.
pub fn redact(text: &str, extra: &[String]) -> Result<String, String> {
    let mut text = text.to_owned();
    let known = SHAPES.iter().map(|(name, signs, pattern)| (*name, *signs, *pattern));
    for (name, signs, pattern) in
        known.chain(extra.iter().map(|pattern| ("secret", &[""][..], &**pattern)))
    {
        if signs.iter().any(|sign| text.contains(sign)) {
            let pattern = Regex::new(pattern).map_err(|error| format!("`{pattern}`: {error}"))?;
            text = blank(&text, &pattern, name);
        }
    }
    Ok(text)
}

fn blank(text: &str, pattern: &Regex, name: &str) -> String {
    let mut blanked = String::with_capacity(text.len());
    let mut copied = 0;
    let secrets = pattern.captures_iter(text).filter_map(|found| found.get(1).or(found.get(0)));
    for secret in secrets.filter(|secret| !secret.is_empty()) {
        blanked += &text[copied..secret.start()];
        blanked += &format!("[redacted {name}]");
        copied = secret.end();
    }
    blanked + &text[copied..]
}
