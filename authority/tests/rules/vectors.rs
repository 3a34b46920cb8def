//! The vectors in `tests/vectors`, which both verifiers must agree on. `scripts/vectors` rewrites them.

use std::{collections::BTreeMap, fs, path::PathBuf};

use authority::{
    incident::{command::Dispatched, proposal},
    receipt::{Bundle, Code, Failure, PinnedPasskey, RemarkKind, Report, Requirement, Trust, verify},
    *,
};
use serde::{Deserialize, Serialize};

use crate::{
    approvals, audits, batches, credit, forgeries, formats, grants, groups, history::*, investigations, logs, plans,
    responders, rosters, slow_fixes, subjects,
};

#[derive(Serialize, Deserialize)]
struct Case {
    name: String,
    bundle: String,
    trust: String,
    require_passkey: bool,
    #[serde(default)]
    allow_clicks: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    require_paired_device: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    require_witnessed: bool,
    code: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    witnessed_at: Option<Timestamp>,
    /// Of a bundle that verifies: pairs of kind and event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    remarks: Option<Vec<(RemarkKind, u32)>>,
}

impl Case {
    fn check(&self, zip: &[u8], trust: &[u8]) -> Result<Report, Failure> {
        let trust = Trust::parse(str::from_utf8(trust).unwrap()).unwrap();
        let report = verify(&Bundle::from_zip(zip)?, &trust, self.requirement())?;
        if self.require_witnessed { report.require_witnessed().map(|()| report) } else { Ok(report) }
    }

    fn code_of(&self, zip: &[u8], trust: &[u8]) -> &'static str {
        self.check(zip, trust).map_or_else(|failure| failure.code.as_str(), |_| "VERIFIED")
    }

    fn requirement(&self) -> Requirement {
        match (self.require_passkey, self.allow_clicks) {
            _ if self.require_paired_device => Requirement::PairedDevice,
            (true, _) => Requirement::Passkey,
            (_, true) => Requirement::Click,
            _ => Requirement::Console,
        }
    }
}

/// The files of the folder, and the cases that are about one bundle.
#[derive(Default)]
pub struct Vectors {
    files: BTreeMap<String, Vec<u8>>,
    cases: Vec<Case>,
}

impl Vectors {
    pub fn bundle(&mut self, name: &str, bundle: &Bundle) {
        self.zip(name, bundle.to_zip());
    }

    fn zip(&mut self, name: &str, zip: Vec<u8>) {
        assert!(self.files.insert(format!("{name}.zip"), zip).is_none(), "{name} is taken");
    }

    /// Sorted, since the order of members otherwise depends on which crates are built together.
    pub fn trust(&mut self, name: &str, trust: &Trust) {
        let mut json: serde_json::Value = serde_json::from_str(&trust.to_json()).unwrap();
        json.sort_all_objects();
        self.files.insert(format!("{name}.json"), format!("{json:#}\n").into());
    }

    pub fn case(&mut self, name: &str, bundle: &str, trust: &str, require: Requirement, code: &str) {
        self.cases.push(Case {
            name: name.into(),
            bundle: format!("{bundle}.zip"),
            trust: format!("{trust}.json"),
            require_passkey: require == Requirement::Passkey,
            allow_clicks: require == Requirement::Click,
            require_paired_device: require == Requirement::PairedDevice,
            require_witnessed: false,
            code: code.into(),
            witnessed_at: None,
            remarks: None,
        });
    }

    pub fn witnessed_case(&mut self, name: &str, bundle: &str, trust: &str, is_required: bool, code: &str) {
        self.case(name, bundle, trust, Requirement::Console, code);
        self.cases.last_mut().unwrap().require_witnessed = is_required;
    }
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
    history.then(&[
        AttestFix,
        Observe,
        Assess,
        Quarantine,
        Certify,
        ReopenMemory,
        Certify,
        ExpireMemory,
        Certify,
        Supersede,
    ])
}

fn generate() -> BTreeMap<String, Vec<u8>> {
    let clicked = History::opened().tell_the_story();
    let signed = History::opened().with_passkeys().tell_the_story();
    let citing = History::opened().propose(|proposal, _| proposal.memory = Some(forgeries::citation_of(&signed)));
    let noted = History::opened().propose(|proposal, history| {
        let note = proposal::Param::Text(history.seal("Until the pool drains").to_string());
        proposal.first.fix.params.insert("note".into(), note);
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
        ("valid-grant-scoped", grants::scoped("staging").full()),
        ("valid-grant-of-format-1", grants::story(History::of_the_first_format().with_passkeys()).full()),
        ("valid-across-the-upgrade", formats::across_the_upgrade().full()),
        ("valid-second-thoughts", formats::second_thoughts().full()),
        ("valid-late-news", formats::late_news().full()),
        ("valid-mixed-environments", crate::false_recoveries::mixed_and_inconclusive().full()),
        ("valid-script", plans::scripted().full()),
        ("valid-plan", plans::carried_out().full()),
        ("valid-plan-under-a-grant", plans::granted().full()),
        ("valid-undo", plans::undone().full()),
        ("valid-subject", subjects::fault_moved().full()),
        ("valid-late-recovery", slow_fixes::recovered_late().full()),
        ("valid-waiting-stopped", slow_fixes::no_longer_awaited().full()),
        ("valid-shared-credit", credit::shared_and_vouched_for().full()),
        ("valid-shared-late-recovery", credit::late_and_shared().full()),
        ("valid-twenty-shares", credit::widely_shared().redacted()),
        ("valid-refired", groups::refired().full()),
        ("valid-responder", responders::approved_despite_an_objection().full()),
        ("valid-regrouped", groups::regrouped().full()),
        ("valid-turn-overridden", groups::out_of_turn().full()),
        ("valid-policy-kept", approvals::kept().full()),
        ("valid-policy-overridden", approvals::overridden().full()),
        ("valid-override-signed-off", approvals::overridden_and_signed_off().redacted()),
        ("valid-one-person", approvals::alone_with_no_policy().full()),
        ("valid-amended", approvals::amended().full()),
        ("valid-paired", approvals::on_paired_devices().full()),
        ("valid-paired-from-a-risk-up", approvals::paired_from_a_risk_up().full()),
        ("valid-rs256", approvals::with_windows_hello().full()),
        ("valid-clock-corrected", approvals::clock_corrected().full()),
        ("valid-batch", batches::closed_among(20, History::opened()).full()),
        ("valid-open-and-sent", History::opened().then(&[Kind::Propose, Kind::Approve, Kind::StartDispatch]).full()),
        ("valid-open-since-format-1", History::of_the_first_format().run_a_fix().upgraded().full()),
        ("valid-console", forgeries::from_the_console()),
        ("valid-self-resolved", History::opened().then(&[Kind::SelfResolve]).full()),
    ];

    let pins = |keys: [u8; 2]| -> Vec<_> {
        [OPERATOR, REVIEWER]
            .into_iter()
            .zip(keys)
            .map(|(number, key)| PinnedPasskey {
                person: person(number),
                key: Passkey::of(key).public(),
                paired: false,
            })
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
        ("person-unlisted", "E_NOT_PINNED", Trust { passkeys: pins([OPERATOR, REVIEWER])[..1].to_vec(), ..trust() }),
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

    let mut vectors = Vectors::default();
    vectors.trust("trust", &trust());
    let paired = pins([OPERATOR, REVIEWER]).into_iter().map(|pinned| PinnedPasskey { paired: true, ..pinned });
    vectors.trust("trust-paired", &Trust { passkeys: paired.collect(), ..trust() });
    let windows = PinnedPasskey { person: person(WINDOWS), key: Passkey::of(WINDOWS).public(), paired: false };
    let passkeys = [vec![windows], pins([OPERATOR, REVIEWER])].concat();
    vectors.trust("trust-rs256", &Trust { passkeys, ..trust() });
    for (name, bundle) in valid {
        vectors.bundle(name, &bundle);
        vectors.case(name, name, "trust", Requirement::Click, "VERIFIED");
    }
    vectors.zip("valid-fewer-tools", forgeries::by_an_older_release());
    vectors.case("valid-fewer-tools", "valid-fewer-tools", "trust", Requirement::Click, "VERIFIED");
    vectors.case("passkeys-required-and-given", "valid-winding", "trust", Requirement::Passkey, "VERIFIED");
    vectors.case(
        "passkeys-required-of-an-investigation",
        "valid-investigation",
        "trust",
        Requirement::Passkey,
        "VERIFIED",
    );
    vectors.case(
        "passkeys-required-of-a-late-claim",
        "valid-late-claim",
        "trust",
        Requirement::Passkey,
        "E_PASSKEY_REQUIRED",
    );
    vectors.case("passkeys-required-of-a-grant", "valid-grant", "trust", Requirement::Passkey, "VERIFIED");
    vectors.case("grant-only-clicked", "valid-grant-clicked", "trust", Requirement::Passkey, "E_PASSKEY_REQUIRED");
    vectors.case("grant-by-another-passkey", "valid-grant", "trust-other-passkey", Requirement::Click, "E_NOT_PINNED");
    vectors.case("passkeys-required-but-clicked", "valid-clicks", "trust", Requirement::Passkey, "E_PASSKEY_REQUIRED");
    for (name, bundle, trust, code) in [
        ("clicks-refused-by-default", "valid-clicks", "trust", "E_PASSKEY_REQUIRED"),
        ("clicked-grant-refused-by-default", "valid-grant-clicked", "trust", "E_PASSKEY_REQUIRED"),
        ("passkeys-pass-by-default", "valid-second-thoughts", "trust-pinned", "VERIFIED"),
        ("console-passes-by-default", "valid-console", "trust-pinned", "VERIFIED"),
        ("console-of-a-person-unlisted", "valid-console", "trust-person-unlisted", "E_NOT_PINNED"),
    ] {
        vectors.case(name, bundle, trust, Requirement::Console, code);
    }
    for (name, bundle, trust, code) in [
        ("devices-required-and-pinned", "valid-paired", "trust-paired", "VERIFIED"),
        ("devices-required-and-unpinned", "valid-paired", "trust", "VERIFIED"),
        ("devices-required-but-pinned-as-none", "valid-paired", "trust-pinned", "E_NOT_PINNED"),
        ("devices-required-of-the-desk", "valid-passkey", "trust", "E_PAIRED_DEVICE_REQUIRED"),
        ("devices-required-of-the-review-too", "valid-paired-from-a-risk-up", "trust", "E_PAIRED_DEVICE_REQUIRED"),
        ("devices-required-of-a-grant", "valid-grant", "trust", "E_PAIRED_DEVICE_REQUIRED"),
        ("devices-required-of-the-console", "valid-console", "trust", "E_PAIRED_DEVICE_REQUIRED"),
    ] {
        vectors.case(name, bundle, trust, Requirement::PairedDevice, code);
    }
    vectors.case("rs256-pinned", "valid-rs256", "trust-rs256", Requirement::Passkey, "VERIFIED");
    vectors.case(
        "passkeys-required-of-the-console",
        "valid-console",
        "trust",
        Requirement::Passkey,
        "E_PASSKEY_REQUIRED",
    );
    vectors.case(
        "clicks-allowed-of-a-person-unlisted",
        "valid-clicks",
        "trust-person-unlisted",
        Requirement::Click,
        "VERIFIED",
    );
    for (name, code, trust) in trusts {
        vectors.trust(&format!("trust-{name}"), &trust);
        vectors.case(name, "valid-passkey", &format!("trust-{name}"), Requirement::Passkey, code);
    }
    let forged = [
        forgeries::by_outsiders(),
        forgeries::by_the_server(),
        investigations::forgeries(),
        grants::forgeries(),
        formats::forgeries(),
        crate::false_recoveries::forgeries(),
        formats::later_members_in_the_first_format(),
        plans::forgeries(),
        slow_fixes::forgeries(),
        subjects::forgeries(),
        credit::forgeries(),
        groups::forgeries(),
        responders::forgeries(),
        approvals::forgeries(),
        batches::forgeries(),
    ];
    for (name, code, zip) in forged.into_iter().flatten() {
        vectors.zip(name, zip);
        vectors.case(name, name, "trust", Requirement::Console, code.as_str());
    }
    logs::vectors(&mut vectors);
    rosters::vectors(&mut vectors);
    let audits = audits::vectors(&mut vectors);

    // So that the other verifier must report the same.
    let Vectors { mut files, mut cases } = vectors;
    for case in cases.iter_mut().filter(|case| case.code == "VERIFIED") {
        let report =
            case.check(&files[&case.bundle], &files[&case.trust]).unwrap_or_else(|it| panic!("{}: {it}", case.name));
        case.remarks = Some(report.remarks.iter().map(|remark| (remark.kind, remark.seq)).collect());
        case.witnessed_at = report.witnessed_at;
    }
    files.insert("cases.json".into(), format!("{}\n", serde_json::to_string_pretty(&cases).unwrap()).into());
    files.insert("audits.json".into(), format!("{}\n", serde_json::to_string_pretty(&audits).unwrap()).into());
    files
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
        assert_eq!(case.code_of(&files[&case.bundle], &files[&case.trust]), case.code, "{}", case.name);
    }
    let given = String::from_utf8([&files["cases.json"][..], &files["audits.json"]].concat()).unwrap();
    for code in Code::ALL {
        assert!(given.contains(code.as_str()), "no vector gives {code}");
    }
}

#[test]
fn the_vectors_of_every_release_keep_their_codes() {
    let releases = folder().join("../releases");
    let changed: BTreeMap<String, String> =
        serde_json::from_slice(&fs::read(releases.join("changed.json")).unwrap()).unwrap();
    let mut count = 0;
    for release in fs::read_dir(&releases).unwrap().flatten().filter(|entry| entry.path().is_dir()) {
        let read = |name: &str| fs::read(release.path().join("vectors").join(name)).unwrap();
        for case in serde_json::from_slice::<Vec<Case>>(&read("cases.json")).unwrap() {
            let name = format!("{}/{}", release.file_name().display(), case.name);
            let (zip, trust) = (read(&case.bundle), read(&case.trust));
            assert_eq!(case.code_of(&zip, &trust), changed.get(&name).unwrap_or(&case.code), "{name}");
            if case.code == "VERIFIED" {
                let lenient = Case { allow_clicks: true, require_passkey: false, ..case };
                assert_eq!(lenient.code_of(&zip, &trust), "VERIFIED", "{name}");
            }
            count += 1;
        }
    }
    assert!(count >= 119);
}

#[test]
fn changing_any_byte_of_any_file_is_noticed() {
    let (bundle, mut random) = (History::opened().with_passkeys().tell_the_story().full(), fastrand::Rng::with_seed(6));
    for (path, bytes) in &bundle.files {
        for _ in 0..20 {
            let (mut changed, at) = (bundle.clone(), random.usize(..bytes.len()));
            changed.files.get_mut(path).unwrap()[at] ^= random.u8(1..);
            assert!(verify(&changed, &trust(), Requirement::Click).is_err(), "{path} at byte {at}");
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
            assert!(read == bundle || verify(&read, &trust(), Requirement::Click).is_err());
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
    assert!(verify(&history.redacted(), &trust(), Requirement::Click).unwrap().redacted);
}
