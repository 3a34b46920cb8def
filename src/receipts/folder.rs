//! Reads bundles from disk, and audits a folder of them. It needs no server.

use std::{fs, io::Read, path::Path};

use anyhow::{Context, ensure};
use authority::{
    log::MAX_NOTE_BYTES,
    receipt::{Audit, Auditor, Bundle, Code, Failure, MAX_BYTES, MAX_FILES},
};

use super::export::{CHECKPOINT, INDEX};
use crate::model::files;

/// Reads a ZIP, or the folder that one unpacks to. The outer error is for a path that cannot be read.
pub fn load(path: &Path) -> anyhow::Result<Result<Bundle, Failure>> {
    let unreadable = || format!("Cannot read {}", path.display());
    let read = |path: &Path, limit: u64| -> std::io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        fs::File::open(path)?.take(limit + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let too_large = || Ok(Err(Code::TooLarge.because("The bundle is larger than 128 MiB, or has too many files.")));
    let metadata = fs::metadata(path).with_context(unreadable)?;
    if !metadata.is_dir() {
        return if metadata.len() > MAX_BYTES {
            too_large()
        } else {
            Ok(Bundle::from_zip(&read(path, MAX_BYTES).with_context(unreadable)?))
        };
    }

    let (mut bundle, mut room) = (Bundle::default(), MAX_BYTES);
    for (count, entry) in walkdir::WalkDir::new(path).min_depth(1).sort_by_file_name().into_iter().enumerate() {
        let entry = entry.with_context(unreadable)?;
        let name = entry.path().strip_prefix(path)?.to_string_lossy().into_owned();
        if count >= MAX_FILES || entry.metadata()?.len() > room {
            return too_large();
        } else if entry.file_type().is_file() {
            let bytes = read(entry.path(), room).with_context(unreadable)?;
            room = room.saturating_sub(bytes.len() as u64);
            if let Err(failure) = bundle.admit(&name, bytes) {
                return Ok(Err(failure));
            }
        } else if !entry.file_type().is_dir() {
            return Ok(Err(Code::BadArchive.because(format!("{name:?} is not a plain file."))));
        }
    }
    Ok(Ok(bundle))
}

/// `kept` is a bundle from an earlier audit, and `own` a checkpoint that the auditor got from elsewhere.
pub fn audit(folder: &Path, kept: Option<&Path>, own: Option<&Path>, mut auditor: Auditor) -> anyhow::Result<Audit> {
    ensure!(!folder.is_file(), "{} is a file. Unpack it, and name the folder.", folder.display());
    let paths = files::find(folder, &["zip"])?;
    ensure!(
        !paths.is_empty() || !folder.join(INDEX).exists(),
        "{} holds no receipts, so there is nothing to verify. Keep your last receipt for the next audit.",
        folder.display()
    );
    ensure!(!paths.is_empty(), "{} holds no .zip file. Name a folder that audit export wrote.", folder.display());

    if let Some(path) = kept {
        auditor.add_kept(&path.display().to_string(), load(path)?);
    }
    for path in &paths {
        auditor.add(&path.display().to_string(), load(path)?);
    }
    let closing = Some(folder.join(CHECKPOINT)).filter(|path| path.exists());
    let (closing, own) = (closing.as_deref().map(read_checkpoint).transpose()?, own.map(read_checkpoint).transpose()?);
    let mut audit = auditor.finish(closing.as_deref(), own.as_deref());
    if audit.findings.is_empty() {
        audit.findings = lost_from_the_index(folder, &audit);
    }
    Ok(audit)
}

fn read_checkpoint(path: &Path) -> anyhow::Result<String> {
    let size = fs::metadata(path).with_context(|| format!("Cannot read {}", path.display()))?.len();
    ensure!(size <= MAX_NOTE_BYTES as u64, "{} is too large to be a checkpoint.", path.display());
    files::read_text(path)
}

/// The index is not signed, so this catches only a receipt lost by accident from either end.
fn lost_from_the_index(folder: &Path, audit: &Audit) -> Vec<Failure> {
    let Ok(mut index) = csv::Reader::from_path(folder.join(INDEX)) else { return Vec::new() };
    let is_outside = |number: &u32| audit.numbers.is_none_or(|(first, last)| !(first..=last).contains(number));
    let lost = index.records().flatten().filter_map(|row| row.get(0)?.parse().ok()).filter(is_outside);
    lost.map(|number| Code::ReceiptMissing.because(format!("Receipt {number} is in the index, but missing."))).collect()
}
