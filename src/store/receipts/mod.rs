//! Signed receipts. A bundle is not stored: it is rebuilt, byte for byte, from the ledger and this row.

pub mod actions;
pub mod archived;
pub mod log;
pub mod signing_keys;
pub mod witnesses;

use authority::{Digest, IncidentId, PersonId, TenantId, Timestamp};
use postgres_from_row::FromRow;

use crate::{
    Result,
    db::{Db, Topic, Tx},
    model::error::OrNotFound,
};

#[derive(Clone, Debug, FromRow)]
pub struct Receipt {
    pub tenant: TenantId,
    pub number: i32,
    /// With none, it covers a part of the tenant's own chain.
    pub incident: Option<IncidentId>,
    pub first_event: i32,
    /// Its last event.
    pub events: i32,
    /// Of its manifest.
    pub digest: Digest,
    pub jws: String,
    /// The policy table of the release that signed it, or where the tenant's chain stood before it.
    pub preface: Vec<u8>,
    pub issued_at: Timestamp,
}

#[derive(Clone, Debug, FromRow)]
pub struct Listed {
    pub number: i32,
    pub incident: Option<IncidentId>,
    pub first_event: i32,
    pub events: i32,
    pub digest: Digest,
    pub issued_at: Timestamp,
    /// The digest of the tenant's receipt before this one.
    pub previous: Option<Digest>,
    /// The number of this incident's next receipt.
    pub successor: Option<i32>,
    pub archived_at: Option<String>,
    pub archive_fault: Option<archived::Fault>,
    /// These two are empty for a tenant's receipt.
    pub title: String,
    pub service: String,
    /// The object of its last event.
    pub last_object: Vec<u8>,
    /// How many witnesses have cosigned a checkpoint that holds it.
    pub witnesses: i64,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub from: Option<Timestamp>,
    pub before: Option<Timestamp>,
    pub service: Option<String>,
    pub incident: Option<IncidentId>,
    /// Someone who acted, hosted an agent, or was the subject of a change.
    pub person: Option<PersonId>,
    /// The last row of the page before.
    pub below: Option<i64>,
}

impl Filter {
    /// Whether it leaves out some of its period.
    pub fn is_selective(&self) -> bool {
        self.service.is_some() || self.incident.is_some() || self.person.is_some()
    }
}

/// SQL for whether the person `$8`, if there is one, stands in these events of a chain of the tenant `$1`.
fn has_person(chain: &str, first: &str, last: &str) -> String {
    format!(
        "($8::text is null or exists (select from events e where (e.tenant, e.chain) = ($1, {chain})
             and e.seq between {first} and {last} and position(convert_to($8, 'UTF8') in e.event || e.object) > 0))"
    )
}

pub async fn add(tx: &Tx, receipt: &Receipt) -> Result<()> {
    let Receipt { tenant, number, incident, first_event, events, digest, jws, preface, issued_at } = receipt;
    incident.iter().for_each(|incident| tx.touch(Topic::Incident(*incident)));
    let sql = "insert into receipts values ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    tx.execute(sql, &[tenant, number, incident, events, digest, jws, preface, issued_at, first_event]).await.map(drop)
}

pub async fn get(db: &Db, tenant: TenantId, number: i32) -> Result<Receipt> {
    db.first("select * from receipts where tenant = $1 and number = $2", &[&tenant, &number])
        .await?
        .or_not_found("receipt")
}

pub async fn latest(db: &Db, tenant: TenantId) -> Result<Option<Receipt>> {
    db.first("select * from receipts where tenant = $1 order by number desc limit 1", &[&tenant]).await
}

pub async fn latest_of(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Option<Receipt>> {
    db.first(
        "select * from receipts where tenant = $1 and incident = $2 order by events desc limit 1",
        &[&tenant, &incident],
    )
    .await
}

pub async fn latest_of_tenant(db: &Db, tenant: TenantId) -> Result<Option<Receipt>> {
    let sql =
        "select * from receipts where tenant = $1 and incident is null order by incident desc, events desc limit 1";
    db.first(sql, &[&tenant]).await
}

/// The next few after this number.
pub async fn after(db: &Db, tenant: TenantId, number: i32) -> Result<Vec<Receipt>> {
    db.all("select * from receipts where tenant = $1 and number > $2 order by number limit 200", &[&tenant, &number])
        .await
}

/// Newest first.
pub async fn list(db: &Db, tenant: TenantId, filter: &Filter, limit: i64) -> Result<Vec<Listed>> {
    let sql = format!(
        "select r.number, r.incident, r.first_event, r.events, r.digest, r.issued_at,
                coalesce(i.title, '') as title, coalesce(i.service, '') as service,
                a.location as archived_at, a.fault as archive_fault,
                (select digest from receipts p where p.tenant = $1 and p.number = r.number - 1) as previous,
                (select min(number) from receipts s
                 where s.tenant = $1 and s.incident = r.incident and s.events > r.events) as successor,
                coalesce((select object from events e
                          where (e.tenant, e.chain, e.seq) = ($1, coalesce(r.incident, $1), r.events)), '') as last_object,
                (select count(*) from witnesses w where w.tenant = $1 and exists (
                     select from cosignatures where (tenant, witness) = ($1, w.key) and size >= r.number)) as witnesses
         from receipts r left join incidents i on (i.tenant, i.id) = (r.tenant, r.incident)
              left join archived_receipts a on (a.tenant, a.number) = (r.tenant, r.number)
         where r.tenant = $1 and ($2::text is null or i.service = $2) and ($7::text is null or r.incident = $7)
           and issued_at >= coalesce($3, '-infinity'::timestamptz) and issued_at < coalesce($4, 'infinity'::timestamptz)
           and r.number < coalesce($5::bigint, 2147483647) and {}
         order by r.number desc limit $6",
        has_person("coalesce(r.incident, $1)", "r.first_event", "r.events"),
    );
    let Filter { service, from, before, below, incident, person } = filter;
    db.all(&sql, &[&tenant, service, from, before, below, &limit, incident, person]).await
}
