//! Builds incident histories, and receipts for them. Everything here is deterministic.

use authority::{
    incident::{
        command::{Dispatched, Ending, Opening},
        credit::{Rival, Share},
        proposal::{AttestedFix, Execution, Fault, Fix, Param, Proposal, Risk, Step},
        verdict::{AlertSummary, Check, Comparison, Observation, OtherAlerts, Reading, Recovery, Series},
    },
    investigation::{
        board::{Cited, Claim, ClaimType, Confidence, Source},
        triage::Triage,
        update::{Audience, Status, Update},
    },
    ledger::{
        passkey::{Assertion, Ed25519, P256, PublicKey, rp_id},
        statement::{Act, Signature, Statement},
    },
    memory::{Decision, Ruling},
    receipt::{Bundle, Manifest, Trust, TrustedKey, policy_file},
    *,
};
use ed25519_dalek::{Signer, SigningKey};
use ring::{rand::SystemRandom, rsa, signature::RSA_PKCS1_SHA256};
use sha2::{Digest as _, Sha256};

pub fn by_application(command: Command, at: Timestamp) -> Request<Command> {
    let (format, actor) = (Format::CURRENT, Actor::APPLICATION);
    Request { format, actor, assurance: None, signature: None, epoch: None, command, at }
}

pub const ORIGIN: &str = "https://countersign.example.com";
pub const HOST: u8 = 1;
pub const OPERATOR: u8 = 2;
pub const REVIEWER: u8 = 3;
/// Their passkey is RS256.
pub const WINDOWS: u8 = 21;
pub const TOKEN: [u8; 10] = [0x70; 10];
pub const NEIGHBOUR: [u8; 10] = [0xdd; 10];
pub const FIRING: AlertSummary = AlertSummary { firing: 1, stale: 0, resolved: 0, last_resolved_at: None };
pub const WINDOW_SECONDS: u32 = 60;
pub const UNCHANGED: Triage = Triage { was: Severity::Error, severity: None, blast_radius: None, team: None };

pub fn person(number: u8) -> PersonId {
    [number; 10].into()
}

/// Signs the test vectors. Its secret is on this line, so nothing real may trust it.
pub fn test_key() -> SigningKey {
    SigningKey::from_bytes(&[7; 32])
}

pub fn trust() -> Trust {
    Trust { keys: vec![TrustedKey::new(test_key().verifying_key())], ..Trust::default() }
}

/// A software authenticator. Even numbers sign with ES256 and odd ones with EdDSA, except [`WINDOWS`].
#[derive(Clone, Copy)]
pub struct Passkey {
    pub number: u8,
    pub origin: &'static str,
    pub flags: u8,
}

impl Passkey {
    pub fn of(number: u8) -> Self {
        Self { number, origin: ORIGIN, flags: 0x05 }
    }

    fn es256(self) -> Option<p256::ecdsa::SigningKey> {
        self.number.is_multiple_of(2).then(|| p256::ecdsa::SigningKey::from_slice(&[self.number; 32]).unwrap())
    }

    fn rs256(self) -> Option<rsa::KeyPair> {
        (self.number == WINDOWS).then(|| rsa::KeyPair::from_pkcs8(include_bytes!("test-only-rsa.der")).unwrap())
    }

    pub fn public(self) -> PublicKey {
        if let Some(key) = self.rs256() {
            let rsa::PublicKeyComponents { n, e } = key.public().into();
            return PublicKey::Rs256 { n: Bytes(n), e: Bytes(e) };
        }
        match self.es256() {
            Some(key) => {
                let point = key.verifying_key().to_sec1_point(false);
                PublicKey::Es256 {
                    crv: P256::Curve,
                    x: Bytes::of(point.x().unwrap()),
                    y: Bytes::of(point.y().unwrap()),
                }
            }
            None => PublicKey::EdDsa {
                crv: Ed25519::Curve,
                x: Bytes::of(SigningKey::from_bytes(&[self.number; 32]).verifying_key()),
            },
        }
    }

    pub fn sign(self, statement: Statement) -> Signature {
        let challenge = Bytes::of(statement.digest().0);
        let client_data = format!(r#"{{"type":"webauthn.get","challenge":"{challenge}","origin":"{}"}}"#, self.origin);
        let authenticator_data = [&Sha256::digest(rp_id(self.origin))[..], &[self.flags, 0, 0, 0, 1]].concat();
        let message = [&authenticator_data[..], &Sha256::digest(&client_data)[..]].concat();
        let value = match self.es256() {
            Some(key) => Bytes::of(Signer::<p256::ecdsa::Signature>::sign(&key, &message).to_der()),
            None if let Some(key) = self.rs256() => {
                let mut value = vec![0; 256];
                key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), &message, &mut value).unwrap();
                Bytes(value)
            }
            None => Bytes::of(SigningKey::from_bytes(&[self.number; 32]).sign(&message).to_bytes()),
        };
        let assertion =
            Assertion { authenticator_data: Bytes(authenticator_data), client_data: Bytes::of(client_data), value };
        Signature {
            statement,
            place: None,
            key: self.public(),
            rp_id: rp_id(ORIGIN).into(),
            origin: ORIGIN.into(),
            assertion,
        }
    }
}

#[derive(Clone)]
pub struct History {
    pub incident: Incident,
    pub steps: Vec<(Event, Command)>,
    pub texts: Vec<Disclosure>,
    pub now: Timestamp,
    pub passkeys: bool,
    /// Those are paired devices'.
    pub paired: bool,
    /// That of its next events.
    pub format: Format,
}

impl History {
    pub fn unopened() -> Self {
        let incident = Incident::unopened([0xaa; 10].into(), [0xbb; 10].into());
        Self {
            incident,
            steps: vec![],
            texts: vec![],
            now: Timestamp::from_millis(1_772_445_600_000),
            passkeys: false,
            paired: false,
            format: Format::CURRENT,
        }
    }

    pub fn opened() -> Self {
        Self::unopened().then(&[Kind::Open])
    }

    /// Opened by the first release, which goes on writing it until it is upgraded.
    pub fn of_the_first_format() -> Self {
        Self { format: Format::FIRST, ..Self::unopened() }.then(&[Kind::Open])
    }

    pub fn upgraded(self) -> Self {
        Self { format: Format::CURRENT, ..self }
    }

    pub fn with_passkeys(self) -> Self {
        Self { passkeys: true, ..self }
    }

    /// Plays each command in its usual form, from its usual role, as soon as it may come.
    pub fn then(mut self, kinds: &[Kind]) -> Self {
        for &kind in kinds {
            let command = self.command(kind);
            self = self.play(command);
        }
        self
    }

    pub fn play(mut self, command: Command) -> Self {
        self.wait_for(command.kind());
        if let Some(observation) = command.observation() {
            self.now = self.now.max(observation.window_start.plus_seconds(WINDOW_SECONDS));
        }
        let request = self.usual(command);
        self.submit(request).unwrap();
        self
    }

    pub fn usual(&mut self, command: Command) -> Request {
        let role = command.kind().rule().roles[0];
        let number = match role {
            Role::Agent => HOST,
            Role::Reviewer => REVIEWER,
            _ => OPERATOR,
        };
        self.request(role, number, command)
    }

    pub fn wait_for(&mut self, kind: Kind) {
        self.now = self.now.plus_seconds(1);
        if let (Kind::Expire | Kind::Observe | Kind::TimeOut, Some((_, due))) = (kind, self.incident.duty()) {
            self.now = self.now.max(due);
        }
        if kind == Kind::CorrectClock {
            self.now = self.incident.head.at - std::time::Duration::from_secs(600);
        }
        if kind == Kind::ObserveLate {
            self.now = self.now.max(self.late_start().plus_seconds(WINDOW_SECONDS));
        }
    }

    pub fn submit(&mut self, request: Request) -> Result<(), Refusal> {
        let (next, event) = decide(&self.incident, &request)?;
        self.incident = next;
        self.steps.push((event, request.command));
        Ok(())
    }

    /// The code that the command would be refused with if it came now, or `OK`.
    pub fn answer(&self, command: Command) -> &'static str {
        decide(&self.incident, &self.clone().usual(command)).map_or_else(|refusal| refusal.code(), |_| "OK")
    }

    pub fn answer_to(&self, kind: Kind) -> &'static str {
        self.answer(self.clone().command(kind))
    }

    pub fn request(&mut self, role: Role, number: u8, command: Command) -> Request {
        let mut request = Request { format: self.format, ..by_application(command, self.now) };
        if role == Role::Application {
            request.assurance = (request.command.kind() == Kind::UseGrant).then_some(Assurance::Grant);
            return request;
        }
        let (channel, token) =
            if role == Role::Agent { (Channel::Mcp, Some(TOKEN.into())) } else { (Channel::Browser, None) };
        let name = Some(self.seal(&format!("Test person {number}")));
        request.actor = Actor { role, channel, person: Some(person(number)), token, name, responder: None };
        request.assurance = role.is_human().then_some(Assurance::Session);
        if self.passkeys && self.incident.needs_statement(request.command.kind(), role) {
            request.assurance = Some(Assurance::Passkey);
            request.signature = Some(Passkey::of(number).sign(self.statement(number, &request.command)));
        }
        request
    }

    pub fn statement(&self, number: u8, command: &Command) -> Statement {
        let epoch = (!matches!(command, Command::Review(_))).then_some(self.incident.epoch);
        let act = Act {
            chain: self.incident.id.to_string(),
            kind: command.kind().to_string(),
            object: command.digest(),
            epoch,
        };
        let (nonce, expires_at) = (format!("nonce-{}", self.steps.len()), self.now.plus_seconds(120));
        Statement {
            tenant: self.incident.tenant,
            person: person(number),
            nonce,
            expires_at,
            acts: vec![act],
            batch: None,
            paired: self.paired,
        }
    }

    /// Puts a change on the tenant's own chain, after `head`.
    pub fn sign_for_tenant(
        &mut self,
        role: Role,
        number: u8,
        head: &Head,
        command: tenant::Change,
    ) -> (Event, tenant::Change) {
        let tenant = self.incident.tenant;
        let Request { actor, mut assurance, at, .. } = self.request(role, number, Command::Claim);
        let signature = self.passkeys.then(|| {
            assurance = Some(Assurance::Passkey);
            let object = Digest::of(ledger::canonical::Label::Object, &command);
            let acts = vec![Act { chain: tenant.to_string(), kind: command.name(), object, epoch: None }];
            Passkey::of(number).sign(Statement { acts, ..self.statement(number, &Command::Claim) })
        });
        let request = Request { format: self.format, actor, assurance, signature, epoch: None, command, at };
        (tenant::decide(tenant, head, &request, None).unwrap(), request.command)
    }

    pub fn seal(&mut self, text: &str) -> Sealed {
        self.texts.push(Disclosure { salt: Bytes::of(&Sha256::digest(text)[..16]), value: text.into() });
        self.texts.last().unwrap().commitment()
    }

    pub fn attempt(&self) -> Digest {
        self.incident.attempt.as_ref().map_or(Digest([0; 32]), |attempt| attempt.digest)
    }

    fn fix() -> Fix {
        let params = [("limit".to_owned(), Param::Integer(16))].into();
        Fix { target: "checkout".into(), version: Some("4.2.0".into()), action: "reduce_concurrency".into(), params }
    }

    pub fn recovery(&mut self) -> Recovery {
        let (title, query) = (self.seal("p99 latency, seconds"), self.seal("checkout_latency_p99_seconds"));
        let check = Check {
            name: "latency".into(),
            title,
            query,
            passes: Comparison::Below,
            threshold: "0.5".parse().unwrap(),
        };
        Recovery {
            settle_seconds: 30,
            window_seconds: WINDOW_SECONDS,
            step_seconds: 30,
            checks: vec![check],
            ..Recovery::default()
        }
    }

    pub fn step(&mut self) -> Step {
        let execution = Execution::Request { request: self.seal(r#"{"method":"POST"}"#), timeout_seconds: 10 };
        Step::new(Self::fix(), Some(Digest([1; 32])), self.seal(r#"{"title":"Reduce concurrency"}"#), execution)
    }

    pub fn proposal(&mut self) -> Proposal {
        Proposal {
            tenant: self.incident.tenant,
            incident: self.incident.id,
            epoch: self.incident.epoch,
            first: self.step(),
            then: vec![],
            risk: Risk::Low,
            approvers: 1,
            rationale: self.seal("The pool is saturated. Größe 𝄞 \u{2028} \"quoted\""),
            objection: None,
            amends: None,
            evidence: vec![],
            memory: None,
            recovery: self.recovery(),
            alerts: FIRING,
            expires_at: self.now.plus_seconds(900),
        }
    }

    pub fn propose(mut self, change: impl FnOnce(&mut Proposal, &mut Self)) -> Self {
        let mut proposal = self.proposal();
        change(&mut proposal, &mut self);
        self.play(Command::Propose(proposal.into()))
    }

    pub fn propose_manual(self) -> Self {
        self.propose(|proposal, history| {
            proposal.first.execution = Execution::Manual { steps: history.seal("Drain the pool.") }
        })
    }

    /// The usual proposal, which may recover up to an hour late.
    pub fn propose_patiently(self) -> Self {
        self.propose(|proposal, _| proposal.recovery.late_seconds = 3_600)
    }

    pub fn ending(&mut self, outcome: Dispatched) -> Ending {
        let detail = self.seal("The target answered.");
        Ending { attempt: self.attempt(), outcome, detail, exit_code: None, output: None }
    }

    pub fn finish(&mut self, outcome: Dispatched) -> Command {
        Command::FinishDispatch(self.ending(outcome))
    }

    /// Sends the step or undo that is next, which ends in this way.
    pub fn send(self, outcome: Dispatched) -> Self {
        let mut sent = self.then(&[Kind::StartDispatch]);
        let finish = sent.finish(outcome);
        sent.play(finish)
    }

    /// An observation whose samples really give `verdict`.
    pub fn observation(&mut self, verdict: Verdict) -> Observation {
        let after = match verdict {
            Verdict::Recovered => "0.21",
            Verdict::NotRecovered => "1.9",
            Verdict::Inconclusive => "NaN",
        };
        let series = Series {
            labels: self.seal(""),
            baseline: vec![Some("2.4".into()); 3],
            window: vec![Some(after.into()); 3],
            other: false,
        };
        let starts = self.incident.attempt.as_ref().and_then(Attempt::starts_on_time);
        Observation {
            id: [self.steps.len() as u8; 10].into(),
            attempt: self.attempt(),
            window_start: starts.map(|starts| *starts.end()).unwrap_or_default(),
            readings: vec![Reading { check: "latency".into(), partial: false, mixed: false, series: vec![series] }],
            alerts: FIRING,
            other_alerts: OtherAlerts::default(),
            shared_with: vec![],
            verdict,
            assess_by: self.now.plus_seconds(600),
        }
    }

    pub fn share(&mut self, kind: Rival) -> Share {
        let (service, incident, summary) = match kind {
            Rival::Fix => ("database", Some(NEIGHBOUR.into()), "fail_over"),
            Rival::Change => ("cart", None, "Deployed 7.1.0"),
            Rival::HeadStart => ("checkout", None, "Latency was already falling"),
        };
        Share { kind, service: service.into(), incident, at: self.steps[0].0.at, summary: self.seal(summary) }
    }

    fn late_start(&self) -> Timestamp {
        let starts = self.incident.watched().and_then(Attempt::starts_on_time);
        starts.map(|starts| starts.end().plus_seconds(600)).unwrap_or_default()
    }

    /// The watched fix recovers ten minutes after its time was up.
    pub fn late_observation(&mut self) -> Observation {
        let attempt = self.incident.watched().map_or(self.attempt(), |attempt| attempt.digest);
        Observation { attempt, window_start: self.late_start(), ..self.observation(Verdict::Recovered) }
    }

    pub fn observe(mut self, verdict: Verdict) -> Self {
        let observation = self.observation(verdict);
        self.play(Command::Observe(observation))
    }

    /// A ruling on the newest memory.
    pub fn ruling(&mut self, decision: Decision) -> Command {
        let newest = self.incident.memories.last().map(|memory| (memory.id, memory.digest, memory.revision));
        let (memory, digest, revision) = newest.unwrap_or(([0; 10].into(), Digest([0; 32]), 1));
        Command::Review(Ruling { memory, digest, revision, reason: self.seal("I read the chart."), decision })
    }

    pub fn cite(&mut self, number: u8, source: Source) -> Cited {
        Cited {
            origin: matches!(source, Source::Fetched | Source::Reference).then(|| "logs".into()),
            id: EvidenceId::from([number; 10]).to_string(),
            source,
            content: self.seal("The pool is at its limit."),
        }
    }

    /// A likely cause that is not on the board yet, and that nothing keeps from being settled.
    pub fn claim(&mut self) -> Claim {
        Claim {
            id: [self.incident.board.claims.len() as u8 + 1; 10].into(),
            revision: 1,
            claim_type: ClaimType::Causal,
            confidence: Confidence::Likely,
            statement: self.seal("The deploy shrank the pool."),
            falsifying_test: self.seal("Latency stays high after a rollback."),
            evidence: vec![self.cite(1, Source::Telemetry)],
            against: vec![],
            deciding: vec![],
            third_party: None,
        }
    }

    pub fn hypothesise(mut self, change: impl FnOnce(&mut Claim, &mut Self)) -> Self {
        let mut claim = self.claim();
        change(&mut claim, &mut self);
        self.play(Command::Hypothesise(claim.into()))
    }

    /// The next revision of the newest claim.
    pub fn revision(&self, change: impl FnOnce(&mut Claim)) -> Command {
        let mut claim = self.incident.board.claims.last().unwrap().clone();
        claim.revision += 1;
        change(&mut claim);
        Command::Hypothesise(claim.into())
    }

    pub fn update(&mut self, status: Status) -> Command {
        Command::SendUpdate(Update { audience: Audience::Customers, status, text: self.seal("We are on it.") })
    }

    /// The command of this kind that fits the incident best.
    pub fn command(&mut self, kind: Kind) -> Command {
        let (attempt, reason) = (self.attempt(), self.seal("It is not needed."));
        let measured = self.incident.attempt.as_ref().and_then(|attempt| attempt.measured);
        let observation = measured.map_or([0; 10].into(), |measured| measured.id);
        let memory = [0xc0 + self.incident.memories.len() as u8; 10].into();
        let newest = self.incident.board.claims.last();
        let (claim, revision) = newest.map_or(([0; 10].into(), 1), |claim| (claim.id, claim.revision));
        match kind {
            Kind::Open => Command::Open(Opening {
                service: "checkout".into(),
                alert: self.seal("HighLatency"),
                scope: self.seal("{}"),
                title: self.seal("Checkout is slow"),
                severity: Severity::Critical,
                alerts: FIRING,
                recurrence_of: None,
            }),
            Kind::Claim => Command::Claim,
            Kind::Propose => Command::Propose(self.proposal().into()),
            Kind::Approve => Command::Approve { attempt },
            Kind::UseGrant => Command::UseGrant(self.grant_use(|_| {}).into()),
            Kind::Reject => Command::Reject { attempt, reason },
            Kind::Expire => Command::Expire { attempt },
            Kind::Void => Command::Void { attempt, reason: None },
            Kind::ApproveUndo => Command::ApproveUndo { attempt },
            Kind::StartDispatch => {
                let current = self.incident.attempt.as_ref();
                let request = current.and_then(Attempt::step).and_then(|step| step.execution.request());
                Command::StartDispatch { attempt, position: current.map_or(0, |current| current.position), request }
            }
            Kind::FinishDispatch => self.finish(Dispatched::Done),
            Kind::Attest => Command::Attest { attempt, output: None },
            Kind::ReportDispatch => Command::ReportDispatch(Ending { detail: reason, ..self.ending(Dispatched::Done) }),
            Kind::Note => Command::Note { text: self.seal("The vendor has confirmed it.") },
            Kind::AttestFix => {
                let fault = (self.format > Format::FIRST)
                    .then_some(Fault { began_at: Timestamp::default(), seen_until: self.now });
                let (steps, recovery) = (self.seal("Lowered it from a terminal."), self.recovery());
                Command::AttestFix(AttestedFix {
                    fix: Self::fix(),
                    steps,
                    acted_at: self.now,
                    recovery,
                    fault,
                    output: None,
                })
            }
            Kind::Abandon => Command::Abandon { attempt, reason },
            Kind::Observe => Command::Observe(self.observation(Verdict::Recovered)),
            Kind::ObserveLate => Command::ObserveLate(self.late_observation()),
            Kind::StopWaiting => Command::StopWaiting { attempt },
            Kind::FailToObserve => Command::FailToObserve { attempt, reason },
            Kind::Retry => Command::Retry { attempt },
            Kind::Reschedule => Command::Reschedule { attempt, window_start: self.now.plus_seconds(60) },
            Kind::Assess => Command::Assess {
                observation,
                classification: Verdict::Recovered,
                rationale: self.seal("Latency fell."),
                memory,
            },
            Kind::TimeOut => Command::TimeOut { observation, memory },
            Kind::Close => Command::Close { reason, alerts: FIRING, merged_into: None },
            Kind::SelfResolve => Command::SelfResolve {
                alerts: AlertSummary { firing: 0, stale: 0, resolved: 1, last_resolved_at: Some(self.now) },
            },
            Kind::TakeTools => Command::TakeTools,
            Kind::ReturnTools => Command::ReturnTools,
            Kind::Triage => Command::Triage(Triage {
                severity: Some(Severity::Critical),
                blast_radius: Some(vec!["checkout".into(), "cart".into()]),
                team: Some(self.seal("Payments")),
                ..UNCHANGED
            }),
            Kind::OverruleTriage => Command::OverruleTriage(Triage {
                was: Severity::Critical,
                severity: Some(Severity::Warning),
                ..UNCHANGED
            }),
            Kind::Hypothesise => Command::Hypothesise(self.claim().into()),
            Kind::Dismiss => Command::Dismiss { claim, revision, reason },
            Kind::SettleCause => Command::SettleCause { claim, revision },
            Kind::ReleaseFact => Command::ReleaseFact { fact: self.seal("Some orders are slow.") },
            Kind::SendUpdate => self.update(Status::Investigating),
            Kind::Certify => self.ruling(Decision::Certify {
                versions: Some("4.x".into()),
                expires_at: None,
                tie: None,
                vouches: false,
            }),
            Kind::Quarantine => self.ruling(Decision::Quarantine),
            Kind::RejectMemory => self.ruling(Decision::Reject),
            Kind::Revoke => self.ruling(Decision::Revoke),
            Kind::Supersede => self.ruling(Decision::Supersede { by: [0xee; 10].into() }),
            Kind::ExpireMemory => self.ruling(Decision::Expire),
            Kind::ReopenMemory => self.ruling(Decision::Reopen),
            Kind::Reopen => Command::Reopen,
            Kind::Refire => Command::Refire { alerts: FIRING },
            Kind::Regroup => Command::Regroup { with: Some(NEIGHBOUR.into()) },
            Kind::OverrideTurn => Command::OverrideTurn { attempt, incidents: vec![NEIGHBOUR.into()] },
            Kind::WithdrawApproval => Command::WithdrawApproval { attempt, person: person(OPERATOR) },
            Kind::Replace => Command::Replace { attempt },
            Kind::AdoptPolicy => self.adoption(crate::approvals::of(&[crate::approvals::TWO])),
            Kind::OverridePolicy => Command::OverridePolicy { attempt, reason: self.seal("Nobody else is awake.") },
            Kind::SignOff => {
                Command::SignOff { attempt: self.incident.open_overrides.keys().next().copied().unwrap_or(attempt) }
            }
            Kind::CorrectClock => Command::CorrectClock,
            Kind::HoldDispatch => Command::HoldDispatch { attempt },
        }
    }

    /// From a proposal to the start of its observation.
    pub fn run_a_fix(self) -> Self {
        self.then(&[Kind::Propose, Kind::Approve, Kind::StartDispatch, Kind::FinishDispatch])
    }

    /// The whole story: proposed, approved, run, recovered, assessed and certified.
    pub fn tell_the_story(self) -> Self {
        self.run_a_fix().then(&[Kind::Observe, Kind::Assess, Kind::Certify])
    }

    pub fn unsigned(&self) -> Bundle {
        let entries: Vec<_> = self.steps.iter().map(|(event, command)| Entry::new(event, command)).collect();
        Bundle::of_ledger(&entries, policy_file(self.format.rules().unwrap()))
    }

    pub fn manifest(&self, bundle: &Bundle) -> Manifest {
        let head = Head::of(&self.steps.last().unwrap().0);
        Manifest {
            format: self.format,
            tenant: self.incident.tenant,
            incident: Some(self.incident.id),
            open: !self.incident.state.is_final() && self.format > Format::FIRST,
            number: 1,
            previous: None,
            supersedes: None,
            issued_at: self.now,
            events: self.steps.len() as u32,
            head: head.hash.unwrap(),
            index: bundle.index_digest().unwrap(),
        }
    }

    pub fn redacted(&self) -> Bundle {
        let bundle = self.unsigned();
        sign(&self.manifest(&bundle), bundle, &test_key())
    }

    pub fn full(&self) -> Bundle {
        let (mut bundle, used) = (self.redacted(), Sealed::all_in(&serde_json::to_value(&self.steps).unwrap()));
        self.texts.iter().filter(|text| used.contains(&text.commitment())).for_each(|text| bundle.disclose(text));
        bundle
    }
}

pub fn sign(manifest: &Manifest, mut bundle: Bundle, key: &SigningKey) -> Bundle {
    let input = manifest.signing_input(&TrustedKey::new(key.verifying_key()));
    bundle.attach_receipt(&format!("{input}.{}", Bytes::of(key.sign(input.as_bytes()).to_bytes())));
    bundle
}
