//! Keeps results short, and outside text apart: it only ever stands under a member named `untrusted`.

use serde_json::{Value, json};

use crate::{Code, Result, store::evidence::Evidence, text, workflow::board::Stated};

/// In characters of JSON. Chrome advises no more.
pub const MAX_RESULT: usize = 1_500;
/// What is left once the state, epoch and tools have been added.
pub const ROOM: usize = MAX_RESULT - 270;
const SHORTEST_CLIP: usize = 24;

/// As a browser counts it.
pub fn length(value: &Value) -> usize {
    value.to_string().encode_utf16().count()
}

pub fn hundredths(similarity: f32) -> f64 {
    (f64::from(similarity) * 100.0).round() / 100.0
}

pub fn evidence(found: &Evidence) -> Value {
    json!({"id": found.id, "source": found.source, "untrusted": found.content.text.value})
}

/// The least that is ever said of a claim.
pub fn claim(Stated { claim, statement, falsifying_test, .. }: &Stated) -> Value {
    json!({"confidence": claim.confidence, "untrusted": {"statement": statement, "falsifying_test": falsifying_test}})
}

/// How many items a cursor says to skip.
pub fn position(cursor: Option<&str>) -> Result<usize> {
    let position = cursor.map_or(Ok(0), str::parse::<u32>);
    position
        .map(|position| position as usize)
        .map_err(|_| Code::Invalid.because("That is no cursor from an earlier result. Leave it out to start again."))
}

/// Puts as many of `items` as fit under `name`, and a cursor if any are left. `items` begin at `position`.
pub fn page(mut result: Value, name: &str, position: usize, items: impl IntoIterator<Item = Value>) -> Value {
    result[name] = json!([]);
    let mut used = length(&result) + r#","cursor":"00000""#.len();
    let mut shown = Vec::new();
    for item in items {
        used += length(&item) + 1;
        if used > ROOM && !shown.is_empty() {
            result["cursor"] = json!((position + shown.len()).to_string());
            break;
        }
        shown.push(item);
    }
    result[name] = shown.into();
    result
}

/// Shortens the longest text until the result fits: outside text first, and ours only if that is not enough.
pub fn fit(mut result: Value) -> Value {
    for reach in [Reach::Untrusted, Reach::Prose] {
        while let Some(excess) = length(&result).checked_sub(MAX_RESULT).filter(|excess| *excess > 0) {
            let Some(longest) = longest_text(&mut result, reach) else { break };
            let characters = longest.chars().count();
            *longest = text::clip(longest, characters.saturating_sub(excess).max(characters / 2).max(SHORTEST_CLIP));
        }
    }
    // Only a summary of very long names gets this far. These can be asked for by themselves.
    for spare in ["withheld_tools", "actions"] {
        if let (true, Some(members)) = (length(&result) > MAX_RESULT, result.as_object_mut()) {
            members.shift_remove(spare);
        }
    }
    result
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Untrusted,
    /// Text with spaces in it, which no id, digest or name has.
    Prose,
    Everything,
}

fn longest_text(value: &mut Value, reach: Reach) -> Option<&mut String> {
    let by_length = |text: &&mut String| text.chars().count();
    match value {
        Value::String(text) if reach == Reach::Everything || (reach == Reach::Prose && text.contains(' ')) => {
            (text.chars().count() > SHORTEST_CLIP).then_some(text)
        }
        Value::Array(items) => items.iter_mut().filter_map(|item| longest_text(item, reach)).max_by_key(by_length),
        Value::Object(members) => members
            .iter_mut()
            .filter_map(|(name, member)| {
                longest_text(member, if name == "untrusted" { Reach::Everything } else { reach })
            })
            .max_by_key(by_length),
        _ => None,
    }
}
