//! Finds a date in the ways that people write one, and never guesses between day and month.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex::{Captures, Regex};

use crate::markdown::pattern;

/// The front matter fields that date a document, best first.
pub const FIELDS: &[&str] =
    &["date", "recorded_at", "incident_date", "published_at", "created", "created_at", "updated", "last_updated"];

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

static FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let year = "(?<year>(?:19|20)[0-9]{2})";
    let (day, month) = ("(?<day>[0-9]{1,2})", "(?<month>[0-9]{1,2})");
    let name = "(?<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?\
                |sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)";
    let (ordinal, gap) = ("(?:st|nd|rd|th)?", r"[\s.,/_-]+");
    let forms = [
        format!("{year}[-/._\u{2010}-\u{2013}]{month}[-/._\u{2010}-\u{2013}]{day}"),
        // Further into a text, eight digits are more often an id or a count.
        format!("^{year}(?<month>0[1-9]|1[0-2])(?<day>[0-2][0-9]|3[01])"),
        format!("{day}{ordinal}{gap}(?:of )?{name}{gap}{year}"),
        format!("{name}{gap}{day}{ordinal}{gap}{year}"),
        format!(r"{day}\.{month}\.{year}"),
        format!("{day}(?<either_order>[-/]){month}[-/]{year}"),
    ];
    // The edges keep out parts of versions, addresses and ids, but let a time follow.
    forms.iter().map(|form| pattern(&format!("(?i)(?:^|[^0-9a-z.]){form}(?:$|[^0-9a-z]|t[0-9])"))).collect()
});

/// The first date in the first text that has one. `None` also if that one is ambiguous or impossible, because a
/// later date is likely to be of something else.
pub fn first_in<'a>(texts: impl IntoIterator<Item = &'a str>) -> Option<Date> {
    let earliest = |text| FORMS.iter().filter_map(|form| form.captures(text)).min_by_key(|at| at.get_match().start());
    date(&texts.into_iter().find_map(earliest)?)
}

fn date(parts: &Captures) -> Option<Date> {
    let (year, day): (i16, i8) = (parts["year"].parse().ok()?, parts["day"].parse().ok()?);
    let month = match parts.name("name") {
        Some(name) => (1..).zip(MONTHS).find(|(_, month)| name.as_str().to_lowercase().starts_with(month))?.0,
        None => parts["month"].parse().ok()?,
    };
    let as_written = Date::new(year, month, day).ok();
    let swapped = parts.name("either_order").and_then(|_| Date::new(year, day, month).ok());
    if as_written == swapped { as_written } else { as_written.xor(swapped) }
}
