//! Checkpoints, their signatures and the keys that make those: c2sp.org/signed-note, tlog-checkpoint and
//! tlog-cosignature.

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest as _, Sha256};

use crate::{
    Bytes, Digest, Timestamp, Unreadable,
    ledger::{canonical::MAX_SAFE_INTEGER, passkey::verify_ed25519},
    textual,
};

/// Room for the 16 signatures that a reader must take, even of the largest kind.
pub const MAX_NOTE_BYTES: usize = 128 << 10;

/// What a log says of itself: it has this many leaves, under this root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub origin: String,
    pub size: u64,
    pub root: Digest,
}

/// A checkpoint with its signatures, none of which has been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub checkpoint: Checkpoint,
    /// What is signed. Another log's may have further lines.
    text: String,
    pub signatures: Vec<NoteSignature>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoteSignature {
    name: String,
    key_id: [u8; 4],
    value: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    Log = 1,
    /// Its signatures also cover the time at which they were made.
    Witness = 4,
}

/// An Ed25519 key under a name, written as a *verifier key*: `NAME+ID+BASE64`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub name: String,
    pub kind: KeyKind,
    pub public: Bytes,
}

impl Key {
    pub fn new(name: &str, kind: KeyKind, public: impl AsRef<[u8]>) -> Self {
        Self { name: name.into(), kind, public: Bytes::of(public) }
    }

    pub fn is_name(name: &str) -> bool {
        !name.is_empty() && !name.contains(|c: char| c == '+' || c.is_whitespace() || c.is_control())
    }

    fn material(&self) -> Vec<u8> {
        [&[self.kind as u8], &self.public[..]].concat()
    }

    fn id(&self) -> [u8; 4] {
        let hash = Sha256::new_with_prefix(&self.name).chain_update("\n").chain_update(self.material()).finalize();
        [hash[0], hash[1], hash[2], hash[3]]
    }

    /// A log's line for a note, from its signature over [`Note::text`].
    pub fn signature(&self, value: &[u8]) -> NoteSignature {
        NoteSignature { name: self.name.clone(), key_id: self.id(), value: value.into() }
    }

    /// A witness's line for a note, from its signature over [`Note::cosigned_text`].
    pub fn cosignature(&self, seconds: u64, value: &[u8]) -> NoteSignature {
        self.signature(&[&seconds.to_be_bytes(), value].concat())
    }

    pub fn is_named_by(&self, signature: &NoteSignature) -> bool {
        signature.name == self.name && signature.key_id == self.id()
    }
}

/// A signature that names a known key and was not made by it.
#[derive(Debug, thiserror::Error)]
#[error("the signature of {0} is wrong")]
pub struct Forged(String);

impl Note {
    pub fn unsigned(checkpoint: Checkpoint) -> Self {
        let text = format!("{}\n{}\n{}\n", checkpoint.origin, checkpoint.size, write_hash(checkpoint.root));
        Self { checkpoint, text, signatures: Vec::new() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn cosigned_text(&self, seconds: u64) -> String {
        format!("cosignature/v1\ntime {seconds}\n{}", self.text)
    }

    /// Whether one of these keys of a log signed it. Signatures by other keys are passed over.
    pub fn is_signed_by(&self, keys: &[Key]) -> Result<bool, Forged> {
        keys.iter().try_fold(false, |is_signed, key| {
            let check = |value: &[u8]| verify_ed25519(&key.public, self.text.as_bytes(), value);
            Ok(!self.checked(key, check)?.is_empty() || is_signed)
        })
    }

    /// Each time at which this witness cosigned it.
    pub fn cosigned_at(&self, witness: &Key) -> Result<Vec<Timestamp>, Forged> {
        self.checked(witness, |value| {
            let (seconds, value) = value.split_first_chunk().map(|(time, rest)| (u64::from_be_bytes(*time), rest))?;
            verify_ed25519(&witness.public, self.cosigned_text(seconds).as_bytes(), value)?;
            Timestamp::try_from(seconds.checked_mul(1_000)?).ok().filter(|_| seconds > 0)
        })
    }

    fn checked<T>(&self, key: &Key, check: impl Fn(&[u8]) -> Option<T>) -> Result<Vec<T>, Forged> {
        let theirs = self.signatures.iter().filter(|signature| key.is_named_by(signature));
        theirs.map(|signature| check(&signature.value).ok_or_else(|| Forged(key.name.clone()))).collect()
    }
}

pub(super) fn write_hash(hash: Digest) -> String {
    BASE64_STANDARD.encode(hash.0)
}

pub(super) fn read_hash(line: &str) -> Option<Digest> {
    BASE64_STANDARD.decode(line).ok()?.try_into().ok().map(Digest)
}

/// A decimal in its only spelling.
pub(super) fn read_number(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|number: &u64| number.to_string() == digits && *number <= MAX_SAFE_INTEGER)
}

/// Names the commonest damage, which is a change of line endings.
pub(super) fn check_text(text: &str) -> Result<(), Unreadable> {
    if text.len() > MAX_NOTE_BYTES {
        return Err(Unreadable("at most 128 KiB".into()));
    }
    if text.contains(|c| c < ' ' && c != '\n') {
        return Err(Unreadable("lines that end in a line feed alone, with no control characters".into()));
    }
    Ok(())
}

impl FromStr for Note {
    type Err = Unreadable;

    fn from_str(note: &str) -> Result<Self, Unreadable> {
        check_text(note)?;
        let read = || {
            let (text, signatures) = note.rsplit_once("\n\n")?;
            let lines: Vec<_> = text.split('\n').collect();
            let [origin, size, root, ..] = lines[..] else { return None };
            let checkpoint = Checkpoint { origin: origin.into(), size: read_number(size)?, root: read_hash(root)? };
            let signatures = signatures.strip_suffix('\n')?.split('\n').map(|line| line.parse().ok());
            let signatures = signatures.collect::<Option<_>>()?;
            (!lines.contains(&"")).then(|| Self { checkpoint, text: format!("{text}\n"), signatures })
        };
        read().ok_or_else(|| Unreadable("a signed checkpoint".into()))
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.text)?;
        self.signatures.iter().try_for_each(|signature| writeln!(f, "{signature}"))
    }
}

impl FromStr for NoteSignature {
    type Err = Unreadable;

    fn from_str(line: &str) -> Result<Self, Unreadable> {
        let read = || {
            let (name, encoded) = line.strip_prefix("— ")?.split_once(' ')?;
            let bytes = BASE64_STANDARD.decode(encoded).ok()?;
            let (key_id, value) = bytes.split_first_chunk()?;
            (Key::is_name(name) && !value.is_empty()).then(|| Self {
                name: name.into(),
                key_id: *key_id,
                value: value.into(),
            })
        };
        read().ok_or_else(|| Unreadable("a note's signature".into()))
    }
}

impl fmt::Display for NoteSignature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "— {} {}", self.name, BASE64_STANDARD.encode([&self.key_id[..], &self.value].concat()))
    }
}

impl FromStr for Key {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        let read = || {
            let [name, _, material] = text.splitn(3, '+').collect::<Vec<_>>()[..] else { return None };
            let material = BASE64_STANDARD.decode(material).ok()?;
            let (&kind, public) = material.split_first()?;
            let kind = [KeyKind::Log, KeyKind::Witness].into_iter().find(|known| *known as u8 == kind)?;
            let key = Self::new(name, kind, public);
            (Self::is_name(name) && public.len() == 32 && key.to_string() == text).then_some(key)
        };
        read().ok_or_else(|| Unreadable("an Ed25519 verifier key, NAME+ID+BASE64, exactly as it was printed".into()))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}+{}", self.name, hex::encode(self.id()), BASE64_STANDARD.encode(self.material()))
    }
}

textual!(Key);
textual!(Note);
textual!(NoteSignature);
