//! Who is asking, as their credential and the route establish it. Never as they say.

use authority::{
    Actor, Assurance, Channel, Epoch, PersonId, Request, Role, TenantId, Timestamp, TokenId, roster::TokenScope,
    statement::Signature,
};
use serde::{Deserialize, Serialize};

use super::Texts;
use crate::store::{people::Person, tokens::Token};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Principal {
    pub tenant: TenantId,
    pub role: Role,
    pub channel: Channel,
    /// For an agent, this and `name` are its host's.
    pub person: Option<PersonId>,
    pub name: String,
    pub token: Option<(TokenId, String)>,
    /// An agent that may read released facts and draft updates, and nothing else.
    pub only_communicates: bool,
}

/// What stands behind a request.
#[derive(Clone, Debug)]
pub enum Backing {
    /// The credential of its channel, and no more.
    Channel,
    Passkey(Box<Signature>),
}

impl Principal {
    pub fn person(person: &Person, role: Role, channel: Channel) -> Self {
        Self {
            tenant: person.tenant,
            role,
            channel,
            person: Some(person.id),
            name: person.name.clone(),
            token: None,
            only_communicates: false,
        }
    }

    pub fn agent(token: &Token, channel: Channel) -> Self {
        let (name, credential) = (token.owner_name.clone(), (token.id, token.name.clone()));
        Self {
            tenant: token.tenant,
            role: Role::Agent,
            channel,
            person: Some(token.owner),
            name,
            token: Some(credential),
            only_communicates: token.scope == TokenScope::Communications,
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
            token: None,
            only_communicates: false,
        }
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
        let (token, name) = (self.token.as_ref().map(|(id, _)| *id), person.map(|_| texts.seal(&self.name)));
        let (assurance, signature) = match (backing, channel) {
            (Backing::Passkey(signature), _) => (Some(Assurance::Passkey), Some(*signature.clone())),
            (_, Channel::Browser) => (Some(Assurance::Session), None),
            (_, Channel::Console) => (Some(Assurance::Console), None),
            _ => (None, None),
        };
        Request { actor: Actor { role, channel, person, token, name }, assurance, signature, epoch, command, at }
    }
}

/// As the Activity Rail names them.
impl std::fmt::Display for Principal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.token, self.role) {
            (Some((_, token)), _) => write!(f, "Agent “{token}”"),
            (None, Role::Agent) => write!(f, "Agent in {}’s browser", self.name),
            (None, _) if self.channel == Channel::Browser => write!(f, "{}’s browser", self.name),
            (None, _) => f.write_str(&self.name),
        }
    }
}
