//! How bytes become entries.

use diagnosis::patterns::{Calendar, Consumer, Coverage, Entry, Level, Millis, Needle, Search, Splitter, Tally, brief};

use crate::{ONSET, feed};

#[derive(Default)]
struct Entries(Vec<(Option<Millis>, String)>);

impl Consumer for Entries {
    fn take(&mut self, entry: &Entry) {
        self.0.push((entry.at.map(|at| at - ONSET), String::from_utf8_lossy(&entry.text).into()));
    }

    fn lines(&self) -> u64 {
        self.0.len() as u64
    }
}

/// Each with its time from the onset.
fn entries(log: impl AsRef<[u8]>) -> Vec<(Option<Millis>, String)> {
    let mut entries = Entries::default();
    feed(log.as_ref(), 1 << 20, &mut entries);
    entries.0
}

fn texts(log: impl AsRef<[u8]>) -> Vec<String> {
    entries(log).into_iter().map(|(_, text)| text).collect()
}

const JAVA: &str = "2026-03-02 12:00:01,000 ERROR [main] c.s.Orders - could not save
java.lang.IllegalStateException: no connection
\tat com.shop.Orders.save(Orders.java:41)
Caused by: java.net.ConnectException: Connection refused
\tat java.base/sun.nio.ch.Net.connect0(Native Method)
\t... 12 more";
const PYTHON: &str = r#"2026-03-02 12:00:02,000 ERROR cart failed
Traceback (most recent call last):
  File "cart.py", line 3, in total
    return prices[sku]
KeyError: 'hat'
During handling of the above exception, another exception occurred:
Traceback (most recent call last):
  File "cart.py", line 9, in <module>
    total()
shop.errors.NoPrice: hat"#;
const GO: &str = "panic: runtime error: invalid memory address or nil pointer dereference
[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x48f2a1]
goroutine 7 [running]:
main.(*Cart).Total(0x0, {0x1, 0x2})
\t/src/cart.go:12 +0x1d
created by main.main in goroutine 1
\t/src/main.go:5 +0x25";
const NODE: &str = "Error: connect ECONNREFUSED 10.0.0.7:5432
    at TCPConnectWrap.afterConnect (node:net:1555:16) {
  code: 'ECONNREFUSED'
}";

#[test]
fn every_usual_form_of_time_is_read() {
    let cases = [
        ("2026-03-02T12:00:01Z up", 1_000),
        ("2026-03-02T12:00:01.250999999Z up", 1_250),
        ("2026-03-02T13:00:01+01:00 up", 1_000),
        ("2026-03-02T06:30:01.5-0530 up", 1_500),
        ("2026-03-02 12:00:01,250 INFO up", 1_250),
        ("2026-03-02 12:00:01 - shop - INFO - up", 1_000),
        ("2026-03-02 12:00:01.250 UTC [71] LOG: up", 1_250),
        ("2026/03/02 12:00:01 [error] 7#7: up", 1_000),
        ("[2026-03-02 12:00:01] up", 1_000),
        ("INFO  2026-03-02 12:00:01 up", 1_000),
        ("1772452801 up", 1_000),
        ("1772452801.25 up", 1_250),
        ("Mar  2 12:00:01 host shop[1]: up", 1_000),
        ("<13>Mar  2 12:00:01 host shop: up", 1_000),
        ("<13>1 2026-03-02T12:00:01Z host shop - - - up", 1_000),
        (r#"10.0.0.1 - ann [02/Mar/2026:14:00:01 +0200] "GET / HTTP/1.1" 200 5"#, 1_000),
        ("[Mon Mar 02 12:00:01.250000 2026] [core:error] up", 1_250),
        ("02-Mar-2026 12:00:01.250 INFO up", 1_250),
        ("E0302 12:00:01.250000       1 main.go:7] up", 1_250),
        (r#"level=info ts=2026-03-02T12:00:01Z msg="up""#, 1_000),
        (r#"time="2026-03-02T12:00:01Z" level=info"#, 1_000),
        (r#"{"msg": "up", "@timestamp": "2026-03-02T12:00:01Z"}"#, 1_000),
        (r#"{"level":30,"time":1772452801250}"#, 1_250),
        (r#"{"date":"2026-03-01T00:00:00Z","start_time":"2026-03-02T08:00:00Z","time":"2026-03-02T12:00:01Z"}"#, 1_000),
        (r#"{"start_time":"2026-03-02T12:00:01Z"}"#, 1_000),
        (" 2026-03-02T12:00:01Z INFO  shop > up", 1_000),
        (r#"{"t":12,"ts":1772452801250000000}"#, 1_250),
        ("\u{1b}[2m2026-03-02T12:00:01Z\u{1b}[0m up", 1_000),
        ("2024-02-29T12:00:00Z a leap day", -732 * 86_400_000),
        ("Dec 31 12:00:00 host shop: last year", -61 * 86_400_000),
    ];
    for (line, from_onset) in cases {
        assert_eq!(entries(line)[0].0, Some(from_onset), "{line}");
    }
}

#[test]
fn a_time_in_the_message_is_not_the_lines_own() {
    for line in
        ["the certificate expired at 2020-01-01T00:00:00Z", "2026-13-02T12:00:01Z up", "12345 up", "4000000000 up"]
    {
        assert_eq!(entries(line)[0].0, None, "{line}");
    }
}

#[test]
fn only_a_time_with_no_zone_is_taken_as_local() {
    let berlin = Calendar { now: ONSET, offset: 3_600_000 };
    let read = |line: &str| Splitter::first_dated(berlin, line.as_bytes()).unwrap().1 - ONSET;
    assert_eq!([read("2026-03-02 13:00:00 up"), read("2026-03-02T13:00:00Z up")], [0, 3_600_000]);
}

#[test]
fn a_stack_trace_is_one_entry_and_a_crash_does_not_join_the_routine_line_before_it() {
    let routine = "2026-03-02 12:00:03,000 INFO served";
    let parts = [JAVA, PYTHON, routine, GO, routine, NODE, NODE, "restarting"];
    assert_eq!(texts(parts.join("\n")), parts);
    assert_eq!(entries(parts.join("\n"))[3].0, Some(3_000));
}

#[test]
fn an_example_keeps_the_cause_and_the_frames_nearest_to_it() {
    let java: Vec<_> = JAVA.lines().collect();
    assert_eq!(brief(JAVA), [java[0], "…", java[3], java[4], java[5]]);
    let python: Vec<_> = PYTHON.lines().collect();
    assert_eq!(brief(PYTHON), [python[0], "…", python[7], python[8], python[9]]);
}

#[test]
fn what_a_container_runtime_wrapped_is_unwrapped_and_put_together() {
    let cri = "2026-03-02T12:00:01Z stderr P Error: no \n2026-03-02T12:00:01Z stderr F route\n\
        2026-03-02T12:00:02Z stderr F     at connect\n2026-03-02T12:00:03Z stdout F up\n";
    assert_eq!(entries(cri), [(Some(1_000), "Error: no route\n    at connect".into()), (Some(3_000), "up".into())]);
    let docker = r#"{"log":"Error: \"x\"\n","stream":"stderr","time":"2026-03-02T12:00:01Z"}
{"log":"\tat connect\n","stream":"stderr","time":"2026-03-02T12:00:02Z"}"#;
    assert_eq!(entries(docker), [(Some(1_000), "Error: \"x\"\n\tat connect".into())]);
}

#[test]
fn a_private_key_stays_in_one_entry() {
    let key = "loaded -----BEGIN PRIVATE KEY-----\nAAAA\nBBBB\n-----END PRIVATE KEY-----";
    assert_eq!(texts(format!("{key}\nup")), [key, "up"]);
}

#[test]
fn a_line_that_only_speaks_of_a_key_swallows_no_log() {
    assert_eq!(texts("expected -----BEGIN CERTIFICATE----- in ca.pem\nup").len(), 2);
    let endless = format!("no -----BEGIN PRIVATE KEY----- was found\n{}the last", "one more line\n".repeat(5_000));
    assert_eq!(texts(endless).pop().unwrap(), "the last");
    let long = format!("-----BEGIN PRIVATE KEY-----\n{}", format!("{}\n", "k".repeat(64)).repeat(1_000));
    assert_eq!(texts(long).len(), 1);
}

#[test]
fn a_level_that_is_padded_with_a_space_begins_an_entry() {
    assert_eq!(texts(" INFO  shop > one\n WARN  shop > two\n  at a frame\n ERROR shop > three").len(), 3);
}

#[test]
fn a_pattern_finds_its_own_lines() {
    let json =
        r#"{"host":"a","level":"error","msg":"no price for 17, so none was shown","time":"2026-03-02T12:00:01Z"}"#;
    for log in [JAVA, PYTHON, json, "2026-03-02T12:00:01Z INFO  served ms=12 path=/cart"] {
        let mut tally = Tally::new(ONSET - 60_000..ONSET + 60_000, ONSET);
        feed(log.as_bytes(), 1 << 20, &mut tally);
        let pattern = tally.summarise(&Coverage::default()).patterns[0].outline(log);
        assert!(Needle::new(&pattern).is_in(log.as_bytes()), "{pattern}");
    }
    assert!(!Needle::new("price was shown").is_in(json.as_bytes()));
}

#[test]
fn odd_bytes_spoil_no_line() {
    let log = b"\xef\xbb\xbf2026-03-02T12:00:01Z one\r\n\r\n\0\0\0two \xff\r\npassword\x1b[0m=\x1b[1mx";
    let expected = ["2026-03-02T12:00:01Z one", "two \u{fffd}", "password=x"];
    assert_eq!(entries(log), expected.map(|text| (Some(1_000), text.into())));
}

#[test]
fn a_very_long_line_is_cut_between_words() {
    let log = format!("{} secret{}\n{}\nnext", "a".repeat(32_760), "s".repeat(1 << 21), "b".repeat(40_000));
    assert_eq!(texts(log), ["a".repeat(32_760), "[a very long line]".into(), "next".into()]);
}

#[test]
fn where_the_chunks_end_changes_nothing_and_no_bytes_cause_a_panic() {
    let whole = [JAVA, PYTHON, GO, NODE, r#"{"log":"é\n","time":"2026-03-02T12:00:01Z"}"#, "E0302 12:00:01 GET / 500"];
    let whole = whole.join("\n").into_bytes();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut log = whole.clone();
        for _ in 0..random.usize(..60) {
            let odd = random.choice(*b"\n\n\0\x1b\xff\"{[ 5=:").unwrap();
            log[random.usize(..whole.len())] = odd;
        }
        let mut in_pieces = Entries::default();
        feed(&log, random.usize(1..90), &mut in_pieces);
        assert_eq!(in_pieces.0, entries(&log));

        let mut tally = Tally::new(Millis::MIN / 2..Millis::MAX / 2, ONSET);
        feed(&log, 64, &mut tally);
        let patterns = tally.summarise(&Coverage::default()).patterns;
        assert_eq!(patterns.iter().map(|pattern| pattern.lines()).sum::<u64>(), in_pieces.lines());
        assert!(patterns.iter().all(|pattern| !pattern.outline(&pattern.example).contains('\n')));
    }
}

#[test]
fn a_line_is_as_grave_as_it_says() {
    let cases = [
        ("INFO retrying after ERROR", Level::Routine),
        ("no error so far", Level::Routine),
        ("[error] upstream closed", Level::Error),
        ("fail: Microsoft.AspNetCore.Server.Kestrel[13]", Level::Error),
        ("[12:00:01 FTL] the host ended", Level::Error),
        ("WARNING:root:slow", Level::Warning),
        (r#"{"msg":"ERROR page shown","level":"info"}"#, Level::Routine),
        (r#"{"level":50,"msg":"x"}"#, Level::Error),
        ("level=warn msg=x", Level::Warning),
        ("E0302 12:00:01.1 1 a.go:1] x", Level::Error),
        (r#""GET /cart HTTP/1.1" 503 12"#, Level::Error),
        (r#""GET /cart HTTP/1.1" 200 503"#, Level::Routine),
        (GO, Level::Error),
    ];
    for (line, level) in cases {
        let mut tally = Tally::new(0..Millis::MAX, ONSET);
        feed(line.as_bytes(), 64, &mut tally);
        assert_eq!(tally.summarise(&Coverage::default()).patterns[0].level, level, "{line}");
    }
}

#[test]
fn a_search_keeps_the_newest_entries_that_are_confirmed() {
    let log = "1772452803 Pool a FULL\n1772452801 pool b full\n1772452802 pool c full\n1772452804 pool hidden full\n\
        1772452805 full pool\n1772452900 pool late full";
    let confirm = Box::new(|text: &str| !text.contains("hidden"));
    let mut search = Search::new(ONSET..ONSET + 60_000, Needle::new("pool <*> full"), 2, confirm);
    feed(log.as_bytes(), 64, &mut search);
    let found: Vec<_> = search.finish().into_iter().map(|found| found.text).collect();
    assert_eq!(found, ["1772452803 Pool a FULL", "1772452802 pool c full"]);
}
