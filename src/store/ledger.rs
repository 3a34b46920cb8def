//! The hash chains, and the text behind their commitments.

use authority::{
    Disclosure, Entry, Event, Head, Incident, IncidentId, Kind, MemoryId, Role, TenantId, tenant::roster::Roster,
};
use postgres_from_row::FromRow;
use serde::de::DeserializeOwned;
use tokio_postgres::types::Json;

use crate::{
    Result,
    db::{Db, Topic, Tx},
    model::error::OrNotFound,
};

#[derive(FromRow)]
struct Row {
    event: Vec<u8>,
    object: Vec<u8>,
    texts: Option<Json<Vec<Disclosure>>>,
}

impl Row {
    fn into_stored(self) -> Stored {
        let disclosures = self.texts.map(|texts| texts.0).unwrap_or_default();
        Stored { entry: Entry { event: self.event, object: self.object }, disclosures }
    }
}

/// An event as it was stored.
pub struct Stored {
    pub entry: Entry,
    /// Empty once retention has erased them.
    pub disclosures: Vec<Disclosure>,
}

impl Stored {
    pub fn parse<Object: DeserializeOwned>(&self) -> Result<(Event, Object)> {
        Ok((serde_json::from_slice(&self.entry.event)?, serde_json::from_slice(&self.entry.object)?))
    }
}

/// Stores an event, and `after`, the incident as it leaves it. With no incident, it goes on the tenant's own chain.
pub async fn append(
    tx: &Tx,
    after: Option<&Incident>,
    event: &Event,
    entry: &Entry,
    texts: &[&Disclosure],
) -> Result<()> {
    let sql = "with advanced as (
            update incidents set aggregate = $7, state = $8, changed_at = $9, erased = false,
                settled_at = case when $11 then coalesce(settled_at, $9) end,
                left_alerts = $11 and case when settled_at is not null then left_alerts else exists (
                    select from alerts where tenant = $1 and incident = $2 and resolved_at is null) end,
                acknowledged_at = coalesce(acknowledged_at, case when $10 and (settled_at is null or not $11) then $9 end),
                recovered_at = case when $11 then coalesce(recovered_at, case when $12 then $9 end) end,
                proposed_at = coalesce(proposed_at, case when $8 = 'AWAITING_OPERATOR_APPROVAL' then $9 end),
                decided_at = coalesce(decided_at, case when state = 'AWAITING_OPERATOR_APPROVAL' and $8 <> state
                                                        and ($10 or $8 <> 'INVESTIGATING') then $9 end),
                ended_at = case when $8 in ('REVIEWED', 'CLOSED') then coalesce(ended_at, $9) end
            where tenant = $1 and id = $2
        ),
        appended as (insert into events (tenant, incident, seq, event, object) values ($1, $2, $3, $4, $5))
        insert into disclosures select $1, coalesce($2, $1), $3, $6 where $6::jsonb <> '[]'";
    let (Event { tenant, at, .. }, seq) = (event, event.seq.cast_signed());
    let (incident, state) = after.map(|after| (after.id, after.state)).unzip();
    if let Some(incident) = incident {
        tx.touch(Topic::Incident(incident));
    }
    let is_operators = event.actor.role == Role::Operator;
    let is_settled = after.is_some_and(|after| after.settled);
    let has_recovered =
        after.and_then(|after| after.attempt.as_ref()?.measured).is_some_and(|it| it.ends_the_incident());
    tx.execute(
        sql,
        &[
            tenant,
            &incident,
            &seq,
            &entry.event,
            &entry.object,
            &Json(texts),
            &after,
            &state,
            at,
            &is_operators,
            &is_settled,
            &has_recovered,
        ],
    )
    .await
    .map(drop)
}

pub async fn between(
    db: &Db,
    tenant: TenantId,
    chain: Option<IncidentId>,
    first: i32,
    last: i32,
) -> Result<Vec<Stored>> {
    let sql = "select event, object, texts from events left join disclosures using (tenant, chain, seq)
               where tenant = $1 and chain = coalesce($2, $1) and seq between $3 and $4 order by seq";
    Ok(db.all(sql, &[&tenant, &chain, &first, &last]).await?.into_iter().map(Row::into_stored).collect())
}

/// The events from an incident's latest proposal or attested fix on, without claims, triage and notes. It reads the
/// chain from its end, so what came before costs nothing.
pub async fn since_last_attempt(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Vec<Stored>> {
    let any_of = |kinds: &[Kind]| {
        let holds = |kind: &Kind| format!(r#"position('"type":"{kind}"'::bytea in event) > 0"#);
        Vec::from_iter(kinds.iter().map(holds)).join(" or ")
    };
    let sql = format!(
        "select event, object, texts from events left join disclosures using (tenant, chain, seq)
         where tenant = $1 and chain = $2 and not ({})
           and seq >= (select seq from events where tenant = $1 and chain = $2 and ({}) order by seq desc limit 1)
         order by seq",
        any_of(&[Kind::Hypothesise, Kind::Dismiss, Kind::Triage, Kind::Note, Kind::Claim]),
        any_of(&[Kind::Propose, Kind::AttestFix])
    );
    Ok(db.all(&sql, &[&tenant, &incident]).await?.into_iter().map(Row::into_stored).collect())
}

/// The events on the tenant's own chain that name this memory.
pub async fn mentioning(db: &Db, tenant: TenantId, memory: MemoryId) -> Result<Vec<Stored>> {
    let sql = "select event, object, texts from events left join disclosures using (tenant, chain, seq)
               where tenant = $1 and chain = $1 and position($2 in object) > 0 order by seq";
    let member = format!(r#""memory":"{memory}""#);
    Ok(db.all(sql, &[&tenant, &member.as_bytes()]).await?.into_iter().map(Row::into_stored).collect())
}

/// The first `length` events of an incident's chain, or of the tenant's.
pub async fn prefix(db: &Db, tenant: TenantId, chain: Option<IncidentId>, length: u32) -> Result<Vec<Stored>> {
    between(db, tenant, chain, 1, length.try_into().unwrap_or(i32::MAX)).await
}

pub async fn get(db: &Db, tenant: TenantId, chain: Option<IncidentId>, seq: i32) -> Result<Stored> {
    between(db, tenant, chain, seq, seq).await?.pop().or_not_found("event")
}

/// The end of the tenant's own chain.
pub async fn recent(db: &Db, tenant: TenantId, count: i32) -> Result<Vec<Stored>> {
    let last =
        db.value::<Option<i32>>("select max(seq) from events where tenant = $1 and chain = $1", &[&tenant]).await?;
    let last = last.flatten().unwrap_or(0);
    between(db, tenant, None, last - count + 1, last).await
}

/// The end of the tenant's own chain, as it is stored at one moment.
#[derive(FromRow)]
pub struct End {
    pub head: Head,
    pub roster: Option<Roster>,
    /// The number of its last stored event.
    pub last: i32,
}

pub async fn tenants_chain(db: &Db, tenant: TenantId) -> Result<End> {
    let sql = "select head, roster, (select coalesce(max(seq), 0) from events where tenant = $1 and chain = $1) as last
               from tenants where id = $1";
    db.first(sql, &[&tenant]).await?.or_not_found("tenant")
}

/// An incident as it is stored, unread, so that damage to it is a finding and not an error.
#[derive(FromRow)]
pub struct Chain {
    pub id: IncidentId,
    pub aggregate: serde_json::Value,
    pub state: String,
    pub events: i32,
}

/// The next few, in order of id.
pub async fn chains_after(db: &Db, tenant: TenantId, after: Option<IncidentId>) -> Result<Vec<Chain>> {
    let sql = "select id, aggregate, state,
                      (select coalesce(max(seq), 0) from events where tenant = $1 and chain = id) as events
               from incidents where tenant = $1 and id > coalesce($2, '') order by id limit 200";
    db.all(sql, &[&tenant, &after]).await
}
