//! Which lines share a pattern, and which patterns are said to have changed.

use std::ops::Range;

use diagnosis::patterns::{Coverage, Millis, Summary, Tally, Trend};
use fastrand::Rng;

use crate::{ONSET, feed};

const NEW: Trend = Trend::New { may_be_chance: false };

/// Lines with their times, in seconds from the onset.
struct Log {
    lines: Vec<(Millis, String)>,
    random: Rng,
}

impl Log {
    fn new(seed: u64) -> Self {
        Self { lines: Vec::new(), random: Rng::with_seed(seed) }
    }

    /// Adds lines at random moments.
    fn with(mut self, count: usize, seconds: Range<Millis>, line: impl Fn(&mut Rng) -> String) -> Self {
        for _ in 0..count {
            let at = self.random.i64(seconds.start * 1_000..seconds.end * 1_000);
            self.lines.push((ONSET + at, line(&mut self.random)));
        }
        self
    }

    fn saying(self, count: usize, seconds: Range<Millis>, line: &str) -> Self {
        self.with(count, seconds, |_| line.into())
    }

    fn summary(self) -> Summary {
        self.summary_with(&Coverage::default())
    }

    fn summary_with(mut self, coverage: &Coverage) -> Summary {
        self.lines.sort();
        let text: String = self.lines.iter().map(|(at, line)| format!("{at} {line}\n")).collect();
        let mut tally = Tally::new(ONSET - 7_200_000..ONSET + 3_600_000, ONSET);
        feed(text.as_bytes(), 1 << 16, &mut tally);
        tally.summarise(coverage)
    }
}

fn name(random: &mut Rng) -> String {
    (0..8).map(|_| random.lowercase()).collect()
}

/// Ordinary traffic, with numbers, ids and names that never repeat.
fn traffic(random: &mut Rng) -> String {
    match random.u8(..100) {
        ..40 => format!("INFO GET /orders/{} 200 {}ms", random.u32(..), random.u16(..900)),
        40..60 => format!("INFO user {} signed in from {}", name(random), name(random)),
        60..80 => format!("DEBUG cache hit key={:08x} age={}", random.u32(..), random.f32()),
        80..97 => format!("INFO session {} renewed", (0..6).map(|_| random.alphanumeric()).collect::<String>()),
        _ => format!("ERROR card declined for order {}", random.u32(..)),
    }
}

fn outlines(summary: &Summary) -> Vec<String> {
    summary.patterns.iter().map(|pattern| pattern.outline(&pattern.example)).collect()
}

fn changed(summary: &Summary) -> Vec<String> {
    let changed = summary.patterns.iter().filter(|pattern| matches!(pattern.trend, NEW | Trend::Grown { .. }));
    changed.map(|pattern| pattern.outline(&pattern.example)).collect()
}

#[test]
fn three_new_lines_among_200_000_come_first_at_any_level() {
    let log = Log::new(1).with(200_000, -3_600..300, traffic).saying(3, 10..200, "DEBUG flag v2 switched by rollout 7");
    let summary = log.summary();
    let first = &summary.patterns[0];
    assert_eq!((first.trend, first.before, first.after), (NEW, 0, 3));
    let mut outlines = outlines(&summary);
    outlines[1..].sort();
    let expected = [
        "DEBUG flag <*> switched by rollout <*>",
        "DEBUG cache hit",
        "ERROR card declined for order <*>",
        "INFO GET /orders/<*> <*> <*>",
        "INFO session <*> renewed",
        "INFO user <*> signed in from <*>",
    ];
    assert_eq!(outlines, expected);
}

#[test]
fn a_steady_log_with_noise_has_nothing_new_or_grown() {
    for seed in 0..60 {
        let (history, lines) = [(60, 300), (600, 3_000), (7_000, 3_000)][seed as usize % 3];
        let rare =
            |random: &mut Rng| format!("WARN {}", ["a b", "c: d", "e (f)", "g h i", "j=k", "l"][random.usize(..6)]);
        let log = Log::new(seed).with(lines, -history..120, traffic).with(20, -history..120, rare);
        assert_eq!(changed(&log.summary()), [""; 0], "seed {seed}");
    }
}

#[test]
fn a_pattern_that_appears_shortly_before_the_onset_is_new_even_with_a_minute_of_history() {
    let fault = "ERROR pool exhausted";
    for (history, lines, seconds) in
        [(60, 30, -20..10), (60, 300, -45..10), (3_600, 40, -400..10), (3_600, 3, -90..-60)]
    {
        let log = Log::new(2).with(2_000, -history..10, traffic).saying(lines, seconds.clone(), fault);
        assert_eq!(changed(&log.summary()), [fault], "{seconds:?}");
    }
    let long_known = Log::new(2).with(2_000, -3_600..10, traffic).saying(40, -2_000..10, fault);
    assert_eq!(changed(&long_known.summary()), [""; 0]);
}

#[test]
fn the_traffic_of_a_program_that_started_minutes_ago_is_neither_new_nor_grown() {
    for seconds in [-280..5, -170..5] {
        let log = Log::new(1).saying(1, seconds.start - 20..seconds.start - 19, "INFO listening");
        assert_eq!(changed(&log.with(5_000, seconds, traffic).summary()), [""; 0]);
    }
}

#[test]
fn growth_is_judged_by_rate_and_dated() {
    let log = Log::new(3).saying(3_600, -3_600..120, "INFO tick").saying(360, -3_600..120, "WARN retrying");
    let summary = log.saying(240, -120..120, "WARN retrying").saying(900, -3_600..0, "INFO paid").summary();
    assert_eq!(outlines(&summary), ["WARN retrying", "INFO paid", "INFO tick"]);
    let [grown, fallen, steady] = [0, 1, 2].map(|index| &summary.patterns[index]);
    assert!(grown.after < grown.before);
    assert!(matches!(grown.trend, Trend::Grown { since, factor: 9.0..13.0 } if since == ONSET - 120_000), "{grown:?}");
    assert_eq!([fallen.trend, steady.trend], [Trend::Fallen, Trend::Steady]);
}

#[test]
fn time_that_was_not_read_counts_on_neither_side() {
    let log = || Log::new(4).saying(100, -3_600..-3_500, "tick").saying(400, -100..300, "tick");
    let gaps = vec![ONSET - 3_500_000..ONSET - 1_000_000, ONSET - 2_000_000..ONSET - 100_000];
    let summary = log().summary_with(&Coverage { reaches_back: false, gaps });
    assert_eq!((summary.patterns[0].trend, (summary.sides.0 + 5_000) / 10_000), (Trend::Steady, 20));
    assert_eq!(changed(&log().summary()), ["tick"]);
}

#[test]
fn with_no_history_nothing_is_called_new_unless_the_log_was_silent() {
    let log = || Log::new(5).saying(5, 10..60, "ERROR down");
    assert_eq!(log().summary().patterns[0].trend, Trend::Unknown);
    assert_eq!(log().summary_with(&Coverage { reaches_back: true, gaps: Vec::new() }).patterns[0].trend, NEW);
}

#[test]
fn a_word_of_trouble_a_failing_status_or_another_exception_makes_another_pattern() {
    let log = Log::new(6)
        .with(500, -3_600..60, |random| format!("INFO job {}", name(random)))
        .with(500, -3_600..60, |random| format!("GET /cart HTTP/1.1 200 {}", random.u16(490..510)))
        .saying(500, -3_600..60, "ERROR failed\nKeyError: x\n  at a")
        .saying(9, 0..60, "ERROR failed\nOSError: x\n  at a")
        .saying(9, 0..60, "GET /cart HTTP/1.1 502 17")
        .saying(9, 0..60, "INFO job failed");
    let mut changed = changed(&log.summary());
    changed.sort();
    assert_eq!(changed, ["ERROR failed … OSError: x", "GET /cart HTTP/<*> 502 <*>", "INFO job failed"]);
}

#[test]
fn an_uncommon_failing_status_makes_a_pattern_only_where_it_can_be_nothing_else() {
    for (form, is_status) in [
        ("request status=N", true),
        (r#"{"msg":"request","statusCode":N}"#, true),
        (r#""GET /cart HTTP/1.1" N 17"#, true),
        ("GET /cart N", false),
        ("the query returned N rows", false),
    ] {
        for status in ["402", "501", "522"] {
            let log = Log::new(9).saying(500, -3_600..60, &form.replace('N', "200"));
            let summary = log.saying(9, 0..60, &form.replace('N', status)).summary();
            assert_eq!(changed(&summary).iter().any(|new| new.contains(status)), is_status, "{form} with {status}");
        }
    }
}

#[test]
fn many_messages_in_one_frame_do_not_hide_another() {
    let messages: Vec<_> = (0..200).map(Rng::with_seed).map(|mut random| [(); 3].map(|()| name(&mut random))).collect();
    let json = |message: &str| format!(r#"{{"level":"info","service":"cart","msg":"{message}"}}"#);
    let log = Log::new(7).with(20_000, -3_600..60, |random| json(&messages[random.usize(..200)].join(" ")));
    let summary = log.saying(3, 0..60, &json("switched to replica")).summary();
    assert_eq!((summary.patterns[0].trend, summary.patterns[0].after), (NEW, 3));
}

#[test]
fn a_history_with_too_many_patterns_is_counted_and_crowds_out_nothing_new() {
    let scrawl =
        |random: &mut Rng| (0..12).map(|_| format!("a{}", char::from(random.choice(*b"!#%&(),;").unwrap()))).collect();
    let summary = Log::new(8).with(5_000, -3_600..-1_000, scrawl).saying(3, 0..60, "ERROR disk full").summary();
    assert_eq!((summary.patterns.len(), summary.unsorted), (3_001, 2_000));
    assert_eq!(outlines(&summary)[0], "ERROR disk full");
}

#[test]
fn without_times_a_pattern_that_is_only_at_the_end_comes_first() {
    let mut tally = Tally::new(ONSET..ONSET + 1, ONSET);
    feed(("ERROR old\nserved 1\n".repeat(50) + "switched over\n").as_bytes(), 64, &mut tally);
    let patterns = tally.summarise(&Coverage::default()).patterns;
    let found: Vec<_> = patterns.iter().map(|pattern| (pattern.trend, pattern.undated, &*pattern.example)).collect();
    assert_eq!(
        found,
        [(Trend::Late, 1, "switched over"), (Trend::Unknown, 50, "ERROR old"), (Trend::Unknown, 50, "served 1")]
    );
}
