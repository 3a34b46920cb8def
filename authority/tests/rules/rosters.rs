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

    fn with_a_phone(self) -> Self {
        let (who, key) = (person(ADMINISTRATOR), Passkey::of(PHONE).public());
        self.then(ADMIN, Change::PairingBegun { person: who, expires_at: Timestamp::MAX })
            .then(By::Application, Change::DevicePaired { person: who, key, credential: Bytes::of("p"), model: None })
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

fn activated(number: u8, key: u8) -> Change {
    Change::PasskeyActivated { person: person(number), fingerprint: Passkey::of(key).public().fingerprint() }
}

fn token(scope: TokenScope, owner: u8) -> Change {
    let (services, budget, owner) = (["cart".into()].into(), Budget::BOUNDLESS, Some(person(owner)));
    Change::TokenIssued { token: TOKEN.into(), name: TEXT, scope, services, budget, owner, expires_at: None }
}

/// One of each kind of change.
fn eventful() -> Chain {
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
    let (key, credential) = (Passkey::of(PHONE).public(), Bytes::of("p"));
    let unasked = Change::DevicePaired { person: person(OPERATOR), key, credential, model: None };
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
        ("device-paired-unasked", IllegalTransition, founded().then(By::Application, unasked)),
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
