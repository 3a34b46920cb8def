//! Sums over the incidents that a [`Filter`] selects. Each reads only those, however long the history is.

use std::collections::BTreeMap;

use authority::{IncidentId, Severity, TenantId, Timestamp, words};
use postgres_from_row::FromRow;
use schemars::JsonSchema;
use serde::Serialize;

use super::{listing::Filter, traits, traits::Trait};
use crate::{Result, db::Db, settings::Hours, store::query::Query};

pub struct Reading<'a> {
    pub db: &'a Db,
    pub tenant: TenantId,
    pub filter: &'a Filter<'a>,
    pub hours: &'a Hours,
    pub now: Timestamp,
}

words! {
    /// The time that one bar of a chart stands for.
    pub enum Unit {
        Day = "day",
        Week = "week",
        Month = "month",
    }
}

#[derive(FromRow)]
pub struct Openings {
    /// The first day of its unit, in UTC.
    pub day: String,
    pub severity: Severity,
    pub count: i64,
}

words! {
    pub enum Wait {
        Acknowledge = "acknowledge",
        Propose = "propose",
        Decide = "decide",
        Recover = "recover",
    }
}

/// Percentiles interpolate between neighbours, as a spreadsheet's PERCENTILE does.
#[derive(Clone, Copy, Default, FromRow, Serialize, JsonSchema)]
pub struct Spread {
    pub count: i64,
    pub median_seconds: Option<f64>,
    pub p90_seconds: Option<f64>,
}

#[derive(FromRow, Serialize, JsonSchema)]
#[schemars(rename = "IncidentSource")]
pub struct Source {
    pub service: String,
    /// Null in a table by service.
    pub alert: Option<String>,
    pub incidents: i64,
    /// Those that closed by themselves.
    pub unattended: i64,
    pub recurred: i64,
    pub pages: i64,
}

#[derive(Clone, Copy, Default, FromRow, Serialize, JsonSchema)]
pub struct Pages {
    pub count: i64,
    pub out_of_hours: i64,
}

#[derive(Clone, Copy, Default, FromRow, Serialize, JsonSchema)]
pub struct ModelUse {
    pub requests: i64,
    pub input_tokens: i64,
    /// Those of the input that the provider had cached.
    pub cached_tokens: i64,
    pub output_tokens: i64,
}

impl Reading<'_> {
    fn query(&self) -> Query<'_> {
        self.filter.query(self.tenant, self.now)
    }

    pub async fn openings(&self, unit: Unit) -> Result<Vec<Openings>> {
        let query = self.query();
        let sql = format!(
            "select to_char(date_trunc('{unit}', opened_at at time zone 'UTC'), 'YYYY-MM-DD') as day, severity, count(*)
             from incidents i where {} group by 1, 2",
            query.conditions()
        );
        self.db.all(&sql, &query.values()).await
    }

    pub async fn spread(&self, wait: Wait) -> Result<Spread> {
        let (from, to) = match wait {
            Wait::Acknowledge => ("opened_at", "acknowledged_at"),
            Wait::Propose => ("opened_at", "proposed_at"),
            Wait::Decide => ("proposed_at", "decided_at"),
            Wait::Recover => ("opened_at", "recovered_at"),
        };
        let query = self.query();
        let sql = format!(
            "select count(*), percentile_cont(0.5) within group (order by seconds) as median_seconds,
                    percentile_cont(0.9) within group (order by seconds) as p90_seconds
             from (select greatest(0, extract(epoch from {to} - {from}))::float8 as seconds
                   from incidents i where {} and {to} is not null) waits",
            query.conditions()
        );
        Ok(self.db.first(&sql, &query.values()).await?.unwrap_or_default())
    }

    /// How many incidents have each trait.
    pub async fn traits(&self) -> Result<BTreeMap<Trait, i64>> {
        let mut query = self.query();
        let count = |having: &Trait| format!("count(*) filter (where {})", having.condition(&mut query, self.hours));
        let counts = Vec::from_iter(Trait::ALL.iter().map(count)).join(", ");
        let sql = format!("select array[{counts}] from incidents i where {}", query.conditions());
        let counts: Vec<i64> = self.db.value(&sql, &query.values()).await?.unwrap_or_default();
        Ok(Trait::ALL.iter().copied().zip(counts).collect())
    }

    pub async fn pages(&self) -> Result<Pages> {
        let mut query = self.query();
        let (all, late) = (traits::pages("true"), traits::pages(&traits::out_of_hours("at", &mut query, self.hours)));
        let sql = format!(
            "select coalesce(sum({all}), 0)::bigint as count, coalesce(sum({late}), 0)::bigint as out_of_hours
             from incidents i where {}",
            query.conditions()
        );
        Ok(self.db.first(&sql, &query.values()).await?.unwrap_or_default())
    }

    /// The services, or their alerts, with the most incidents.
    pub async fn sources(&self, by_alert: bool, most: i64) -> Result<Vec<Source>> {
        let mut query = self.query();
        let [unattended, recurred] =
            [Trait::Unattended, Trait::Recurred].map(|it| it.condition(&mut query, self.hours));
        let (alert, pages, most) =
            (if by_alert { "alert" } else { "null::text" }, traits::pages("true"), query.bind(most));
        let sql = format!(
            "select service, {alert} as alert, count(*) as incidents, count(*) filter (where {unattended}) as unattended,
                    count(*) filter (where {recurred}) as recurred, sum({pages})::bigint as pages
             from incidents i where {} group by 1, 2 order by 3 desc, 1, 2 limit {most}",
            query.conditions()
        );
        self.db.all(&sql, &query.values()).await
    }

    pub async fn model_use(&self) -> Result<ModelUse> {
        let query = self.query();
        let sql = format!(
            "select coalesce(sum(requests), 0)::bigint as requests, coalesce(sum(input), 0)::bigint as input_tokens,
                    coalesce(sum(cached), 0)::bigint as cached_tokens, coalesce(sum(output), 0)::bigint as output_tokens
             from incidents i, lateral (
                 select count(*) as requests, sum(input) as input, sum(cached) as cached, sum(output) as output
                 from model_calls c where (c.tenant, c.incident) = (i.tenant, i.id)
             ) calls where {}",
            query.conditions()
        );
        Ok(self.db.first(&sql, &query.values()).await?.unwrap_or_default())
    }
}

/// A pager wakes nobody for a key that it has open, so each key counts once.
pub async fn note_page(db: &Db, tenant: TenantId, incident: IncidentId, key: &str, at: Timestamp) -> Result<()> {
    let sql = "insert into pages values ($1, $2, $3, $4) on conflict do nothing";
    db.execute(sql, &[&tenant, &incident, &key, &at]).await.map(drop)
}

/// Postgres has the rules of time zones, so it is asked.
pub async fn knows_zone(db: &Db, zone: &str) -> Result<bool> {
    let sql = "select true from pg_timezone_names where lower(name) = lower($1)";
    Ok(zone == "UTC" || db.value::<bool>(sql, &[&zone]).await?.is_some())
}
