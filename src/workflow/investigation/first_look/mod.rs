//! The first look: ranks an incident's suspects with no model, by comparing each related service with the time before
//! the onset. A suspect is a lead. Nothing here reaches the ledger, settles a cause or feeds a verdict.
//!
//! A look is planned from the database, gathered with no lock or connection held, and then kept.

mod gather;
mod keep;
mod metrics;
mod report;

use std::{sync::Arc, time::Duration};

use authority::{IncidentId, TenantId, Timestamp};
pub use report::{Lead, Report};

use super::{changes, sight::Sight};
use crate::{
    Code, Result,
    catalog::Catalog,
    db::{Db, Party, Topic},
    integrations::evidence::logs::Logs,
    model::alert::AlertKey,
    settings::Settings,
    store::{
        incident::{alert_keys, incidents, incidents::IncidentRecord},
        investigation::{
            change_events,
            change_events::{ChangeEvent, Near},
            first_looks,
            first_looks::{Gap, Look},
        },
        jobs,
        tenant::tenants,
    },
    workflow::{
        Principal, Workflow,
        gate::Pass,
        incident::{LockedIncident, threads},
    },
};

/// How many looks that people and agents asked for may run at once on one server. The automatic ones have their own.
pub const ASKED_AT_ONCE: usize = 2;
/// In a storm, a look that has waited this long is dropped, so that the queue cannot grow without end.
const LONGEST_QUEUE: Duration = Duration::from_secs(120);

const MOST_CHANGES: i64 = 200;

/// What is known before any source is asked.
struct Plan {
    /// The incident's alert keys, its own first.
    keys: Vec<AlertKey>,
    catalog: Arc<Catalog>,
    /// The tenant's. A narrower token is shown less of the result.
    sight: Sight,
    /// To any service in the incident's scope, near the onset.
    changes: Vec<ChangeEvent>,
    onset: Timestamp,
    now: Timestamp,
}

impl Plan {
    async fn load(workflow: &Workflow, db: &Db, record: &IncidentRecord) -> Result<Self> {
        let tenant = record.tenant();
        let onset = changes::began(db, record).await?;
        let near = Near { services: None, key: &record.key, moments: [onset; 2], most: MOST_CHANGES };
        Ok(Self {
            changes: change_events::near(db, tenant, &near).await?,
            keys: alert_keys::of_incident(db, tenant, record.id()).await?,
            catalog: workflow.catalog(db, tenant).await?,
            sight: Sight::of_tenant(&workflow.settings, &tenants::tenancy(db, tenant).await?),
            onset,
            now: workflow.clock.now(),
        })
    }

    fn key(&self) -> &AlertKey {
        &self.keys[0]
    }
}

/// Why no look can be taken for this caller, if none can.
pub fn why_no_source(settings: &Settings, sight: &Sight) -> Option<&'static str> {
    if has_source(settings) { sight.why_blind() } else { Some("No source of metrics or logs is set.") }
}

fn has_source(settings: &Settings) -> bool {
    settings.prometheus.is_some() || Logs::are_in(settings)
}

pub fn is_automatic(settings: &Settings) -> bool {
    settings.first_look && has_source(settings)
}

/// For an incident that has just opened. It only adds a row, so intake and the page never wait for a source.
pub async fn schedule(locked: &LockedIncident<'_>) -> Result<()> {
    if !is_automatic(&locked.workflow.settings) {
        return Ok(());
    }
    locked.enqueue(&jobs::TakeFirstLook { incident: locked.record.id() }, locked.now).await
}

pub async fn take_scheduled(workflow: &Workflow, tenant: TenantId, id: IncidentId) -> Result<()> {
    let db = workflow.database.connect().await?;
    let record = incidents::get(&db, tenant, id).await?;
    if record.incident.settled || first_looks::get(&db, tenant, id).await?.is_some() {
        return Ok(());
    }
    let plan = Plan::load(workflow, &db, &record).await?;
    let is_late = plan.now.since(record.opened_at) > LONGEST_QUEUE;
    let why_not = plan.sight.why_blind().or(is_late.then_some("Too many incidents were waiting for a look."));
    drop(db);
    let gathered = match why_not {
        Some(reason) => Err(Gap { services: Vec::new(), reason: reason.into() }),
        None => Ok(gather::gather(workflow, &plan).await),
    };

    // The incident is not locked, so that nobody who works on it ever waits for a look.
    let tx = workflow.database.begin_on(id, Party::Application).await?;
    match gathered {
        Ok(seen) => keep::keep(workflow, &tx, &record, &Principal::application(tenant), &plan, seen).await?,
        Err(gap) => {
            first_looks::put(&tx, tenant, id, &Look { at: plan.now, gaps: vec![gap], ..Look::default() }).await?;
        }
    }
    threads::stir(workflow, &tx, tenant, id).await?;
    tx.touch(Topic::Incident(id));
    tx.commit().await
}

/// A look that someone asked for.
pub async fn take(pass: &mut Pass<'_>) -> Result<()> {
    let workflow = pass.workflow;
    if let Some(reason) = why_no_source(&workflow.settings, &pass.sight()) {
        return Err(Code::Conflict.because(reason));
    }
    let busy = |_| Code::Unavailable.because("Other looks are being taken. Ask again in a few seconds.");
    let _place = workflow.looks.try_acquire().map_err(busy)?;
    let plan = Plan::load(workflow, &pass.tx, &pass.record).await?;
    let seen = pass.unlocked(gather::gather(workflow, &plan)).await?;
    keep::keep(workflow, &pass.tx, &pass.record, pass.who, &plan, seen).await
}
