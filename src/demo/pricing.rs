//! The harder incident, on a simulated pricing service. Two weeks ago a change cut its cache's
//! lifetime, and since then it has failed for a while at each daily peak, with nobody noticing. A
//! certified postmortem blames a vendor for the same symptom. This time the vendor is fine.

use std::{path::PathBuf, time::Duration};

use authority::{Channel, IncidentId, Role, Timestamp, memory::Decision};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Demo, metrics::Series, stage::Stage};
use crate::{
    Result,
    integrations::alerts::{AlertSource, alertmanager::Alertmanager},
    jobs::Handler,
    memory::{converting::Source, import::Import},
    model::files,
    server,
    store::{
        investigation::{change_events, change_events::ChangeEvent},
        jobs::SelfResolve,
        memory::memories,
        tenant::people,
    },
    web::App,
    workflow::{
        Principal,
        incident::intake,
        memory::reviewing,
        submission::{Step, Submission},
    },
};

pub const ALERT: &str = "PricingErrorsHigh";
const DAY: Duration = Duration::from_secs(86_400);
const PEAK: Duration = Duration::from_secs(20 * 60);
const DAYS: u32 = 13;
const ENOUGH_SECONDS: u64 = 300;
const PRECEDENT: &str = "---\ndate: 2025-06-11\nservice: pricing\n---\n# Pricing errors during an outage at fx-rates\n\n\
    This is the demo's own, made-up postmortem. Pricing errors were high for an hour, and quotes timed out. The cause was \
    an outage at fx-rates, the vendor of exchange rates. Nothing on our side helped, and the errors ended when they recovered.\n";

/// Its state is a file, which exists once the incident has been started.
#[derive(Clone)]
pub struct Pricing(pub PathBuf);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Fault {
    /// When it began to fail and did not stop.
    since: Timestamp,
    cured_at: Option<Timestamp>,
}

impl Pricing {
    fn fault(&self) -> Option<Fault> {
        serde_json::from_str(&files::read_text(&self.0).ok()?).ok()
    }

    fn store(&self, fault: Fault) -> Result<()> {
        Ok(files::write_private(&self.0, serde_json::to_vec(&fault)?)?)
    }

    pub fn series(&self) -> [Series; 3] {
        let fault = self.fault().unwrap_or(Fault { since: Timestamp::MAX, cured_at: None });
        let is_cold = move |at| at >= changed_at(fault) && fault.cured_at.is_none_or(|cured| at < cured);
        let is_peak = move |at| {
            at >= fault.since || DAY.as_secs() - fault.since.since(at).as_secs() % DAY.as_secs() <= PEAK.as_secs()
        };
        [
            Series::new(
                "pricing",
                "pricing_error_ratio",
                move |at| if is_cold(at) && is_peak(at) { 0.08 } else { 0.002 },
            ),
            Series::new("pricing", "pricing_cache_hit_ratio", move |at| if is_cold(at) { 0.31 } else { 0.98 }),
            Series::new("fx-rates", "fx_rates_error_ratio", |_| 0.001),
        ]
    }

    /// Gives the notification that follows, if this cured it.
    pub fn set_cache_lifetime(&self, seconds: u64, now: Timestamp) -> Result<Option<Value>> {
        let Some(fault) = self.fault().filter(|fault| fault.cured_at.is_none() && seconds >= ENOUGH_SECONDS) else {
            return Ok(None);
        };
        self.store(Fault { cured_at: Some(now), ..fault })?;
        Ok(Some(notification(fault.since, Some(now))))
    }
}

fn changed_at(fault: Fault) -> Timestamp {
    fault.since - DAY * DAYS - Duration::from_secs(40 * 60)
}

fn notification(since: Timestamp, until: Option<Timestamp>) -> Value {
    json!({"alerts": [{
        "status": if until.is_some() { "resolved" } else { "firing" },
        "labels": {"alertname": ALERT, "service": "pricing", "env": "simulated", "severity": "warning"},
        "annotations": {"summary": "Pricing errors are high, and quotes time out"},
        "startsAt": since.utc().to_string(),
        "endsAt": until.map(|until| until.utc().to_string()),
    }]})
}

/// Starts the incident, with its past the first time, and gives its id.
pub async fn start(demo: &Demo, stage: &Stage) -> Result<IncidentId> {
    let earlier = demo.pricing.fault();
    let fault = earlier
        .filter(|fault| fault.cured_at.is_none())
        .unwrap_or(Fault { since: demo.app.workflow.clock.now(), cured_at: None });
    demo.pricing.store(fault)?;
    if earlier.is_none() {
        let past = demo.with_own_clock()?;
        certify_precedent(&past.app, stage).await?;
        write_past(&past, stage, fault).await?;
    }
    demo.notify(stage, &notification(fault.since, None)).await?;
    demo.newest_incident(stage.tenant, ALERT).await
}

async fn write_past(past: &Demo, stage: &Stage, fault: Fault) -> Result<()> {
    let (app, tenant) = (&past.app, stage.tenant);
    let changes = [
        (changed_at(fault), "Deployed pricing 2.7: the price cache's lifetime goes from 1 hour to 5 seconds"),
        (fault.since - Duration::from_secs(3 * 3_600), "Deployed pricing 2.9: new wording on the quote page"),
    ];
    for (at, summary) in changes {
        let change = ChangeEvent {
            scope: Default::default(),
            service: "pricing".into(),
            summary: summary.into(),
            link: None,
            incident: None,
            at,
        };
        change_events::add(&app.workflow.database.connect().await?, tenant, &change, None).await?;
    }
    for since in (1..=DAYS).rev().map(|days| fault.since - DAY * days) {
        for (now, until) in [(since, None), (since + PEAK, Some(since + PEAK))] {
            app.workflow.clock.set(now);
            let body = notification(since, until).to_string();
            intake::receive(
                &app.workflow,
                tenant,
                Alertmanager.read(body.as_bytes(), &app.workflow.settings.intake, &app.workflow.redactor)?.signals,
            )
            .await?;
        }
        app.workflow.clock.advance(app.workflow.settings.intake.quiet_for);
        let incident = past.newest_incident(tenant, ALERT).await?;
        SelfResolve { incident }.run(&server::worker(app), tenant).await.map_err(anyhow::Error::from)?;
    }
    Ok(())
}

async fn certify_precedent(app: &App, stage: &Stage) -> Result<()> {
    let db = app.workflow.database.connect().await?;
    let source = Source { name: "pricing-vendor-outage.md".into(), bytes: PRECEDENT.into(), is_converted: false };
    let Some(import) = Import::of(&app.workflow.redactor, source)?.if_new(&db, stage.tenant).await? else {
        return Ok(());
    };
    let acting_as = async |person, role| {
        Result::<_>::Ok(Principal::person(&people::get(&db, stage.tenant, person).await?, role, Channel::Console))
    };
    let (operator, reviewer, id) = (
        acting_as(stage.operator, Role::Operator).await?,
        acting_as(stage.reviewer, Role::Reviewer).await?,
        import.memory,
    );
    drop(db);
    Submission::default().with(Step::Import(import)).carry_out(&app.workflow, &operator).await?;

    let (db, mut submission) = (app.workflow.database.connect().await?, Submission::default());
    let (record, certify) = (memories::get(&db, stage.tenant, id).await?, Decision::CERTIFY);
    reviewing::rule(&db, &mut submission, &reviewer, &record, record.memory.revision, certify, Default::default())
        .await?;
    drop(db);
    submission.carry_out(&app.workflow, &reviewer).await.map(drop)
}
