//! Reading bundles and trust files.

use authority::{
    incident::command::Opening,
    ledger::{canonical, canonical::Label},
    receipt::{Bundle, Code, MAX_BYTES, MAX_FILES, PinnedPasskey, Requirement, Trust, TrustedKey, verify},
    *,
};
use serde_json::{Value, json};

use crate::history::*;

fn closed() -> History {
    History::opened().then(&[Kind::Close])
}

fn fault(bundle: &Bundle, trust: &Trust) -> Option<Code> {
    verify(bundle, trust, Requirement::Click).err().map(|failure| failure.code)
}

#[test]
fn a_successors_event_digests_begin_with_its_predecessors() {
    let (first, second) = (closed(), closed().then(&[Kind::TakeTools]));
    let digests: Vec<_> = second.steps.iter().map(|(event, _)| Digest::of(Label::Event, event)).collect();
    assert_eq!(second.redacted().event_digests(), digests);
    assert_eq!(first.redacted().event_digests(), digests[..2]);
    assert_eq!(Bundle::default().event_digests(), []);
}

#[test]
fn a_name_has_one_or_two_plain_segments() {
    let is_safe = |name| Bundle::default().admit(name, vec![]).is_ok();
    assert_eq!(["a", "_a/0-b.c"].map(is_safe), [true; 2]);
    assert_eq!(["", "/a", "a/", "a/b/c", "../a", "a/..", ".a", "-a", "a b", "a\\b", "é"].map(is_safe), [false; 11]);
}

#[test]
fn an_entry_must_be_stored_whole_under_one_name() {
    let bundle = Bundle { files: [("a".to_owned(), b"text".to_vec())].into() };
    let zip = bundle.to_zip();
    let find = |marker: &[u8]| zip.windows(marker.len()).position(|window| window == marker).unwrap();
    let (central, end) = (find(b"PK\x01\x02"), find(b"PK\x05\x06"));
    assert_eq!(Bundle::from_zip(&zip), Ok(bundle));
    for (what, at, bits) in [
        ("local name", 30, 2),
        ("content", find(b"text"), 1),
        ("encryption flag", central + 8, 1),
        ("compression method", central + 10, 8),
        ("unpacked size", central + 24, 1),
        ("entry count", end + 10, 2),
    ] {
        let mut damaged = zip.clone();
        damaged[at] ^= bits;
        assert_eq!(Bundle::from_zip(&damaged).map_err(|failure| failure.code), Err(Code::BadArchive), "{what}");
    }
}

#[test]
fn the_size_limits_are_the_specified_ones() {
    assert_eq!((MAX_BYTES, MAX_FILES), (134_217_728, 60_000));
    assert_eq!(Bundle::from_zip(&vec![0; 134_217_729]).unwrap_err().code, Code::TooLarge);
}

#[test]
fn folders_are_skipped_but_count_towards_the_limit_on_entries() {
    let zip = Bundle { files: [("ab".to_owned(), vec![])].into() }.to_zip();
    let find = |marker: &[u8]| zip.windows(marker.len()).position(|window| window == marker).unwrap();
    let (central, end) = (find(b"PK\x01\x02"), find(b"PK\x05\x06"));
    let with_folders = |count: u16| {
        let (mut folder, mut ending) = (zip[central..end].to_vec(), zip[end..].to_vec());
        folder[46..48].copy_from_slice(b"a/");
        let directory = folder.repeat(count.into());
        ending[8..12].copy_from_slice(&count.to_le_bytes().repeat(2));
        ending[12..16].copy_from_slice(&(directory.len() as u32).to_le_bytes());
        Bundle::from_zip(&[&zip[..central], &directory, &ending].concat()).map_err(|failure| failure.code)
    };
    assert_eq!([60_000, 60_001].map(with_folders), [Ok(Bundle::default()), Err(Code::TooLarge)]);
}

#[test]
fn an_adopted_policy_names_the_disclosed_environment_or_none() {
    let adopted_in = |scope: &str, env: &str| {
        let mut history = History::unopened();
        let Command::Open(opening) = history.command(Kind::Open) else { unreachable!() };
        let Command::AdoptPolicy(mut adoption) = history.command(Kind::AdoptPolicy) else { unreachable!() };
        adoption.env = env.into();
        let opening = Opening { scope: history.seal(scope), ..opening };
        history.play(Command::Open(opening)).play(Command::AdoptPolicy(adoption))
    };
    for (scope, env, expected) in [
        (r#"{"env":"staging"}"#, "staging", None),
        (r#"{"env":"staging"}"#, "", None),
        (r#"{"env":"staging"}"#, "production", Some(Code::BindingMismatch)),
        (r#"{"env":"staging","shard":1}"#, "staging", Some(Code::BindingMismatch)),
    ] {
        let history = adopted_in(scope, env);
        assert_eq!(fault(&history.full(), &trust()), expected, "{env} in {scope}");
        assert_eq!(fault(&history.redacted(), &trust()), None, "{env} in {scope}");
    }
}

#[test]
fn a_failure_names_the_event_at_fault() {
    let mut history = closed();
    history.steps[1].0.actor.role = Role::Auditor;
    let failure = verify(&history.redacted(), &trust(), Requirement::Click).unwrap_err();
    assert_eq!(failure.to_string(), "E_ROLE_FORBIDDEN: Event 2: The role auditor cannot cause incident_closed.");
}

#[test]
fn a_bundles_policy_may_be_stricter_but_never_laxer() {
    let with_row = |member: &str, value: Value| {
        let mut row = json!({
            "event": "incident_closed", "states": [], "roles": [], "statement": "always", "tool": null,
        });
        row[member] = value;
        let (history, mut bundle) = (closed(), closed().unsigned());
        bundle.files.insert("policy.json".into(), canonical::to_bytes(&json!({"rules": [row]})));
        bundle.write_index();
        fault(&sign(&history.manifest(&bundle), bundle, &test_key()), &trust())
    };
    assert_eq!(with_row("roles", json!(["operator"])), None);
    assert_eq!(with_row("roles", json!(["agent"])), Some(Code::LaxPolicy));
    assert_eq!(with_row("states", json!(["EXECUTING"])), Some(Code::LaxPolicy));
    assert_eq!(with_row("statement", json!("never")), Some(Code::LaxPolicy));
    assert_eq!(with_row("tool", json!("propose_mitigation")), Some(Code::LaxPolicy));
    assert_eq!(with_row("event", json!("incident_erased")), Some(Code::UnsupportedEvent));
}

#[test]
fn a_key_is_valid_from_its_first_to_its_last_millisecond() {
    let at = Timestamp::from_millis;
    let key = TrustedKey { not_before: Some(at(10)), not_after: Some(at(20)), ..TrustedKey::new([1; 32]) };
    assert_eq!([9, 10, 20, 21].map(|time| key.is_valid_at(at(time))), [false, true, true, false]);
}

#[test]
fn the_strictest_listing_of_a_key_wins_and_another_keys_does_not_count() {
    let with_revoked = |key: TrustedKey| {
        let mut trust = trust();
        trust.keys.push(TrustedKey { revoked: true, ..key });
        fault(&closed().redacted(), &trust)
    };
    assert_eq!(with_revoked(trust().keys.remove(0)), Some(Code::KeyNotValid));
    assert_eq!(with_revoked(TrustedKey::new([1; 32])), None);
}

#[test]
fn a_trust_file_needs_an_ed25519_key_and_others_are_skipped() {
    let key = |kty, crv| json!({"kty": kty, "crv": crv, "x": Bytes::of([1; 32])});
    let read = |keys: Value| Trust::parse(&format!("\u{feff}{}", json!({"keys": keys}))).ok().map(|trust| trust.keys);
    assert_eq!(read(json!([key("OKP", "X25519"), key("EC", "Ed25519")])), None);
    assert_eq!(read(json!([key("EC", "P-256"), key("OKP", "Ed25519")])), Some(vec![TrustedKey::new([1; 32])]));
}

#[test]
fn any_of_a_persons_pinned_passkeys_may_sign_but_not_someone_elses() {
    let bundle = History::opened().with_passkeys().then(&[Kind::Close]).redacted();
    let pinning = |pins: [(u8, u8); 2]| {
        let pin = |(owner, key)| PinnedPasskey { person: person(owner), key: Passkey::of(key).public(), paired: false };
        fault(&bundle, &Trust { passkeys: pins.map(pin).into(), ..trust() })
    };
    assert_eq!(pinning([(OPERATOR, 5), (OPERATOR, OPERATOR)]), None);
    assert_eq!(pinning([(OPERATOR, 5), (REVIEWER, OPERATOR)]), Some(Code::NotPinned));
}

#[test]
fn a_header_is_parsed_only_if_it_is_an_object_in_a_receipt_of_at_most_one_mebibyte() {
    let with_header = |header: &str, length: usize| {
        let (start, mut bundle) = (format!("{}.AAAA.", Bytes::of(header)), Bundle::default());
        bundle.attach_receipt(&(start.clone() + &"A".repeat(length - start.len())));
        fault(&bundle, &trust())
    };
    assert_eq!(with_header(r#"{"alg":"none"}"#, 1_048_576), Some(Code::UnsupportedAlgorithm));
    assert_eq!(with_header(r#"{"alg":"none"}"#, 1_048_577), Some(Code::Malformed));
    assert_eq!(with_header("[1]", 14), Some(Code::Malformed));
}
