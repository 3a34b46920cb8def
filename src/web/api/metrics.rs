//! `/metrics`, in the OpenMetrics text format. The counters are this server's, and the gauges are the whole database's.

use std::sync::Arc;

use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};

use crate::{
    Result,
    db::Db,
    model::files,
    receipts::witnessing::Status,
    store::{incident::incidents, jobs, jobs::Lane, tenant::tenants},
    web::guards::Scraper,
    workflow::Workflow,
};

pub async fn serve(State(workflow): State<Arc<Workflow>>, _: Scraper) -> Result<impl IntoResponse> {
    let mut registry = Registry::with_prefix("countersign");
    workflow.metrics.register(&mut registry);
    registry.register("redactions", "Credentials replaced by holes", workflow.redactor.holes.clone());

    if let Ok(space) = files::space(&workflow.settings.data_dir) {
        registry.register(
            "disk_free_bytes",
            "Room on the data folder's disk",
            ConstGauge::new(space.free.cast_signed()),
        );
    }

    // The counters matter most when the database is down, so only the gauges depend on it.
    let database_up: Gauge = Gauge::default();
    database_up.set(add_gauges(&workflow, &mut registry).await.is_ok().into());
    registry.register("database_up", "Whether the database answered this scrape", database_up);

    let mut text = String::new();
    encode(&mut text, &registry).map_err(anyhow::Error::from)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

async fn add_gauges(workflow: &Workflow, registry: &mut Registry) -> Result<()> {
    let db = workflow.database.connect().await?;
    let states = incidents::count_open(&db).await?;
    let lanes = jobs::backlog(&db, workflow.clock.now()).await?;
    let [open, due, failing] = [(); 3].map(|()| Family::<[(&str, &str); 1], Gauge>::default());
    for state in authority::State::ALL.iter().filter(|state| !state.is_final()) {
        let count = states.iter().find(|found| found.state == *state).map_or(0, |found| found.count);
        open.get_or_create(&[("state", state.as_str())]).set(count);
    }
    for lane in Lane::ALL {
        let found = lanes.iter().find(|found| found.lane == *lane);
        due.get_or_create(&[("lane", lane.as_str())]).set(found.map_or(0, |found| found.due));
        failing.get_or_create(&[("lane", lane.as_str())]).set(found.map_or(0, |found| found.failing));
    }
    registry.register("open_incidents", "Incidents that are not finished", open);
    registry.register("jobs_due", "Jobs that wait for a worker", due);
    registry.register("jobs_failing", "Jobs that have failed and are not done yet", failing);
    add_witnesses(workflow, &db, registry).await
}

async fn add_witnesses(workflow: &Workflow, db: &Db, registry: &mut Registry) -> Result<()> {
    let [up, behind, forked] = [(); 3].map(|()| Family::<[(&str, String); 1], Gauge>::default());
    for tenant in tenants::all(db).await?.iter().filter(|it| workflow.settings.witnesses_of(&it.name).next().is_some())
    {
        for witness in Status::of(&workflow.settings, db, tenant.id).await?.witnesses {
            let labels = [("witness", witness.name)];
            up.get_or_create(&labels).set(witness.standing.trouble.is_none().into());
            behind.get_or_create(&labels).set(witness.behind.cast_signed());
            forked.get_or_create(&labels).set(witness.standing.sees_a_fork.into());
        }
    }
    registry.register("witness_up", "Whether the witness cosigned when it was last asked", up);
    registry.register("witness_receipts_behind", "Receipts that the witness has not cosigned", behind);
    registry.register("witness_sees_fork", "Whether the witness has seen receipts that the log lacks", forked);
    Ok(())
}
