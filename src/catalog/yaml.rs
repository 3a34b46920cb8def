//! How a catalogue's YAML is parsed, within limits, and what is said when it cannot be.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::text::NO_BREAK_SPACES;

/// In one file, once its aliases are expanded.
const MAX_NODES: usize = 1_000_000;
/// Of documents, and of aliases and merges, which a file of many services has one or several of for each.
const MAX_PARTS: usize = 200_000;
const MAX_TEXT_MIB: usize = 16;
/// In a build that is not optimised, such as the demo's, each level takes 40 KB of a thread's 2 MB of stack.
const MAX_DEPTH: usize = 32;

pub fn documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        // Without this, `on` and `no` in a request's body would be sent as true and false.
        strict_booleans: true,
        with_snippet: false,
        // An alias bomb is told by what it expands to. Many uses of one small anchor are an ordinary catalogue.
        budget: serde_saphyr::budget! {
            enforce_alias_anchor_ratio: false,
            max_nodes: MAX_NODES,
            max_depth: MAX_DEPTH,
            max_events: 2 * MAX_NODES,
            max_documents: MAX_PARTS,
            max_aliases: MAX_PARTS,
            max_merge_keys: MAX_PARTS,
            max_total_scalar_bytes: MAX_TEXT_MIB << 20,
        },
    };
    serde_saphyr::from_multiple_with_options(text, options)
}

/// The first line on which a no-break space makes the file mean something else than it seems to. Between the words of a
/// description, one does no harm.
pub fn line_spoiled_by_no_break_space(text: &str) -> Option<u64> {
    if !text.contains(NO_BREAK_SPACES) {
        return None;
    }
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    // What the file means if only its first lines keep their no-break spaces.
    let meaning = |kept: usize| {
        let mended = lines[..kept].concat() + &lines[kept..].concat().replace(NO_BREAK_SPACES, " ");
        let documents = documents::<Value>(&mended).ok()?;
        Some(Value::from(documents).to_string().replace(NO_BREAK_SPACES, " "))
    };
    let as_it_seems = Some(meaning(0)?);
    if meaning(lines.len()) == as_it_seems {
        return None;
    }
    let counts: Vec<_> = (0..=lines.len()).collect();
    Some(counts.partition_point(|kept| meaning(*kept) == as_it_seems) as u64)
}

/// The parser's message, in the words of someone who writes YAML rather than parses it.
pub fn explain(error: &serde_saphyr::Error, text: &str) -> String {
    let line = error.location().and_then(|location| text.lines().nth((location.line() as usize).checked_sub(1)?));
    let message = error.without_snippet().to_string();
    if error.budget_breach().is_some() {
        return format!(
            "with its aliases expanded, the file is too large; keep it under {MAX_NODES} values, {MAX_TEXT_MIB} MiB \
             and {MAX_DEPTH} levels, or split it ({message})"
        );
    }
    if message.contains("expected string scalar") && line.is_some_and(|line| line.contains("{{")) {
        return "put a value that starts with {{ in double quotes".into();
    }
    if message.starts_with("non-finite float") {
        return "this is no number that JSON can carry; quote it".into();
    }
    let message = message
        .replace("expected mapping start", "expected names with values, or {} for none,")
        .replace("expected sequence start", "expected a list, such as [a, b],")
        .replace("cannot deserialize null into string; use Option<String>", "a value is missing");
    if line.is_some_and(|line| line.contains(NO_BREAK_SPACES)) {
        return format!("{message}; {}", crate::model::text::RETYPE_NO_BREAK_SPACE);
    }
    message
}
