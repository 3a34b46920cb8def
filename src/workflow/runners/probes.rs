//! Runs a runner's read-only script, and waits for its answer with no lock or connection held.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use authority::{
    TenantId,
    incident::{
        command::Dispatched,
        proposal::{Params, Script},
    },
};
use tokio::time::{Instant, timeout};

use super::BETWEEN_LOOKS;
use crate::{
    db::Topic,
    model::{
        runner::{self, Ending, LONGEST_PROBE, Order, Work, WorkId},
        text,
    },
    store::runners,
    workflow::Workflow,
};

const TIME_TO_TAKE: Duration = Duration::from_secs(10);
const TIME_TO_ANSWER: Duration = LONGEST_PROBE.saturating_add(TIME_TO_TAKE);

/// A probe's answer. Its texts have been redacted.
pub struct Probed {
    pub ending: Ending,
    pub output: String,
}

/// The output of a probe that exits with 0.
pub async fn probe(workflow: &Workflow, tenant: TenantId, script: &Script, params: &Params) -> Result<String> {
    let Probed { ending, output } = run_probe(workflow, tenant, script, params).await?;
    ensure!(ending.outcome == Dispatched::Done, "{} {}", ending.detail, text::one_line(&output));
    Ok(output)
}

/// Fails if the runner gives no answer at all.
pub async fn run_probe(workflow: &Workflow, tenant: TenantId, script: &Script, params: &Params) -> Result<Probed> {
    let (Script { runner: name, script }, id) = (script, WorkId::random());
    let (tx, now) = (workflow.database.begin().await?, workflow.clock.now());
    let runner =
        runners::get(&tx, tenant, name).await?.with_context(|| format!("The runner {name} is not connected"))?;
    ensure!(
        runner.is_alive(now),
        "The runner {name} was last heard from {} ago",
        text::span(now.since(runner.seen_at))
    );
    let work = Work { id: id.clone(), order: Order::Probe { script: script.clone(), params: params.clone() } };
    runners::add(&tx, tenant, &runners::New { work, runner: name, place: None, expires_at: now + TIME_TO_ANSWER }, now)
        .await?;
    tx.commit().await?;

    let answer = wait(workflow, tenant, &id).await.with_context(|| format!("The runner {name} gave no answer"));
    runners::remove(&workflow.database.connect().await?, tenant, &id).await?;
    let answer = answer?;
    let is_lost = answer.ending.outcome == Dispatched::Done && runner::is_all_gap(&answer.output);
    ensure!(!is_lost, "The probe printed one line that is too long to keep. Have it print less, or several lines");
    Ok(answer)
}

async fn wait(workflow: &Workflow, tenant: TenantId, id: &WorkId) -> Result<Probed> {
    let (mut changes, started) = (workflow.database.wakeups.watch(Topic::Runners(tenant)), Instant::now());
    loop {
        let work = runners::work(&workflow.database.connect().await?, tenant, id).await?;
        let work = work.context("the probe has expired")?;
        if let Some(ending) = work.ending {
            return Ok(Probed { ending, output: work.output });
        }
        let limit = if work.is_taken { TIME_TO_ANSWER } else { TIME_TO_TAKE };
        if started.elapsed() >= limit {
            bail!("it was given {}", text::span(limit));
        }
        let _ = timeout(BETWEEN_LOOKS, changes.changed()).await;
    }
}
