//! How values are spelled, and which spellings are refused.

use std::{collections::BTreeMap, time::Duration};

use authority::{
    incident::proposal::{Fix, MANUAL_STEPS, Param},
    ledger::{canonical, canonical::Label},
    values::visible,
    *,
};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::history::*;

fn is_canonical(text: &str) -> bool {
    canonical::parse::<Value>(text.as_bytes()).is_ok()
}

#[test]
fn only_the_canonical_spelling_of_safe_integers_is_read() {
    for text in [r#"{"a":1,"b":[null,true]}"#, "9007199254740991", "-9007199254740991"] {
        assert!(is_canonical(text), "{text}");
    }
    for text in [r#"{"b":1,"a":1}"#, r#"{"a":1,"a":1}"#, "[1, 2]", "[1.5]", r#"{"a":1.5}"#, "9007199254740992"] {
        assert!(!is_canonical(text), "{text}");
    }
}

#[test]
fn nesting_stays_under_32_levels() {
    for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
        let nested = |levels| format!("{}1{}", open.repeat(levels), close.repeat(levels));
        assert_eq!([31, 32].map(|levels| is_canonical(&nested(levels))), [true, false], "{open}");
    }
}

#[test]
fn a_digest_covers_its_label_and_has_one_spelling() {
    assert_eq!(Digest::of(Label::Text, &json!([1])).0[..], Sha256::digest("countersign/v1/text\0[1]")[..]);
    let (digest, text) = (Digest([0xab; 32]), "ab".repeat(32));
    assert_eq!([digest.to_string(), format!("{digest:?}"), digest.short()], [&text, &text, "abababababab"]);
    assert_eq!(text.parse::<Digest>().ok(), Some(digest));
    assert!(text.to_uppercase().parse::<Digest>().is_err() && text[2..].parse::<Digest>().is_err());
}

#[test]
fn an_id_is_read_only_under_its_own_prefix() {
    assert_eq!("per_01010101010101010101".parse::<PersonId>().ok(), Some(person(1)));
    assert!("tok_01010101010101010101".parse::<PersonId>().is_err());
}

#[test]
fn bytes_have_no_padding_and_no_stray_bits() {
    assert_eq!(Bytes::of([0xfb, 0xff]).to_string(), "-_8");
    assert_eq!(*"-_8".parse::<Bytes>().unwrap(), [0xfb, 0xff]);
    assert!(["-_8=", "-_9", "+/8"].iter().all(|text| text.parse::<Bytes>().is_err()));
}

#[test]
fn commitments_are_found_at_any_depth() {
    let [a, b] = [1, 2].map(|byte| Sealed(Digest([byte; 32])));
    assert_eq!(Sealed::all_in(&json!([a, {"deep": [b]}, a.0, "sealed:", 7])), [a, b]);
}

#[test]
fn time_saturates_at_both_ends() {
    let (at, seconds) = (Timestamp::from_millis, Duration::from_secs);
    assert_eq!([at(-1), at(7), at(i64::MAX)].map(Timestamp::millis), [0, 7, 253_402_300_799_999]);
    assert_eq!([at(500) + seconds(2), at(500) + Duration::MAX], [at(2_500), Timestamp::MAX]);
    assert_eq!([at(2_500) - seconds(2), at(500) - seconds(2)], [at(500), at(0)]);
    assert_eq!([at(2_500).since(at(500)), at(500).since(at(2_500))], [seconds(2), seconds(0)]);
}

#[test]
fn time_converts_to_and_from_whole_seconds() {
    let at = Timestamp::from_millis;
    assert_eq!([999, 7_000, 7_999].map(|millis| at(millis).seconds()), [0, 7, 7]);
    assert_eq!([-1, 7, i64::MAX].map(Timestamp::from_seconds), [at(0), at(7_000), Timestamp::MAX]);
    assert_eq!(at(500).plus_seconds(2), at(2_500));
}

#[test]
fn only_characters_that_reorder_text_are_spelled_out() {
    let reordering: String = ('\0'..='\u{ffff}').filter(|c| visible::reorders(*c)).collect();
    assert_eq!(reordering, "\u{202a}\u{202b}\u{202c}\u{202d}\u{202e}\u{2066}\u{2067}\u{2068}\u{2069}");
    assert_eq!(visible::spelled_out("a\u{202e}ß\u{2066}"), "a‹U+202E›ß‹U+2066›");
    assert_eq!(visible::spelled_out("Größe שלום"), "Größe שלום");
}

#[test]
fn time_is_read_up_to_the_year_9999_and_shown_in_utc() {
    let read = |text: &str| serde_json::from_str::<Timestamp>(text).ok();
    assert_eq!(["253402300799999", "253402300800000", "-1"].map(read), [Some(Timestamp::MAX), None, None]);
    let time = Timestamp::from_millis(1_772_445_600_250);
    assert_eq!((time.to_string().as_str(), Timestamp::from(time.utc())), ("2026-03-02T10:00:00Z", time));
}

fn fix(params: &[(&str, Param)]) -> Fix {
    let params = params.iter().map(|(name, value)| ((*name).to_owned(), value.clone())).collect();
    Fix { target: "checkout".into(), version: None, action: "drain".into(), params }
}

#[test]
fn a_fix_reads_as_people_write_it() {
    assert_eq!(fix(&[]).to_string(), "drain");
    let params = [("force", Param::Boolean(true)), ("limit", Param::Integer(16)), ("zone", Param::Text("b".into()))];
    assert_eq!(fix(&params).to_string(), "drain (force true, limit 16, zone b)");
}

#[test]
fn opening_a_fix_puts_back_only_the_text_that_is_disclosed() {
    let [known, erased] = [1, 2].map(|byte| Sealed(Digest([byte; 32])));
    let text = |value: &dyn ToString| Param::Text(value.to_string());
    let with = |note| fix(&[("note", note), ("old", text(&erased)), ("zone", text(&"b")), ("n", Param::Integer(1))]);
    assert_eq!(with(text(&known)).opened(&BTreeMap::from([(known, "for now".into())])), with(text(&"for now")));
}

#[test]
fn a_fix_repeats_another_with_the_same_target_action_and_parameters() {
    let first = fix(&[("limit", Param::Integer(16))]);
    assert!(first.repeats(&Fix { version: Some("4.3".into()), ..first.clone() }));
    assert!(!first.repeats(&fix(&[("limit", Param::Integer(8))])));
    assert!(!first.repeats(&Fix { target: "search".into(), ..first.clone() }));
    assert!(!first.repeats(&Fix { action: "restart".into(), ..first.clone() }));
    let by_hand = Fix { action: MANUAL_STEPS.into(), ..first };
    assert!(!by_hand.repeats(&by_hand));
}

#[test]
fn a_stale_caller_is_told_the_epoch_under_a_stable_code() {
    let mut history = History::opened();
    let request = history.usual(Command::Claim);
    let refusal = history.submit(Request { epoch: Some(Epoch(0)), ..request.clone() }).unwrap_err();
    assert_eq!(refusal.code(), "STALE_EPOCH");
    assert!(refusal.to_string().starts_with("The incident has moved on to epoch 1."));
    assert_eq!(history.submit(Request { epoch: Some(Epoch(1)), ..request }), Ok(()));
}
