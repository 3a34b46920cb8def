//! A line as words, of which those that hold a digit are taken for values.

use std::{collections::HashSet, ops::Range, sync::LazyLock};

use super::bytes::{self, BLOCK, Classes};

/// Where a number may as well be a duration or a count, only these are taken for a status.
const COMMON_FAILURES: [u16; 15] = [400, 401, 403, 404, 408, 409, 413, 422, 429, 499, 500, 502, 503, 504, 507];
static ALARMS: LazyLock<HashSet<&[u8]>> = LazyLock::new(|| {
    let words = "\
        warn warning error err fatal panic critical severe exception failed failure failing refused rejected \
        denied forbidden invalid timeout timed expired exhausted exceeded full unavailable unreachable unhealthy \
        down lost killed crashed aborted dropped corrupt corrupted deadlock stuck slow throttled missing cannot \
        not null nil undefined nan";
    words.split(' ').map(str::as_bytes).collect()
});
const LONGEST_ALARM: usize = 12;
/// For each number up to sixteen, the mask that keeps so many bytes.
static FIRST_BYTES: [u128; 17] = {
    let (mut masks, mut count) = ([0; 17], 1);
    while count <= 16 {
        masks[count] = u128::MAX >> (128 - 8 * count);
        count += 1;
    }
    masks
};

/// Where each word stands. Text in other scripts makes words of its own, since it may have no spaces around a number.
pub fn places(line: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + line[end..].iter().position(|byte| bytes::is_in_word(*byte) || !byte.is_ascii())?;
        let is_alike = |byte: &&u8| if line[start].is_ascii() { bytes::is_in_word(**byte) } else { !byte.is_ascii() };
        end = start + line[start..].iter().take_while(is_alike).count();
        Some(start..end)
    })
}

/// The word with which `text` begins.
pub fn first(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|byte| bytes::is_in_word(**byte)).count()]
}

/// Whether the word at `place` is a number, an id or the like. A hexadecimal id now and then has no digit.
pub fn is_value(line: &[u8], place: &Range<usize>) -> bool {
    let word = &line[place.clone()];
    let is_id = word.len() >= 6 && word.iter().all(u8::is_ascii_hexdigit);
    is_id || (word.iter().any(u8::is_ascii_digit) && !is_failing_status(line, place.start))
}

/// Whether the word that begins at `start` is the status of an HTTP request that failed. It is the one number that is
/// part of a pattern, since nothing else tells a failed request from a good one in an access log.
pub fn is_failing_status(line: &[u8], start: usize) -> bool {
    let (before, rest) = line.split_at(start);
    let word @ [b'4' | b'5', b'0'..=b'9', b'0'..=b'9'] = first(rest) else { return false };
    let gap = before.iter().rev().take_while(|byte| b" \"=:|->".contains(byte)).count();
    if gap == 0 || rest[3..].starts_with(b" ms") {
        return false;
    }
    let label = before[..start - gap].rsplit(|byte| *byte == b' ').next().unwrap_or_default();
    let ends_with = |name: &str| label[label.len().saturating_sub(name.len())..].eq_ignore_ascii_case(name.as_bytes());
    let follows = |opening: &str| before.ends_with(b" ") && label.starts_with(opening.as_bytes());
    let number = word.iter().fold(0, |number, digit| number * 10 + u16::from(digit - b'0'));
    let may_be_status = || follows("/") || ["code", "http", "returned", "answered"].into_iter().any(ends_with);
    follows("HTTP/")
        || ["status", "status_code", "statuscode"].into_iter().any(ends_with)
        || (COMMON_FAILURES.contains(&number) && may_be_status())
}

/// Whether a word speaks of trouble. Such a word is never taken for one more name in a place where names vary.
pub fn is_alarming(word: &[u8]) -> bool {
    let word = word.strip_suffix(b".").unwrap_or(word);
    if word.ends_with(b"Error") || word.ends_with(b"Exception") {
        return true;
    }
    let mut lower = [0; LONGEST_ALARM];
    let Some(lower) = lower.get_mut(..word.len()) else { return false };
    lower.copy_from_slice(word);
    lower.make_ascii_lowercase();
    matches!(lower, [b'4' | b'5', b'0'..=b'9', b'0'..=b'9']) || ALARMS.contains(&*lower)
}

/// A hash of everything in `line` but its words that hold a digit. Two lines with one fingerprint have one pattern, so
/// most lines never need to be taken apart word by word.
pub fn fingerprint(line: &[u8], mut hash: u64) -> u64 {
    let mut start = 0;
    while start < line.len() {
        // The room after the block lets the last of its bytes be loaded sixteen at a time too.
        let mut block = [0; BLOCK + 16];
        let rest = &line[start..];
        match rest.first_chunk::<BLOCK>() {
            Some(whole) => block[..BLOCK].copy_from_slice(whole),
            None => block[..rest.len()].copy_from_slice(rest),
        }
        let Classes { in_word, digits, fours_and_fives } =
            bytes::classify(block.first_chunk().expect("it is longer than a block"));
        // A word that may go on after the block is left to the next block, unless it fills this one.
        let unfinished = in_word.leading_ones() as usize % BLOCK;
        let length = if rest.len() > BLOCK { BLOCK - unfinished } else { rest.len() };
        let within = u64::MAX >> (BLOCK - length);
        let mut values = words_holding(digits, in_word) & within;

        let mut statuses = fours_and_fives & (digits >> 1) & (digits >> 2) & values & !(values << 1) & !(values >> 3);
        while statuses != 0 {
            let offset = statuses.trailing_zeros() as usize;
            if is_failing_status(line, start + offset) {
                values &= !(0b111 << offset);
            }
            statuses &= statuses - 1;
        }

        let mut kept = !values & within;
        while kept != 0 {
            let offset = kept.trailing_zeros();
            let run = (kept >> offset).trailing_ones().min(16);
            let loaded = block[offset as usize..].first_chunk().expect("there is room after the block");
            let piece = u128::from_le_bytes(*loaded) & FIRST_BYTES[run as usize];
            hash = mix(hash ^ piece as u64, (piece >> 64) as u64);
            kept &= !(((1 << run) - 1) << offset);
        }
        hash = mix(hash, u64::from((values & !(values << 1)).count_ones()));
        start += length;
    }
    hash
}

/// Spreads each of the `marks` over the whole of its word, twice as far at each step.
#[inline]
fn words_holding(mut marks: u64, in_word: u64) -> u64 {
    let (mut upward, mut downward) = (in_word, in_word);
    for step in [1, 2, 4, 8, 16, 32] {
        marks |= (marks << step) & upward | (marks >> step) & downward;
        upward &= upward << step;
        downward &= downward >> step;
    }
    marks
}

/// Folds the two halves of a product together. The constants are arbitrary, with about half of their bits set.
#[inline]
pub fn mix(left: u64, right: u64) -> u64 {
    let product = u128::from(left ^ 0x9e37_79b9_7f4a_7c15) * u128::from(right ^ 0xd6e8_feb8_6659_fd93);
    product as u64 ^ (product >> 64) as u64
}
