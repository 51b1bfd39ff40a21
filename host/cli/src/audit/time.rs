//! Times as people type them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use tenter_engine::now_ms;

/// Milliseconds since 1970, from an age such as `2h`, a local date and time, or one with an offset.
pub(crate) fn moment(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let age = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)]
        .into_iter()
        .find_map(|(unit, seconds): (char, u64)| {
            Some(now_ms().saturating_sub(
                text.strip_suffix(unit)?.parse::<u64>().ok()?.saturating_mul(seconds * 1000),
            ))
        });
    let local = || TimeZone::system().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let exact = || {
        text.parse::<Timestamp>()
            .ok()
            .or_else(local)
            .map(|time| time.as_millisecond().max(0) as u64)
    };
    age.or_else(exact).ok_or_else(|| "write an age such as `30d` or `2h`, or a time such as `2026-01-31` or `2026-01-31T09:00`".into())
}

/// The same, for where a slip into the future would take in everything.
pub(crate) fn past_moment(text: &str) -> Result<u64, String> {
    Some(moment(text)?)
        .filter(|time| *time <= now_ms())
        .ok_or_else(|| "that is in the future; for every run, write `0s`".into())
}
