//! Follow-ups. Whoever changes one has locked its incident.

use authority::{IncidentId, PersonId, TenantId, Timestamp};
use jiff::civil::Date;

use crate::{
    Result,
    db::{Db, Tx},
    model::{
        error::OrNotFound,
        follow_up::{FollowUp, Progress},
    },
    settings::Hours,
    store::query::Query,
};

#[derive(Default)]
pub struct Filter<'a> {
    pub id: Option<i64>,
    pub state: Option<Progress>,
    pub owner: Option<PersonId>,
    pub incident: Option<IncidentId>,
    /// They are of other incidents with one of this one's alerts, in any scope.
    pub of_the_same_fault_as: Option<IncidentId>,
    pub service: Option<&'a str>,
    pub text: Option<&'a str>,
    pub due_by: Option<Date>,
}

/// What a person says of one.
pub struct Terms<'a> {
    pub text: &'a str,
    pub owner: PersonId,
    pub due: Date,
    pub state: Progress,
}

/// An alert's name is erased with its incident's text, and the digest of its key is not.
const SAME_FAULT: &str = "f.incident <> $? and exists (
    select from signatures theirs join signatures ours on (ours.tenant, ours.incident) = ($1, $?)
    where (theirs.tenant, theirs.incident) = ($1, f.incident)
      and (theirs.key = ours.key or (theirs.service, theirs.alert) = (ours.service, ours.alert)))";

/// Open ones first, by their dates.
pub async fn list(db: &Db, tenant: TenantId, filter: &Filter<'_>, skip: usize, limit: usize) -> Result<Vec<FollowUp>> {
    let mut query = Query::default();
    query.require_with("f.tenant = $?", Some(tenant));
    query.require_with("f.id = $?", filter.id);
    if let Some(state) = filter.state {
        query.require(&format!("f.state = '{state}'"));
    }
    query.require_with("owner = $?", filter.owner);
    query.require_with("f.incident = $?", filter.incident);
    query.require_with(SAME_FAULT, filter.of_the_same_fault_as);
    query.require_with("service = $?", filter.service);
    query.require_with("strpos(lower(concat_ws(' ', text, title, service)), lower($?)) > 0", filter.text);
    query.require_with("due <= $?::text::date", filter.due_by.map(|date| date.to_string()));
    let (skip, limit) = (query.bind(skip as i64), query.bind(limit as i64));
    let sql = format!(
        "select f.id, incident, title as incident_title, service, text, owner, p.name as owner_name,
                to_char(due, 'YYYY-MM-DD') as due, f.state
         from follow_ups f join incidents i on (i.tenant, i.id) = (f.tenant, f.incident)
             join people p on (p.tenant, p.id) = (f.tenant, f.owner)
         where {} order by f.state <> 'open', case when f.state = 'open' then f.due end, f.id desc offset {skip} limit {limit}",
        query.conditions()
    );
    db.all(&sql, &query.values()).await
}

pub async fn get(db: &Db, tenant: TenantId, id: i64) -> Result<FollowUp> {
    list(db, tenant, &Filter { id: Some(id), ..Filter::default() }, 0, 1).await?.pop().or_not_found("follow-up")
}

/// When work begins on that day.
pub async fn morning_of(db: &Db, day: Date, hours: &Hours) -> Result<Timestamp> {
    let local = day.to_datetime(hours.from).to_string();
    Ok(db.value("select $1::text::timestamp at time zone $2", &[&local, &hours.zone]).await?.unwrap_or_default())
}

pub async fn add(tx: &Tx, tenant: TenantId, incident: IncidentId, terms: &Terms<'_>, now: Timestamp) -> Result<i64> {
    let Terms { text, owner, due, state } = terms;
    let sql = "insert into follow_ups (tenant, incident, text, owner, due, state, changed_at, remind_at)
               values ($1, $2, $3, $4, $5::text::date, $6, $7, $7) returning id";
    Ok(tx
        .value(sql, &[&tenant, &incident, text, owner, &due.to_string(), state, &now])
        .await?
        .expect("an insert gives its row"))
}

pub async fn change(tx: &Tx, tenant: TenantId, id: i64, terms: &Terms<'_>, now: Timestamp) -> Result<()> {
    let Terms { text, owner, due, state } = terms;
    let sql = "update follow_ups set text = $3, owner = $4, due = $5::text::date, state = $6, changed_at = $7
               where (tenant, id) = ($1, $2)";
    tx.execute(sql, &[&tenant, &id, text, owner, &due.to_string(), state, &now]).await.map(drop)
}

pub async fn set_reminder(tx: &Tx, tenant: TenantId, id: i64, at: Timestamp) -> Result<()> {
    tx.execute("update follow_ups set remind_at = $3 where (tenant, id) = ($1, $2)", &[&tenant, &id, &at])
        .await
        .map(drop)
}

/// When its owner was to be reminded, if it is open and that time has come.
pub async fn due_reminder(db: &Db, tenant: TenantId, id: i64, now: Timestamp) -> Result<Option<Timestamp>> {
    let sql = "select remind_at from follow_ups where (tenant, id) = ($1, $2) and state = 'open' and remind_at <= $3";
    db.value(sql, &[&tenant, &id, &now]).await
}
