//! New passkeys. A signed-in page is never enough to enrol one, since an agent can bring an
//! authenticator of its own: the first takes an invitation, and a further one takes the first.

use authority::{
    Bytes, Refusal,
    ledger::passkey::{BadAssertion, Ceremony, Ed25519, P256, PublicKey},
    tenant::Change,
};
use coset::{AsCborValue, CoseKey, KeyType, Label, cbor::Value, iana};
use serde::Deserialize;

use crate::{
    Code, Error, Result,
    model::authenticator::Make,
    store::tenant::{
        invitations,
        invitations::{Invitation, Purpose},
        passkeys, people,
        people::Person,
    },
    workflow::{Workflow, tenant},
};

/// What a browser returns when it has created a passkey. Attestation is not asked for.
#[derive(Deserialize)]
pub struct Registration {
    client_data: Bytes,
    #[serde(flatten)]
    created: Created,
    /// The page to go on to.
    pub next: Option<String>,
}

/// The authenticator's data, in either of the two forms in which WebAuthn gives it.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a new passkey needs attestation_object or authenticator_data, in base64url")]
enum Created {
    Wrapped { attestation_object: Bytes },
    Bare { authenticator_data: Bytes },
}

impl Created {
    fn authenticator_data(&self) -> Option<Vec<u8>> {
        match self {
            Self::Wrapped { attestation_object } => {
                let object: Value = coset::cbor::from_reader(&attestation_object[..]).ok()?;
                let (_, data) =
                    object.into_map().ok()?.into_iter().find(|(name, _)| name.as_text() == Some("authData"))?;
                data.into_bytes().ok()
            }
            Self::Bare { authenticator_data } => Some(authenticator_data.to_vec()),
        }
    }
}

pub struct NewPasskey {
    pub credential: Bytes,
    pub key: PublicKey,
    /// `None` if the authenticator does not say.
    pub model: Option<String>,
}

impl NewPasskey {
    /// What kind of passkey it is, if that is known.
    pub fn introduction(&self) -> Option<String> {
        Make::of(self.model.as_deref()).map(Make::introduction)
    }
}

impl Registration {
    pub fn check(&self, workflow: &Workflow, challenge: &[u8]) -> Result<NewPasskey> {
        let ceremony = Ceremony { kind: "webauthn.create", origin: &workflow.origin, challenge };
        let data = self.created.authenticator_data().ok_or(Refusal::Assertion(BadAssertion::Malformed))?;
        ceremony.check(&self.client_data, &data).map_err(Refusal::Assertion)?;
        Ok(attested_credential(&data).ok_or(Refusal::Assertion(BadAssertion::Malformed))?)
    }
}

/// After the 37 common bytes come the authenticator's model (16), the id's length (2), the id and the key.
fn attested_credential(data: &[u8]) -> Option<NewPasskey> {
    let (model, rest) = data.get(37..)?.split_first_chunk::<16>()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (credential, cose) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
    let cose = CoseKey::from_cbor_value(coset::cbor::from_reader(cose).ok()?).ok()?;
    let parameter = |label| cose.params.iter().find(|(name, _)| *name == Label::Int(label)).map(|(_, value)| value);
    let coordinate = |label| parameter(label)?.as_bytes().filter(|bytes| bytes.len() == 32).map(Bytes::of);
    // Some authenticators write a number with a leading zero, as DER would.
    let number = |label| parameter(label)?.as_bytes().map(|bytes| Bytes::of(bytes.strip_prefix(&[0]).unwrap_or(bytes)));
    let is_curve = |curve: iana::EllipticCurve| parameter(-1) == Some(&Value::from(curve as i64));

    let key = match cose.kty {
        KeyType::Assigned(iana::KeyType::EC2) if is_curve(iana::EllipticCurve::P_256) => {
            PublicKey::Es256 { crv: P256::Curve, x: coordinate(-2)?, y: coordinate(-3)? }
        }
        KeyType::Assigned(iana::KeyType::OKP) if is_curve(iana::EllipticCurve::Ed25519) => {
            PublicKey::EdDsa { crv: Ed25519::Curve, x: coordinate(-2)? }
        }
        KeyType::Assigned(iana::KeyType::RSA) => PublicKey::Rs256 { n: number(-1)?, e: number(-2)? },
        _ => return None,
    };
    let model = (*model != [0; 16]).then(|| hex::encode(model));
    let is_usable = key.is_usable() && (1..=1_023).contains(&credential.len());
    is_usable.then(|| NewPasskey { credential: Bytes::of(credential), key, model })
}

fn spent() -> Error {
    Code::NotFound.because("This link has been used, has expired or was replaced. Ask an administrator for a new one.")
}

/// Looking does not use an invitation up, so a link preview does no harm.
pub async fn look_up(workflow: &Workflow, secret: &str) -> Result<(Invitation, Person)> {
    let db = workflow.database.connect().await?;
    // The demo's sign-in links are worth nothing to any other kind of server on the same data.
    let is_honoured = |found: &Invitation| match found.purpose {
        Purpose::EnrolActive | Purpose::EnrolInactive => true,
        Purpose::SignIn => workflow.settings.is_demo && !workflow.settings.require_passkey,
        Purpose::Pair => false,
    };
    let invitation =
        invitations::find(&db, secret, workflow.clock.now()).await?.filter(is_honoured).ok_or_else(spent)?;
    let person = people::get(&db, invitation.tenant, invitation.person).await?;
    Ok((invitation, person))
}

/// Uses the invitation up. Gives its person, and whether their passkey is active already.
pub async fn redeem(
    workflow: &Workflow,
    secret: &str,
    NewPasskey { credential, key, model }: NewPasskey,
) -> Result<(Person, bool)> {
    let tx = workflow.database.begin().await?;
    let invitation = invitations::use_up(&tx, secret, workflow.clock.now()).await?;
    let Invitation { tenant, person, purpose, .. } = invitation
        .filter(|found| matches!(found.purpose, Purpose::EnrolActive | Purpose::EnrolInactive))
        .ok_or_else(spent)?;
    Code::Conflict
        .unless(!passkeys::is_enrolled(&tx, tenant, person).await?, "You have a passkey already. Sign in with it.")?;

    let active = purpose == Purpose::EnrolActive;
    let change = Change::PasskeyEnrolled { person, key, credential, active, model };
    tenant::act(workflow, &tx, tenant, change).await?;
    let person = people::get(&tx, tenant, person).await?;
    tx.commit().await?;
    Ok((person, active))
}
