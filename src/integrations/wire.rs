//! Lenient readers for what alert senders really put on the wire.

use authority::Timestamp;
use serde_json::Value;

use crate::{alert::Labels, text};

const MAX_LABELS: usize = 128;
const MAX_LABEL: usize = 1_000;

/// A string, or a number or boolean where a string belongs.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text::storable(text)),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn text(value: &Value, limit: usize) -> Option<String> {
    scalar(value).filter(|text| !text.trim().is_empty()).map(|text| text::clip(&text, limit))
}

/// Every scalar member of an object, whole. An empty one is no label.
pub fn labels(object: &Value) -> Labels {
    let members = object.as_object().into_iter().flatten();
    members.filter_map(|(name, value)| Some((name, scalar(value).filter(|value| !value.is_empty())?))).collect()
}

/// As much of them as is stored.
pub fn bounded(labels: &Labels) -> Labels {
    labels
        .0
        .iter()
        .take(MAX_LABELS)
        .map(|(name, value)| (text::clip(name, MAX_LABEL), text::clip(value, MAX_LABEL)))
        .collect()
}

/// `None` for anything unreadable, and for the year 1, which Go writes for "no time".
pub fn time(value: &Value) -> Option<Timestamp> {
    let written = value.as_str()?.trim();
    let time: jiff::Timestamp = written.parse().or_else(|_| format!("{written}Z").parse()).ok()?;
    Some(time.into()).filter(|time| *time > Timestamp::default())
}
