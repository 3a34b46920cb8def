//! Who may change a tenant's people, passkeys, tokens, catalogue and documents.

use authority::{
    ledger::{
        passkey::BadAssertion,
        statement::{Act, Statement},
    },
    memory::{Decision, Lifecycle, Memory, Outcome, Ruling},
    tenant::{
        Change, Reviewed, TokenScope, agents,
        approval::{ApprovalPolicy, Pairing},
        decide,
    },
    *,
};

use crate::{history::*, rosters::eventful};

const TENANT: [u8; 10] = [0xaa; 10];
const DIGEST: Digest = Digest([1; 32]);
const TEXT: Sealed = Sealed(DIGEST);

fn request(role: Role, number: u8, command: Change) -> Request<Change> {
    let Request { format, actor, assurance, at, .. } = History::unopened().request(role, number, Command::Claim);
    Request { format, actor, assurance, signature: None, epoch: None, command, at }
}

fn submit(request: &Request<Change>, memory: Option<&mut Memory>) -> Result<Event, Refusal> {
    decide(TENANT.into(), &Head::default(), request, memory.map(|memory| Reviewed { memory, is_alone: false }))
}

#[test]
fn only_someone_who_is_alone_certifies_their_own_document_and_never_their_own_fix() {
    let certify = |mut memory: Memory, number, is_alone| {
        let ruling =
            Ruling { memory: memory.id, digest: DIGEST, revision: 1, reason: TEXT, decision: Decision::CERTIFY };
        let request = request(Role::Reviewer, number, Change::Review(ruling));
        decide(TENANT.into(), &Head::default(), &request, Some(Reviewed { memory: &mut memory, is_alone }))?;
        Ok(memory.is_self_reviewed)
    };
    assert_eq!(certify(document(), 9, true), Ok(true));
    assert_eq!(certify(document(), 9, false), Err(Refusal::Involved));
    assert_eq!(certify(document(), 1, true), Ok(false));
    assert_eq!(certify(Memory { outcome: Outcome::Recovered, ..document() }, 9, true), Err(Refusal::Involved));
}

fn document() -> Memory {
    Memory::new([1; 10].into(), DIGEST, Outcome::Unmeasured, [person(9)].into())
}

fn quarantine() -> Change {
    let (memory, decision) = (document().id, Decision::Quarantine);
    Change::Review(Ruling { memory, digest: DIGEST, revision: 1, reason: TEXT, decision })
}

#[test]
fn each_change_is_open_to_exactly_these_roles() {
    const PEOPLE: &str = "operator reviewer auditor administrator";
    let (me, other, token, time) = (person(1), person(2), [1; 10].into(), Timestamp::default());
    let (key, credential) = (|| Passkey::of(1).public(), || Bytes::of("credential"));
    let table = [
        (Change::PersonAdded { person: other, name: TEXT, roles: [].into() }, "administrator application"),
        (Change::RolesSet { person: me, roles: [].into() }, "administrator application"),
        (Change::PersonInvited { person: me, replacing: true, expires_at: time }, "administrator"),
        (Change::EmailSet { person: me, email: TEXT }, "administrator"),
        (Change::PersonDisabled { person: other }, "administrator"),
        (Change::PersonEnabled { person: me }, "administrator"),
        (
            Change::PasskeyEnrolled { person: me, key: key(), credential: credential(), active: true, model: None },
            "application",
        ),
        (Change::PasskeyAdded { person: me, key: key(), credential: credential(), model: None }, PEOPLE),
        (Change::PasskeyAdded { person: other, key: key(), credential: credential(), model: None }, ""),
        (Change::PasskeyActivated { person: me, fingerprint: DIGEST }, "administrator"),
        (Change::PasskeyRevoked { person: me, fingerprint: DIGEST }, PEOPLE),
        (Change::PasskeyRevoked { person: other, fingerprint: DIGEST }, "administrator"),
        (
            Change::TokenIssued {
                token,
                name: TEXT,
                scope: TokenScope::Agent,
                services: [].into(),
                budget: agents::Budget::BOUNDLESS,
                owner: Some(me),
                expires_at: Some(time),
            },
            "administrator",
        ),
        (Change::TokenRevoked { token }, "administrator"),
        (Change::TokenHandedOver { token, owner: me }, "administrator"),
        (Change::SignOnWaived { person: me, until: time }, "administrator application"),
        (Change::SignOnLinked { person: me, subject: TEXT }, PEOPLE),
        (Change::SignOnLinked { person: other, subject: TEXT }, ""),
        (Change::HistoryLost, "application"),
        (Change::LogRestarted { origin: "log".into(), reason: TEXT }, "administrator"),
        (Change::ClockCorrected, "application"),
        (Change::PairingBegun { person: me, expires_at: time }, PEOPLE),
        (Change::PairingBegun { person: other, expires_at: time }, ""),
        (Change::DevicePaired { person: me, key: key(), credential: credential(), model: None }, "application"),
        (Change::ApprovalPolicySet(Default::default()), "administrator"),
        (Change::CredentialsChecked { noticed_at: time }, "administrator"),
        (Change::CatalogApplied { digest: DIGEST }, "administrator"),
        (
            Change::AlertsMuted { service: "checkout".into(), alert: TEXT, scope: None, reason: TEXT, until: time },
            "operator",
        ),
        (Change::DocumentImported { memory: document().id, digest: DIGEST }, PEOPLE),
        (quarantine(), "reviewer"),
    ];
    for (change, expected) in table {
        let may = |role: &&Role| match submit(&request(**role, 1, change.clone()), Some(&mut document())) {
            Ok(_) => true,
            Err(Refusal::NotYours(_)) => false,
            Err(other) => panic!("{change:?}: {other}"),
        };
        let allowed: Vec<_> = Role::ALL.iter().filter(may).map(|role| role.as_str()).collect();
        assert_eq!(allowed.join(" "), expected, "{change:?}");
    }
}

#[test]
fn only_the_command_line_may_act_as_nobody() {
    let mut request = request(Role::Administrator, 1, Change::PersonDisabled { person: person(2) });
    request.actor.person = None;
    assert_eq!(submit(&request, None), Err(Refusal::NotYours(Role::Administrator)));
    (request.actor.channel, request.assurance) = (Channel::Console, Some(Assurance::Console));
    assert!(submit(&request, None).is_ok());

    // Its importer may not review a document, so an import must have one.
    request.command = Change::DocumentImported { memory: document().id, digest: DIGEST };
    assert_eq!(submit(&request, None), Err(Refusal::NotYours(Role::Administrator)));
}

#[test]
fn a_person_cannot_be_given_an_agents_or_the_applications_role() {
    for (role, allowed) in [(Role::Auditor, true), (Role::Agent, false), (Role::Application, false)] {
        let roles = || [Role::Operator, role].into();
        let added = Change::PersonAdded { person: person(2), name: TEXT, roles: roles() };
        for change in [added, Change::RolesSet { person: person(2), roles: roles() }] {
            assert_eq!(submit(&request(Role::Administrator, 1, change), None).is_ok(), allowed, "{role}");
        }
    }
}

#[test]
fn a_change_extends_the_tenants_chain_and_never_dates_back() {
    let head = Head { seq: 4, hash: Some(DIGEST), at: Timestamp::MAX, format: Format::FIRST };
    let request = request(Role::Administrator, 1, Change::CatalogApplied { digest: DIGEST });
    let event = decide(TENANT.into(), &head, &request, None).unwrap();
    assert_eq!((event.chain.as_str(), event.kind.as_str()), ("ten_aaaaaaaaaaaaaaaaaaaa", "catalog_applied"));
    assert_eq!((event.seq, event.previous, event.at), (5, Some(DIGEST), Timestamp::MAX));
}

#[test]
fn a_document_is_ruled_on_by_someone_other_than_its_importer() {
    let mut memory = document();
    assert_eq!(submit(&request(Role::Reviewer, 1, quarantine()), None), Err(Refusal::Mismatch("memory")));
    assert_eq!(submit(&request(Role::Reviewer, 9, quarantine()), Some(&mut memory)), Err(Refusal::Involved));
    let mut twin = Memory { id: [2; 10].into(), ..document() };
    assert_eq!(submit(&request(Role::Reviewer, 1, quarantine()), Some(&mut twin)), Err(Refusal::Mismatch("memory")));
    let event = submit(&request(Role::Reviewer, 1, quarantine()), Some(&mut memory)).unwrap();
    assert_eq!((event.kind.as_str(), memory.state, memory.revision), ("memory_quarantined", Lifecycle::Quarantined, 2));
}

#[test]
fn a_signed_change_must_be_the_one_that_was_signed() {
    let mut request = request(Role::Administrator, 1, Change::PersonDisabled { person: person(2) });
    let Event { tenant, chain, kind, object, at, .. } = submit(&request, None).unwrap();
    let acts = vec![Act { chain, kind, object, epoch: None }];
    let statement =
        Statement { tenant, person: person(1), nonce: "once".into(), expires_at: at, acts, batch: None, paired: false };
    (request.assurance, request.signature) = (Some(Assurance::Passkey), Some(Passkey::of(1).sign(statement)));
    assert!(submit(&request, None).is_ok());
    request.command = Change::PersonDisabled { person: person(3) };
    assert_eq!(submit(&request, None), Err(BadAssertion::OtherAct.into()));
}

#[test]
fn each_change_takes_a_paired_device_under_exactly_these_policies() {
    let policies = [None, Some(Pairing::High), Some(Pairing::All)]
        .map(|paired_device| ApprovalPolicy { paired_device, ..ApprovalPolicy::default() });
    let needs = |change: &Change, actor| policies.each_ref().map(|policy| change.needs_device(actor, policy));
    let (never, under_all, under_any, always) = ([false; 3], [false, false, true], [false, true, true], [true; 3]);
    for change in eventful().changes() {
        let (for_oneself, for_another) = match change.name().as_str() {
            "pairing_begun" => (never, never),
            "passkey_revoked" => (never, under_any),
            "passkey_activated" => (always, under_any),
            "approval_policy_set" => (always, always),
            "alerts_muted" | "budget_renewed" | "document_imported" | "grant_revoked" | "token_revoked"
            | "memory_reopened" => (under_all, under_all),
            _ => (under_any, under_any),
        };
        let actors = [change.person(), Some(person(99)), None];
        assert_eq!(actors.map(|actor| needs(&change, actor)), [for_oneself, for_another, for_another], "{change:?}");
    }
    assert_eq!(needs(&Change::ApprovalPolicySet(ApprovalPolicy::default()), Some(person(1))), under_any);
}
