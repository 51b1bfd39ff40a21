//! Patterns for `execute`.

use crate::rule::{Flaw, Reading};

#[derive(Debug)]
pub(crate) struct CommandPattern {
    /// The program and the words after it. Empty for `execute(*)`.
    pub(crate) words: Vec<String>,
    /// The pattern ended in `*`: any further words, or none.
    pub(crate) open: bool,
    reading: Reading,
}

impl CommandPattern {
    pub(crate) fn parse(text: &str, reading: Reading) -> Result<Self, Flaw> {
        let mut words =
            shlex::split(text).ok_or_else(|| Flaw::new("has an unclosed quote", "close it"))?;
        let open = words.pop_if(|last| last == "*").is_some();
        if words.iter().any(|word| word.contains('*')) {
            return Err(Flaw::new(
                "has a `*` that is not a last word of its own",
                "commands match by whole words, as in `execute(git push *)`",
            ));
        }
        if words.iter().any(|word| matches!(&**word, "|" | "||" | "&&" | ";" | ">" | ">>" | "<")) {
            return Err(Flaw::new(
                "can never match, since each command of a line is judged alone",
                "write one rule for each command",
            ));
        }
        Ok(Self { words, open, reading })
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        (self.open || !other.open) && self.matches(&other.words)
    }

    pub(crate) fn matches(&self, argv: &[String]) -> bool {
        match (self.reading, self.words.split_first(), argv.split_first()) {
            (Reading::Wary, Some((wanted, _)), Some((program, _)))
                if !base_name(program).eq_ignore_ascii_case(base_name(wanted)) =>
            {
                false
            }
            (Reading::Wary, Some((_, words)), Some((_, arguments))) => {
                let (options, operands): (Vec<&str>, Vec<&str>) =
                    words.iter().map(String::as_str).partition(|word| is_option(word));
                options.iter().all(|option| has_option(arguments, option))
                    && leads_with(arguments, &operands, self.open)
            }
            _ if self.open => argv.starts_with(&self.words),
            _ => argv == self.words,
        }
    }
}

fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// Whether `option` stands anywhere: `-rf` as `-f -r`, and `--force` as `--force=1` or `--forc`.
fn has_option(arguments: &[String], option: &str) -> bool {
    if option.starts_with("--") {
        arguments.iter().any(|word| {
            let name = word.split_once('=').map_or(&**word, |(name, _)| name);
            word == option || name.len() > 2 && option.starts_with(name) && !option.contains('=')
        })
    } else if option.len() > 5 {
        // A word, as `find` has them, and no cluster of letters.
        arguments.iter().any(|word| word == option)
    } else {
        let clusters =
            || arguments.iter().filter(|word| is_option(word) && !word.starts_with("--"));
        option.chars().skip(1).all(|letter| clusters().any(|cluster| cluster.contains(letter)))
    }
}

/// Whether the words that are not options can be read as `operands`, and no more unless `open`.
///
/// Which options take a value is not known, so a word after an option is tried both ways.
fn leads_with(arguments: &[String], operands: &[&str], open: bool) -> bool {
    // Each entry is a count of operands that some reading has matched so far.
    let mut readings = vec![0];
    let mut after_option = false;
    for word in arguments {
        // `cargo +nightly publish` picks a toolchain.
        if !is_option(word) && !word.starts_with('+') {
            let taken = readings
                .iter()
                .filter(|&&count| operands.get(count) == Some(&&**word))
                .map(|count| count + 1);
            let skipped = readings
                .iter()
                .copied()
                .filter(|&count| after_option || open && count == operands.len());
            let mut next: Vec<usize> = taken.chain(skipped).collect();
            next.sort_unstable();
            next.dedup();
            readings = next;
        } else if let Some(count) =
            readings.iter().find(|&&count| operands.get(count) == Some(&&**word))
        {
            readings.push(count + 1);
        }
        after_option = is_option(word) && !word.contains('=') && !word.starts_with("--no-");
    }
    readings.contains(&operands.len())
}
