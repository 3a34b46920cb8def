//! The harder incident, on a simulated pricing service. Two weeks ago a change cut its cache's
//! lifetime, and since then it has failed for a while at each daily peak, with nobody noticing. A
//! certified postmortem blames a vendor for the same symptom. This time the vendor is fine.

use std::{path::PathBuf, time::Duration};

use authority::{IncidentId, Role, Timestamp};
use serde_json::Value;

use super::{
    Demo,
    fault::{Alert, Fault},
    metrics::Series,
    stage::Stage,
};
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
    },
    web::App,
    workflow::{
        incident::intake,
        submission::{Step, Submission},
    },
};

pub const ALERT: Alert = Alert {
    name: "PricingErrorsHigh",
    service: "pricing",
    severity: "warning",
    summary: "Pricing errors are high, and quotes time out",
};
const DAY: Duration = Duration::from_secs(86_400);
const PEAK: Duration = Duration::from_secs(20 * 60);
const DAYS: u32 = 13;
const ENOUGH_SECONDS: u64 = 300;
const PRECEDENT: &str = "---\ndate: 2025-06-11\nservice: pricing\n---\n# Pricing errors during an outage at fx-rates\n\n\
    This is the demo's own, made-up postmortem. Pricing errors were high for an hour, and quotes timed out. The cause was \
    an outage at fx-rates, the vendor of exchange rates. Nothing on our side helped, and the errors ended when they recovered.\n";

/// Its state is a file, which exists once the incident has been started. It holds the spell that did not end by itself.
#[derive(Clone)]
pub struct Pricing(pub PathBuf);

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
        let cured = Fault { cured_at: Some(now), ..fault };
        self.store(cured)?;
        Ok(Some(cured.notification(ALERT)))
    }
}

fn changed_at(fault: Fault) -> Timestamp {
    fault.since - DAY * DAYS - Duration::from_secs(40 * 60)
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
    demo.notify(stage, &fault.notification(ALERT)).await?;
    demo.newest_incident(stage.tenant, ALERT.name).await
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
        for (now, cured_at) in [(since, None), (since + PEAK, Some(since + PEAK))] {
            app.workflow.clock.set(now);
            let body = Fault { since, cured_at }.notification(ALERT).to_string();
            intake::receive(
                &app.workflow,
                tenant,
                Alertmanager.read(body.as_bytes(), &app.workflow.settings.intake, &app.workflow.redactor)?.signals,
            )
            .await?;
        }
        app.workflow.clock.advance(app.workflow.settings.intake.quiet_for);
        let incident = past.newest_incident(tenant, ALERT.name).await?;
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
    drop(db);
    let (operator, id) = (stage.acting_as(app, stage.operator, Role::Operator).await?, import.memory);
    Submission::default().with(Step::Import(import)).carry_out(&app.workflow, &operator).await?;
    stage.certify(app, id, "").await
}
