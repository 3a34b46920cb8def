//! How grave a line says that it is.

use super::{bytes, fields, traces, words};

/// A plain line gives its level before its message.
const MAX_PREFIX: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Routine,
    Warning,
    Error,
}

impl Level {
    /// What the line calls itself. If it does not say, an exception or an HTTP status of 5xx makes it an error.
    pub(super) fn of(line: &[u8]) -> Self {
        let in_field = fields::all(line).find(|(name, _)| fields::names_level(name));
        let in_field = in_field.and_then(|(_, start)| Self::named(words::first(&line[start..])));
        let in_prefix = || {
            let is_set_off = |start: usize, end: usize| {
                !line[start..end].iter().any(u8::is_ascii_lowercase)
                    || matches!(line.get(end), Some(b']' | b'\t' | b':'))
            };
            let words = words::places(line).take_while(|place| place.start < MAX_PREFIX);
            let mut words = words.filter(|place| line[place.start].is_ascii_alphabetic());
            words.find_map(|place| Self::named(&line[place.clone()]).filter(|_| is_set_off(place.start, place.end)))
        };
        let in_klog = || match line {
            [b'E' | b'F', b'0' | b'1', _, _, _, b' ', ..] => Some(Self::Error),
            [b'W', b'0' | b'1', _, _, _, b' ', ..] => Some(Self::Warning),
            _ => None,
        };
        in_field.or_else(in_klog).or_else(in_prefix).unwrap_or_else(|| {
            let has_failed = bytes::positions(line, b'5').any(|start| words::is_failing_status(line, start));
            if has_failed || traces::opens_one(line) { Self::Error } else { Self::Routine }
        })
    }

    /// The numbers are those of pino and Bunyan.
    fn named(word: &[u8]) -> Option<Self> {
        match word.to_ascii_lowercase().as_slice() {
            b"error" | b"err" | b"fail" | b"fatal" | b"ftl" | b"panic" | b"crit" | b"critical" | b"severe"
            | b"emerg" | b"50" | b"60" => Some(Self::Error),
            b"warn" | b"warning" | b"wrn" | b"40" => Some(Self::Warning),
            b"info" | b"inf" | b"notice" | b"debug" | b"trace" | b"30" | b"20" | b"10" => Some(Self::Routine),
            _ => None,
        }
    }
}
