//! Writing files so that a crash leaves the old one or the new one, and finding the user's.

use std::{
    fs,
    fs::DirBuilder,
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

/// How the name of a file begins until it is whole. Only a crash leaves one behind.
const DRAFT: &str = ".draft-";

pub fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DRAFT))
}

pub fn create_private_folder(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("Cannot create the folder {}. Choose one that you can write to", path.display()))
}

/// Of a disk, in bytes.
#[derive(Clone, Copy)]
pub struct Space {
    pub free: u64,
    pub total: u64,
}

impl Space {
    /// Under a twentieth, but between one and five gigabytes. Postgres' log of writes alone can grow by one.
    pub fn is_nearly_gone(self) -> bool {
        self.free < (self.total / 20).clamp(1 << 30, 5 << 30)
    }
}

#[allow(clippy::useless_conversion, reason = "the counts are narrower on some systems")]
pub fn space(folder: &Path) -> Result<Space> {
    let disk = nix::sys::statvfs::statvfs(folder)?;
    let [free, total] =
        [disk.blocks_available(), disk.blocks()].map(|blocks| u64::from(blocks) * u64::from(disk.fragment_size()));
    Ok(Space { free, total })
}

/// Replaces `path` whole, with a file that only its owner can read.
pub fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let folder = std::path::absolute(path)?.with_file_name("");
        // It is deleted if anything fails.
        let mut draft = tempfile::Builder::new().prefix(DRAFT).tempfile_in(&folder)?;
        draft.write_all(contents.as_ref())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        fs::File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("Cannot write {}", path.display()))
}

/// The text in `path`, which `make` supplies the first time.
pub fn read_or_create(path: &Path, make: impl FnOnce() -> String) -> Result<String> {
    if !path.exists() {
        write_private(path, make())?;
    }
    read_text(path)
}

/// UTF-8 text, without the byte order mark that some editors add.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("Cannot read {}", path.display()))?;
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.with_context(|| format!("{} is not UTF-8 text. Save it as UTF-8.", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// `path` itself if it is a file; otherwise the files under it that have one of `extensions` (with
/// none, all of them), in order. Hidden files and folders are passed over.
pub fn find(path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible) {
        let entry = entry.with_context(|| format!("Cannot read {}", path.display()))?;
        let extension = entry.path().extension().unwrap_or_default();
        let wanted = entry.depth() == 0
            || extensions.is_empty()
            || extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted));
        if wanted && entry.file_type().is_file() {
            found.push(entry.into_path());
        }
    }
    Ok(found)
}
