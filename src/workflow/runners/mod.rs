//! The server's side of the runners. Work waits in a table, so any server can hand it out and take its report.
//!
//! Work is handed out at most once. If it is lost on the way, it is not sent again: its runner is asked what became of it.

mod polling;
mod probes;
mod steps;

pub use polling::poll;
pub use probes::{Probed, probe, run_probe};
pub use steps::{look_in, queue};

use std::time::Duration;

use authority::{
    TenantId, Timestamp,
    incident::{command::Dispatched, proposal::Script},
};

use super::Workflow;
use crate::{
    Code, Result,
    db::Topic,
    model::{
        error::OrNotFound,
        runner::{Ending, Report},
        text,
    },
    store::{
        runners::{self, RunnerRecord},
        tenant::tokens::Token,
    },
};

/// How long work waits to be taken, and how long a runner may then be silent about it. It outlasts a restart.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// How long a lost wake-up can go unnoticed.
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
const MAX_PROBE_OUTPUT: usize = 70_000;

/// Takes a runner's word on work that was handed to it. Any other work is not found.
pub async fn report(workflow: &Workflow, token: &Token, report: Report) -> Result<()> {
    let (tenant, Report { id, output, ending }) = (token.tenant, report);
    let work = runners::work(&workflow.database.connect().await?, tenant, &id).await?;
    let work = work.filter(|work| work.runner == token.name && work.is_taken).or_not_found("work")?;
    ending.as_ref().map_or(Ok(()), check)?;
    match (work.place(), ending) {
        (Some(place), Some(ending)) => steps::finish(workflow, tenant, &id, place, ending, output).await,
        (Some(place), None) => steps::show(workflow, tenant, &id, place, &output).await,
        (None, ending) => answer_probe(workflow, tenant, Report { id, output, ending }).await,
    }
}

fn check(Ending { outcome, exit_code, .. }: &Ending) -> Result<()> {
    let by_exit_code = exit_code.map(Dispatched::of_exit_code);
    let agrees = by_exit_code.map_or(*outcome != Dispatched::Done, |expected| expected == *outcome);
    Code::Invalid.unless(agrees, "The outcome does not follow from the exit code.")
}

async fn answer_probe(workflow: &Workflow, tenant: TenantId, Report { id, output, ending }: Report) -> Result<()> {
    let clean = |words: &str, limit| String::from(workflow.redact(text::storable(words)).clip(limit));
    let ending = ending.map(|ending| Ending { detail: clean(&ending.detail, 1_000), ..ending });
    let tx = workflow.database.begin().await?;
    runners::note(&tx, tenant, &id, &clean(&output, MAX_PROBE_OUTPUT), ending.as_ref(), workflow.clock.now()).await?;
    tx.touch(Topic::Runners(tenant));
    tx.commit().await
}

/// Why `script` would not run if it were sent now, going by what its runner last said.
pub fn why_unready(all: &[RunnerRecord], Script { runner: name, script }: &Script, now: Timestamp) -> Option<String> {
    match all.iter().find(|runner| runner.name == *name) {
        None => Some(format!("The runner {name} is not alive: it has never connected, or its token is revoked.")),
        Some(runner) if !runner.is_alive(now) => {
            Some(format!("The runner {name} is not alive: it was last heard from at {}.", runner.seen_at))
        }
        Some(runner) if !runner.listing.scripts.contains_key(script) => {
            Some(format!("The runner {name} lists no script {script}."))
        }
        Some(_) => None,
    }
}
