//! Small things done to text wherever it is stored or shown.

use std::{
    any::Any,
    fmt::Display,
    num::{IntErrorKind, ParseIntError},
    str::ParseBoolError,
    time::Duration,
};

use authority::values::visible;

/// They look like spaces, and come with text that is copied from a web page or a chat.
pub const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];
pub const RETYPE_NO_BREAK_SPACE: &str = "this line holds a no-break space; type an ordinary space in its place";

/// At most `limit` characters, ending in an ellipsis if some were cut.
pub fn clip(text: &str, limit: usize) -> String {
    match text.chars().nth(limit) {
        Some(_) => text.chars().take(limit.saturating_sub(1)).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// At most this many characters stand for it in a JSON string, as a browser counts them.
pub fn json_length(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' => 2,
        ..' ' => 6,
        other => other.len_utf16(),
    }
}

/// Postgres cannot store NUL, so it becomes the replacement character.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// For a title or a header: one line, with nothing that could steer a terminal or reorder the words around it.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    visible::spelled_out(&words.collect::<Vec<_>>().join(" ")).into_owned()
}

/// The text on one line, in parts of at most `limit` characters that break between words where they can.
pub fn parts(text: &str, limit: usize) -> Vec<String> {
    let (text, mut parts) = (one_line(text), Vec::new());
    let mut rest = text.as_str();
    while let Some((full, _)) = rest.char_indices().nth(limit) {
        let (part, after) = rest.split_at(rest[..full].rfind(' ').unwrap_or(full));
        parts.push(part.to_owned());
        rest = after.trim_start();
    }
    parts.extend(Some(rest.to_owned()).filter(|last| !last.is_empty()));
    parts
}

/// Why a value cannot be read, in place of the standard library's words for it.
pub fn why_unreadable(fault: &(impl Display + Any), written: &str) -> String {
    let fault_is = fault as &dyn Any;
    match fault_is.downcast_ref().map(ParseIntError::kind) {
        Some(IntErrorKind::PosOverflow) => "that number is too large".into(),
        Some(IntErrorKind::NegOverflow) => "that number is too far below zero".into(),
        Some(_) if written.parse::<i128>().is_ok() => "give a number that is not negative".into(),
        Some(_) => "give a whole number, in digits alone".into(),
        None if fault_is.is::<ParseBoolError>() => "write true or false".into(),
        None => fault.to_string(),
    }
}

pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `1 alert`, `3 alerts`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(0) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// A length of time in its one most fitting unit.
pub fn span(length: Duration) -> String {
    match length.as_secs() {
        seconds @ ..120 => count(seconds, "second"),
        seconds @ ..7_200 => count((seconds + 30) / 60, "minute"),
        seconds @ ..172_800 => count((seconds + 1_800) / 3_600, "hour"),
        seconds => count((seconds + 43_200) / 86_400, "day"),
    }
}

/// A measurement to about three significant digits.
pub fn number(value: f64) -> String {
    if value != 0.0 && !(1e-4..1e9).contains(&value.abs()) {
        return format!("{value:.2e}");
    }
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) as usize;
    let written = format!("{value:.decimals$}");
    if decimals > 0 { written.trim_end_matches('0').trim_end_matches('.').into() } else { written }
}
