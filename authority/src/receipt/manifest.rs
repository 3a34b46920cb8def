//! The signed manifest: a compact JWS, small enough for a key service to sign whole.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Code, Failure, Trust, TrustedKey, failure::parse};
use crate::{
    Bytes, Digest, Format, IncidentId, TenantId, Timestamp,
    ledger::{canonical, canonical::Label, passkey::verify_ed25519},
    values::is_default,
};

const MAX_JWS_BYTES: usize = 1 << 20;
const ALGORITHM: &str = "Ed25519";
const TYPE: &str = "countersign-receipt";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// No event's is higher.
    pub format: Format,
    pub tenant: TenantId,
    /// With none, it covers a part of the tenant's own chain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incident: Option<IncidentId>,
    /// The incident had not ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open: bool,
    /// The tenant's receipts are numbered and linked, so that a missing one shows.
    pub number: u32,
    pub previous: Option<Digest>,
    /// This incident's receipt before this one.
    pub supersedes: Option<Digest>,
    pub issued_at: Timestamp,
    /// The number of its last event.
    pub events: u32,
    pub head: Digest,
    pub index: Digest,
}

#[derive(Serialize, Deserialize)]
struct Header {
    alg: String,
    kid: String,
    typ: String,
}

impl Manifest {
    pub fn digest(&self) -> Digest {
        Digest::of(Label::Manifest, self)
    }

    /// The bytes to sign. The JWS is these, a dot and the signature in base64url.
    pub fn signing_input(&self, key: &TrustedKey) -> String {
        let header = Header { alg: ALGORITHM.into(), kid: key.thumbprint(), typ: TYPE.into() };
        format!("{}.{}", Bytes(canonical::to_bytes(&header)), Bytes(canonical::to_bytes(self)))
    }

    /// Reads a JWS, believing nothing in its payload until a trusted key is seen to have signed it.
    pub(super) fn open<'t>(jws: &[u8], trust: &'t Trust) -> Result<(Self, &'t TrustedKey), Failure> {
        let not_jws = || Code::Malformed.because("receipt.jws is not a compact JWS.");
        // Its header must be parsed before anything can be believed, so that is kept cheap.
        Code::Malformed.unless(jws.len() <= MAX_JWS_BYTES, "receipt.jws is too long to be a signed manifest.")?;
        let jws = str::from_utf8(jws).map_err(|_| not_jws())?;
        let parts: Vec<Bytes> = jws.splitn(4, '.').map(str::parse).collect::<Result<_, _>>().map_err(|_| not_jws())?;
        let ([header, payload, signature], Some((signed, _))) = (parts.as_slice(), jws.rsplit_once('.')) else {
            return Err(not_jws());
        };

        let supported = member("the JWS header", header, "alg")? == ALGORITHM;
        Code::UnsupportedAlgorithm.unless(supported, "Receipts are signed with Ed25519 and nothing else.")?;
        let header: Header = parse("the JWS header", header)?;
        Code::Malformed.unless(header.typ == TYPE, "This JWS is not a Countersign receipt.")?;
        let key = trust.keys.iter().find(|key| key.thumbprint() == header.kid);
        let key = key
            .ok_or_else(|| Code::UntrustedKey.because("The key that signed this receipt is not in the trust file."))?;
        let signed = verify_ed25519(&key.x, signed.as_bytes(), signature).is_some();
        Code::BadSignature.unless(signed, "The receipt's signature is wrong.")?;

        let format = Format::deserialize(member("the manifest", payload, "format")?);
        let supported = format.is_ok_and(|format| format.rules().is_some());
        Code::UnsupportedFormat.unless(supported, "This receipt has another format version. Use a newer verifier.")?;
        let manifest: Self = parse("the manifest", payload)?;
        let is_whole_incident = manifest.incident.is_some() && !manifest.open;
        if manifest.format.is_first() && !is_whole_incident {
            return Err(Code::Malformed.because("A receipt of format 1 is that of an incident that has ended."));
        }
        Ok((manifest, key))
    }
}

/// One member of an object whose others may be of a later format.
fn member(what: &str, bytes: &[u8], name: &str) -> Result<Value, Failure> {
    Ok(parse::<Map<String, Value>>(what, bytes)?.remove(name).unwrap_or_default())
}
