//! Whether a document's authors still stand behind it.

use std::sync::LazyLock;

use regex::Regex;

use super::front_matter::FrontMatter;
use crate::markdown::pattern;

static DRAFT: LazyLock<Regex> =
    LazyLock::new(|| marker("draft|wip|work in progress|in[ _-]progress|(?:in|under)[ _-]review|unpublished"));
static SUPERSEDED: LazyLock<Regex> =
    LazyLock::new(|| marker("super[sc]eded|deprecated|obsolete|outdated|replaced|retired|withdrawn"));

/// In a title or a file name the word must be set apart: "Deprecated API calls fail" is a final document.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let words = "DRAFT|WIP|SUPERSEDED|DEPRECATED|OBSOLETE";
    pattern(&format!(r"^({words})(?:\b|_)|(?i:[\[(]({words})[\])]|^({words})(?::| - )|(?:[._]| - )({words})$)"))
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Final,
    Draft,
    Superseded,
}

impl Status {
    /// Any one sign counts, and a draft that was superseded is still a draft: it was never fit to cite.
    pub(super) fn find(front: &FrontMatter, status_line: Option<&str>, names: [&str; 2]) -> Self {
        let tags = names.into_iter().filter_map(|name| TAG.captures(name)?.iter().skip(1).flatten().next());
        let mut stated = front.list(&["status", "record_status", "state"]);
        stated.extend(status_line.into_iter().chain(tags.map(|tag| tag.as_str())).map(str::to_owned));
        let says = |marker: &Regex| stated.iter().any(|value| marker.is_match(value));
        let is_set = |fields| front.list(fields).iter().any(|value| !is_denial(value));

        if says(&DRAFT) || is_set(&["draft"]) {
            Self::Draft
        } else if says(&SUPERSEDED) || is_set(&["superseded", "superseded_by", "replaced_by", "deprecated"]) {
            Self::Superseded
        } else {
            Self::Final
        }
    }
}

fn marker(words: &str) -> Regex {
    pattern(&format!(r"(?i)^\W*(?:{words})\b"))
}

fn is_denial(value: &str) -> bool {
    ["false", "no", "off", "0", "none", "n/a", "-"].iter().any(|denial| value.eq_ignore_ascii_case(denial))
}
