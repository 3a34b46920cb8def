//! Puts what was read from a log into words, a page at a time. A log's text is redacted whole before it is shortened.

use std::time::Duration;

use authority::{Timestamp, values::visible};
use diagnosis::patterns::{Match, Millis, Pattern, Summary, Trend, brief, gist};

use super::{MAX_MATCHES, PAGE};
use crate::{
    Code, Result,
    integrations::evidence::logs::{Query, Reading},
    model::text,
    redaction::Redacted,
    workflow::Workflow,
};

/// In less room than this, a pattern gets one line.
const ROOM_FOR_EXAMPLES: usize = 2_000;
/// A service that has logged nothing for this long may be down.
const SILENCE: Duration = Duration::from_secs(120);

pub struct Report {
    /// The source, the query, and what was found in all.
    heading: String,
    /// What was not read, and why.
    caveats: Vec<String>,
    items: Items,
    onset: Timestamp,
}

enum Items {
    /// With how much time was read before the onset, and after it.
    Patterns(Vec<Pattern>, (Millis, Millis)),
    Lines(Vec<Match>),
}

impl Report {
    pub fn of_patterns(query: &Query, source: &str, reading: &Reading, failures: &[String], summary: Summary) -> Self {
        let Summary { patterns, lines, unsorted, sides } = summary;
        let count = |is_of_kind: fn(Trend) -> bool| patterns.iter().filter(|pattern| is_of_kind(pattern.trend)).count();
        let new = count(|trend| matches!(trend, Trend::New { .. }));
        let grown = count(|trend| matches!(trend, Trend::Grown { .. }));
        let is_compared = patterns.is_empty() || count(|trend| !matches!(trend, Trend::Unknown | Trend::Late)) > 0;
        let onset = query.focus;
        let finding = if is_compared && patterns.iter().all(began_early) {
            format!("{new} new, shortly before the onset ({onset}).")
        } else if is_compared {
            let [before, after] = [sides.0, sides.1].map(span);
            format!("{new} new, {grown} grown. Counts are for {before} before the onset ({onset}) → {after} after.")
        } else if patterns.iter().all(|pattern| pattern.seen.is_none()) {
            "They give no time, so none can be compared with the onset. LATE ones are only in the last tenth.".into()
        } else {
            format!("There is too little from before the onset ({onset}) to say which are new.")
        };
        let mut report = Self {
            heading: format!(
                "{}: patterns of {}. {finding}",
                opening(query, source, reading),
                text::count(lines, "line")
            ),
            caveats: caveats(query, reading, failures),
            items: Items::Patterns(patterns, sides),
            onset,
        };
        let newest = report.newest();
        if newest > Timestamp::default() && query.now.since(newest) > SILENCE && reading.coverage.gaps.is_empty() {
            report.heading += &format!(" None of these has been logged since {}.", clock(newest.millis(), onset));
        }
        if unsorted > 0 {
            report.caveats.push(format!("There are too many patterns, so {unsorted} lines are in none."));
        }
        if unsorted > 0 || !reading.coverage.gaps.is_empty() {
            report.caveats.push("A rare pattern may be missing, or only seem new.".into());
        }
        report
    }

    pub fn of_lines(
        query: &Query,
        source: &str,
        reading: &Reading,
        failures: &[String],
        contains: &str,
        searched: u64,
        mut matches: Vec<Match>,
    ) -> Self {
        let count = match matches.len() {
            0 => "none".into(),
            count @ ..=MAX_MATCHES => count.to_string(),
            _ => format!("over {MAX_MATCHES}"),
        };
        matches.truncate(MAX_MATCHES);
        let are_undated = !matches.is_empty() && matches.iter().all(|found| found.at.is_none());
        let when = if are_undated { "that give no time".into() } else { format!("since {}", query.window.start) };
        let order = if matches.len() > 1 { " Newest first." } else { "" };
        let opening = opening(query, source, reading);
        Self {
            heading: format!(
                "{opening}: of {} {when}, {count} contain {contains:?}.{order}",
                text::count(searched, "line")
            ),
            caveats: caveats(query, reading, failures),
            items: Items::Lines(matches),
            onset: query.now,
        }
    }

    pub fn len(&self) -> usize {
        match &self.items {
            Items::Patterns(patterns, _) => patterns.len(),
            Items::Lines(matches) => matches.len(),
        }
    }

    pub fn is_incomplete(&self) -> bool {
        !self.caveats.is_empty()
    }

    /// The time of the last line that it covers.
    pub fn newest(&self) -> Timestamp {
        let newest = match &self.items {
            Items::Patterns(patterns, _) => patterns.iter().filter_map(|pattern| Some(pattern.seen?.1)).max(),
            Items::Lines(matches) => matches.first().and_then(|found| found.at),
        };
        Timestamp::from_millis(newest.unwrap_or_default())
    }

    pub fn heading(&self) -> String {
        match self.caveats.as_slice() {
            [] => self.heading.clone(),
            caveats => format!("{} INCOMPLETE: {}", self.heading, caveats.join(" ")),
        }
    }

    /// The text of the page that begins at `position`, and how many items it shows.
    pub fn page(&self, workflow: &Workflow, position: usize, room: usize) -> Result<(Redacted, usize)> {
        if position > 0 && position >= self.len() {
            return Err(Code::Invalid.because("The log has no more there. Leave the cursor out to start again."));
        }
        let mut page = fitted(&workflow.redact(self.heading()).one_line(), room * 3 / 5);
        if position > 0 {
            page += &format!(" From number {}:", position + 1);
        }
        let mut shown = 0;
        for index in position..self.len() {
            let item = match &self.items {
                Items::Patterns(patterns, sides) => self.pattern(workflow, &patterns[index], *sides, room),
                Items::Lines(matches) => line(workflow, &matches[index], &matches[position..index]),
            };
            let item = format!("\n{item}");
            if shown > 0 && length(&page) + length(&item) > room.min(PAGE) {
                break;
            }
            page += &fitted(&item, room.saturating_sub(length(&page)));
            shown += 1;
        }
        Ok((Redacted::exact(page), shown))
    }

    /// For evidence that has no further pages, and so says how much it leaves out.
    pub fn only_page(&self, workflow: &Workflow, room: usize) -> Result<Redacted> {
        let rest = |count: usize| format!("\nquery_logs has {count} more.");
        let (page, shown) = self.page(workflow, 0, room - length(&rest(self.len())))?;
        Ok(if shown < self.len() { Redacted::exact(String::from(page) + &rest(self.len() - shown)) } else { page })
    }

    fn pattern(&self, workflow: &Workflow, pattern: &Pattern, sides: (Millis, Millis), room: usize) -> String {
        let Pattern { trend, before, after, seen, .. } = *pattern;
        let time = |at| clock(at, self.onset);
        let label = match trend {
            Trend::New { may_be_chance: false } => "NEW".into(),
            Trend::New { may_be_chance: true } => "NEW (or rare)".into(),
            Trend::Grown { since, factor } => format!("GROWN {factor:.0}× near {}", time(since)),
            Trend::Fallen => "FALLEN".into(),
            Trend::Steady if after == 0 => "steady (or ended)".into(),
            Trend::Steady => "steady".into(),
            Trend::Late => "LATE".into(),
            Trend::Unknown => "seen".into(),
        };
        let counts = match seen {
            Some((first_at, _)) if began_early(pattern) => {
                format!("0→{}, counted from its first at {}", pattern.lines(), time(first_at))
            }
            Some((_, last_at)) if after == 0 => format!("{before}→0, last {}", time(last_at)),
            // The two spans differ, so counts alone would make a steady pattern look as if it had fallen.
            Some(_) if matches!(trend, Trend::Steady | Trend::Fallen) && sides.0.min(sides.1) > 0 => {
                format!("{before}→{after} ({}→{} a minute)", per_minute(before, sides.0), per_minute(after, sides.1))
            }
            Some((first_at, _)) => format!("{before}→{after}, first {}", time(first_at)),
            None => text::count(pattern.lines(), "line"),
        };
        let example = workflow.redact(&pattern.example);
        // Taking a line of JSON apart undoes its escapes, which may bring another credential to light.
        let short = |text: String, limit| String::from(workflow.redact(text).one_line().clip(limit));
        if room < ROOM_FOR_EXAMPLES {
            return format!("{label} {counts}: {}", short(gist(&example), room / 6));
        }
        let outline = short(pattern.outline(&workflow.redact(gist(&example))), 160);
        let has_changed = matches!(trend, Trend::New { .. } | Trend::Grown { .. } | Trend::Late | Trend::Unknown);
        let lines = if has_changed { brief(&example) } else { example.lines().take(1).collect() };
        let lines = lines.into_iter().map(|line| text::clip(&printable(line), if has_changed { 400 } else { 200 }));
        format!("{label} {counts}: {outline}\n  e.g. {}", lines.collect::<Vec<_>>().join("\n  "))
    }
}

/// Split at the onset, such a pattern would look old, and as if it were dying down.
fn began_early(pattern: &Pattern) -> bool {
    matches!(pattern.trend, Trend::New { .. }) && pattern.before > 0
}

fn per_minute(lines: u64, length: Millis) -> String {
    text::number(lines as f64 * 60_000.0 / length as f64)
}

/// Why no source had any lines.
pub fn no_lines(query: &Query, empty: &[(&str, Reading)]) -> String {
    let of_source = |(source, Reading { place, remarks, .. }): &(&str, Reading)| {
        text::one_line(&format!("Looked in {source} {place}")) + ". " + &remarks.join(" ")
    };
    let sources: Vec<_> = empty.iter().map(of_source).collect();
    text::one_line(&format!("{} has no log lines since {}. {}", query.service, query.window.start, sources.join(" ")))
}

fn opening(query: &Query, source: &str, reading: &Reading) -> String {
    format!("Logs of {} from {source} {}", query.service, reading.place)
}

fn caveats(query: &Query, reading: &Reading, failures: &[String]) -> Vec<String> {
    let gaps = &reading.coverage.gaps;
    let bounds = gaps.iter().map(|gap| gap.start).min().zip(gaps.iter().map(|gap| gap.end).max());
    let cut = bounds.map(|(start, end)| {
        let [start, end] = [start, end.min(query.now.millis())].map(|at| clock(at, query.now));
        format!("The read was cut short, so lines between {start} and {end} are missing.")
    });
    cut.into_iter().chain(reading.remarks.iter().chain(failures).cloned()).collect()
}

/// Every line after an entry's first is indented, so that none can pass for an entry or a heading of ours.
/// A stack trace that one of those `above` it has is not shown again.
fn line(workflow: &Workflow, found: &Match, above: &[Match]) -> String {
    let shown = |found: &Match| workflow.redact(&found.text).lines().map(printable).collect::<Vec<_>>();
    let mut lines = shown(found);
    if lines.len() > 2 && above.iter().any(|other| shown(other).get(1..) == lines.get(1..)) {
        lines.splice(1.., ["(the same trace as above)".to_owned()]);
    }
    let at = found.at.map(|at| format!("{} ", Timestamp::from_millis(at))).unwrap_or_default();
    // The line usually gives its own time.
    let at =
        if lines.first().is_some_and(|head| at.get(11..19).is_some_and(|time| head.contains(time))) { "" } else { &at };
    format!("- {at}{}", lines.join("\n  "))
}

fn printable(line: &str) -> String {
    let line =
        line.replace('\t', "  ").replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), "\u{fffd}");
    visible::spelled_out(&line).into_owned()
}

fn span(length: Millis) -> String {
    text::span(Duration::from_millis(length.unsigned_abs()))
}

/// Without its date, if that is the same as the date of `beside`.
fn clock(at: Millis, beside: Timestamp) -> String {
    let (at, beside) = (Timestamp::from_millis(at).to_string(), beside.to_string());
    if at[..10] == beside[..10] { at[11..19].into() } else { at }
}

/// As a browser counts it, inside a string of JSON.
fn length(text: &str) -> usize {
    text.chars().map(text::json_length).sum()
}

/// Text that is too long loses its middle, since a stack trace ends with its cause.
fn fitted(text: &str, room: usize) -> String {
    const CUT: &str = " …[cut]… ";
    if length(text) <= room {
        return text.into();
    }
    fn taken(characters: impl Iterator<Item = char>, mut room: usize) -> usize {
        let fits = |c: &char| room.checked_sub(text::json_length(*c)).inspect(|left| room = *left).is_some();
        characters.take_while(fits).map(char::len_utf8).sum()
    }
    let room = room.saturating_sub(length(CUT));
    let (opening, ending) = (taken(text.chars(), room - room / 3), taken(text.chars().rev(), room / 3));
    format!("{}{CUT}{}", &text[..opening], &text[text.len() - ending..])
}
