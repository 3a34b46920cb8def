//! Who acted, through what, and how sure the server is of it.

use serde::{Deserialize, Serialize};

use crate::{PersonId, Sealed, TokenId, words};

words! {
    pub enum Role {
        Agent = "agent",
        Operator = "operator",
        Reviewer = "reviewer",
        Auditor = "auditor",
        Administrator = "administrator",
        Application = "application",
    }
}

impl Role {
    /// The roles that a person can hold.
    pub const HUMAN: &[Self] = &[Self::Operator, Self::Reviewer, Self::Auditor, Self::Administrator];

    pub fn is_human(self) -> bool {
        Self::HUMAN.contains(&self)
    }
}

words! {
    pub enum Channel {
        WebMcp = "webmcp",
        Http = "http",
        Mcp = "mcp",
        Browser = "browser",
        Console = "console",
        System = "system",
    }
}

words! {
    /// What stands behind a person's command.
    pub enum Assurance {
        Passkey = "passkey",
        /// A click in a signed-in browser, which an agent could have made.
        Session = "session",
        /// The server's own command line.
        Console = "console",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    pub role: Role,
    pub channel: Channel,
    /// The person, or for an agent its host: whoever's browser or token it used.
    pub person: Option<PersonId>,
    pub token: Option<TokenId>,
    pub name: Option<Sealed>,
}

impl Actor {
    pub const APPLICATION: Self =
        Self { role: Role::Application, channel: Channel::System, person: None, token: None, name: None };

    /// Whether the parts agree, so that an agent's channel can never carry a person's role.
    pub(crate) fn is_coherent(&self, assurance: Option<Assurance>) -> bool {
        use Channel::*;
        let (person, token, assured) = (self.person.is_some(), self.token.is_some(), assurance.is_some());
        match self.role {
            Role::Application => self.channel == System && !person && !token && !assured,
            Role::Agent => matches!(self.channel, WebMcp | Http | Mcp) && person && !assured,
            _ => matches!(self.channel, Browser | Console) && person && !token && assured,
        }
    }
}
