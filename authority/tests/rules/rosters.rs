//! The receipts of a tenant's own chain, and the rules that their replay checks.

use std::ops::Range;

use authority::{
    ledger::{
        canonical::{Label, to_bytes},
        statement::{Act, Statement},
    },
    receipt::{Bundle, Code, Code::*, Manifest, Requirement, Start, verify},
    tenant::{
        Change, TokenScope,
        agents::Budget,
        approval::{ApprovalPolicy, Pairing},
    },
    *,
};
use serde_json::json;

use crate::{history::*, logs::TENANT, vectors::Vectors};

const ADMINISTRATOR: u8 = 4;
const PHONE: u8 = 6;
const TEXT: Sealed = Sealed(Digest([1; 32]));

#[derive(Clone, Copy)]
pub enum By {
    Console,
    Application,
    Click(Role, u8),
    /// The person, and the passkey that signs for them.
    Passkey(Role, u8, u8),
}

const ADMIN: By = By::Passkey(Role::Administrator, ADMINISTRATOR, ADMINISTRATOR);

/// Records whatever it is told to, as a dishonest server would.
#[derive(Clone)]
pub struct Chain {
    steps: Vec<(Event, Change)>,
    format: Format,
}

impl Chain {
    /// An administrator and an operator, each with an active passkey, and an agent's token.
    pub fn founded() -> Self {
        Self { steps: vec![], format: Format::CURRENT }.found()
    }

    fn found(self) -> Self {
        let chain = self.then(By::Console, added(ADMINISTRATOR, Role::Administrator));
        let chain =
            chain.then(By::Console, invited(ADMINISTRATOR)).then(By::Application, enrolled(ADMINISTRATOR, true));
        let chain = chain.then(ADMIN, added(OPERATOR, Role::Operator)).then(ADMIN, invited(OPERATOR));
        let chain = chain.then(By::Application, enrolled(OPERATOR, false)).then(ADMIN, activated(OPERATOR, OPERATOR));
        chain.then(ADMIN, token(TokenScope::Agent, OPERATOR))
    }

    pub fn then(mut self, by: By, change: Change) -> Self {
        let (tenant, head) = (TenantId::from(TENANT), self.head(self.steps.len()));
        let (at, object) = (History::unopened().now.plus_seconds(head.seq), Digest::of(Label::Object, &change));
        let actor = |role, channel, person| Actor { role, channel, person, ..Actor::APPLICATION };
        let (actor, assurance) = match by {
            By::Console => (actor(Role::Administrator, Channel::Console, None), Some(Assurance::Console)),
            By::Application => (Actor::APPLICATION, None),
            By::Click(role, who) => (actor(role, Channel::Browser, Some(person(who))), Some(Assurance::Session)),
            By::Passkey(role, who, _) => (actor(role, Channel::Browser, Some(person(who))), Some(Assurance::Passkey)),
        };
        let (chain, kind) = (tenant.to_string(), change.name());
        let signature = if let By::Passkey(_, who, key) = by {
            let acts = vec![Act { chain: chain.clone(), kind: kind.clone(), object, epoch: None }];
            let (person, nonce, paired) = (person(who), head.seq.to_string(), key == PHONE);
            Some(Passkey::of(key).sign(Statement { tenant, person, nonce, expires_at: at, acts, batch: None, paired }))
        } else {
            None
        };
        let (format, seq, previous, before, after) = (self.format, head.seq + 1, head.hash, None, None);
        let event = Event {
            format,
            tenant,
            chain,
            seq,
            at,
            previous,
            kind,
            object,
            actor,
            assurance,
            signature,
            before,
            after,
        };
        self.steps.push((event, change));
        self
    }

    fn head(&self, length: usize) -> Head {
        self.steps[..length].last().map(|(event, _)| Head::of(event)).unwrap_or_default()
    }

    pub fn start(&self, length: usize) -> Start {
        let mut start = Start { head: self.head(length), ..Start::default() };
        self.steps[..length].iter().for_each(|(event, change)| start.roster.follow(event, change));
        start
    }

    pub fn unsigned(&self, part: Range<usize>, start: &Start) -> (Bundle, Manifest) {
        let entries: Vec<_> =
            self.steps[part.clone()].iter().map(|(event, change)| Entry::new(event, change)).collect();
        let (bundle, head) = (Bundle::of_tenant(&entries, part.start as u32 + 1, to_bytes(start)), self.head(part.end));
        let manifest = Manifest {
            incident: None,
            open: false,
            issued_at: head.at,
            events: head.seq,
            head: head.hash.unwrap(),
            ..History::opened().manifest(&bundle)
        };
        (bundle, manifest)
    }

    /// The receipt of all but its first `skipped` events.
    fn receipt(&self, skipped: usize) -> Bundle {
        let (bundle, manifest) = self.unsigned(skipped..self.steps.len(), &self.start(skipped));
        sign(&manifest, bundle, &test_key())
    }

    /// The code that replay would fail with if this came next.
    pub fn objection(&self, by: By, change: Change) -> Option<Code> {
        let (event, change) = self.clone().then(by, change).steps.pop().unwrap();
        let (entry, mut start) = (Entry::new(&event, &change), self.start(self.steps.len()));
        start.replay(TENANT.into(), &entry.event, |_| Ok(&entry.object[..])).err().map(|failure| failure.code)
    }

    pub fn changes(self) -> impl Iterator<Item = Change> {
        self.steps.into_iter().map(|(_, change)| change)
    }

    fn with_a_phone(self) -> Self {
        self.then(ADMIN, pairing(ADMINISTRATOR))
            .then(By::Application, paired(ADMINISTRATOR))
            .then(By::Console, activated(ADMINISTRATOR, PHONE))
    }
}

pub fn added(number: u8, role: Role) -> Change {
    Change::PersonAdded { person: person(number), name: TEXT, roles: [role].into() }
}

fn invited(number: u8) -> Change {
    Change::PersonInvited { person: person(number), replacing: false, expires_at: Timestamp::MAX }
}

fn enrolled(number: u8, active: bool) -> Change {
    let (key, credential) = (Passkey::of(number).public(), Bytes::of([number]));
    Change::PasskeyEnrolled { person: person(number), key, credential, active, model: None }
}

fn pairing(number: u8) -> Change {
    Change::PairingBegun { person: person(number), expires_at: Timestamp::MAX }
}

fn paired(number: u8) -> Change {
    let (key, credential) = (Passkey::of(PHONE).public(), Bytes::of("p"));
    Change::DevicePaired { person: person(number), key, credential, model: None }
}

fn activated(number: u8, key: u8) -> Change {
    Change::PasskeyActivated { person: person(number), fingerprint: Passkey::of(key).public().fingerprint() }
}

fn token(scope: TokenScope, owner: u8) -> Change {
    let (services, budget, owner) = (["cart".into()].into(), Budget::BOUNDLESS, Some(person(owner)));
    Change::TokenIssued { token: TOKEN.into(), name: TEXT, scope, services, budget, owner, expires_at: None }
}

/// One of each kind of change.
pub fn eventful() -> Chain {
    let (operator, who, end) = (By::Passkey(Role::Operator, OPERATOR, OPERATOR), person(OPERATOR), Timestamp::MAX);
    let (grant, digest) = (History::opened().grant_use(|_| {}).object.grant, TEXT.0);
    let (id, incident, key) = (grant.id, IncidentId::from(NEIGHBOUR), Passkey::of(9).public());
    let responder = Responder { role: "critic".into(), model: "a model".into(), definition: digest };
    let memory = MemoryId::from([1; 10]);
    let ruling = memory::Ruling { memory, digest, revision: 1, reason: TEXT, decision: memory::Decision::Reopen };
    let changes = [
        (ADMIN, Change::EmailSet { person: who, email: TEXT }),
        (ADMIN, Change::RolesSet { person: who, roles: [Role::Auditor, Role::Operator].into() }),
        (By::Application, Change::SignOnWaived { person: who, until: end }),
        (operator, Change::SignOnLinked { person: who, subject: TEXT }),
        (
            operator,
            Change::PasskeyAdded {
                person: who,
                key: key.clone(),
                credential: Bytes::of("k"),
                model: Some("ab".into()),
            },
        ),
        (
            By::Passkey(Role::Auditor, OPERATOR, 9),
            Change::PasskeyRevoked { person: who, fingerprint: key.fingerprint() },
        ),
        (ADMIN, Change::TokenHandedOver { token: TOKEN.into(), owner: who }),
        (
            By::Application,
            Change::ResponderAppointed { token: [2; 10].into(), responder, scope: TokenScope::Triage, owner: who },
        ),
        (By::Console, Change::CatalogApplied { digest }),
        (By::Console, Change::DefinitionsApplied { digest }),
        (ADMIN, Change::AgentPolicySet(Default::default())),
        (operator, Change::BudgetRenewed { incident, agent: AgentId::InBrowserOf(who) }),
        (operator, Change::GrantSigned(grant)),
        (By::Application, Change::GrantSuspended { grant: id, incident: None, because: tenant::Suspension::Restored }),
        (operator, Change::GrantRevoked { grant: id }),
        (operator, Change::AlertsMuted { service: "cart".into(), alert: TEXT, scope: None, reason: TEXT, until: end }),
        (By::Application, Change::HistoryLost),
        (ADMIN, Change::CredentialsChecked { noticed_at: end }),
        (By::Console, Change::LogRestarted { origin: "countersign/another".into(), reason: TEXT }),
        (By::Application, Change::ClockCorrected),
        (operator, Change::DocumentImported { memory, digest }),
        (By::Application, Change::Review(ruling)),
        (ADMIN, Change::TokenRevoked { token: TOKEN.into() }),
        (ADMIN, Change::PersonDisabled { person: who }),
        (ADMIN, Change::PersonEnabled { person: who }),
        (ADMIN, Change::PersonInvited { person: who, replacing: true, expires_at: end }),
        (By::Passkey(Role::Administrator, ADMINISTRATOR, PHONE), asking_for_devices()),
    ];
    changes.into_iter().fold(Chain::founded().with_a_phone(), |chain, (by, change)| chain.then(by, change))
}

fn asking_for_devices() -> Change {
    Change::ApprovalPolicySet(ApprovalPolicy { paired_device: Some(Pairing::High), ..ApprovalPolicy::default() })
}

fn forgeries() -> Vec<(&'static str, Code, Chain)> {
    let founded = Chain::founded;
    let (stranger, promote) = (added(8, Role::Operator), added(8, Role::Administrator));
    let invited_by_page = || founded().then(ADMIN, stranger.clone()).then(ADMIN, invited(8));
    let grant = || Change::GrantSigned(History::opened().grant_use(|_| {}).object.grant);
    let operator = By::Passkey(Role::Operator, OPERATOR, OPERATOR);
    let disabled = founded().then(By::Console, Change::PersonDisabled { person: person(ADMINISTRATOR) });
    let revoked = Change::PasskeyRevoked {
        person: person(ADMINISTRATOR),
        fingerprint: Passkey::of(ADMINISTRATOR).public().fingerprint(),
    };
    vec![
        ("operator-adds-a-person", RoleForbidden, founded().then(operator, promote.clone())),
        (
            "role-never-given",
            RoleForbidden,
            founded().then(By::Passkey(Role::Administrator, OPERATOR, OPERATOR), promote.clone()),
        ),
        ("disabled-administrator-acts", RoleForbidden, disabled.then(ADMIN, promote.clone())),
        (
            "passkey-never-enrolled",
            BadAssertion,
            founded().then(By::Passkey(Role::Administrator, ADMINISTRATOR, 9), promote.clone()),
        ),
        ("passkey-revoked-and-used", BadAssertion, founded().then(ADMIN, revoked).then(ADMIN, promote.clone())),
        (
            "passkey-inactive-and-used",
            BadAssertion,
            invited_by_page()
                .then(By::Application, enrolled(8, false))
                .then(By::Passkey(Role::Operator, 8, 8), grant()),
        ),
        (
            "enrolled-uninvited",
            IllegalTransition,
            founded().then(ADMIN, stranger.clone()).then(By::Application, enrolled(8, false)),
        ),
        ("enrolled-active-from-a-page", IllegalTransition, invited_by_page().then(By::Application, enrolled(8, true))),
        ("device-paired-unasked", IllegalTransition, founded().then(By::Application, paired(OPERATOR))),
        ("unknown-passkey-activated", IllegalTransition, founded().then(ADMIN, activated(OPERATOR, 9))),
        ("person-added-twice", IllegalTransition, founded().then(ADMIN, added(OPERATOR, Role::Administrator))),
        ("stranger-invited", IllegalTransition, founded().then(ADMIN, invited(8))),
        ("person-made-an-agent", IllegalTransition, founded().then(ADMIN, added(8, Role::Agent))),
        (
            "agent-hosted-by-no-operator",
            IllegalTransition,
            founded().then(ADMIN, token(TokenScope::Agent, ADMINISTRATOR)),
        ),
        (
            "grant-for-a-revoked-token",
            IllegalTransition,
            founded().then(ADMIN, Change::TokenRevoked { token: TOKEN.into() }).then(operator, grant()),
        ),
        (
            "grant-for-a-token-that-cannot-propose",
            IllegalTransition,
            founded().then(ADMIN, token(TokenScope::Triage, OPERATOR)).then(operator, grant()),
        ),
        ("change-at-the-desk-against-policy", PairedDeviceRequired, eventful().then(ADMIN, promote.clone())),
        ("devices-asked-for-at-the-desk", PairedDeviceRequired, founded().then(ADMIN, asking_for_devices())),
        ("change-by-a-click", PasskeyRequired, founded().then(By::Click(Role::Administrator, ADMINISTRATOR), promote)),
    ]
}

pub fn vectors(vectors: &mut Vectors) {
    let unchecked = Chain { steps: vec![], format: Format::FIRST }.then(ADMIN, added(8, Role::Operator));
    let upgraded = Chain { format: Format::CURRENT, ..unchecked }.found();
    for (name, bundle) in [
        ("valid-tenant", eventful().receipt(0)),
        ("valid-tenant-continued", eventful().receipt(20)),
        ("valid-tenant-across-the-upgrade", upgraded.receipt(0)),
    ] {
        vectors.bundle(name, &bundle);
        vectors.case(name, name, "trust", Requirement::PairedDevice, "VERIFIED");
    }
    vectors.case("tenant-signer-unlisted", "valid-tenant", "trust-pinned", Requirement::Console, "E_NOT_PINNED");

    let chain = Chain::founded();
    let resigned = |start: &Start, change: fn(&mut Manifest)| {
        let (bundle, mut manifest) = chain.unsigned(0..8, start);
        change(&mut manifest);
        sign(&manifest, bundle, &test_key())
    };
    let others = [
        (
            "people-before-the-first-event",
            BrokenChain,
            resigned(&Start { head: Head::default(), ..chain.start(3) }, |_| {}),
        ),
        ("start-elsewhere", BrokenChain, resigned(&chain.start(3), |_| {})),
        ("tenant-receipt-open", Incomplete, resigned(&chain.start(0), |manifest| manifest.open = true)),
        ("tenant-receipt-cut-off", Incomplete, resigned(&chain.start(0), |manifest| manifest.events += 1)),
        (
            "tenant-receipt-of-format-1",
            Malformed,
            resigned(&chain.start(0), |manifest| manifest.format = Format::FIRST),
        ),
    ];
    let forged = forgeries().into_iter().map(|(name, code, chain)| (name, code, chain.receipt(0)));
    for (name, code, bundle) in forged.chain(others) {
        vectors.bundle(name, &bundle);
        vectors.case(name, name, "trust", Requirement::Console, code.as_str());
    }
}

#[test]
fn a_tenants_receipt_tells_who_changed_what_and_with_what_behind_it() {
    let report = verify(&Chain::founded().receipt(0), &trust(), Requirement::Passkey).unwrap();
    assert_eq!((report.state, report.statements.console, report.statements.passkey), (None, 2, 4));
    assert_eq!(
        report.story[0],
        "2026-03-02T10:00:00Z  Someone at the server (administrator) added per_04040404040404040404 as administrator. \
         Given on the server's command line."
    );
}

#[test]
fn each_change_to_a_person_has_exactly_this_effect_on_the_roster() {
    let (who, fingerprint) = (person(9), Passkey::of(9).public().fingerprint());
    let [desk, spare, phone] = [9, 7, PHONE].map(|key| Passkey::of(key).public().fingerprint().to_string());
    let key = |active, paired| json!({"active": active, "paired": paired});
    let (on, off) = (key(true, false), key(false, false));
    let another =
        Change::PasskeyAdded { person: who, key: Passkey::of(7).public(), credential: Bytes::of("k"), model: None };
    let replacing = Change::PersonInvited { person: who, replacing: true, expires_at: Timestamp::MAX };
    let (mut chain, mut member) = (Chain::founded(), serde_json::Map::new());
    for (change, effect) in [
        (added(9, Role::Auditor), json!({"roles": ["auditor"], "passkeys": {}})),
        (Change::RolesSet { person: who, roles: [Role::Reviewer].into() }, json!({"roles": ["reviewer"]})),
        (invited(9), json!({"invited": "console"})),
        (enrolled(9, false), json!({"invited": null, "passkeys": {&desk: off}})),
        (activated(9, 9), json!({"passkeys": {&desk: on}})),
        (another, json!({"passkeys": {&desk: on, &spare: on}})),
        (Change::PasskeyRevoked { person: who, fingerprint }, json!({"passkeys": {&spare: on}})),
        (pairing(9), json!({"pairing": true})),
        (paired(9), json!({"pairing": null, "passkeys": {&spare: on, &phone: key(false, true)}})),
        (activated(9, PHONE), json!({"passkeys": {&spare: on, &phone: key(true, true)}})),
        (invited(9), json!({"invited": "console"})),
        (pairing(9), json!({"pairing": true})),
        (Change::PersonDisabled { person: who }, json!({"disabled": true, "invited": null, "pairing": null})),
        (Change::PersonEnabled { person: who }, json!({"disabled": null})),
        (replacing, json!({"invited": "console", "passkeys": {}})),
    ] {
        chain = chain.then(By::Console, change);
        member.extend(effect.as_object().unwrap().clone());
        member.retain(|_, value| !value.is_null());
        assert_eq!(json!(chain.start(chain.steps.len()).roster)["people"][who.to_string()], json!(member), "{effect}");
    }
}

#[test]
fn only_an_agents_token_must_be_owned_by_an_operator_who_is_not_disabled() {
    let founded = Chain::founded();
    let disabled = founded.clone().then(By::Console, Change::PersonDisabled { person: person(OPERATOR) });
    let handed = |owner| Change::TokenHandedOver { token: TOKEN.into(), owner: person(owner) };
    for &scope in TokenScope::ALL {
        let is_agents = ["agent", "triage", "investigate", "remediate", "communicate"].contains(&scope.as_str());
        let unfit = is_agents.then_some(IllegalTransition);
        for (chain, owner, expected) in
            [(&founded, OPERATOR, None), (&founded, ADMINISTRATOR, unfit), (&disabled, OPERATOR, unfit)]
        {
            assert_eq!(chain.objection(By::Console, token(scope, owner)), expected, "{scope}");
            let issued = chain.clone().then(By::Console, token(scope, OPERATOR));
            assert_eq!(issued.objection(By::Console, handed(owner)), expected, "{scope}");
        }
    }
    let revoked = founded.then(By::Console, Change::TokenRevoked { token: TOKEN.into() });
    assert_eq!(revoked.objection(By::Console, handed(OPERATOR)), Some(IllegalTransition));
}

#[test]
fn a_grant_is_only_for_a_token_that_can_propose() {
    let (founded, grant) = (Chain::founded(), Change::GrantSigned(History::opened().grant_use(|_| {}).object.grant));
    let takes_a_grant = |scope: &TokenScope| {
        let issued = founded.clone().then(By::Console, token(*scope, OPERATOR));
        issued.objection(By::Click(Role::Operator, OPERATOR), grant.clone()).is_none()
    };
    let scopes: Vec<_> = TokenScope::ALL.iter().copied().filter(takes_a_grant).collect();
    assert_eq!(scopes, [TokenScope::Agent, TokenScope::Remediate]);
}

#[test]
fn a_policy_that_asks_for_devices_holds_only_people_at_a_desk_and_only_since_format_2() {
    let phone = By::Passkey(Role::Administrator, ADMINISTRATOR, PHONE);
    let objections = |chain: &Chain| {
        [ADMIN, phone, By::Console, By::Application].map(|by| chain.objection(by, added(8, Role::Auditor)))
    };
    let strict = Chain::founded().with_a_phone().then(phone, asking_for_devices());
    assert_eq!(objections(&strict), [Some(PairedDeviceRequired), None, None, None]);
    assert_eq!(objections(&strict.then(phone, Change::ApprovalPolicySet(ApprovalPolicy::default()))), [None; 4]);

    let first = Chain { steps: vec![], format: Format::FIRST }.found().then(By::Console, asking_for_devices());
    assert_eq!(first.objection(ADMIN, added(8, Role::Auditor)), None);
}
