//! What a person signs. A browser agent can click any button, but it cannot make their passkey
//! sign a statement.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    canonical,
    canonical::Label,
    passkey,
    passkey::{Assertion, BadAssertion, PublicKey},
};
use crate::{
    Assurance, Digest, Epoch, Event, PersonId, TenantId, Timestamp, json_column,
    log::{tree, tree::Tree},
    refusal::require,
    values::is_default,
};

/// Each event carries its statement, so listing a large batch would cost the square of its size. An approval with all
/// that can come with it stays below this, and so is always listed.
const MOST_LISTED_ACTS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Statement {
    pub tenant: TenantId,
    pub person: PersonId,
    /// Good for one use.
    pub nonce: String,
    pub expires_at: Timestamp,
    /// Empty if there is a `batch`.
    pub acts: Vec<Act>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<Batch>,
    /// It is shown and signed on a paired device.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paired: bool,
}

json_column!(Statement);

/// Many acts, as the leaves of a Merkle tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Batch {
    pub size: u32,
    pub root: Digest,
}

/// Shows that one act is in a [`Batch`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub index: u32,
    pub path: Vec<Digest>,
}

/// One command. Its digest covers all of its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Act {
    pub chain: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub object: Digest,
    /// `None` where the command binds a revision of its own, or nothing that can go stale.
    pub epoch: Option<Epoch>,
}

/// A signed statement, with all that is needed to check it offline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Signature {
    pub statement: Statement,
    /// That of the event's act, if the statement has a `batch`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    pub key: PublicKey,
    pub rp_id: String,
    pub origin: String,
    #[serde(flatten)]
    pub assertion: Assertion,
}

impl Act {
    fn leaf(&self) -> Digest {
        tree::leaf(&canonical::to_bytes(self))
    }
}

impl Statement {
    /// Makes a batch of its acts if they are many, and then gives the place of each, in order.
    pub fn condense(&mut self) -> Vec<Place> {
        if self.acts.len() <= MOST_LISTED_ACTS {
            return Vec::new();
        }
        let size = self.acts.len() as u32;
        let tree: Tree = self.acts.drain(..).map(|act| act.leaf()).collect();
        self.batch = Some(Batch { size, root: tree.root() });
        (0..size).map(|index| Place { index, path: tree.hashes(tree::inclusion(index.into(), size.into())) }).collect()
    }

    fn covers(&self, act: &Act, place: Option<&Place>) -> bool {
        match (self.batch, place) {
            (None, None) => self.acts.contains(act),
            (Some(Batch { size, root }), Some(Place { index, path })) => {
                self.acts.is_empty() && tree::includes(root, size.into(), (*index).into(), act.leaf(), path)
            }
            _ => false,
        }
    }
    /// The WebAuthn challenge.
    pub fn digest(&self) -> Digest {
        Digest::of(Label::Statement, self)
    }
}

impl Event {
    pub fn is_paired(&self) -> bool {
        self.signature.as_ref().is_some_and(|signature| signature.statement.paired)
    }

    /// Whether it meets a policy that asks for a paired device. No browser reaches the server's command line, and that
    /// is the way back in for a team that has lost its phones.
    pub fn is_out_of_agents_reach(&self) -> bool {
        self.is_paired() || self.assurance == Some(Assurance::Console)
    }

    /// Checks that the event has a signature exactly if it claims one, and that it was made for
    /// this very event.
    pub(crate) fn check_signature(&self, epoch: Option<Epoch>) -> Result<(), BadAssertion> {
        let claimed = self.assurance == Some(Assurance::Passkey);
        require(claimed == self.signature.is_some(), BadAssertion::Missing)?;
        let Some(Signature { statement, place, key, rp_id, origin, assertion }) = &self.signature else {
            return Ok(());
        };

        require(
            statement.tenant == self.tenant && Some(statement.person) == self.actor.person,
            BadAssertion::OtherPerson,
        )?;
        require(self.at <= statement.expires_at, BadAssertion::Expired)?;
        let is_new_kind = statement.paired || matches!(key, PublicKey::Rs256 { .. });
        let fits_format = self.format.rules().is_some_and(|rules| {
            (rules.has_team_policies || !is_new_kind) && (rules.has_batches || statement.batch.is_none())
        });
        require(fits_format, BadAssertion::Malformed)?;
        let act = Act { chain: self.chain.clone(), kind: self.kind.clone(), object: self.object, epoch };
        require(statement.covers(&act, place.as_ref()), BadAssertion::OtherAct)?;
        require(rp_id == passkey::rp_id(origin), BadAssertion::OtherOrigin)?;
        key.check_assertion(origin, &statement.digest().0, assertion)
    }
}
