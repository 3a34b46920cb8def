//! Which incidents an address asks for. The list, the insights and the API all read it alike.

use authority::{TenantId, words};

use super::Fields;
use crate::{
    Code, Result,
    db::Db,
    model::clock,
    store::{
        incident::listing::{Filter, Grouping, Stage, Team},
        tenant::people,
    },
    workflow::Workflow,
};

pub const FILTERS: &[&str] =
    &["show", "state", "severity", "team", "service", "alert", "person", "q", "since", "until", "having", "group"];

words! {
    pub enum Show {
        /// Their fault is not over.
        Open = "open",
        /// They wait for a person.
        Needing = "needing",
        All = "all",
    }
}

pub async fn incidents<'a>(workflow: &'a Workflow, db: &Db, tenant: TenantId, query: &'a Fields) -> Result<Filter<'a>> {
    let (since, until) =
        (query.get("since").map(clock::parse).transpose()?, query.get("until").map(clock::parse_end).transpose()?);
    Code::Invalid
        .unless(since.zip(until).is_none_or(|(since, until)| since <= until), "The period ends before it begins.")?;
    let mut team = None;
    if let Some(name) = query.get("team") {
        team = Some(Team { name, services: workflow.catalog(db, tenant).await?.services_of(name) });
    }
    Ok(Filter {
        states: query.each("state")?,
        severities: query.each("severity")?,
        service: query.get("service"),
        alert: query.get("alert"),
        text: query.get("q"),
        person: person(db, tenant, query.get("person")).await?,
        having: query.optional("having")?.map(|having| (having, &workflow.settings.hours)),
        stage: match query.optional("show")? {
            Some(Show::Open) => Stage::Burning,
            Some(Show::Needing) => Stage::Needing,
            Some(Show::All) | None => Stage::Any,
        },
        grouping: query.optional("group")?.map_or(Grouping::Each, Grouping::With),
        team,
        since,
        until,
        ..Filter::default()
    })
}

/// By id, name or email address.
pub async fn person(db: &Db, tenant: TenantId, written: Option<&str>) -> Result<Option<authority::PersonId>> {
    let Some(written) = written else { return Ok(None) };
    let unknown = || Code::Invalid.because("Nobody here has that name. Give a person's name, email address or id.");
    match written.parse() {
        Ok(id) => Ok(Some(id)),
        Err(_) => Ok(Some(people::find(db, tenant, written).await?.ok_or_else(unknown)?.id)),
    }
}
