//! What a script prints, within a bound. Half a credential matches no pattern, so it is only ever cut between lines.

use std::{cmp::Reverse, collections::VecDeque, sync::LazyLock};

use regex::Regex;

use crate::{model::runner, redaction::Redactor};

/// A value that is shorter than this would be found all over any output, and is no credential.
const SHORTEST_SECRET: usize = 8;

/// Colours, and other control characters than tabs and line breaks. They could hide a credential from the patterns.
static UNPRINTABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]|[\p{Cc}&&[^\t\r\n]]").expect("it is a pattern"));

pub struct Output {
    /// How many bytes are kept of the start, and how many of the end.
    half: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    length: u64,
    /// The lines of values that are known to be credentials, whatever they look like. One may have been printed only in
    /// part so far. The longest come first, since another may be a part of them.
    secrets: Vec<String>,
}

fn is_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(is_break).map_or(0, |last| last + 1)]
}

impl Output {
    pub fn new(limit: usize, secrets: &[String]) -> Self {
        let lines = secrets.iter().flat_map(|secret| secret.lines()).filter(|line| line.len() >= SHORTEST_SECRET);
        let mut secrets: Vec<_> = lines.map(String::from).collect();
        secrets.sort_by_key(|line| Reverse(line.len()));
        Self { half: limit / 2, start: Vec::new(), end: VecDeque::new(), length: 0, secrets }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        let (first, rest) = bytes.split_at(bytes.len().min(self.half - self.start.len()));
        self.start.extend(first);
        self.end.extend(rest);
        self.end.drain(..self.end.len().saturating_sub(self.half));
    }

    /// While the script runs, its last line may be unfinished, and is held back.
    pub fn so_far(&self, redactor: &Redactor) -> String {
        self.clean(whole_lines(&self.kept()), redactor)
    }

    pub fn whole(&self, redactor: &Redactor) -> String {
        self.clean(&self.kept(), redactor)
    }

    fn kept(&self) -> Vec<u8> {
        let end = Vec::from(self.end.clone());
        if self.length == (self.start.len() + end.len()) as u64 {
            return [&self.start[..], &end].concat();
        }
        let start = whole_lines(&self.start);
        let end = end.iter().position(is_break).map_or(&[][..], |first| &end[first + 1..]);
        let gap = runner::gap(self.length - (start.len() + end.len()) as u64);
        [start, gap.as_bytes(), end].concat()
    }

    fn clean(&self, bytes: &[u8], redactor: &Redactor) -> String {
        let text =
            UNPRINTABLE.replace_all(&String::from_utf8_lossy(bytes), "").replace("\r\n", "\n").replace('\r', "\n");
        redactor
            .clean(self.secrets.iter().fold(text, |text, secret| text.replace(secret, "[redacted:pass_env]")))
            .into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_holds_another_is_removed_whole() {
        let mut output = Output::new(100, &["deploy-bot".into(), "deploy-bot:marlinfish".into()]);
        output.push(b"+ login deploy-bot:marlinfish");
        assert_eq!(output.whole(&Redactor::new(&Default::default(), &[]).unwrap()), "+ login [redacted:pass_env]");
    }
}
