//! From a file's bytes to text with LF line ends and no control characters but tabs.

use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::Unreadable;
use crate::markdown::pattern;

static COLOUR_CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]"));

/// Documents that can be all printable characters, yet are not text to read.
const SIGNATURES: [&[u8]; 2] = [b"%PDF-", br"{\rtf"];
const UTF_32_MARKS: [&[u8]; 2] = [b"\xff\xfe\0\0", b"\0\0\xfe\xff"];

/// A file's text, whatever its encoding.
pub fn text(bytes: &[u8]) -> Result<String, Unreadable> {
    if SIGNATURES.iter().any(|signature| bytes.starts_with(signature)) {
        return Err(Unreadable::Binary);
    }
    if UTF_32_MARKS.iter().any(|mark| bytes.starts_with(mark)) {
        return Err(Unreadable::Encoding);
    }
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| (unmarked(bytes), 0));
    let bytes = &bytes[mark..];
    let text = if encoding == UTF_8 {
        eight_bit(bytes)?
    } else {
        encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or(Unreadable::Encoding)?.into_owned()
    };
    let text = COLOUR_CODE.replace_all(&text, "");
    // A pasted terminal log brings a few control characters. Only binary data is full of them.
    if text.chars().filter(|c| is_noise(*c)).count() > 1 + text.len() / 50 {
        return Err(Unreadable::Binary);
    }
    // Composed, an accented letter is the same whether macOS or Windows saved it.
    Ok(text.replace("\r\n", "\n").chars().filter(|c| !is_noise(*c)).map(plain_space).nfc().collect())
}

/// Text copied from a web page has no-break spaces, which neither Markdown nor YAML takes for spaces.
fn plain_space(c: char) -> char {
    match c {
        '\r' | '\x0b' | '\x0c' | '\u{85}' => '\n',
        '\u{a0}' | '\u{202f}' => ' ',
        _ => c,
    }
}

fn is_noise(c: char) -> bool {
    matches!(c, '\u{feff}' | '\u{200b}') || c.is_control() && !c.is_whitespace()
}

/// In UTF-16, mostly Latin text has a zero in every other byte.
fn unmarked(bytes: &[u8]) -> &'static Encoding {
    let (pairs, _) = bytes.as_chunks::<2>();
    let mostly_zero = |side: usize| pairs.iter().filter(|pair| pair[side] == 0).count() > pairs.len() / 2;
    match (mostly_zero(0), mostly_zero(1)) {
        (false, true) => UTF_16LE,
        (true, false) => UTF_16BE,
        _ => UTF_8,
    }
}

/// UTF-8 where that is valid and Windows-1252 where it is not, since a file edited in two programs holds both.
fn eight_bit(bytes: &[u8]) -> Result<String, Unreadable> {
    let mut text = String::with_capacity(bytes.len());
    let mut run = 0;
    for chunk in bytes.utf8_chunks() {
        let legacy = WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0;
        run = legacy.chars().filter(|c| c.is_alphabetic()).count() + if chunk.valid().is_empty() { run } else { 0 };
        // No Western word has five accented letters in a row. Cyrillic or Greek read as Windows-1252 soon does.
        if run >= 5 {
            return Err(if bytes.contains(&0) { Unreadable::Binary } else { Unreadable::Encoding });
        }
        text.push_str(chunk.valid());
        text.push_str(&legacy);
    }
    Ok(text)
}
