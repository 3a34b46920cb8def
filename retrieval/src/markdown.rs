//! What the rest of the crate needs from Markdown: its headings, and its text without markup.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};
use regex::Regex;

static HTML_TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?-->|<[^>]*>"));
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"https?://\S+"));

const MAX_LABEL_CHARS: usize = 200;

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("patterns are literals, and the tests use each")
}

pub struct Heading {
    pub range: Range<usize>,
    pub is_top_level: bool,
    pub text: String,
}

/// In order. A `#` comment in a code block is not one.
pub fn headings(markdown: &str) -> Vec<Heading> {
    let heading = |(event, range): (Event, Range<usize>)| match event {
        Event::Start(Tag::Heading { level, .. }) => {
            let text = label(&plain(&markdown[range.clone()]));
            Some(Heading { range, is_top_level: level == HeadingLevel::H1, text })
        }
        _ => None,
    };
    Parser::new(markdown).into_offset_iter().filter_map(heading).collect()
}

/// One line, short enough to show in a list.
pub fn label(text: &str) -> String {
    one_line(text).chars().filter(|c| !c.is_control()).take(MAX_LABEL_CHARS).collect()
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What a reader sees, less web addresses.
pub fn plain(markdown: &str) -> String {
    text_of(Parser::new(markdown))
}

/// The same without code blocks, whose sample output says nothing about the document itself.
pub fn prose(markdown: &str) -> String {
    let mut in_code = false;
    text_of(Parser::new(markdown).filter(|event| {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            _ => {}
        }
        !in_code
    }))
}

fn text_of<'a>(events: impl Iterator<Item = Event<'a>>) -> String {
    let (mut text, mut html) = (String::new(), String::new());
    for event in events {
        match event {
            Event::Text(part) | Event::Code(part) => text.push_str(&part),
            // A block arrives line by line, and a tag or a comment can span lines.
            Event::Html(line) => html.push_str(&line),
            Event::End(TagEnd::HtmlBlock) => text.push_str(&HTML_TAG.replace_all(&std::mem::take(&mut html), " ")),
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link) => {}
            Event::End(_) | Event::Start(Tag::List(_)) | Event::SoftBreak | Event::HardBreak => text.push('\n'),
            Event::InlineHtml(_) => text.push(' '),
            _ => {}
        }
    }
    ADDRESS.replace_all(&text, "").into_owned()
}
