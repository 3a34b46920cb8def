//! The figures of a period. The page, the API and the spreadsheets all show this one value.

use std::{collections::BTreeMap, time::Duration};

use authority::{Severity, TenantId, Timestamp};
use jiff::{ToSpan, civil::Date};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Code, Result,
    store::incident::{
        insights::{ModelUse, Openings, Pages, Reading, Source, Spread, Unit, Wait},
        listing::Filter,
        traits::Trait,
    },
    web::{Fields, selection},
    workflow::Workflow,
};

const DAY: Duration = Duration::from_secs(86_400);
const USUAL_DAYS: u32 = 30;
const LONGEST_DAYS: u32 = 20 * 366;
const SOURCES_NAMED: i64 = 10;

/// Of the incidents that opened in the period. A later event still counts towards its incident's period.
#[derive(Serialize, JsonSchema)]
pub struct Insights {
    pub since: String,
    /// It is not part of the period.
    pub until: String,
    #[serde(skip)]
    pub during: [Timestamp; 2],
    pub incidents: i64,
    pub by_severity: BTreeMap<Severity, i64>,
    /// What each of `openings` covers, in UTC.
    pub unit: Unit,
    pub openings: Vec<Bar>,
    pub time_to: BTreeMap<Wait, Time>,
    /// Those that a pager took.
    pub pages: Pages,
    pub working_hours: String,
    pub shares: BTreeMap<&'static str, Share>,
    pub noisiest_alerts: Vec<Source>,
    pub busiest_services: Vec<Source>,
    pub responders: Responders,
    /// The parameters that were not understood.
    pub ignored: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InsightsBar")]
pub struct Bar {
    /// Its first day.
    pub day: String,
    pub by_severity: BTreeMap<Severity, i64>,
    #[serde(skip)]
    pub during: [Timestamp; 2],
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InsightsTime")]
pub struct Time {
    #[serde(flatten)]
    pub spread: Spread,
    pub definition: &'static str,
    /// The filter of the incident list that gives those which were counted.
    pub having: Trait,
}

/// So many incidents, of so many.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InsightsShare")]
pub struct Share {
    pub title: &'static str,
    pub count: i64,
    pub of: i64,
    pub definition: &'static str,
    /// The filter of the incident list that gives those which were counted.
    pub having: Trait,
    /// The one that gives the rest, if that is not all other incidents.
    pub otherwise: Option<Trait>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InsightsResponders")]
pub struct Responders {
    /// Those that they worked on.
    pub incidents: i64,
    #[serde(flatten)]
    pub used: ModelUse,
}

#[rustfmt::skip]
const TIMES: [(Wait, Trait, &str); 4] = [
    (Wait::Acknowledge, Trait::Acknowledged, "From the opening to the first thing that an operator did on it."),
    (Wait::Propose, Trait::Proposed, "From the opening to the first proposal, by anyone."),
    (Wait::Decide, Trait::Decided, "From the first proposal to the first that was approved or rejected, by a person or a grant."),
    (Wait::Recover, Trait::Recovered, "From the opening to the verdict that a fix had ended it. One that was closed instead is left out."),
];

#[rustfmt::skip]
const SHARES: [(&str, &str, Trait, Option<Trait>, &str); 8] = [
    ("opened_out_of_hours", "Opened out of hours", Trait::OpenedOutOfHours, None, "Of all incidents, those that opened outside working hours."),
    ("paged_out_of_hours", "Paged out of hours", Trait::PagedOutOfHours, None, "Of all incidents, those for which a pager took a page outside working hours."),
    ("recurrences", "Recurrences", Trait::Recurred, None, "Of all incidents, those whose alert had opened one before, on that service and in that scope."),
    ("unattended", "Closed by themselves", Trait::Unattended, None, "Of all incidents, those that closed with no operator acting."),
    ("agents_fixes", "Agents’ fixes", Trait::AgentsFixRight, Some(Trait::AgentsFixWrong), "Of the incidents where an agent’s fix was measured, those where the first such fix recovered."),
    ("agents_causes", "Agents’ causes", Trait::AgentsCauseRight, Some(Trait::AgentsCauseWrong), "Of the reviewed incidents where people ruled on an agent’s cause, those where one was upheld."),
    ("first_look", "The first look", Trait::FirstLookRight, Some(Trait::FirstLookWrong), "Of the incidents with a suspect and a fix that worked, those where that fix acted on the latest look’s first suspect."),
    ("memory", "Memory", Trait::MemoryRight, Some(Trait::MemoryWrong), "Of the incidents where a certified fix was reused and judged, those where the first such fix recovered."),
];

impl Insights {
    pub async fn load(workflow: &Workflow, tenant: TenantId, query: &Fields) -> Result<Self> {
        let (db, now, hours) =
            (workflow.database.for_chores().connect().await?, workflow.clock.now(), &workflow.settings.hours);
        let chosen = selection::incidents(workflow, &db, tenant, query).await?;
        // Links give times in whole seconds, so the period has no finer ends.
        let until = chosen.until.unwrap_or(Timestamp::from_millis((now.millis() / 1_000 + 1) * 1_000));
        let since = chosen.since.unwrap_or(until - DAY * USUAL_DAYS);
        Code::Invalid.unless(until.since(since) <= DAY * LONGEST_DAYS, "A period has at most 20 years.")?;
        let filter = Filter { since: Some(since), until: Some(until), ..chosen };
        let reading = Reading { db: &db, tenant, filter: &filter, hours, now };

        let unit = match until.since(since).as_secs() / DAY.as_secs() {
            ..=62 => Unit::Day,
            63..=400 => Unit::Week,
            _ => Unit::Month,
        };
        let (counted, traits) = (reading.openings(unit).await?, reading.traits().await?);
        let incidents = counted.iter().map(|row| row.count).sum();
        let mut time_to = BTreeMap::new();
        for (wait, having, definition) in TIMES {
            time_to.insert(wait, Time { spread: reading.spread(wait).await?, definition, having });
        }
        let share = |(name, title, having, otherwise, definition): (_, _, _, Option<Trait>, _)| {
            let count = traits[&having];
            (
                name,
                Share {
                    title,
                    count,
                    of: otherwise.map_or(incidents, |rest| count + traits[&rest]),
                    definition,
                    having,
                    otherwise,
                },
            )
        };
        Ok(Self {
            since: since.to_string(),
            until: until.to_string(),
            during: [since, until],
            incidents,
            by_severity: by_severity(&counted, |_| true),
            openings: bars(&counted, unit, [since, until]),
            unit,
            time_to,
            pages: reading.pages().await?,
            working_hours: hours.to_string(),
            shares: SHARES.into_iter().map(share).collect(),
            noisiest_alerts: reading.sources(true, SOURCES_NAMED).await?,
            busiest_services: reading.sources(false, SOURCES_NAMED).await?,
            responders: Responders { incidents: traits[&Trait::Responders], used: reading.model_use().await? },
            ignored: query.unknown(selection::FILTERS),
        })
    }

    /// In the order in which they are shown: those about how often something was right, or else the others.
    pub fn shares(&self, are_judgements: bool) -> Vec<(&'static str, &Share)> {
        let all = SHARES.iter().map(|(name, ..)| (*name, &self.shares[name]));
        all.filter(|(_, share)| share.otherwise.is_some() == are_judgements).collect()
    }
}

fn by_severity(counted: &[Openings], is_wanted: impl Fn(&Openings) -> bool) -> BTreeMap<Severity, i64> {
    let sum =
        |severity| counted.iter().filter(|row| row.severity == severity && is_wanted(row)).map(|row| row.count).sum();
    Severity::ALL.iter().map(|severity| (*severity, sum(*severity))).collect()
}

/// One for each unit of the period, whether or not anything opened in it.
fn bars(counted: &[Openings], unit: Unit, [since, until]: [Timestamp; 2]) -> Vec<Bar> {
    let day = jiff::tz::Offset::UTC.to_datetime(since.utc()).date();
    let (first, step) = match unit {
        Unit::Day => (day, 1.day()),
        Unit::Week => (day.saturating_sub(day.weekday().to_monday_zero_offset().days()), 1.week()),
        Unit::Month => (day.first_of_month(), 1.month()),
    };
    let start = |day: Date| jiff::tz::Offset::UTC.to_timestamp(day.into()).map_or(until, Timestamp::from);
    let bar = |day: Date| Bar {
        by_severity: by_severity(counted, |row| row.day == day.to_string()),
        during: [start(day).max(since), start(day.saturating_add(step)).min(until)],
        day: day.to_string(),
    };
    first.series(step).take_while(|day| start(*day) < until).map(bar).collect()
}
