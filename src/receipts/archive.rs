//! Keeps a copy of each receipt outside the database. Only redacted bundles go there, so that text
//! can still be erased.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use authority::TenantId;

use super::{Edition, file_name, zip};
use crate::{App, Result, files, integrations::s3::Bucket, settings::Settings, store::receipts};

const DEFAULT_LOCK: Duration = Duration::from_secs(365 * 86_400);

pub fn folder(settings: &Settings) -> PathBuf {
    settings.archive.folder.clone().unwrap_or(settings.data_dir.join("archive"))
}

/// Safe to repeat: a bundle is reproducible, and what is there already must equal it.
pub async fn store(app: &App, tenant: TenantId, number: i32) -> Result<()> {
    let db = app.database.connect().await?;
    let receipt = receipts::get(&db, tenant, number).await?;
    let (name, bytes) = (format!("{tenant}/{}", file_name(&receipt)), zip(&db, &receipt, Edition::Redacted).await?);
    drop(db);

    let location = match &app.settings.archive.s3 {
        Some(s3) => {
            let lock_until = receipt.issued_at + app.settings.archive.lock_for.unwrap_or(DEFAULT_LOCK);
            Bucket::new(s3).await?.put_once(&name, &bytes, lock_until).await?
        }
        None => write_once(&folder(&app.settings).join(name), &bytes)?,
    };
    receipts::mark_archived(&app.database.connect().await?, tenant, number, &location).await
}

fn write_once(path: &std::path::Path, bytes: &[u8]) -> anyhow::Result<String> {
    if !path.exists() {
        files::create_private_folder(path.parent().context("an archived file has a folder")?)?;
        files::write_private(path, bytes)?;
    }
    ensure!(fs::read(path)? == bytes, "{} exists and holds something else", path.display());
    Ok(path.display().to_string())
}
