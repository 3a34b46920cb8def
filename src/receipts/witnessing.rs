//! Shows a tenant's log to a witness, and says how things stand with each.

use authority::{TenantId, Timestamp};

use super::{Notary, log};
use crate::{
    Result,
    db::Db,
    integrations::{witness, witness::Answer},
    settings::{Settings, Witness},
    store::{
        receipts::{log as stored, witnesses, witnesses::Standing},
        tenant::tenants,
    },
};

/// Each try follows the size that the last one was told, which another server may have moved on since.
const MOST_TRIES: usize = 4;

pub enum Shown {
    Cosigned,
    /// The log has no receipt yet.
    Nothing,
    /// Why it did not cosign.
    Failed(anyhow::Error),
    /// How its view differs.
    Fork(String),
}

/// Asks for a cosignature on the latest checkpoint, and keeps it. The error is for this server's own trouble.
pub async fn show(notary: &Notary, http: &reqwest::Client, tenant: TenantId, witness: &Witness) -> Result<Shown> {
    let known = witnesses::get(&notary.database.connect().await?, tenant, &witness.key).await?;
    let mut old = known.size.unwrap_or(0) as u64;
    for _ in 0..MOST_TRIES {
        let db = notary.database.connect().await?;
        let Some(latest) = stored::latest(&db, tenant).await? else { return Ok(Shown::Nothing) };
        // The checkpoint is read after the witness gave its size, so no other server can have got ahead of it.
        let size = latest.note.checkpoint.size;
        if old > size {
            return Ok(Shown::Fork(format!("it has seen {old} receipts, and the log has only {size}")));
        }
        let addition = log::addition(&db, tenant, old, latest.note.clone()).await?;
        drop(db);
        match witness::add_checkpoint(http, witness, &addition).await {
            Ok(Answer::HasSeen(theirs)) => old = theirs,
            Ok(Answer::Inconsistent) => {
                return Ok(Shown::Fork(format!("the {old} receipts that it has seen are not the log's first {old}")));
            }
            Ok(Answer::Cosigned(cosignature)) => {
                let (db, now) = (notary.database.connect().await?, notary.clock.now());
                witnesses::note_cosigned(&db, (tenant, &witness.key), &latest, &cosignature, now).await?;
                return Ok(Shown::Cosigned);
            }
            Err(error) => return Ok(Shown::Failed(error)),
        }
    }
    Ok(Shown::Failed(anyhow::anyhow!("it keeps answering with another size")))
}

/// A tenant's log, with each witness that the settings name for it.
pub struct Status {
    pub name: String,
    pub size: u64,
    pub restarts: Vec<Timestamp>,
    pub witnesses: Vec<Watching>,
}

pub struct Watching {
    pub name: String,
    pub standing: Standing,
    /// How many receipts it has not cosigned.
    pub behind: u64,
}

impl Status {
    pub async fn of(settings: &Settings, db: &Db, tenant: TenantId) -> Result<Self> {
        let (size, tenant_name, mut witnesses) =
            (log::size(db, tenant).await?, tenants::name(db, tenant).await?, vec![]);
        for (name, witness) in settings.witnesses_of(&tenant_name) {
            let standing = witnesses::get(db, tenant, &witness.key).await?;
            let behind = size.saturating_sub(standing.size.unwrap_or(0) as u64);
            witnesses.push(Watching { name: name.clone(), standing, behind });
        }
        Ok(Self { name: log::name(db, tenant).await?, size, restarts: stored::restarts(db, tenant).await?, witnesses })
    }

    pub fn is_forked(&self) -> bool {
        self.witnesses.iter().any(|witness| witness.standing.sees_a_fork)
    }
}
