//! The postmortem of each incident, as people have edited it.

use authority::{IncidentId, TenantId, Timestamp};
use postgres_from_row::FromRow;

use crate::{
    Result,
    db::{Db, Tx},
};

#[derive(Clone, Debug, FromRow)]
pub struct Postmortem {
    /// From 1.
    pub revision: i32,
    pub text: String,
    /// The opening of the page from which it was saved.
    pub editor: String,
    pub edited_by: String,
    pub edited_at: Timestamp,
}

pub async fn get(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Option<Postmortem>> {
    db.first("select * from postmortems where (tenant, incident) = ($1, $2)", &[&tenant, &incident]).await
}

/// The caller has locked the incident.
pub async fn put(tx: &Tx, tenant: TenantId, incident: IncidentId, postmortem: &Postmortem) -> Result<()> {
    let Postmortem { revision, text, editor, edited_by, edited_at } = postmortem;
    // Retention counts from an incident's last change, and this is one.
    let sql = "with changed as (update incidents set changed_at = greatest(changed_at, $7), erased = false where (tenant, id) = ($1, $2))
               insert into postmortems values ($1, $2, $3, $4, $5, $6, $7) on conflict (tenant, incident)
               do update set revision = $3, text = $4, editor = $5, edited_by = $6, edited_at = $7";
    tx.execute(sql, &[&tenant, &incident, revision, text, editor, edited_by, edited_at]).await.map(drop)
}
