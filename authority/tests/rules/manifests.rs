//! The signed manifest, and the part of a tenant's own chain that one with no incident covers.

use authority::{
    ledger::canonical::to_bytes,
    memory::{Decision, Ruling},
    receipt::{Bundle, Code, Manifest, Requirement, Start, verify},
    tenant::{Change, TokenScope},
    *,
};
use ed25519_dalek::Signer;
use serde_json::json;

use crate::{
    history::*,
    rosters::{By, Chain},
};

/// The number of events with which a tenant is founded.
const FOUNDING: usize = 8;

fn fault(bundle: &Bundle) -> Option<Code> {
    verify(bundle, &trust(), Requirement::Click).err().map(|failure| failure.code)
}

/// The receipt of these changes to a tenant that has just been founded.
fn receipt_of(changes: Vec<(By, Change)>, disclosed: &[Disclosure]) -> Bundle {
    let part = FOUNDING..FOUNDING + changes.len();
    let chain = changes.into_iter().fold(Chain::founded(), |chain, (by, change)| chain.then(by, change));
    let (bundle, manifest) = chain.unsigned(part, &chain.start(FOUNDING));
    let mut bundle = sign(&manifest, bundle, &test_key());
    disclosed.iter().for_each(|text| bundle.disclose(text));
    bundle
}

fn text(value: &str) -> Disclosure {
    Disclosure { salt: Bytes::of([0; 16]), value: value.into() }
}

#[test]
fn a_trusted_keys_signature_on_another_type_of_jws_is_no_receipt() {
    let of_type = |typ| {
        let (history, mut bundle) = (History::opened(), History::opened().unsigned());
        let header = json!({"alg": "Ed25519", "kid": trust().keys[0].thumbprint(), "typ": typ});
        let input = format!("{}.{}", Bytes(to_bytes(&header)), Bytes(to_bytes(&history.manifest(&bundle))));
        bundle.attach_receipt(&format!("{input}.{}", Bytes::of(test_key().sign(input.as_bytes()).to_bytes())));
        fault(&bundle)
    };
    assert_eq!(["countersign-receipt", "JWT"].map(of_type), [None, Some(Code::Malformed)]);
}

#[test]
fn a_tenants_receipt_succeeds_no_other() {
    let (bundle, manifest) = Chain::founded().unsigned(0..1, &Start::default());
    let succeeding =
        |supersedes| fault(&sign(&Manifest { supersedes, ..manifest.clone() }, bundle.clone(), &test_key()));
    assert_eq!([None, Some(Digest([1; 32]))].map(succeeding), [None, Some(Code::Incomplete)]);
}

#[test]
fn a_tenants_event_records_no_state_and_has_the_type_of_its_object() {
    let mut history = History::opened();
    let standing = history.steps[0].0.after.clone();
    let (event, change) = history.sign_for_tenant(Role::Application, 0, &Head::default(), Change::HistoryLost);
    let object = to_bytes(&change);
    for (event, expected) in [
        (Event { before: standing.clone(), ..event.clone() }, Some(Code::IllegalTransition)),
        (Event { after: standing, ..event.clone() }, Some(Code::IllegalTransition)),
        (Event { kind: "clock_corrected".into(), ..event.clone() }, Some(Code::BindingMismatch)),
        (event, None),
    ] {
        let replayed = Start::default().replay(event.tenant, &to_bytes(&event), |_| Ok(&object[..]));
        assert_eq!(replayed.err().map(|failure| failure.code), expected, "{event:?}");
    }
}

#[test]
fn a_tenants_receipt_is_redacted_until_all_of_its_text_is_disclosed() {
    let names = [text("Ada"), text("Grace")];
    let added = |(number, name): (u8, &Disclosure)| {
        (By::Console, Change::PersonAdded { person: person(number), name: name.commitment(), roles: [].into() })
    };
    let is_redacted = |count: usize| {
        let bundle = receipt_of((8..).zip(&names).map(added).collect(), &names[..count]);
        verify(&bundle, &trust(), Requirement::Console).unwrap().redacted
    };
    assert_eq!([0, 1, 2].map(is_redacted), [true, true, false]);
}

#[test]
fn a_tenants_receipt_tells_names_roles_rulings_and_responders() {
    let texts = [text("Ada"), text("It is out of date.")];
    let ([name, reason], digest) = (texts.each_ref().map(Disclosure::commitment), Digest([0xde; 32]));
    let (ada, owner) = (person(8), person(OPERATOR));
    let ruling = Ruling { memory: [1; 10].into(), digest, revision: 1, reason, decision: Decision::Revoke };
    let responder = Responder { role: "critic".into(), model: "test-model".into(), definition: digest };
    let changes = vec![
        (By::Application, Change::PersonAdded { person: ada, name, roles: [Role::Reviewer, Role::Auditor].into() }),
        (By::Click(Role::Reviewer, 8), Change::Review(ruling)),
        (
            By::Application,
            Change::ResponderAppointed { token: [2; 10].into(), responder, scope: TokenScope::Triage, owner },
        ),
        (By::Application, Change::RolesSet { person: owner, roles: [].into() }),
    ];
    assert_eq!(
        verify(&receipt_of(changes, &texts), &trust(), Requirement::Click).unwrap().story,
        [
            "2026-03-02T10:00:08Z  Countersign added “Ada” (per_08080808080808080808) as reviewer and auditor.",
            "2026-03-02T10:00:09Z  per_08080808080808080808 (reviewer) revoked memory mem_01010101010101010101: \
             “It is out of date.” Only a click stands behind this; an agent could have made it.",
            "2026-03-02T10:00:10Z  Countersign appointed the critic responder (test-model, definition dededededede) \
             as tok_02020202020202020202.",
            "2026-03-02T10:00:11Z  Countersign made per_02020202020202020202 no role.",
        ]
    );
}
