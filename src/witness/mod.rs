//! `countersign witness`: cosigns a log's checkpoints for as long as that log only grows. It speaks c2sp.org/tlog-witness,
//! and keeps all that it knows in one folder.

mod folder;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, ensure};
use authority::{
    log::{Addition, Key, KeyKind, MAX_NOTE_BYTES, Note, NoteSignature, tree},
    receipt::Trust,
};
use axum::{
    Router,
    extract::{self, DefaultBodyLimit, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use ed25519_dalek::Signer;

use self::folder::Folder;
use crate::model::{clock::Clock, files};

/// The logs that a witness follows.
pub struct Logs {
    /// Read at each request, so that a new key or a restarted log needs no restart here.
    pub trust_files: Vec<PathBuf>,
    /// Each is named as its log is.
    pub keys: Vec<Key>,
}

impl Logs {
    pub fn all(&self) -> Result<Vec<Key>> {
        let mut keys = self.keys.clone();
        for path in &self.trust_files {
            keys.extend(keys_in(path)?);
        }
        Ok(keys)
    }

    /// A file that cannot be read is an error only for a log that nothing else names.
    fn keys_of(&self, log: &str) -> Result<Vec<Key>> {
        let (mut keys, mut fault) = (self.keys.clone(), None);
        for path in &self.trust_files {
            match keys_in(path) {
                Ok(more) => keys.extend(more),
                Err(error) => fault = Some(error),
            }
        }
        keys.retain(|key| key.name == log);
        fault.filter(|_| keys.is_empty()).map_or(Ok(keys), Err)
    }
}

fn keys_in(path: &Path) -> Result<Vec<Key>> {
    let trust = Trust::parse(&files::read_text(path)?).with_context(|| format!("In {}", path.display()))?;
    let names = trust.log.map(|log| log.names).unwrap_or_default();
    ensure!(!names.is_empty(), "{} names no log. Make it with: countersign keys export", path.display());
    // Whoever holds a leaked key could otherwise lead the witness onto a fork.
    let sound = trust.keys.iter().filter(|key| !key.revoked);
    Ok(sound.flat_map(|key| names.iter().map(|name| Key::new(name, KeyKind::Log, &*key.x))).collect())
}

pub struct Witness {
    pub key: Key,
    logs: Logs,
    clock: Clock,
    /// Held from reading a log's last checkpoint until the next one is on disk.
    folder: Mutex<Folder>,
}

enum Refusal {
    Malformed(String),
    UnknownLog,
    BadSignature,
    HasSeen(u64),
    Inconsistent,
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

impl Witness {
    /// A new folder gets a new key, under `name` if one is given.
    pub fn open(path: &Path, name: Option<&str>, logs: Logs, clock: Clock) -> Result<Self> {
        logs.all()?;
        let folder = Folder::open(path, name)?;
        let key = Key::new(&folder.name, KeyKind::Witness, folder.key.verifying_key());
        Ok(Self { key, logs, clock, folder: Mutex::new(folder) })
    }

    pub fn into_router(self) -> Router {
        Router::new()
            .route("/add-checkpoint", post(add_checkpoint))
            .route("/{log}/checkpoint", get(latest))
            .layer(DefaultBodyLimit::max(MAX_NOTE_BYTES))
            .with_state(Arc::new(self))
    }

    fn cosign(&self, request: &str) -> Result<NoteSignature, Refusal> {
        let Addition { old, consistency, mut note } =
            request.parse().map_err(|it| Refusal::Malformed(format!("{it}")))?;
        let next = note.checkpoint.clone();
        let keys = self.logs.keys_of(&next.origin)?;
        if keys.is_empty() {
            return Err(Refusal::UnknownLog);
        }
        if !note.is_signed_by(&keys).unwrap_or(false) {
            return Err(Refusal::BadSignature);
        }
        if old > next.size {
            return Err(Refusal::Malformed("the old size is above the checkpoint's".into()));
        }
        note.signatures.retain(|signature| keys.iter().any(|key| key.is_named_by(signature)));

        let folder = self.folder.lock().expect("never poisoned");
        let seen = folder.latest(&folder::id_of(&next.origin))?.map(|note| note.checkpoint);
        let (size, root) = seen.map_or((0, tree::Frontier::default().root()), |seen| (seen.size, seen.root));
        if old != size {
            return Err(Refusal::HasSeen(size));
        }
        if !tree::extends((size, root), (next.size, next.root), &consistency) {
            tracing::warn!("this signed checkpoint does not follow from what was seen at size {size}:\n{note}");
            return Err(Refusal::Inconsistent);
        }
        let seconds = self.clock.now().seconds().cast_unsigned();
        let value = folder.key.sign(note.cosigned_text(seconds).as_bytes());
        let cosignature = self.key.cosignature(seconds, &value.to_bytes());
        note.signatures.push(cosignature.clone());
        // On disk first: after a crash, the witness must know of everything that it has cosigned.
        folder.keep(&note)?;
        Ok(cosignature)
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Refusal> + Send + 'static) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)?
}

async fn add_checkpoint(State(witness): State<Arc<Witness>>, request: String) -> Result<String, Refusal> {
    blocking(move || witness.cosign(&request)).await.map(|cosignature| format!("{cosignature}\n"))
}

async fn latest(
    State(witness): State<Arc<Witness>>,
    extract::Path(log): extract::Path<String>,
) -> Result<String, Refusal> {
    let id = log.parse().map_err(|_| Refusal::UnknownLog)?;
    let note: Option<Note> = blocking(move || Ok(witness.folder.lock().expect("never poisoned").latest(&id)?)).await?;
    note.map(|note| note.to_string()).ok_or(Refusal::UnknownLog)
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, message) = match self {
            Self::HasSeen(size) => {
                return (StatusCode::CONFLICT, [(CONTENT_TYPE, "text/x.tlog.size")], format!("{size}\n"))
                    .into_response();
            }
            Self::Malformed(fault) => (StatusCode::BAD_REQUEST, fault),
            Self::UnknownLog => (StatusCode::NOT_FOUND, "this witness does not know that log".into()),
            Self::BadSignature => (StatusCode::FORBIDDEN, "no key of that log signed the checkpoint".into()),
            Self::Inconsistent => (StatusCode::UNPROCESSABLE_ENTITY, "it does not extend the log that was seen".into()),
            Self::Failed(error) => {
                tracing::error!("{error:#}");
                (StatusCode::INTERNAL_SERVER_ERROR, "the witness's own log has the cause".into())
            }
        };
        (status, message + "\n").into_response()
    }
}

/// The address under which a witness serves the latest checkpoint of a log.
pub fn checkpoint_path(log: &str) -> String {
    format!("/{}/checkpoint", folder::id_of(log))
}
