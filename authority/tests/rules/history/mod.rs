//! Builds incident histories, one request at a time. Everything here is deterministic.

mod authenticator;
mod commands;
mod receipts;

pub use authenticator::{ORIGIN, Passkey, WINDOWS};
use authority::{
    incident::verdict::AlertSummary,
    investigation::triage::Triage,
    ledger::statement::{Act, Statement},
    *,
};
pub use receipts::{sign, test_key, trust};
use sha2::{Digest as _, Sha256};

pub fn by_application(command: Command, at: Timestamp) -> Request<Command> {
    let (format, actor) = (Format::CURRENT, Actor::APPLICATION);
    Request { format, actor, assurance: None, signature: None, epoch: None, command, at }
}

pub const HOST: u8 = 1;
pub const OPERATOR: u8 = 2;
pub const REVIEWER: u8 = 3;
pub const TOKEN: [u8; 10] = [0x70; 10];
pub const NEIGHBOUR: [u8; 10] = [0xdd; 10];
pub const FIRING: AlertSummary = AlertSummary { firing: 1, stale: 0, resolved: 0, last_resolved_at: None };
pub const WINDOW_SECONDS: u32 = 60;
pub const UNCHANGED: Triage = Triage { was: Severity::Error, severity: None, blast_radius: None, team: None };

pub fn person(number: u8) -> PersonId {
    [number; 10].into()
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
}
