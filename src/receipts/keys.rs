//! The key that signs receipts, and the trust file that lists every key that has.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use authority::{
    Bytes, TenantId, Timestamp,
    receipt::{PinnedPasskey, Trust, TrustedKey},
};
use ed25519_dalek::{
    Signer as _, SigningKey,
    pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes, spki::der::pem::LineEnding},
};

use crate::{
    Code, Result,
    integrations::aws::KmsKey,
    model::{error::OrNotFound, files, random},
    receipts::{Notary, log},
    settings::Settings,
    store::{
        jobs,
        receipts::signing_keys,
        tenant::{passkeys, people, tenants},
    },
};

/// Allows for servers whose clocks differ, and for a signature that is under way during a rotation.
const LEEWAY: Duration = Duration::from_secs(60);

pub enum Signer {
    File(Box<SigningKey>),
    Kms(KmsKey),
}

impl Signer {
    /// Read anew for each receipt, so that a rotation needs no restart. Where KMS is configured,
    /// no file is read.
    pub async fn configured(settings: &Settings) -> anyhow::Result<Self> {
        if let Some(kms) = &settings.signing.kms {
            return Ok(Self::Kms(KmsKey::new(kms).await?));
        }
        let path = key_file(settings);
        let pem = files::read_text(&path)?;
        Self::from_pem(&pem).with_context(|| format!("{} is not an Ed25519 key in PKCS #8 PEM", path.display()))
    }

    fn from_pem(pem: &str) -> anyhow::Result<Self> {
        Ok(Self::File(Box::new(SigningKey::from_pkcs8_pem(pem)?)))
    }

    pub async fn public_key(&self) -> anyhow::Result<Bytes> {
        Ok(Bytes::of(match self {
            Self::File(key) => key.verifying_key(),
            Self::Kms(key) => key.public_key().await?,
        }))
    }

    pub async fn sign(&self, message: &[u8]) -> anyhow::Result<Vec<u8>> {
        match self {
            Self::File(key) => Ok(key.sign(message).to_vec()),
            Self::Kms(key) => key.sign(message).await,
        }
    }
}

/// The key that may sign now.
pub(super) struct Registered {
    pub signer: Signer,
    pub public: TrustedKey,
}

impl Registered {
    pub async fn current(notary: &Notary) -> Result<Self> {
        let signer = Signer::configured(&notary.settings).await?;
        Ok(Self { public: register(notary, &signer).await?, signer })
    }
}

pub fn key_file(settings: &Settings) -> PathBuf {
    settings.signing.key_file.clone().unwrap_or(settings.data_dir.join("signing.key"))
}

pub fn trust_file(settings: &Settings) -> PathBuf {
    settings.data_dir.join("trust.json")
}

/// Without its public half, as OpenSSL writes and reads one.
pub(crate) fn new_key() -> String {
    let pair = KeypairBytes { secret_key: random::bytes(), public_key: None };
    pair.to_pkcs8_pem(LineEnding::LF).expect("32 bytes can be encoded").to_string()
}

/// Makes the data folder's key if no key has ever signed here. One that is missing after that has been lost, and a new
/// one would sign receipts that no auditor's trust file accepts.
pub async fn provide(notary: &Notary) -> anyhow::Result<()> {
    let (signing, path) = (&notary.settings.signing, key_file(&notary.settings));
    // Read first: a server that starts beside this one writes the file before it puts the key on record.
    let has_signed = !list(notary).await?.is_empty();
    if signing.kms.is_some() || path.exists() {
        return Ok(());
    }
    anyhow::ensure!(
        !has_signed,
        "{} is missing, and it has signed this site's receipts. Put it back from a backup. If it is lost, run \
         countersign keys rotate, and give auditors a new trust file.",
        path.display()
    );
    anyhow::ensure!(
        signing.key_file.is_none(),
        "{} is missing. Make it with: countersign keys generate FILE",
        path.display()
    );
    files::write_private(&path, new_key())
}

/// Writes a new key file, and gives the key's id.
pub async fn generate(path: &Path) -> anyhow::Result<String> {
    anyhow::ensure!(
        !path.exists(),
        "{} exists, and a key is never overwritten. To replace the server's, run: countersign keys rotate",
        path.display()
    );
    let pem = new_key();
    files::write_private(path, &pem)?;
    Ok(TrustedKey::new(&*Signer::from_pem(&pem)?.public_key().await?).thumbprint())
}

/// Puts the signer's key on record if it is new, and refuses one that is retired or revoked.
pub async fn register(notary: &Notary, signer: &Signer) -> Result<TrustedKey> {
    let (public, now) = (signer.public_key().await?, notary.clock.now());
    let on_record = async || list(notary).await.map(|keys| keys.into_iter().find(|key| key.x == public));
    let key = match on_record().await? {
        Some(key) => key,
        None => {
            signing_keys::register(&notary.database.connect().await?, &public, now - LEEWAY).await?;
            write_trust_file(notary).await?;
            on_record().await?.or_not_found("key")?
        }
    };
    Code::Conflict
        .unless(key.is_valid_at(now), "The signing key is retired or revoked. Run: countersign keys rotate")?;
    Ok(key)
}

pub async fn list(notary: &Notary) -> Result<Vec<TrustedKey>> {
    signing_keys::all(&notary.database.connect().await?).await
}

/// Replaces the key file, or takes up the KMS key that is now configured, and retires every other key.
pub async fn rotate(notary: &Notary) -> Result<TrustedKey> {
    if notary.settings.signing.kms.is_none() {
        // Written aside first, so that a file that cannot be replaced leaves no stray key on record. Then on
        // record before it is in place, so that no receipt is signed by a key that nobody knows.
        let (pem, path) = (new_key(), key_file(&notary.settings));
        let next = path.with_added_extension("next");
        files::write_private(&next, &pem)?;
        register(notary, &Signer::from_pem(&pem)?).await?;
        std::fs::rename(next, &path).with_context(|| format!("Cannot replace {}", path.display()))?;
    }
    let current = register(notary, &Signer::configured(&notary.settings).await?).await?;
    for old in list(notary).await?.iter().filter(|key| key.x != current.x) {
        signing_keys::retire(&notary.database.connect().await?, &old.x, notary.clock.now() + LEEWAY).await?;
    }
    // Witnesses are shown the latest checkpoint again and again, so that needs the new key's signature.
    let tx = notary.database.begin().await?;
    for tenant in tenants::all(&tx).await? {
        jobs::enqueue(&tx, tenant.id, &jobs::ExtendLog {}, notary.clock.now()).await?;
    }
    tx.commit().await?;
    write_trust_file(notary).await?;
    Ok(current)
}

/// For a key that may have leaked. Against a trust file made afterwards, only what was witnessed before `leaked_at`
/// verifies.
pub async fn revoke(notary: &Notary, id: &str, leaked_at: Option<Timestamp>) -> Result<()> {
    let key = list(notary).await?.into_iter().find(|key| key.thumbprint() == id).or_not_found("key")?;
    if leaked_at.is_some_and(|time| time > notary.clock.now()) {
        return Err(
            Code::Invalid.because("A key cannot have leaked in the future. Give the earliest time that it may have.")
        );
    }
    signing_keys::revoke(&notary.database.connect().await?, &key.x, leaked_at).await?;
    write_trust_file(notary).await
}

/// With a tenant, its log is named, and its people's passkeys and this site's origin are pinned. Revoked passkeys are
/// among them, since what they signed before still stands.
pub async fn trust(notary: &Notary, pinning: Option<TenantId>) -> Result<Trust> {
    let mut trust = Trust { keys: list(notary).await?, ..Trust::default() };
    if let Some(tenant) = pinning {
        let db = notary.database.connect().await?;
        trust.log =
            Some(notary.settings.trusted_log(&tenants::name(&db, tenant).await?, log::names(&db, tenant).await?));
        let used = passkeys::all(&db, tenant).await?.into_iter().filter(|passkey| passkey.was_active);
        trust.passkeys = used
            .map(|passkey| PinnedPasskey { person: passkey.person, key: passkey.key, paired: passkey.is_paired })
            .collect();
        trust.origins = notary.settings.public_url.iter().map(|_| notary.settings.origin()).collect();
    }
    Ok(trust)
}

/// For whatever acts on approvals. It leaves out revoked passkeys, and everyone who is no operator now.
pub async fn trust_in_approvers(notary: &Notary, tenant: TenantId) -> Result<Trust> {
    let mut trust = trust(notary, Some(tenant)).await?;
    let db = notary.database.connect().await?;
    let (everyone, passkeys) = (people::all(&db, tenant).await?, passkeys::all(&db, tenant).await?);
    trust.passkeys.retain(|pinned| {
        everyone.iter().any(|person| person.id == pinned.person && person.holds(authority::Role::Operator))
            && passkeys.iter().any(|passkey| passkey.key == pinned.key && passkey.is_active())
    });
    Ok(trust)
}

pub async fn write_trust_file(notary: &Notary) -> Result<()> {
    Ok(files::write_private(&trust_file(&notary.settings), trust(notary, None).await?.to_json())?)
}
