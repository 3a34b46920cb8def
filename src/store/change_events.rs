//! Deployments and other changes that were reported to the intake.

use authority::{TenantId, Timestamp};
use postgres_from_row::FromRow;

use super::Db;
use crate::Result;

#[derive(Clone, Debug, FromRow)]
pub struct ChangeEvent {
    pub service: String,
    pub summary: String,
    pub link: Option<String>,
    pub at: Timestamp,
}

pub async fn add(db: &Db, tenant: TenantId, change: &ChangeEvent) -> Result<()> {
    let ChangeEvent { service, summary, link, at } = change;
    let sql = "insert into change_events (tenant, service, summary, link, at) values ($1, $2, $3, $4, $5)";
    db.execute(sql, &[&tenant, service, summary, link, at]).await.map(drop)
}

/// Changes to these services from a day before `onset` to a day after `opened_at`, nearest to the onset first.
pub async fn near(
    db: &Db,
    tenant: TenantId,
    services: &[&str],
    onset: Timestamp,
    opened_at: Timestamp,
) -> Result<Vec<ChangeEvent>> {
    let sql = "select * from change_events where tenant = $1 and service = any($2)
                 and at between $3::timestamptz - interval '1 day' and $4::timestamptz + interval '1 day'
               order by abs(extract(epoch from at - $3)) limit 10";
    db.all(sql, &[&tenant, &services, &onset, &opened_at]).await
}
