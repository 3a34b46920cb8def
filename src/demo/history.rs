//! Two past incidents, played through the real workflow with the clock set back. One leaves a
//! certified failure that looks just like today's fault; the other a certified fix that looks less like it.

use std::time::Duration;

use anyhow::anyhow;
use authority::{Command, Duty, Incident, IncidentId, Role, State};
use serde_json::{Value, json};

use super::{
    Demo,
    agent::Agent,
    checkout::{Rule, TODAY},
    stage::Stage,
};
use crate::{
    Result,
    jobs::Handler,
    server,
    store::{
        incident::{alerts, incidents},
        jobs::Advance,
    },
    workflow::submission::{Step, Submission},
};

const DAY: Duration = Duration::from_secs(86_400);
pub const LENGTH: Duration = Duration::from_secs(40 * 86_400);

pub async fn write(demo: &Demo, stage: &Stage) -> Result<()> {
    let restart = json!({
        "action": "restart_workers", "params": {}, "rationale": "The workers look stuck, and a restart is quick.",
    });
    play(
        demo,
        stage,
        Rule { version: "3.8.2", ..TODAY },
        restart,
        "Restarting does not help when requests queue for the database.",
    )
    .await?;

    demo.app.workflow.clock.advance(28 * DAY);
    let under_load =
        Rule { alert: "CheckoutSlowUnderLoad", summary: "Checkout p99 latency is high under load", version: "4.1.0" };
    let reduce = json!({
        "action": "reduce_concurrency", "params": {"limit": 16},
        "rationale": "More requests run at once than the database has connections.",
    });
    play(demo, stage, under_load, reduce, "Latency fell as soon as the limit matched the pool.").await?;
    demo.app.workflow.clock.reset();
    Ok(())
}

async fn play(demo: &Demo, stage: &Stage, rule: Rule, proposal: Value, lesson: &str) -> Result<()> {
    let Demo { app, checkout, .. } = demo;
    let db = || app.workflow.database.connect();
    let operator = stage.acting_as(app, stage.operator, Role::Operator).await?;

    checkout.fall_ill(app.workflow.clock.now())?;
    demo.notify(stage, &checkout.notification(rule, app.workflow.clock.now())).await?;
    let id = demo.newest_incident(stage.tenant, rule.alert).await?;
    let agent = Agent::new(demo, stage.agent_token.clone(), id);
    app.workflow.clock.advance(Duration::from_secs(90));

    let attempt =
        serde_json::from_value(agent.propose(&agent.inspect(0).await?, proposal).await?["proposal"]["digest"].take())?;
    Submission::default()
        .with(Step::Incident { id, epoch: None, command: Command::Approve { attempt } })
        .carry_out(&app.workflow, &operator)
        .await?;
    let measured = hurry(demo, stage, id).await?;
    let memory = serde_json::from_value(agent.assess(&agent.inspect(0).await?).await?["memory"]["id"].take())?;

    checkout.set_limit(16, app.workflow.clock.now())?;
    demo.notify(stage, &checkout.notification(rule, app.workflow.clock.now())).await?;
    stage.certify(app, memory, lesson).await?;

    if !measured.settled {
        let (alerts, mut submission) =
            (alerts::summary(&db().await?, stage.tenant, id, app.workflow.clock.now()).await?, Submission::default());
        let command = Command::Close {
            reason: submission.texts.seal(app.workflow.redact("It passed once the deployment was rolled back.")),
            alerts,
            merged_into: None,
        };
        submission.with(Step::Incident { id, epoch: None, command }).carry_out(&app.workflow, &operator).await?;
    }
    Ok(())
}

/// Gets to the verdict without waiting out the window.
async fn hurry(demo: &Demo, stage: &Stage, id: IncidentId) -> Result<Incident> {
    let app = &demo.app;
    loop {
        let incident = incidents::get(&app.workflow.database.connect().await?, stage.tenant, id).await?.incident;
        match (incident.state, incident.duty()) {
            (State::PostcheckReady, _) => return Ok(incident),
            (State::Observing, Some((Duty::Observe, due_at))) => {
                app.workflow.clock.set(due_at.max(app.workflow.clock.now()).plus_seconds(1));
            }
            (State::Executing, _) => tokio::time::sleep(Duration::from_millis(10)).await,
            (state, _) => {
                return Err(anyhow!(
                    "The demo's history stopped in {state}. Can it reach its own port and its metrics source?"
                )
                .into());
            }
        }
        Advance { incident: id }.run(&server::worker(app), stage.tenant).await.map_err(anyhow::Error::from)?;
    }
}
