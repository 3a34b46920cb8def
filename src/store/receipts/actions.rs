//! Which events record an action. What each one was is read from the ledger.

use authority::{IncidentId, TenantId, Timestamp};
use postgres_from_row::FromRow;

use super::Filter;
use crate::{
    Result,
    db::{Db, Tx},
};

#[derive(Clone, Debug, FromRow)]
pub struct Indexed {
    pub id: i64,
    pub incident: IncidentId,
    pub seq: i32,
    pub service: String,
    pub title: String,
    /// The incident's last receipt of the period that covers it, or else the first one afterwards.
    pub receipt: Option<i32>,
}

pub async fn add(tx: &Tx, tenant: TenantId, incident: IncidentId, seq: u32, at: Timestamp) -> Result<()> {
    let sql = "insert into actions (tenant, incident, seq, at) values ($1, $2, $3, $4)";
    tx.execute(sql, &[&tenant, &incident, &seq.cast_signed(), &at]).await.map(drop)
}

/// The latest recorded first. `filter.below` is an id.
pub async fn list(db: &Db, tenant: TenantId, filter: &Filter, limit: i64) -> Result<Vec<Indexed>> {
    let sql = format!(
        "select a.id, a.incident, a.seq, i.service, i.title,
                (select coalesce(max(number) filter (where issued_at < coalesce($4, 'infinity'::timestamptz)), min(number))
                 from receipts r where (r.tenant, r.incident) = (a.tenant, a.incident) and r.events >= a.seq) as receipt
         from actions a join incidents i on (i.tenant, i.id) = (a.tenant, a.incident)
         where a.tenant = $1 and ($2::text is null or i.service = $2) and ($7::text is null or a.incident = $7)
           and a.at >= coalesce($3, '-infinity'::timestamptz) and a.at < coalesce($4, 'infinity'::timestamptz)
           and a.id < coalesce($5, 9223372036854775807) and {}
         order by a.id desc limit $6",
        super::has_person("a.incident", "1", "2147483647"),
    );
    let Filter { service, from, before, below, incident, person } = filter;
    db.all(&sql, &[&tenant, service, from, before, below, &limit, incident, person]).await
}

/// The incidents whose approved manual steps nobody has attested yet.
pub async fn unattested(db: &Db, tenant: TenantId) -> Result<Vec<IncidentId>> {
    let sql = "select id from incidents where tenant = $1 and state not in ('REVIEWED', 'CLOSED')
               and state = 'APPROVED_AWAITING_EXECUTION' order by position";
    db.column(sql, &[&tenant]).await
}

/// The incidents that were open when the database lost commits, and that had opened before `before`.
pub async fn with_lost_history(
    db: &Db,
    tenant: TenantId,
    Filter { from, before, .. }: &Filter,
) -> Result<Vec<IncidentId>> {
    let sql = "select id from incidents where tenant = $1 and lost_history
               and opened_at < coalesce($3, 'infinity'::timestamptz)
               and coalesce(settled_at, 'infinity') >= coalesce($2, '-infinity'::timestamptz) order by position";
    db.column(sql, &[&tenant, from, before]).await
}
