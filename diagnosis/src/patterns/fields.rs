//! Finds a field in a line of JSON or logfmt without parsing the rest of the line.

use super::bytes;

/// The place where each field's value begins, inside any quote, with the field's name.
pub fn all(line: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
    let separator = if line.starts_with(b"{") { b':' } else { b'=' };
    bytes::positions(line, separator).filter_map(move |position| {
        let before = if separator == b':' { line[..position].strip_suffix(b"\"")? } else { &line[..position] };
        let length = before.iter().rev().take_while(|byte| bytes::is_in_word(**byte) || **byte == b'@').count();
        let opening = match line[position + 1..] {
            [b' ', b'"', ..] => 2,
            [b' ' | b'"', ..] => 1,
            _ => 0,
        };
        Some((&before[before.len() - length..], position + 1 + opening))
    })
}

/// The further names here are also given to times that a line only tells of.
pub fn names_time(name: &[u8]) -> bool {
    names_own_time(name) || matches!(name, b"t" | b"date" | b"start_time")
}

pub fn names_own_time(name: &[u8]) -> bool {
    matches!(
        name,
        b"time"
            | b"ts"
            | b"timestamp"
            | b"@timestamp"
            | b"@t"
            | b"Timestamp"
            | b"Time"
            | b"datetime"
            | b"asctime"
            | b"timeMillis"
            | b"time_local"
            | b"time_iso8601"
    )
}

pub fn names_level(name: &[u8]) -> bool {
    matches!(name, b"level" | b"lvl" | b"severity" | b"levelname" | b"log.level" | b"@l" | b"Level" | b"LogLevel")
}

pub fn names_message(name: &[u8]) -> bool {
    matches!(name, b"msg" | b"message" | b"event" | b"@m" | b"@mt" | b"Message" | b"body")
}
