//! Bundles that must not verify, each with one fault and the code that names it.

use authority::{
    incident::{
        proposal,
        proposal::{Citation, Param},
        verdict,
    },
    ledger::{canonical::to_bytes, statement},
    memory::Decision,
    receipt::{Bundle, Code, Code::*, Manifest, TrustedKey},
    *,
};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};

use crate::history::*;

pub type Forgery = (&'static str, Code, Vec<u8>);

/// Rewrites the first event of a kind as a dishonest server would: with the chain mended after it
/// and the receipt signed afresh by the trusted key.
pub fn rewrite(history: &History, kind: Kind, change: impl FnOnce(&mut Event, &mut Command)) -> Vec<u8> {
    let mut history = history.clone();
    let (event, command) = history.steps.iter_mut().find(|(_, command)| command.kind() == kind).unwrap();
    change(event, command);
    event.object = command.digest();
    rechain(history)
}

pub fn rechain(mut history: History) -> Vec<u8> {
    let mut head = Head::default();
    for (event, _) in &mut history.steps {
        (event.seq, event.previous) = (head.seq + 1, head.hash);
        head = Head::of(event);
    }
    history.redacted().to_zip()
}

/// The command as JSON, with the member at `pointer` set, whether or not it had one.
pub fn json_with(command: &Command, pointer: &str, value: Value) -> Value {
    let (mut object, (parent, member)) = (json!(command), pointer.rsplit_once('/').unwrap());
    object.pointer_mut(parent).unwrap()[member] = value;
    object
}

/// Cuts the history off after the first event of a kind, and sets a member of that event's object. A verifier that let
/// the member pass would say `E_INCOMPLETE`, or nothing.
pub fn with_member(history: &History, kind: Kind, pointer: &str, value: Value) -> Vec<u8> {
    let mut history = history.clone();
    history.steps.truncate(history.steps.iter().position(|(_, command)| command.kind() == kind).unwrap() + 1);
    let mut entries: Vec<_> = history.steps.iter().map(|(event, command)| Entry::new(event, command)).collect();
    let (event, command) = history.steps.last_mut().unwrap();
    let object = json_with(command, pointer, value);
    event.object = Digest::of(ledger::canonical::Label::Object, &object);
    *entries.last_mut().unwrap() = Entry::new(event, &object);
    let bundle = Bundle::of_ledger(&entries, receipt::policy_file(history.format.rules().unwrap()));
    sign(&history.manifest(&bundle), bundle, &test_key()).to_zip()
}

pub fn rewrite_list(history: &History, change: impl FnOnce(&mut Vec<(Event, Command)>)) -> Vec<u8> {
    let mut history = history.clone();
    change(&mut history.steps);
    rechain(history)
}

fn resigned(history: &History, change: impl FnOnce(&mut Bundle)) -> Vec<u8> {
    let mut bundle = history.unsigned();
    change(&mut bundle);
    bundle.write_index();
    sign(&history.manifest(&bundle), bundle, &test_key()).to_zip()
}

fn remanifested(history: &History, change: impl FnOnce(&mut Manifest)) -> Vec<u8> {
    let bundle = history.unsigned();
    let mut manifest = history.manifest(&bundle);
    change(&mut manifest);
    sign(&manifest, bundle, &test_key()).to_zip()
}

fn edited(mut bundle: Bundle, change: impl FnOnce(&mut Bundle)) -> Vec<u8> {
    change(&mut bundle);
    bundle.to_zip()
}

fn replace(bundle: &mut Bundle, path: &str, from: &str, to: &str) {
    let text = String::from_utf8(bundle.files[path].clone()).unwrap();
    assert!(text.contains(from), "{path} has no {from}");
    bundle.files.insert(path.into(), text.replacen(from, to, 1).into());
}

fn with_header(history: &History, header: &Value, key: &SigningKey) -> Vec<u8> {
    let mut bundle = history.unsigned();
    let input = format!("{}.{}", Bytes(to_bytes(header)), Bytes(to_bytes(&history.manifest(&bundle))));
    let signature = if header["alg"] == "none" { vec![] } else { key.sign(input.as_bytes()).to_bytes().to_vec() };
    bundle.attach_receipt(&format!("{input}.{}", Bytes(signature)));
    bundle.to_zip()
}

/// Renames an entry in place, to a name that the ZIP writer would tidy away.
fn with_entry_named(bundle: Bundle, name: &str) -> Vec<u8> {
    let stand_in = "Z".repeat(name.len());
    let mut zip = edited(bundle, |bundle| drop(bundle.files.insert(stand_in.clone(), b"{}".into())));
    while let Some(at) = zip.windows(name.len()).position(|window| window == stand_in.as_bytes()) {
        zip[at..at + name.len()].copy_from_slice(name.as_bytes());
    }
    zip
}

pub fn citation_of(history: &History) -> Citation {
    let Some((event, Command::Review(object))) = history.steps.last().cloned() else { panic!("ends in a ruling") };
    Citation { event, object }
}

/// No forgery: an older release knew fewer tools, so its events hash differently from those of a replay.
pub fn by_an_older_release() -> Vec<u8> {
    rewrite(&History::opened().then(&[Kind::Close]), Kind::Open, |event, _| event.after.as_mut().unwrap().tools.clear())
}

/// What anyone could do to a bundle without the signing key.
pub fn by_outsiders() -> Vec<Forgery> {
    let story = History::opened().tell_the_story();
    let stranger = SigningKey::from_bytes(&[9; 32]);
    let header = |alg: &str, key: &SigningKey| {
        let kid = TrustedKey::new(key.verifying_key()).thumbprint();
        json!({"alg": alg, "kid": kid, "typ": "countersign-receipt"})
    };
    let disclosure = |bundle: &Bundle, text: &str| {
        let holds = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(text);
        bundle.files.iter().find(|(_, bytes)| holds(bytes)).unwrap().0.clone()
    };
    let own_trust = receipt::Trust { keys: vec![TrustedKey::new(stranger.verifying_key())], ..Default::default() };
    let mut self_vouched = story.unsigned();
    // Canonical, because the order of members otherwise depends on which crates are built alongside.
    let own_trust: serde_json::Value = serde_json::from_str(&own_trust.to_json()).unwrap();
    self_vouched.files.insert("trust.json".into(), serde_jcs::to_vec(&own_trust).unwrap());
    self_vouched.write_index();
    let mut oversized = story.redacted().to_zip();
    let directory = oversized.windows(4).position(|window| window == b"PK\x01\x02").unwrap();
    oversized[directory + 20..directory + 28].copy_from_slice(&[0, 0, 0, 0x40, 0, 0, 0, 0x40]);

    vec![
        ("not-a-zip", BadArchive, b"This is not a ZIP file.".into()),
        ("duplicate-entry", BadArchive, with_entry_named(story.redacted(), "policy.json")),
        ("path-escape", BadArchive, with_entry_named(story.redacted(), "../receipt.jws")),
        ("oversized-entry", TooLarge, oversized),
        ("no-receipt", MissingFile, story.unsigned().to_zip()),
        (
            "evidence-removed",
            MissingFile,
            edited(story.redacted(), |b| drop(b.files.remove("evidence/0003-proposal_approved.json"))),
        ),
        (
            "file-added",
            SurplusFile,
            edited(story.redacted(), |b| drop(b.files.insert("notes.txt".into(), b"All fine.".into()))),
        ),
        (
            "parameter-edited",
            FileMismatch,
            edited(story.redacted(), |b| replace(b, "evidence/0002-mitigation_proposed.json", ":16", ":17")),
        ),
        (
            "ledger-edited",
            FileMismatch,
            edited(story.redacted(), |b| replace(b, "events.ndjson", "session", "passkey")),
        ),
        (
            "text-edited",
            BadDisclosure,
            edited(story.full(), |b| replace(b, &disclosure(b, "Latency fell"), "fell", "rose")),
        ),
        (
            "text-added",
            BadDisclosure,
            edited(story.full(), |b| {
                b.disclose(&Disclosure { salt: Bytes::of([0; 16]), value: "Approved by all.".into() });
            }),
        ),
        ("alg-none", UnsupportedAlgorithm, with_header(&story, &header("none", &test_key()), &test_key())),
        ("alg-eddsa", UnsupportedAlgorithm, with_header(&story, &header("EdDSA", &test_key()), &test_key())),
        ("signed-by-another-key", BadSignature, with_header(&story, &header("Ed25519", &test_key()), &stranger)),
        ("key-only-in-bundle", UntrustedKey, sign(&story.manifest(&self_vouched), self_vouched, &stranger).to_zip()),
    ]
}

/// What a server that holds the trusted key could try to pass off.
pub fn by_the_server() -> Vec<Forgery> {
    let story = History::opened().tell_the_story();
    let signed = History::opened().with_passkeys().tell_the_story();
    let actor_of = |kind| story.steps.iter().find(|(_, command)| command.kind() == kind).unwrap().0.actor.clone();
    let resign = |passkey: Passkey, change: fn(&mut statement::Statement)| {
        rewrite(&signed, Kind::Approve, |event, _| {
            let mut statement = event.signature.take().unwrap().statement;
            change(&mut statement);
            event.signature = Some(passkey.sign(statement));
        })
    };
    let observed = |change: fn(&mut verdict::Observation)| {
        rewrite(&story, Kind::Observe, |_, command| {
            if let Command::Observe(observation) = command {
                change(observation);
            }
        })
    };
    let proposed = |change: &dyn Fn(&mut proposal::Proposal)| {
        rewrite(&story, Kind::Propose, |_, command| {
            if let Command::Propose(proposal) = command {
                change(proposal);
            }
        })
    };
    let two_approvers = {
        let mut history = History::opened().propose(|proposal, _| proposal.approvers = 2).then(&[Kind::Approve]);
        history.steps.push(history.steps[2].clone());
        history
    };
    let inconclusive = History::opened().run_a_fix().observe(Verdict::Inconclusive).then(&[
        Kind::Assess,
        Kind::RejectMemory,
        Kind::Close,
    ]);
    let overfull = {
        let fail = |history: History| history.then(&[Kind::AttestFix]).observe(Verdict::NotRecovered);
        let mut history = (0..50).fold(History::opened(), |history, _| fail(history).then(&[Kind::TimeOut]));
        history.incident.memories.clear();
        history.then(&[Kind::Propose, Kind::Reject, Kind::Close])
    };
    let operator = Passkey::of(OPERATOR);

    vec![
        ("format-3", UnsupportedFormat, remanifested(&story, |manifest| manifest.format = Format(3))),
        ("another-head", Incomplete, remanifested(&story, |manifest| manifest.head = Digest([0; 32]))),
        (
            "issued-before-its-events",
            Incomplete,
            remanifested(&story, |manifest| manifest.issued_at = Timestamp::default()),
        ),
        ("another-incident", BrokenChain, remanifested(&story, |manifest| manifest.incident = Some([1; 10].into()))),
        ("ended-and-called-open", Incomplete, remanifested(&story, |manifest| manifest.open = true)),
        ("open-in-format-1", Malformed, remanifested(&History::of_the_first_format(), |manifest| manifest.open = true)),
        (
            "lax-policy",
            LaxPolicy,
            resigned(&story, |b| {
                replace(
                    b,
                    "policy.json",
                    r#""proposal_approved","roles":["#,
                    r#""proposal_approved","roles":["agent","#,
                );
            }),
        ),
        ("policy-waives-statements", LaxPolicy, resigned(&story, |b| replace(b, "policy.json", "always", "never"))),
        (
            "duplicate-json-key",
            Malformed,
            resigned(&story, |b| replace(b, "events.ndjson", r#""seq":1,"#, r#""seq":1,"seq":1,"#)),
        ),
        (
            "fractional-number",
            Malformed,
            resigned(&story, |b| replace(b, "events.ndjson", r#""seq":1,"#, r#""seq":1.5,"#)),
        ),
        (
            "unknown-member",
            Malformed,
            resigned(&story, |b| replace(b, "events.ndjson", r#""seq":1,"#, r#""seq":1,"sfx":1,"#)),
        ),
        (
            "indexed-extra-file",
            SurplusFile,
            resigned(&story, |b| drop(b.files.insert("evidence/extra.json".into(), b"{}".into()))),
        ),
        (
            "evidence-swapped",
            BindingMismatch,
            resigned(&story, |b| replace(b, "evidence/0002-mitigation_proposed.json", ":16", ":17")),
        ),
        (
            "event-edited-in-place",
            BrokenChain,
            resigned(&story, |b| replace(b, "events.ndjson", r#""mcp""#, r#""http""#)),
        ),
        (
            "unknown-event",
            UnsupportedEvent,
            rewrite(&story, Kind::Approve, |event, _| event.kind = "proposal_waved_through".into()),
        ),
        (
            "time-runs-backwards",
            BrokenChain,
            rewrite(&story, Kind::Approve, |event, _| event.at = Timestamp::default()),
        ),
        (
            "agent-approves",
            RoleForbidden,
            rewrite(&story, Kind::Approve, |event, _| (event.actor, event.assurance) = (actor_of(Kind::Propose), None)),
        ),
        (
            "approval-over-webmcp",
            RoleForbidden,
            rewrite(&story, Kind::Approve, |event, _| event.actor.channel = Channel::WebMcp),
        ),
        (
            "agent-measures",
            RoleForbidden,
            rewrite(&story, Kind::Observe, |event, _| event.actor = actor_of(Kind::Propose)),
        ),
        (
            "approver-reviews",
            SeparationOfDuties,
            rewrite(&story, Kind::Certify, |event, _| event.actor.person = Some(person(OPERATOR))),
        ),
        (
            "host-reviews",
            SeparationOfDuties,
            rewrite(&story, Kind::Certify, |event, _| event.actor.person = Some(person(HOST))),
        ),
        ("one-person-approves-twice", SeparationOfDuties, rechain(two_approvers)),
        (
            "proposal-changed-after-approval",
            BindingMismatch,
            proposed(&|proposal| drop(proposal.first.fix.params.insert("limit".into(), Param::Integer(1)))),
        ),
        ("proposal-of-another-epoch", BindingMismatch, proposed(&|proposal| proposal.epoch = Epoch(9))),
        (
            "cites-a-quarantine",
            BindingMismatch,
            proposed(&|proposal| proposal.memory = Some(citation_of(&story.clone().then(&[Kind::Quarantine])))),
        ),
        (
            "execution-differs-from-approval",
            BindingMismatch,
            rewrite(&story, Kind::StartDispatch, |_, command| {
                if let Command::StartDispatch { request, .. } = command {
                    *request = Some(Sealed(Digest([0; 32])));
                }
            }),
        ),
        ("approval-skipped", IllegalTransition, rewrite_list(&story, |steps| drop(steps.remove(2)))),
        ("dispatched-twice", IllegalTransition, rewrite_list(&story, |steps| steps.insert(3, steps[3].clone()))),
        (
            "epoch-not-raised",
            IllegalTransition,
            rewrite(&story, Kind::Approve, |event, _| event.after.as_mut().unwrap().epoch = Epoch(2)),
        ),
        (
            "inconclusive-certified",
            IllegalTransition,
            rewrite(&inconclusive, Kind::RejectMemory, |event, command| {
                if let Command::Review(ruling) = command {
                    ruling.decision = Decision::CERTIFY;
                }
                event.kind = Kind::Certify.to_string();
            }),
        ),
        (
            "approved-after-expiry",
            BadTiming,
            rewrite(&story, Kind::Approve, |event, _| event.at = event.at.plus_seconds(900)),
        ),
        (
            "measured-before-the-window-ended",
            BadTiming,
            rewrite(&story, Kind::Observe, |event, _| event.at = story.steps[4].0.at),
        ),
        (
            "verdict-despite-a-failing-sample",
            VerdictMismatch,
            observed(|seen| seen.readings[0].series[0].window[1] = Some("0.5".into())),
        ),
        ("verdict-despite-missing-data", VerdictMismatch, observed(|seen| seen.readings[0].series[0].window[1] = None)),
        ("window-shortened", VerdictMismatch, observed(|seen| drop(seen.readings[0].series[0].window.pop()))),
        ("window-moved", BindingMismatch, observed(|seen| seen.window_start = seen.window_start.plus_seconds(1))),
        (
            "tool-offered-in-the-wrong-state",
            WrongTools,
            rewrite(&story, Kind::Propose, |event, _| {
                event.after.as_mut().unwrap().tools.push("propose_mitigation".into());
            }),
        ),
        ("attempt-after-fifty-memories", IllegalTransition, rechain(overfull)),
        ("tail-cut-off", Incomplete, rewrite_list(&story, |steps| drop(steps.pop()))),
        (
            "passkey-claimed-without-signature",
            BadAssertion,
            rewrite(&signed, Kind::Approve, |event, _| event.signature = None),
        ),
        (
            "assertion-for-another-proposal",
            BadAssertion,
            resign(operator, |statement| {
                statement.acts[0].object = Command::Approve { attempt: Digest([0; 32]) }.digest();
            }),
        ),
        (
            "assertion-by-another-person",
            BadAssertion,
            resign(Passkey::of(REVIEWER), |statement| statement.person = person(REVIEWER)),
        ),
        ("assertion-expired", BadAssertion, resign(operator, |statement| statement.expires_at = Timestamp::default())),
        (
            "assertion-from-another-origin",
            BadAssertion,
            resign(Passkey { origin: "https://other.example.com", ..operator }, |_| {}),
        ),
        ("assertion-without-user-verification", BadAssertion, resign(Passkey { flags: 0x01, ..operator }, |_| {})),
        (
            "assertion-by-another-key",
            BadAssertion,
            rewrite(&signed, Kind::Approve, |event, _| event.signature.as_mut().unwrap().key = Passkey::of(4).public()),
        ),
    ]
}

/// Every decision was given on the server's command line.
pub fn from_the_console() -> Bundle {
    let mut history = History::opened().run_a_fix().then(&[Kind::Observe, Kind::Assess, Kind::Certify]);
    for (event, _) in history.steps.iter_mut().filter(|(event, _)| event.actor.role.is_human()) {
        (event.actor.channel, event.assurance) = (Channel::Console, Some(Assurance::Console));
    }
    Bundle::from_zip(&rechain(history)).unwrap()
}
