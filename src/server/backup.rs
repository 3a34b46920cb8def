//! A data folder with a private Postgres, as one file: a gzipped tar of a dump, the keys and the archive.

use std::{
    ffi::OsString,
    fs,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::{Backend, PRIVATE_DATABASE};
use crate::{
    db::PrivatePostgres,
    model::files,
    receipts::{archive, keys, recheck},
    settings::Settings,
    store::tenant::tenants,
    web::App,
    workflow::tenant::lost_history,
};

const DUMP: &str = "database.dump";
/// Postgres's own files, and this process's claim on the folder.
const LIVE: [&str; 2] = ["lock", "postgres"];
const OWN_DATABASE: &str =
    "This is for the private Postgres. Back up your own database with its tools, and keep the keys beside it.";

/// Works while a server runs. The file holds private keys, so only its owner can read it.
pub async fn write(settings: &Settings, to: &Path) -> Result<()> {
    let data_dir = &settings.data_dir;
    ensure!(settings.database_url.is_none(), OWN_DATABASE);
    ensure!(
        data_dir.join("postgres").exists(),
        "There is no Countersign data in {}. Name its folder with --data-dir.",
        data_dir.display()
    );
    ensure!(!to.exists(), "{} exists, and a backup is never overwritten. Name a new file.", to.display());
    let beside = std::path::absolute(to)?.parent().context("Name a file to write")?.to_owned();
    let draft = || NamedTempFile::new_in(&beside).with_context(|| format!("Cannot write in {}", beside.display()));
    let (dump, packed) = (draft()?, draft()?);
    ensure!(!beside.canonicalize()?.starts_with(data_dir.canonicalize()?), "Keep a backup outside the data folder.");

    // The database goes first: the files that are read afterwards then hold every key and receipt that it names.
    let postgres = PrivatePostgres::start_or_join(data_dir).await?;
    let dumped = postgres.dump(PRIVATE_DATABASE, dump.path()).await;
    postgres.stop().await;
    dumped?;

    let mut tar = tar::Builder::new(GzEncoder::new(packed.as_file(), Compression::default()));
    tar.append_path_with_name(dump.path(), DUMP)?;
    for (name, path) in contents(settings)? {
        pack(&mut tar, name.as_ref(), &path).with_context(|| format!("Cannot read {}", path.display()))?;
    }
    tar.into_inner()?.finish()?.sync_all()?;
    packed.persist_noclobber(to).with_context(|| format!("Cannot write {}", to.display())).map(drop)
}

/// Adds a file, or a folder with all that is in it. A draft is left out: a running server can rename it at any moment.
fn pack(tar: &mut tar::Builder<impl Write>, name: &Path, path: &Path) -> Result<()> {
    for entry in WalkDir::new(path).follow_links(true).into_iter().filter_entry(|entry| !files::is_draft(entry.path()))
    {
        let found = entry?.into_path();
        let inside: PathBuf = name.components().chain(found.strip_prefix(path)?.components()).collect();
        tar.append_path_with_name(&found, inside)?;
    }
    Ok(())
}

/// Each name in the backup, and where it is now. A key or an archive that the settings keep elsewhere goes under
/// its usual name. The data folder's own archive is merged with it, and its own key is kept beside it.
fn contents(settings: &Settings) -> Result<Vec<(OsString, PathBuf)>> {
    let (key, archive) = (keys::key_file(settings), archive::folder(settings));
    let mut contents = Vec::new();
    for entry in fs::read_dir(&settings.data_dir)? {
        match entry.map(|entry| (entry.file_name(), entry.path()))? {
            (name, path) if LIVE.iter().any(|live| name == *live) || path == key || path == archive => {}
            (name, path) if name == "signing.key" => contents.push(("earlier-signing.key".into(), path)),
            inside => contents.push(inside),
        }
    }
    contents.extend(
        [("signing.key".into(), key), ("archive".into(), archive)].into_iter().filter(|(_, path)| path.exists()),
    );
    Ok(contents)
}

/// Fills a new data folder, and rechecks every chain in it. If anything fails, the folder is left empty.
pub async fn restore(settings: &Settings, from: &Path) -> Result<Restored> {
    let data_dir = &settings.data_dir;
    ensure!(settings.database_url.is_none(), OWN_DATABASE);
    let packed = File::open(from).with_context(|| format!("Cannot read {}", from.display()))?;
    ensure!(
        data_dir
            .read_dir()
            .map_or(true, |mut entries| entries.all(|entry| entry.is_ok_and(|e| e.file_name() == "lost+found"))),
        "{} is not empty, and nothing is overwritten. Name a new folder with --data-dir.",
        data_dir.display()
    );
    files::create_private_folder(data_dir)?;
    let staging = tempfile::Builder::new().prefix("restoring").tempdir_in(data_dir)?;
    let (mut tar, dump) = (tar::Archive::new(GzDecoder::new(packed)), staging.path().join(DUMP));
    let damaged = || format!("{} is not a whole Countersign backup", from.display());
    tar.unpack(staging.path()).with_context(damaged)?;
    // The checksum comes last, and is checked only once it has been read.
    std::io::copy(&mut tar.into_inner(), &mut std::io::sink()).with_context(damaged)?;
    ensure!(dump.exists(), damaged());

    let postgres = PrivatePostgres::start(staging.path()).await?;
    let loaded = postgres.load(PRIVATE_DATABASE, &dump).await;
    postgres.stop().await;
    loaded?;
    fs::remove_file(dump)?;

    let backend = Backend::start(Settings { data_dir: staging.path().into(), ..settings.clone() }).await?;
    let report = take_up(&backend.app).await;
    backend.stop().await;
    let report = report?;

    // Postgres goes last, so that a folder that has it has everything.
    let mut names = fs::read_dir(staging.path())?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    names.sort_by_key(|name| name == "postgres");
    names.iter().try_for_each(|name| fs::rename(staging.path().join(name), data_dir.join(name)))?;
    Ok(report)
}

pub struct Restored {
    pub recheck: recheck::Report,
    /// Those that work now, each with its tenant. Any may have been revoked since the backup.
    pub credentials: Vec<String>,
}

async fn take_up(app: &App) -> crate::Result<Restored> {
    let (recheck, tx, mut credentials) =
        (recheck::everything(&app.notary).await?, app.workflow.database.begin().await?, Vec::new());
    lost_history::go_on_after_loss(&app.workflow, &tx).await?;
    for tenant in tenants::all(&tx).await? {
        let theirs = lost_history::credentials(&app.workflow, &tx, tenant.id).await?;
        credentials.extend(theirs.iter().map(|credential| format!("{}: {credential}", tenant.name)));
    }
    tx.commit().await.map(|()| Restored { recheck, credentials })
}
