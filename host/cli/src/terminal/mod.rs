//! What a person sees and types. Text from a model, a plugin or a file passes through [`safe`].

mod block;
mod console;
mod dialog;
mod diff;
mod escape;
mod keyboard;
mod progress;
mod transcript;

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

pub(crate) use block::as_text;
pub(crate) use block::{Block, shortened_to};
pub(crate) use console::Console;
pub(crate) use dialog::plain_prompt;
pub(crate) use diff::diff;
pub(crate) use escape::{one_line, safe};
pub(crate) use progress::compile_progress;
pub(crate) use transcript::Transcript;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WARY: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const BOLD: Style = Style::new().bold();

/// Writes to stdout at once, with colour only at a terminal. A reader that has gone away is no error.
pub(crate) fn print(text: &str) {
    let mut stdout = anstream::stdout().lock();
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}

/// The same for stderr.
fn eprint(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Tells a person what is going on, on stderr.
pub(crate) fn note(text: &str) {
    eprint(&format!("{DIM}{}{DIM:#}\n", one_line(text)));
}

/// Asks a question at the terminal, before any run has begun.
pub(crate) fn confirm(question: &str) -> bool {
    eprint(&format!("{question} {BOLD}[y/N]{BOLD:#} "));
    let mut line = String::new();
    io::stdin().read_line(&mut line).is_ok() && matches!(&*line.trim().to_lowercase(), "y" | "yes")
}

/// Writes one line of JSON to stdout.
pub(crate) fn print_json(value: &impl Serialize) {
    if let Ok(json) = serde_json::to_string(value) {
        let _ = writeln!(io::stdout().lock(), "{}", escape::safe_json(&json));
    }
}

/// The word that JSON and configs use for a simple enum's case.
pub(crate) fn name_of(case: &impl Serialize) -> String {
    serde_json::to_value(case)
        .ok()
        .and_then(|name| name.as_str().map(str::to_owned))
        .unwrap_or_default()
}

/// A time in milliseconds since 1970, as a clock here would show it.
pub(crate) fn local_time(ms: u64) -> String {
    let time = jiff::Timestamp::from_millisecond(ms as i64).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
}
