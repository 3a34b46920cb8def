//! A title for a document whose front matter gives none.

use crate::markdown::{headings, label, plain};

/// Section names and template placeholders, which would give a hundred documents the same title.
const GENERIC: [&str; 9] = [
    "background",
    "description",
    "incident summary",
    "introduction",
    "meaning",
    "overview",
    "summary",
    "timeline",
    "title",
];

const MAX_TITLE_LINE_CHARS: usize = 100;

pub fn find(body: &str, file_stem: &str) -> String {
    let from_name = label(&file_stem.replace(if file_stem.contains(' ') { &['_'][..] } else { &['_', '-'] }, " "));
    let mut candidates = first_heading(body).into_iter().chain(first_line(body)).filter(|title| !is_generic(title));
    candidates.next().unwrap_or(if from_name.is_empty() { "Untitled".to_owned() } else { from_name })
}

/// A lesser heading is a title only at the very top. Further down it names a section.
fn first_heading(body: &str) -> Option<String> {
    let heading = headings(body).into_iter().next()?;
    (heading.is_top_level || body[..heading.range.start].trim().is_empty()).then_some(heading.text)
}

/// Plain text often opens with its title: a short line that is not a sentence, set off by a blank one.
fn first_line(body: &str) -> Option<String> {
    let mut lines = body.lines();
    let line = lines.next()?.trim();
    if let Some(title) = ["Title:", "Subject:"].iter().find_map(|field| line.strip_prefix(field)) {
        return Some(label(title));
    }
    let is_title = lines.next()?.trim().is_empty()
        && line.chars().count() <= MAX_TITLE_LINE_CHARS
        && !line.starts_with(['>', '|', '-', '!', '<', '`'])
        && !line.ends_with(['.', ':', ',']);
    is_title.then(|| label(&plain(line)))
}

fn is_generic(title: &str) -> bool {
    let name = title.split(" (").next().unwrap_or(title).to_lowercase();
    !title.contains(char::is_alphanumeric) || GENERIC.contains(&name.as_str())
}
