//! Who is asking, as their credential and the route establish it. Never as they say.

use authority::{
    Actor, AgentId, Assurance, Bytes, Channel, Epoch, Format, IncidentId, PersonId, Request, Responder, Role, TenantId,
    Timestamp, TokenId,
    ledger::statement::{Place, Signature},
    tenant::TokenScope,
};
use serde::{Deserialize, Serialize};

use super::Texts;
use crate::{
    Code, Result,
    db::{Db, Party},
    model::error::OrNotFound,
    redaction::Redacted,
    store::{
        incident::{incidents, incidents::IncidentRecord, spending::Account},
        tenant::{
            people,
            people::Person,
            tokens,
            tokens::{Reach, Token},
        },
    },
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Principal {
    pub tenant: TenantId,
    pub role: Role,
    pub channel: Channel,
    /// For an agent, this and `name` are its host's.
    pub person: Option<PersonId>,
    pub name: String,
    pub token: Option<(TokenId, String)>,
    /// Only a token narrows it.
    pub reach: Reach,
    /// The credential of the paired device that they are at.
    pub device: Option<Bytes>,
    /// Set for a built-in responder. Only people's requests are ever stored.
    #[serde(skip)]
    pub post: Option<Box<Post>>,
}

/// A responder's place in the team.
#[derive(Clone, Debug)]
pub struct Post {
    pub responder: Responder,
    /// Those that its definition lists. They narrow its scope, and never widen it.
    pub tools: Vec<String>,
}

/// What stands behind a request.
#[derive(Clone, Debug)]
pub enum Backing {
    /// The credential of its channel, and no more.
    Channel,
    Passkey(Box<Signature>),
    /// A standing approval, which the command carries.
    Grant,
}

impl Backing {
    /// The same, for the act at this place in a batch.
    pub fn at(&self, place: Option<&Place>) -> Self {
        match self {
            Self::Passkey(signature) => Self::Passkey(Signature { place: place.cloned(), ..*signature.clone() }.into()),
            Self::Channel | Self::Grant => self.clone(),
        }
    }
}

impl Principal {
    pub fn person(person: &Person, role: Role, channel: Channel) -> Self {
        Self {
            tenant: person.tenant,
            role,
            channel,
            person: Some(person.id),
            name: person.name.clone(),
            device: None,
            token: None,
            post: None,
            reach: TokenScope::Agent.into(),
        }
    }

    pub fn agent(token: &Token, channel: Channel) -> Self {
        let (name, credential) = (token.owner_name.clone().unwrap_or_default(), (token.id, token.name.clone()));
        Self {
            tenant: token.tenant,
            role: Role::Agent,
            channel,
            person: token.owner,
            name,
            token: Some(credential),
            reach: token.reach.clone(),
            device: None,
            post: None,
        }
    }

    /// Whoever has the server's command line.
    pub fn console(tenant: TenantId) -> Self {
        Self {
            role: Role::Administrator,
            channel: Channel::Console,
            name: "The command line".into(),
            ..Self::application(tenant)
        }
    }

    pub fn application(tenant: TenantId) -> Self {
        Self {
            tenant,
            role: Role::Application,
            channel: Channel::System,
            person: None,
            name: "Countersign".into(),
            device: None,
            post: None,
            token: None,
            reach: TokenScope::Agent.into(),
        }
    }

    /// The agent that this is or, for a person, the one in their browser.
    pub fn agent_id(&self) -> AgentId {
        let token = self.token.as_ref().map(|(id, _)| *id);
        AgentId::of(Role::Agent, token, self.person).expect("the application calls no tools")
    }

    pub fn account(&self, incident: IncidentId) -> Account {
        Account { tenant: self.tenant, incident, agent: self.agent_id(), call: None }
    }

    pub fn party(&self) -> Party {
        match self.role {
            Role::Agent => Party::Agents,
            Role::Application => Party::Application,
            Role::Operator | Role::Reviewer | Role::Auditor | Role::Administrator => Party::People,
        }
    }

    /// An incident of a service that it may not see is missing, just as another tenant's is.
    pub async fn incident(&self, db: &Db, id: IncidentId) -> Result<IncidentRecord> {
        let record = incidents::get(db, self.tenant, id).await?;
        self.must_see(&record).map(|()| record)
    }

    pub fn must_see(&self, record: &IncidentRecord) -> Result<()> {
        self.reach.sees(&record.key.service).then_some(()).or_not_found("incident")
    }

    pub fn request<C>(
        &self,
        backing: &Backing,
        epoch: Option<Epoch>,
        command: C,
        at: Timestamp,
        texts: &mut Texts,
    ) -> Request<C> {
        let &Self { role, channel, person, .. } = self;
        let (token, name) =
            (self.token.as_ref().map(|(id, _)| *id), person.map(|_| texts.seal(Redacted::exact(&self.name))));
        let (assurance, signature) = match (backing, channel) {
            (Backing::Passkey(signature), _) => (Some(Assurance::Passkey), Some(*signature.clone())),
            (Backing::Grant, _) => (Some(Assurance::Grant), None),
            (_, Channel::Browser) => (Some(Assurance::Session), None),
            (_, Channel::Console) => (Some(Assurance::Console), None),
            _ => (None, None),
        };
        let responder = self.post.as_ref().map(|post| post.responder.clone().into());
        let actor = Actor { role, channel, person, token, name, responder };
        Request { format: Format::CURRENT, actor, assurance, signature, epoch, command, at }
    }
}

/// As the Activity Rail names them.
impl std::fmt::Display for Principal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(post) = &self.post {
            return write!(f, "The {} responder", post.responder.role);
        }
        match (&self.token, self.role) {
            (Some((_, token)), _) => write!(f, "Agent “{token}”"),
            (None, Role::Agent) => write!(f, "Agent in {}’s browser", self.name),
            (None, _) if self.device.is_some() => write!(f, "{}’s paired device", self.name),
            (None, _) if self.channel == Channel::Browser => write!(f, "{}’s browser", self.name),
            (None, _) => f.write_str(&self.name),
        }
    }
}

impl Principal {
    /// For a call that has been waiting: fails if the credential that it began with has stopped being good.
    pub async fn check_credential(&self, db: &Db, now: Timestamp) -> Result<()> {
        let fault = match (&self.token, self.person) {
            (Some((id, _)), _) => tokens::get(db, self.tenant, *id).await?.fault(now),
            (None, Some(host)) => {
                (!people::get(db, self.tenant, host).await?.holds(Role::Operator)).then_some("no operator's any more")
            }
            (None, None) => None,
        };
        match fault {
            Some(fault) => {
                Err(Code::Unauthenticated.because(format!("That credential is {fault}. Ask an administrator.")))
            }
            None => Ok(()),
        }
    }
}
