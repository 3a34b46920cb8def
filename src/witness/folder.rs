//! A witness's folder: its key, and the latest checkpoint that it cosigned for each log.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use authority::{
    Digest,
    log::{Key, Note},
};
use ed25519_dalek::{SigningKey, pkcs8::DecodePrivateKey};
use sha2::{Digest as _, Sha256};

use crate::{
    model::{files, random},
    receipts::keys,
};

pub struct Folder {
    path: PathBuf,
    pub name: String,
    pub key: SigningKey,
    /// Two witnesses on one folder could each cosign another fork.
    _lock: File,
}

pub fn id_of(log: &str) -> Digest {
    Digest(Sha256::digest(log).into())
}

impl Folder {
    pub fn open(path: &Path, wanted_name: Option<&str>) -> Result<Self> {
        ensure!(wanted_name.is_none_or(Key::is_name), "A witness's name has no spaces and no +.");
        files::create_private_folder(path)?;
        let lock = File::create(path.join("lock"))?;
        lock.try_lock().ok().with_context(|| format!("Another witness is running on {}.", path.display()))?;

        let new_name = || wanted_name.map_or(format!("witness-{}", hex::encode(random::bytes::<4>())), String::from);
        let name = files::read_or_create(&path.join("name"), new_name)?.trim().to_owned();
        ensure!(
            wanted_name.is_none_or(|wanted| wanted == name),
            "The witness in {} is named {name}, and trust files know it by that. Leave --name out.",
            path.display()
        );
        let key_file = path.join("witness.key");
        let key = SigningKey::from_pkcs8_pem(&files::read_or_create(&key_file, keys::new_key)?);
        let key = key.with_context(|| format!("{} is not an Ed25519 key in PKCS #8 PEM", key_file.display()))?;
        Ok(Self { path: path.into(), name, key, _lock: lock })
    }

    /// A file that cannot be read is an error. Taking it for none would let the log begin again.
    pub fn latest(&self, log: &Digest) -> Result<Option<Note>> {
        let path = self.path.join(format!("{log}.checkpoint"));
        if !path.try_exists()? {
            return Ok(None);
        }
        files::read_text(&path)?.parse().map(Some).with_context(|| format!("In {}", path.display()))
    }

    pub fn keep(&self, note: &Note) -> Result<()> {
        files::write_private(
            &self.path.join(format!("{}.checkpoint", id_of(&note.checkpoint.origin))),
            note.to_string(),
        )
    }
}
