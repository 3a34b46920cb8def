//! The trust file: a JWK Set, and the only thing that a verifier believes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::{
    Bytes, PersonId, Timestamp, Unreadable,
    ledger::{canonical, passkey::PublicKey},
    log::{Key, KeyKind},
    values::is_default,
};

#[derive(Clone, Debug, Default)]
pub struct Trust {
    pub keys: Vec<TrustedKey>,
    pub passkeys: Vec<PinnedPasskey>,
    pub origins: Vec<String>,
    pub log: Option<TrustedLog>,
}

/// A tenant's log, and who must have witnessed it. Its checkpoints are signed by the keys that sign receipts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TrustedLog {
    /// More than one if it was restarted.
    pub names: Vec<String>,
    pub witnesses: Vec<Key>,
    /// How many of the witnesses must have cosigned.
    pub quorum: u32,
}

impl TrustedLog {
    pub fn check(&self) -> Result<(), Unreadable> {
        let witnesses = self.witnesses.iter().filter(|witness| witness.kind == KeyKind::Witness);
        let count = BTreeSet::from_iter(witnesses.map(|witness| &witness.public.0)).len();
        if count < self.witnesses.len() {
            return Err(Unreadable("each witness once, by its cosigning key".into()));
        }
        if !(count.min(1)..=count).contains(&(self.quorum as usize)) {
            return Err(Unreadable(format!("a quorum of at least one and at most all of the {count} witnesses")));
        }
        Ok(())
    }
}

/// An Ed25519 key that signs receipts.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct TrustedKey {
    pub x: Bytes,
    pub not_before: Option<Timestamp>,
    pub not_after: Option<Timestamp>,
    #[serde(default)]
    pub revoked: bool,
    /// For a revoked key: the earliest time at which it may have leaked. What was witnessed before then still counts.
    pub leaked_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PinnedPasskey {
    pub person: PersonId,
    pub key: PublicKey,
    /// It is a paired device's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paired: bool,
}

impl TrustedKey {
    pub fn new(public: impl AsRef<[u8]>) -> Self {
        Self { x: Bytes::of(public), not_before: None, not_after: None, revoked: false, leaked_at: None }
    }

    /// RFC 7638.
    pub fn thumbprint(&self) -> String {
        let members = canonical::to_bytes(&json!({"crv": "Ed25519", "kty": "OKP", "x": self.x}));
        Bytes::of(Sha256::digest(members)).to_string()
    }

    pub fn is_valid_at(&self, time: Timestamp) -> bool {
        self.vouches_for(time, None)
    }

    /// Whether a receipt that it signed counts, given the time that the receipt claims and the one that is proved.
    pub(super) fn vouches_for(&self, time: Timestamp, witnessed_at: Option<Timestamp>) -> bool {
        let predates_leak = witnessed_at.zip(self.leaked_at).is_some_and(|(witnessed, leaked)| witnessed < leaked);
        (predates_leak || (!self.revoked && self.leaked_at.is_none()))
            && self.not_before.is_none_or(|start| start <= time)
            && self.not_after.is_none_or(|end| time <= end)
    }
}

impl Trust {
    pub fn parse(text: &str) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct File {
            keys: Vec<Value>,
            passkeys: Option<Vec<PinnedPasskey>>,
            origins: Option<Vec<String>>,
            log: Option<TrustedLog>,
        }

        let unreadable = |error| Unreadable(format!("a JWK Set ({error})"));
        let file: File = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(unreadable)?;
        let keys = file.keys.into_iter().filter(|key| key["kty"] == "OKP" && key["crv"] == "Ed25519");
        let keys: Vec<TrustedKey> = keys.map(serde_json::from_value).collect::<Result<_, _>>().map_err(unreadable)?;
        if keys.is_empty() {
            return Err(Unreadable("a JWK Set with at least one Ed25519 key".into()));
        }
        file.log.as_ref().map_or(Ok(()), TrustedLog::check)?;
        let File { passkeys, origins, log, .. } = file;
        Ok(Self { keys, passkeys: passkeys.unwrap_or_default(), origins: origins.unwrap_or_default(), log })
    }

    pub fn to_json(&self) -> String {
        let jwk = |key: &TrustedKey| {
            let mut jwk = json!({
                "kty": "OKP", "crv": "Ed25519", "x": key.x, "kid": key.thumbprint(), "alg": "Ed25519", "use": "sig",
                "not_before": key.not_before, "not_after": key.not_after, "revoked": key.revoked,
            });
            if let Some(time) = key.leaked_at {
                jwk["leaked_at"] = json!(time);
            }
            jwk
        };
        let keys: Vec<_> = self.keys.iter().map(jwk).collect();
        let mut file = json!({"keys": keys, "passkeys": self.passkeys, "origins": self.origins});
        if let Some(log) = &self.log {
            file["log"] = json!(log);
        }
        format!("{file:#}\n")
    }

    pub(super) fn witnesses(&self) -> &[Key] {
        self.log.as_ref().map_or(&[], |log| &log.witnesses)
    }

    /// Whether this is one of the person's pinned passkeys.
    pub(crate) fn pins(&self, person: PersonId, key: &PublicKey) -> bool {
        self.passkeys.iter().any(|pinned| (pinned.person, &pinned.key) == (person, key))
    }

    pub(super) fn pins_as_paired(&self, person: PersonId, key: &PublicKey) -> bool {
        self.passkeys.iter().any(|pinned| (pinned.person, &pinned.key, pinned.paired) == (person, key, true))
    }

    /// Whether the file pins passkeys, and none of this person's.
    pub(super) fn leaves_out(&self, person: PersonId) -> bool {
        !self.passkeys.is_empty() && self.passkeys.iter().all(|pinned| pinned.person != person)
    }
}
