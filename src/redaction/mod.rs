//! Replaces credentials with labelled holes before text is stored.

mod batch;
mod key_lines;
mod named;
mod patterns;

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use anyhow::{Context, Result, ensure};
use leakguard::Kind;
use prometheus_client::metrics::{counter::Counter, family::Family};
use regex::Regex;
use serde_json::Value;

pub use self::batch::Batch;
use self::patterns::{MAINTAINED, OWN};
use crate::model::{alert::Labels, text};

/// How a hole begins.
const HOLE: &str = "[redacted:";

/// Text that may be stored and handed on. Nothing else can be sealed or kept as evidence, so a new field or source
/// cannot forget to pass through [`Redactor::clean`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Redacted(String);

impl Redacted {
    /// For text that is no outsider's and must not be altered: the program's own words, what an administrator wrote in
    /// the catalogue, an account's name or address, or a structure whose parts have each been cleaned.
    pub fn exact(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// Shortening comes after cleaning, since half a credential matches no pattern.
    pub fn clip(&self, limit: usize) -> Self {
        Self(text::clip(self, limit))
    }

    /// Whether the redactor has taken something out of this text.
    pub fn has_hole(text: &str) -> bool {
        text.contains(HOLE)
    }

    /// The same text with `mark` in place of each hole.
    pub fn with_holes_as(&self, mark: &str) -> String {
        let mut parts = self.split(HOLE);
        let before_any = parts.next().unwrap_or_default();
        let after_each = parts.map(|part| part.split_once(']').map_or(part, |(_, after)| after));
        std::iter::once(before_any).chain(after_each).collect::<Vec<_>>().join(mark)
    }

    pub fn one_line(&self) -> Self {
        Self(text::one_line(self))
    }
}

impl std::ops::Deref for Redacted {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<Redacted> for String {
    fn from(text: Redacted) -> Self {
        text.0
    }
}

pub struct Redactor {
    maintained: leakguard::Redactor,
    patterns: Vec<(String, Regex)>,
    finds_named: bool,
    finds_keys: bool,
    /// How many credentials each pattern has found.
    pub holes: Family<[(&'static str, String); 1], Counter>,
}

impl Redactor {
    /// `teams_own` are regular expressions by label, and `switched_off` are labels of built-in patterns.
    pub fn new(teams_own: &BTreeMap<String, String>, switched_off: &[String]) -> Result<Self> {
        let mut built_in: Vec<_> =
            MAINTAINED.iter().map(label).chain(OWN.iter().map(|(label, _)| (*label).into())).collect();
        built_in.dedup();
        if let Some(unknown) = switched_off.iter().find(|label| !built_in.contains(label)) {
            anyhow::bail!("redaction.off names {unknown:?}, which is none of: {}.", text::list(&built_in));
        }
        let is_on = |label: &str| !switched_off.iter().any(|off| off == label);

        let teams = teams_own.iter().map(|(label, pattern)| (label.as_str(), pattern.as_str()));
        let compile = |(label, pattern): (&str, &str)| {
            let is_plain =
                (1..=40).contains(&label.len()) && label.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
            ensure!(is_plain, "In redaction.patterns, the label {label:?} must be 1 to 40 letters, digits or _.");
            let regex = Regex::new(pattern).with_context(|| format!("In redaction.patterns.{label}"))?;
            ensure!(!regex.is_match(""), "redaction.patterns.{label} matches empty text. Make it stricter.");
            Ok((label.to_owned(), regex))
        };
        Ok(Self {
            maintained: leakguard::Redactor::only(
                &MAINTAINED.into_iter().filter(|kind| is_on(&label(kind))).collect::<Vec<_>>(),
            ),
            patterns: teams
                .chain(OWN.iter().copied().filter(|(label, _)| is_on(label)))
                .map(compile)
                .collect::<Result<_>>()?,
            finds_named: is_on(named::LABEL),
            finds_keys: is_on(&label(&Kind::PrivateKey)),
            holes: Family::default(),
        })
    }

    pub fn clean(&self, text: impl AsRef<str>) -> Redacted {
        Redacted(self.clean_and_count(text.as_ref()).0.into_owned())
    }

    /// A label whose name gives it away loses its whole value.
    pub fn clean_labels(&self, labels: &Labels) -> Labels {
        let clean = |name: &str, value: &str| {
            if self.is_named_secret(name, value) { self.hole(named::LABEL) } else { self.clean(value).into() }
        };
        labels.0.iter().map(|(name, value)| (name, clean(name, value))).collect()
    }

    /// Whether [`Self::clean_labels`] would hide a label of this name for that alone.
    pub fn hides_label(&self, name: &str) -> bool {
        self.is_named_secret(name, "x7Kq92LmZp4TrW8d")
    }

    fn is_named_secret(&self, name: &str, value: &str) -> bool {
        self.finds_named && named::is_secret(name, value)
    }

    /// The text with its holes, and how many were made.
    pub fn clean_and_count<'a>(&self, text: &'a str) -> (Cow<'a, str>, usize) {
        let mut found = self.find(text);
        if found.is_empty() {
            return (text.into(), 0);
        }
        found.sort_by_key(|(range, _)| range.start);
        let (mut cleaned, mut done, mut holes) = (String::new(), 0, 0);
        for (range, label) in found {
            // Findings that overlap share one hole.
            if range.start >= done {
                cleaned.extend([&text[done..range.start], &self.hole(&label)]);
                holes += 1;
            }
            done = done.max(range.end);
        }
        ((cleaned + &text[done..]).into(), holes)
    }

    /// As [`Batch::clean_json`].
    pub fn clean_json(&self, json: &mut Value) {
        self.batch().clean_json(json);
    }

    fn find(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let mut found: Vec<_> =
            self.maintained.find(text).iter().map(|hit| (hit.start..hit.end, label(&hit.kind))).collect();
        for (label, pattern) in self.patterns.iter().filter(|(_, pattern)| pattern.is_match(text)) {
            let secrets =
                pattern.captures_iter(text).map(|hit| hit.iter().skip(1).flatten().next().unwrap_or(hit.get_match()));
            found.extend(secrets.map(|secret| (secret.range(), label.clone())));
        }
        if self.finds_keys {
            found.extend(key_lines::find(text).map(|range| (range, label(&Kind::PrivateKey))));
        }
        if self.finds_named {
            found.extend(named::find(text).into_iter().map(|range| (range, named::LABEL.into())));
        }
        found
            .retain(|(range, label)| !text[..range.start].ends_with(HOLE) && !is_harmless(&text[range.clone()], label));
        found
    }

    fn hole(&self, label: &str) -> String {
        self.holes.get_or_create(&[("pattern", label.into())]).inc();
        format!("{HOLE}{label}]")
    }
}

fn is_harmless(found: &str, label: &str) -> bool {
    // A service can have a name like sk-payments-worker.
    let is_service = label == "openai_key" && found.matches('-').count() > 2 && !found.contains(char::is_uppercase);
    is_placeholder(found) || is_service
}

/// A hole that is quoted back, or what a runbook writes in place of a value.
fn is_placeholder(found: &str) -> bool {
    let is_variable = |name: &str| name.starts_with(['{', '(']) || !name.contains(char::is_lowercase);
    found.chars().all(|c| c == '*')
        || found.starts_with(['[', '<', '{'])
        || found.strip_prefix('$').is_some_and(is_variable)
}

fn label(kind: &Kind) -> String {
    kind.label().to_lowercase()
}
