//! Cuts a stream of bytes into entries.

use std::ops::Range;

use super::{
    Calendar, Millis, bytes, fields,
    stamp::Stamp,
    traces,
    traces::{Role, State},
};

/// The most that is kept of a line, and of a line with its stack trace.
const MAX_ENTRY: usize = 32 << 10;
const ESCAPE: u8 = 0x1b;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// One line of a log, with any stack trace that follows it.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// Its own time, or else that of the line before it.
    pub at: Option<Millis>,
    /// Without colours, and without what a container's runtime wrapped it in. It need not be UTF-8.
    pub text: Vec<u8>,
    pub(super) head_length: usize,
    /// Where the first line gives its time.
    pub(super) stamp: Range<usize>,
    /// The line of the trace that names the exception.
    pub(super) cause: Range<usize>,
}

impl Entry {
    pub(super) fn head(&self) -> &[u8] {
        &self.text[..self.head_length]
    }
}

pub trait Consumer {
    fn take(&mut self, entry: &Entry);

    /// How many of the entries that it was given were in its window.
    fn lines(&self) -> u64;
}

/// It reads one file, or one container's output, in the order in which that was written.
pub struct Splitter {
    calendar: Calendar,
    /// The start of a line whose end has not come yet.
    unfinished: Vec<u8>,
    /// The start of a line that a container's runtime cut into several.
    fragments: Vec<u8>,
    /// It is handed on once the next line proves not to belong to it.
    entry: Entry,
    state: State,
    is_full: bool,
}

impl Splitter {
    /// Lines that come before the first time are given the time `at`.
    pub fn new(calendar: Calendar, at: Option<Millis>) -> Self {
        let entry = Entry { at, ..Entry::default() };
        Self { calendar, unfinished: Vec::new(), fragments: Vec::new(), entry, state: State::Head, is_full: false }
    }

    /// The first line in `text` that gives a time: where it begins, and that time. Reading can start there.
    pub fn first_dated(calendar: Calendar, text: &[u8]) -> Option<(usize, Millis)> {
        let mut start = 0;
        text.split_inclusive(|byte| *byte == b'\n').find_map(|line| {
            start += line.len();
            let stamp = calendar.find(&without_colours(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line)))?;
            Some((start - line.len(), stamp.at))
        })
    }

    /// The time of the latest line that gave one.
    pub fn reached(&self) -> Option<Millis> {
        self.entry.at
    }

    /// Takes the next bytes, which may begin and end anywhere in a line.
    pub fn feed(&mut self, mut chunk: &[u8], consumer: &mut dyn Consumer) {
        while let Some(end) = bytes::find(chunk, b'\n') {
            if self.unfinished.is_empty() {
                self.line(&chunk[..end], None, consumer);
            } else {
                append(&mut self.unfinished, &chunk[..end]);
                let line = std::mem::take(&mut self.unfinished);
                self.line(&line, None, consumer);
            }
            chunk = &chunk[end + 1..];
        }
        append(&mut self.unfinished, chunk);
    }

    /// Takes one or more lines whose time is known from elsewhere.
    pub fn record(&mut self, at: Millis, text: &[u8], consumer: &mut dyn Consumer) {
        for line in text.trim_ascii_end().split(|byte| *byte == b'\n') {
            self.line(line, Some(at), consumer);
        }
    }

    pub fn finish(mut self, consumer: &mut dyn Consumer) {
        self.feed(b"\n", consumer);
        let fragments = std::mem::take(&mut self.fragments);
        self.unwrapped(&fragments, None, None, consumer);
        self.hand_on(consumer);
    }

    fn line(&mut self, line: &[u8], at: Option<Millis>, consumer: &mut dyn Consumer) {
        let line = without_padding(line);
        let line = within(line, MAX_ENTRY);
        let plain;
        let line = if bytes::find(line, ESCAPE).is_some() {
            plain = without_colours(line);
            &plain
        } else {
            line
        };
        let stamp = self.calendar.find(line);
        let Some((at, (inner, is_whole))) = stamp.as_ref().and_then(|stamp| Some((stamp.at, unwrap(line, stamp)?)))
        else {
            return self.unwrapped(line, stamp, at, consumer);
        };
        append(&mut self.fragments, &inner);
        if is_whole {
            let line = without_colours(within(&self.fragments, MAX_ENTRY));
            self.fragments.clear();
            self.unwrapped(&line, self.calendar.find(&line), Some(at), consumer);
        }
    }

    /// A time that is known from elsewhere goes before the line's own, which may have no zone.
    fn unwrapped(&mut self, line: &[u8], stamp: Option<Stamp>, at: Option<Millis>, consumer: &mut dyn Consumer) {
        let line = line.trim_ascii_end();
        // A key that never ends must not swallow the rest of the log.
        let is_past_a_key = self.is_full && self.state == State::Key && !traces::may_be_of_a_key(line);
        let may_join = stamp.is_none() && !self.entry.text.is_empty() && !is_past_a_key;
        match if may_join { traces::role(line, &self.entry.text, self.state) } else { Role::Apart } {
            Role::Joins(state) => {
                self.join(line);
                self.state = state;
            }
            Role::Names => {
                self.entry.cause = self.join(line).unwrap_or(self.entry.cause.clone());
                self.state = State::Frames;
            }
            Role::Apart => {
                self.hand_on(consumer);
                self.entry.at = at.or(stamp.as_ref().map(|stamp| stamp.at)).or(self.entry.at);
                self.entry.text.extend_from_slice(line);
                self.entry.head_length = line.len();
                self.entry.stamp = stamp.map_or(0..0, |stamp| stamp.place.start..stamp.place.end.min(line.len()));
            }
        }
    }

    /// Gives the line's place in the entry, unless there is no room for it.
    fn join(&mut self, line: &[u8]) -> Option<Range<usize>> {
        let text = &mut self.entry.text;
        self.is_full |= text.len() + line.len() >= MAX_ENTRY;
        if self.is_full || line.is_empty() {
            return None;
        }
        text.push(b'\n');
        text.extend_from_slice(line);
        Some(text.len() - line.len()..text.len())
    }

    fn hand_on(&mut self, consumer: &mut dyn Consumer) {
        if !self.entry.text.is_empty() {
            consumer.take(&self.entry);
        }
        self.entry.text.clear();
        self.entry.cause = 0..0;
        self.state = State::Head;
        self.is_full = false;
    }
}

/// Keeps one byte more than an entry may hold, by which [`within`] knows that the line went on.
fn append(line: &mut Vec<u8>, more: &[u8]) {
    let more = if line.is_empty() { without_padding(more) } else { more };
    line.extend_from_slice(&more[..more.len().min(MAX_ENTRY + 1 - line.len())]);
}

/// A line that is too long is cut between words, since half a credential would not be recognised as one.
fn within(line: &[u8], limit: usize) -> &[u8] {
    if line.len() <= limit {
        return line;
    }
    let end = line[..limit].iter().rposition(|byte| matches!(byte, b' ' | b'\t' | b','));
    end.map_or(b"[a very long line]", |end| &line[..end])
}

/// A file that was emptied under its writer begins with zeros.
fn without_padding(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    &line[line.iter().take_while(|byte| **byte == 0).count()..]
}

/// A colour between a name and its value would hide a password from whoever redacts.
fn without_colours(line: &[u8]) -> Vec<u8> {
    let mut parts = line.split(|byte| *byte == ESCAPE);
    let mut plain = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        let end = part.iter().position(u8::is_ascii_alphabetic).filter(|_| part.starts_with(b"["));
        plain.extend_from_slice(end.map_or(part, |end| &part[end + 1..]));
    }
    plain
}

/// What a container wrote, if the line is in the format of CRI or of Docker, and whether that ends a line.
fn unwrap(line: &[u8], stamp: &Stamp) -> Option<(Vec<u8>, bool)> {
    if line.starts_with(br#"{"log":""#) {
        let (_, start) = fields::all(line).next()?;
        let inner: String = serde_json::Deserializer::from_slice(&line[start - 1..]).into_iter().next()?.ok()?;
        let is_whole = inner.ends_with('\n') || inner.len() < 16 << 10;
        return Some((inner.into_bytes(), is_whole));
    }
    let rest = &line[stamp.place.end..];
    match rest.strip_prefix(b" stdout ").or_else(|| rest.strip_prefix(b" stderr "))? {
        [tag @ (b'F' | b'P'), b' ', inner @ ..] | [tag @ (b'F' | b'P'), inner @ ..] => {
            Some((inner.to_vec(), *tag == b'F'))
        }
        _ => None,
    }
}
