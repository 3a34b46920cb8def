//! Keeps a copy of each receipt outside the database, and checks that it stays there. Only redacted bundles go to the
//! archive, so that text can still be erased.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Context, ensure};
use authority::{Digest, IncidentId, TenantId, Timestamp, ledger::canonical::Label};

use super::{Edition, bundle, file_name};
use crate::{
    Result,
    integrations::aws::Bucket,
    model::files,
    receipts::Notary,
    settings::Settings,
    store::{
        receipts,
        receipts::archived::{self, Archived, Fault},
    },
};

const DEFAULT_LOCK: Duration = Duration::from_secs(365 * 86_400);
pub const RECHECK_AFTER: Duration = Duration::from_secs(86_400);
const READS_OF_A_COPY: u32 = 3;

/// No write takes this long, so an unfinished file of this age was left by a crash.
const ABANDONED_AFTER: Duration = Duration::from_secs(3_600);

pub fn folder(settings: &Settings) -> PathBuf {
    settings.archive.folder.clone().unwrap_or(settings.data_dir.join("archive"))
}

fn name(tenant: TenantId, number: i32, incident: Option<IncidentId>) -> String {
    format!("{tenant}/{}", file_name(number, incident))
}

/// Safe to repeat: a bundle is reproducible, and what is there already must equal it.
pub async fn store(notary: &Notary, tenant: TenantId, number: i32) -> Result<()> {
    let db = notary.database.connect().await?;
    let receipt = receipts::get(&db, tenant, number).await?;
    let (name, bytes) =
        (name(tenant, number, receipt.incident), bundle(&db, &receipt, Edition::Redacted).await?.to_zip());
    drop(db);
    let location = match &notary.settings.archive.s3 {
        Some(s3) => {
            // A copy that is written again long after its issue is still locked for a while.
            let lock_until = receipt.issued_at + notary.settings.archive.lock_for.unwrap_or(DEFAULT_LOCK);
            let lock_until =
                if lock_until > notary.clock.now() { lock_until } else { notary.clock.now() + RECHECK_AFTER };
            Bucket::new(s3).await?.put_once(&name, &bytes, lock_until).await?
        }
        None => write_once(&folder(&notary.settings).join(name), &bytes)?,
    };
    let digest = Digest::of_bytes(Label::File, &bytes);
    archived::mark(&notary.database.connect().await?, tenant, number, &location, digest).await
}

fn write_once(path: &Path, bytes: &[u8]) -> anyhow::Result<String> {
    if !path.exists() {
        files::create_private_folder(path.parent().context("an archived file has a folder")?)?;
        files::write_private(path, bytes)?;
    }
    ensure!(fs::read(path)? == bytes, "{} exists and holds something else", path.display());
    Ok(path.display().to_string())
}

/// Clears away the drafts that crashes have left in the archive's folder.
pub async fn remove_unfinished(notary: &Notary) -> Result<()> {
    let (archive, cutoff) =
        (folder(&notary.settings), UNIX_EPOCH + (notary.clock.now() - ABANDONED_AFTER).since(Timestamp::default()));
    tokio::task::spawn_blocking(move || remove_drafts(&archive, cutoff)).await.context("clearing the archive")?;
    Ok(())
}

fn remove_drafts(archive: &Path, before: std::time::SystemTime) {
    for entry in walkdir::WalkDir::new(archive).min_depth(2).max_depth(2).into_iter().flatten() {
        if files::is_draft(entry.path())
            && fs::metadata(entry.path()).and_then(|file| file.modified()).is_ok_and(|written| written < before)
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

pub struct Finding<'a> {
    pub copy: &'a Archived,
    /// The digest that it should have.
    pub right: Digest,
    pub fault: Option<Fault>,
}

/// Reads each copy, and compares it with what it should be.
pub async fn inspect<'a>(notary: &Notary, copies: &'a [Archived]) -> Result<Vec<Finding<'a>>> {
    let mut findings = Vec::new();
    for (copy, found) in copies.iter().zip(read_digests(notary, copies).await?) {
        let right = right_digest(notary, copy).await?;
        let fault = found.map_or_else(Some, |found| (found != right).then_some(Fault::Overwritten));
        findings.push(Finding { copy, right, fault });
    }
    Ok(findings)
}

/// That of each copy as it is now, or why it has none.
async fn read_digests(notary: &Notary, copies: &[Archived]) -> Result<Vec<Result<Digest, Fault>>> {
    let bucket = match &notary.settings.archive.s3 {
        Some(s3) if !copies.is_empty() => Some(Bucket::new(s3).await?),
        _ => None,
    };
    let mut digests = Vec::new();
    for name in copies.iter().map(|copy| name(copy.tenant, copy.number, copy.incident)) {
        let bytes = match &bucket {
            Some(bucket) => read_from(bucket, &name).await?,
            None => match tokio::fs::read(folder(&notary.settings).join(&name)).await {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                read => read.map(Some).map_err(Into::into),
            },
        };
        digests.push(match bytes {
            Ok(bytes) => bytes.map(|bytes| Digest::of_bytes(Label::File, &bytes)).ok_or(Fault::Missing),
            Err(error) => {
                tracing::warn!("{name} cannot be read in the archive: {error:#}");
                Err(Fault::Unreadable)
            }
        });
    }
    Ok(digests)
}

/// The outer error is an outage of the whole bucket. That says nothing about this copy, and nor does one broken request.
async fn read_from(bucket: &Bucket, name: &str) -> Result<anyhow::Result<Option<Vec<u8>>>> {
    let mut tries = 0;
    loop {
        let read = bucket.read(name).await;
        tries += 1;
        if read.is_err() {
            bucket.check_versioning().await?;
        }
        if read.is_ok() || tries == READS_OF_A_COPY {
            return Ok(read);
        }
    }
}

async fn right_digest(notary: &Notary, copy: &Archived) -> Result<Digest> {
    if let Some(digest) = copy.digest {
        return Ok(digest);
    }
    let db = notary.database.connect().await?;
    let receipt = receipts::get(&db, copy.tenant, copy.number).await?;
    Ok(Digest::of_bytes(Label::File, &bundle(&db, &receipt, Edition::Redacted).await?.to_zip()))
}
