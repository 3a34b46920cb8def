//! Keeps the newest entries that hold some text.

use std::{cmp::Reverse, ops::Range};

use super::{Consumer, Entry, Millis, WILDCARD, bytes, outline};

/// How many bytes of entries wait before they are confirmed together, newest first.
const MAX_WAITING: usize = 16 << 20;

/// Text to look for, in any case. A [`WILDCARD`] in it stands for anything. It is sought in an entry and in that entry's
/// pattern, which may order its words otherwise, so a pattern finds its own lines.
#[derive(Clone, Debug)]
pub struct Needle {
    pieces: Vec<String>,
    /// An entry that lacks one of these is not worth making a pattern of.
    words: Vec<String>,
}

impl Needle {
    pub fn new(text: &str) -> Self {
        let text = text.to_lowercase();
        let some = |part: &str| Some(part.trim().to_owned()).filter(|part| !part.is_empty());
        Self {
            pieces: text.split(WILDCARD).filter_map(some).collect(),
            words: text.split(|c: char| !c.is_alphanumeric()).filter_map(some).collect(),
        }
    }

    pub fn is_in(&self, entry: &[u8]) -> bool {
        let lower = if self.pieces.iter().all(|piece| piece.is_ascii()) {
            entry.to_ascii_lowercase()
        } else {
            String::from_utf8_lossy(entry).to_lowercase().into_bytes()
        };
        let holds = |text: &[u8]| self.pieces.iter().try_fold(text, |rest, piece| after(rest, piece)).is_some();
        let pattern = || outline::masked(&String::from_utf8_lossy(entry), &[]).to_lowercase();
        self.words.iter().all(|word| after(&lower, word).is_some()) && (holds(&lower) || holds(pattern().as_bytes()))
    }
}

/// What follows the first `part` of `text`.
fn after<'a>(text: &'a [u8], part: &str) -> Option<&'a [u8]> {
    bytes::positions(text, part.as_bytes()[0]).find_map(|start| text[start..].strip_prefix(part.as_bytes()))
}

#[derive(Debug)]
pub struct Match {
    pub at: Option<Millis>,
    /// It has not been redacted.
    pub text: String,
    /// Orders entries that have the same time, or none.
    position: u64,
    is_confirmed: bool,
}

pub struct Search {
    window: Range<Millis>,
    needle: Needle,
    most: usize,
    confirm: Box<dyn Fn(&str) -> bool + Send>,
    matches: Vec<Match>,
    waiting_bytes: usize,
    lines: u64,
}

impl Search {
    /// It keeps the newest `most` entries that hold the needle and that `confirm` accepts. Confirming may be slow, so
    /// it is not asked about an entry that newer ones have crowded out.
    pub fn new(window: Range<Millis>, needle: Needle, most: usize, confirm: Box<dyn Fn(&str) -> bool + Send>) -> Self {
        Self { window, needle, most, confirm, matches: Vec::new(), waiting_bytes: 0, lines: 0 }
    }

    /// Newest first.
    pub fn finish(mut self) -> Vec<Match> {
        self.settle();
        self.matches
    }

    fn settle(&mut self) {
        let mut matches = std::mem::take(&mut self.matches);
        matches.sort_by_key(|found| Reverse((found.at, found.position)));
        let confirmed = matches.into_iter().filter(|found| found.is_confirmed || (self.confirm)(&found.text));
        self.matches = confirmed.take(self.most).map(|found| Match { is_confirmed: true, ..found }).collect();
        self.waiting_bytes = 0;
    }
}

impl Consumer for Search {
    fn lines(&self) -> u64 {
        self.lines
    }

    fn take(&mut self, entry: &Entry) {
        if entry.at.is_some_and(|at| !self.window.contains(&at)) {
            return;
        }
        self.lines += 1;
        if self.needle.is_in(&entry.text) {
            let text = String::from_utf8_lossy(&entry.text).into_owned();
            self.waiting_bytes += text.len() + size_of::<Match>();
            self.matches.push(Match { at: entry.at, text, position: self.lines, is_confirmed: false });
        }
        if self.waiting_bytes > MAX_WAITING {
            self.settle();
        }
    }
}
