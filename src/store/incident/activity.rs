//! Reads, refusals and registrations. They are shown, but are never hashed and never authority.

use authority::{IncidentId, TenantId, Timestamp, words};
use postgres_from_row::FromRow;

use crate::{
    Result,
    db::{Database, Db, Party, Topic, Tx},
    model::text,
};

/// How many an incident keeps.
const KEPT: i64 = 200;

words! {
    pub enum Kind {
        Call = "call",
        /// An agent's call was refused.
        Refusal = "refusal",
        /// A person's browser asked for something, and it did not happen.
        Attempt = "attempt",
        /// The same, while its signature may still come.
        Asking = "asking",
        /// A browser said which tools it offers.
        Registration = "registration",
/// A person assigned the incident to another, or withdrew that.
HandOver = "hand_over",
    }
}

#[derive(Clone, Debug, FromRow)]
pub struct Activity {
    pub at: Timestamp,
    pub kind: Kind,
    pub who: String,
    pub what: String,
}

pub async fn add(tx: &Tx, tenant: TenantId, incident: IncidentId, activity: &Activity) -> Result<()> {
    insert(tx, tenant, incident, activity, None).await
}

async fn insert(
    tx: &Tx,
    tenant: TenantId,
    incident: IncidentId,
    activity: &Activity,
    nonce: Option<&str>,
) -> Result<()> {
    let Activity { at, kind, who, what } = activity;
    let sql = "with trimmed as (
                   delete from activity where tenant = $1 and incident = $2 and id <= (
                       select id from activity where tenant = $1 and incident = $2 order by id desc offset $7 limit 1
                   )
               )
               insert into activity (tenant, incident, at, kind, who, what, nonce)
               select tenant, id, $3, $4, $5, $6, $8 from incidents where tenant = $1 and id = $2";
    let what = text::clip(&text::one_line(what), 300);
    tx.touch(Topic::Incident(incident));
    tx.execute(sql, &[&tenant, &incident, at, kind, who, &what, &(KEPT - 1), &nonce]).await.map(drop)
}

/// Records activity on its own. Failing to is no reason to fail the request that it describes.
/// `nonce` is that of the statement which the request was answered with.
pub async fn note(
    database: &Database,
    tenant: TenantId,
    incident: IncidentId,
    activity: &Activity,
    nonce: Option<&str>,
) {
    let record = async {
        let tx = database.begin_on(incident, Party::People).await?;
        insert(&tx, tenant, incident, activity, nonce).await?;
        tx.commit().await
    };
    if let Err(error) = record.await {
        tracing::warn!(%incident, "activity was not recorded: {}", error.in_full());
    }
}

/// A request that was then signed was no attempt.
pub async fn forget_asking(tx: &Tx, tenant: TenantId, incidents: &[IncidentId], nonces: &[&str]) -> Result<()> {
    let sql = "delete from activity where tenant = $1 and incident = any($2) and nonce = any($3)";
    tx.execute(sql, &[&tenant, &incidents, &nonces]).await.map(drop)
}

/// Newest first.
pub async fn recent(db: &Db, tenant: TenantId, incident: IncidentId, now: Timestamp) -> Result<Vec<Activity>> {
    let sql = "select at, who, what, case when s.pending is not null and s.expires_at > $3 then 'asking' else kind end as kind
               from activity a left join statements s using (nonce)
               where a.tenant = $1 and incident = $2 order by id desc limit 60";
    db.all(sql, &[&tenant, &incident, &now]).await
}
