//! The vectors in `tests/vectors`, which both verifiers must agree on. `scripts/vectors` rewrites them.

use std::{collections::BTreeMap, fs, path::PathBuf};

use authority::{
    command::Dispatched,
    receipt::{Bundle, Code, PinnedPasskey, Requirements, Trust, verify},
    *,
};
use serde::{Deserialize, Serialize};

use crate::{forgeries, grants, history::*, investigations};

#[derive(Serialize, Deserialize)]
struct Case {
    name: String,
    bundle: String,
    trust: String,
    require_passkey: bool,
    code: String,
}

fn folder() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../tests/vectors"].iter().collect()
}

/// Takes every unhappy exit once, and still ends reviewed.
fn winding_history() -> History {
    use Kind::*;
    let mut history =
        History::opened().with_passkeys().then(&[Claim, Propose, Reject, Propose, Expire, Propose, Approve, Void]);
    for outcome in [Dispatched::Refused, Dispatched::Unknown] {
        history = history.then(&[Propose, Approve, StartDispatch]);
        let finish = history.finish(outcome);
        history = history.play(finish);
    }
    let history = history
        .then(&[Attest, FailToObserve, Retry, Reschedule])
        .observe(Verdict::NotRecovered)
        .then(&[TimeOut, Certify]);
    let history = history.then(&[TakeTools, ReturnTools]).propose_manual().then(&[Approve, Abandon, Close]);
    history.then(&[AttestFix, Observe, Assess, Quarantine, Certify, Reopen, Certify, ExpireMemory, Certify, Supersede])
}

/// Sorted, since the order of members otherwise depends on which crates are built together.
fn trust_file(trust: &Trust) -> Vec<u8> {
    let mut json: serde_json::Value = serde_json::from_str(&trust.to_json()).unwrap();
    json.sort_all_objects();
    format!("{json:#}\n").into()
}

fn generate() -> BTreeMap<String, Vec<u8>> {
    let clicked = History::opened().tell_the_story();
    let signed = History::opened().with_passkeys().tell_the_story();
    let citing = History::opened().propose(|proposal, _| proposal.memory = Some(forgeries::citation_of(&signed)));
    let noted = History::opened().propose(|proposal, history| {
        let note = proposal::Param::Text(history.seal("Until the pool drains").to_string());
        proposal.fix.params.insert("note".into(), note);
    });
    let valid = [
        ("valid-clicks", clicked.full()),
        ("valid-passkey", signed.full()),
        ("valid-redacted", signed.redacted()),
        ("valid-winding", winding_history().full()),
        ("valid-revoked", signed.clone().then(&[Kind::Revoke]).redacted()),
        ("valid-citation", citing.then(&[Kind::Reject, Kind::Close]).full()),
        ("valid-free-text", noted.then(&[Kind::Reject, Kind::Close]).full()),
        ("valid-investigation", investigations::thorough().full()),
        ("valid-resolved-by-closing", investigations::resolved_by_closing().full()),
        ("valid-late-claim", investigations::late_claim().redacted()),
        ("valid-grant", grants::story(History::opened().with_passkeys()).full()),
        ("valid-grant-clicked", grants::clicked_among_passkeys().redacted()),
        ("valid-self-resolved", History::opened().then(&[Kind::SelfResolve]).full()),
    ];

    let pins = |keys: [u8; 2]| {
        [OPERATOR, REVIEWER]
            .into_iter()
            .zip(keys)
            .map(|(number, key)| PinnedPasskey { person: person(number), key: Passkey::of(key).public() })
            .collect()
    };
    let with_key = |change: &dyn Fn(&mut receipt::TrustedKey)| {
        let mut trust = trust();
        change(&mut trust.keys[0]);
        trust
    };
    let revoked = with_key(&|key| key.revoked = true);
    let trusts = [
        ("pinned", "VERIFIED", Trust { passkeys: pins([OPERATOR, REVIEWER]), origins: vec![ORIGIN.into()], ..trust() }),
        ("other-passkey", "E_NOT_PINNED", Trust { passkeys: pins([4, REVIEWER]), ..trust() }),
        ("other-origin", "E_NOT_PINNED", Trust { origins: vec!["https://other.example.com".into()], ..trust() }),
        ("key-retired-later", "VERIFIED", with_key(&|key| key.not_after = Some(signed.now))),
        ("key-retired-earlier", "E_KEY_NOT_VALID", with_key(&|key| key.not_after = Some(signed.steps[0].0.at))),
        ("key-not-yet-valid", "E_KEY_NOT_VALID", with_key(&|key| key.not_before = Some(signed.now.plus_seconds(1)))),
        (
            "key-listed-twice",
            "E_KEY_NOT_VALID",
            Trust { keys: [trust().keys, revoked.keys.clone()].concat(), ..trust() },
        ),
        ("key-revoked", "E_KEY_NOT_VALID", revoked),
    ];

    let mut files = BTreeMap::from([("trust.json".to_owned(), trust_file(&trust()))]);
    let mut cases = Vec::new();
    let mut case = |name: &str, bundle: &str, trust: &str, require_passkey, code: &str| {
        let (bundle, trust) = (format!("{bundle}.zip"), format!("{trust}.json"));
        cases.push(Case { name: name.into(), bundle, trust, require_passkey, code: code.into() });
    };
    for (name, bundle) in valid {
        files.insert(format!("{name}.zip"), bundle.to_zip());
        case(name, name, "trust", false, "VERIFIED");
    }
    files.insert("valid-fewer-tools.zip".into(), forgeries::by_an_older_release());
    case("valid-fewer-tools", "valid-fewer-tools", "trust", false, "VERIFIED");
    case("passkeys-required-and-given", "valid-winding", "trust", true, "VERIFIED");
    case("passkeys-required-of-an-investigation", "valid-investigation", "trust", true, "VERIFIED");
    case("passkeys-required-of-a-late-claim", "valid-late-claim", "trust", true, "E_PASSKEY_REQUIRED");
    case("passkeys-required-of-a-grant", "valid-grant", "trust", true, "VERIFIED");
    case("grant-only-clicked", "valid-grant-clicked", "trust", true, "E_PASSKEY_REQUIRED");
    case("grant-by-another-passkey", "valid-grant", "trust-other-passkey", false, "E_NOT_PINNED");
    case("passkeys-required-but-clicked", "valid-clicks", "trust", true, "E_PASSKEY_REQUIRED");
    for (name, code, trust) in trusts {
        files.insert(format!("trust-{name}.json"), trust_file(&trust));
        case(name, "valid-passkey", &format!("trust-{name}"), true, code);
    }
    let forged =
        [forgeries::by_outsiders(), forgeries::by_the_server(), investigations::forgeries(), grants::forgeries()];
    for (name, code, zip) in forged.into_iter().flatten() {
        files.insert(format!("{name}.zip"), zip);
        case(name, name, "trust", false, code.as_str());
    }
    files.insert("cases.json".into(), format!("{}\n", serde_json::to_string_pretty(&cases).unwrap()).into());
    files
}

fn code_of(zip: &[u8], trust: &Trust, passkey: bool) -> &'static str {
    let report = Bundle::from_zip(zip).and_then(|bundle| verify(&bundle, trust, Requirements { passkey }));
    report.map_or_else(|failure| failure.code.as_str(), |_| "VERIFIED")
}

#[test]
fn every_vector_is_current_and_gives_its_code() {
    let files = generate();
    if std::env::var_os("WRITE_VECTORS").is_some() {
        let _ = fs::remove_dir_all(folder());
        fs::create_dir_all(folder()).unwrap();
        files.iter().for_each(|(name, bytes)| fs::write(folder().join(name), bytes).unwrap());
    }
    for (name, bytes) in &files {
        assert!(
            fs::read(folder().join(name)).is_ok_and(|committed| committed == *bytes),
            "{name} is stale: run scripts/vectors"
        );
    }

    let cases: Vec<Case> = serde_json::from_slice(&files["cases.json"]).unwrap();
    for case in &cases {
        let trust = Trust::parse(str::from_utf8(&files[&case.trust]).unwrap()).unwrap();
        assert_eq!(code_of(&files[&case.bundle], &trust, case.require_passkey), case.code, "{}", case.name);
    }
    for code in Code::ALL {
        assert!(cases.iter().any(|case| case.code == code.as_str()), "no vector gives {code}");
    }
}

#[test]
fn changing_any_byte_of_any_file_is_noticed() {
    let (bundle, mut random) = (History::opened().with_passkeys().tell_the_story().full(), fastrand::Rng::with_seed(6));
    for (path, bytes) in &bundle.files {
        for _ in 0..20 {
            let (mut changed, at) = (bundle.clone(), random.usize(..bytes.len()));
            changed.files.get_mut(path).unwrap()[at] ^= random.u8(1..);
            assert!(verify(&changed, &trust(), Requirements::default()).is_err(), "{path} at byte {at}");
        }
    }
}

#[test]
fn a_damaged_archive_is_refused_or_holds_the_same_files() {
    let (bundle, mut random) = (History::opened().tell_the_story().redacted(), fastrand::Rng::with_seed(7));
    let zip = bundle.to_zip();
    for _ in 0..2_000 {
        let mut damaged = zip.clone();
        damaged[random.usize(..zip.len())] ^= random.u8(1..);
        if let Ok(read) = Bundle::from_zip(&damaged) {
            assert!(read == bundle || verify(&read, &trust(), Requirements::default()).is_err());
        }
    }
}

#[test]
fn a_redacted_bundle_holds_no_text_or_names() {
    let history = History::opened().tell_the_story();
    let zip = String::from_utf8_lossy(&history.redacted().to_zip()).into_owned();
    for text in history.texts.iter().filter(|text| text.value.len() > 2) {
        assert!(!zip.contains(&text.value), "{} is in the clear", text.value);
    }
    assert!(verify(&history.redacted(), &trust(), Requirements::default()).unwrap().redacted);
}
