//! Decides whether an order runs. The server may have been taken over, so nothing here takes its word.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use authority::{
    Timestamp,
    incident::{
        command::Dispatched,
        parcel::{Approved, Parcel},
        proposal::Params,
    },
};
use serde::Deserialize;
use serde_json::Value;
use tokio::process::Command;

use super::{
    file::RunnerFile,
    journal::{Journal, Record},
    output::Output,
    script::Script,
};
use crate::model::{
    runner::{Ending, Order, Report, Work, WorkId},
    text,
};

/// In bytes. With the line that marks a gap, a step's output fits into what the ledger keeps.
const MAX_STEP_OUTPUT: usize = 7_900;
const MAX_PROBE_OUTPUT: usize = 64 << 10;
/// Probes need nobody's signature, so they are not taken while the runner holds this much work.
const MOST_AT_ONCE_FOR_PROBES: usize = 8;

pub struct Admission<'a> {
    pub file: &'a RunnerFile,
    pub journal: &'a Journal,
    /// The work that is under way.
    pub held: &'a BTreeSet<WorkId>,
    pub now: Timestamp,
}

pub enum Decision {
    Start(Box<Launch>),
    /// Nothing runs.
    Answer(Report),
}

pub struct Launch {
    pub script: String,
    pub command: Command,
    pub timeout: Duration,
    pub output: Output,
    /// The time in its record. A probe has no record.
    pub started_at: Option<Timestamp>,
}

impl Admission<'_> {
    pub fn decide(&self, Work { id, order }: &Work) -> Decision {
        let answer = |ending, output| Decision::Answer(Report { id: id.clone(), output, ending: Some(ending) });
        // To the server, "refused" means that nothing ran. So work that has been started is never answered that way.
        match self.journal.record(id) {
            Ok(None) => {}
            Ok(Some(record)) => return answer(self.recall(&record, order), record.output),
            Err(error) => {
                let detail = format!("The runner {} cannot tell whether it has run this: {error:#}.", self.file.name);
                return answer(Ending::new(Dispatched::Unknown, detail), String::new());
            }
        }
        let admitted = match order {
            Order::Run { parcel } => self.step(id, parcel),
            Order::Probe { script, params } => self.probe(script, params),
            Order::Account => {
                let detail = format!("The runner {} never started it, so nothing ran.", self.file.name);
                return answer(Ending::new(Dispatched::Refused, detail), String::new());
            }
        };
        admitted.map(|launch| Decision::Start(launch.into())).unwrap_or_else(|reason| {
            let reason = text::clip(&text::one_line(&format!("{reason:#}")), 800);
            let detail = format!("The runner {} refused: {}.", self.file.name, reason.trim_end_matches('.'));
            answer(Ending::new(Dispatched::Refused, detail), String::new())
        })
    }

    fn recall(&self, record: &Record, order: &Order) -> Ending {
        let (name, at) = (&self.file.name, record.started_at);
        let ending = record.ending.clone().unwrap_or_else(|| {
            let detail =
                format!("The runner {name} died while the script ran, so the script may have done only a part.");
            Ending::new(Dispatched::Unknown, detail)
        });
        match order {
            Order::Account => ending,
            Order::Run { .. } | Order::Probe { .. } => {
                let detail =
                    format!("The runner {name} refused to run it again: it started it at {at}. {}", ending.detail);
                Ending { detail, ..ending }
            }
        }
    }

    fn probe(&self, name: &str, params: &Params) -> Result<Launch> {
        let script = self.script(name)?;
        ensure!(script.read_only, "its file does not mark {name} read_only, so that script needs an approval");
        ensure!(self.held.len() < MOST_AT_ONCE_FOR_PROBES, "it is busy with {} scripts", self.held.len());
        self.launch(name, params, MAX_PROBE_OUTPUT)
    }

    /// The record is the last thing that can fail, and comes before the start.
    fn step(&self, id: &WorkId, parcel: &Value) -> Result<Launch> {
        let parcel = Parcel::deserialize(parcel).context("the approval cannot be read")?;
        let approved = parcel.check(&self.file.trust()?, self.now)?;
        ensure!(*id == WorkId::of_step(approved.digest, parcel.position), "it was sent under the id of other work");
        let named = approved.step.execution.script().filter(|named| named.runner == self.file.name);
        let name = &named.context("what was approved is not a script on this runner")?.script;
        let wanted = self.script(name)?.approvers;
        ensure!(approved.approvers.len() >= wanted, "its file asks for {wanted} approvers of {name}");
        self.check_order(&approved, parcel.position)?;

        let mut launch = self.launch(name, &approved.params, MAX_STEP_OUTPUT)?;
        launch.command.envs([
            ("COUNTERSIGN_INCIDENT", approved.proposal.incident.to_string()),
            ("COUNTERSIGN_TARGET", approved.step.fix.target.clone()),
            ("COUNTERSIGN_RUN", id.to_string()),
        ]);
        if let Some((grant, number)) = approved.spends {
            self.journal.spend(grant, number)?;
        }
        self.journal.keep(id, &Record { started_at: self.now, ending: None, output: String::new() })?;
        Ok(Launch { started_at: Some(self.now), ..launch })
    }

    /// Every earlier step and undo that is this runner's must have run, and not failed. So a plan runs in order, and an
    /// undo only after its step. One whose end is unknown passes, because an operator may attest that it was done.
    fn check_order(&self, approved: &Approved, position: u32) -> Result<()> {
        for (earlier, step) in (0..position).zip(approved.proposal.steps_and_undos()) {
            let Some(named) = step.execution.script().filter(|named| named.runner == self.file.name) else { continue };
            let id = WorkId::of_step(approved.digest, earlier);
            let fault = match self.journal.record(&id)?.map(|record| record.ending.map(|ending| ending.outcome)) {
                None => "has not run",
                Some(None) if self.held.contains(&id) => "is still running",
                Some(Some(Dispatched::Failed | Dispatched::Refused)) => "did not succeed",
                Some(None | Some(Dispatched::Done | Dispatched::Unknown)) => continue,
            };
            bail!("{} comes before it, and {fault}", named.script);
        }
        Ok(())
    }

    fn script(&self, name: &str) -> Result<&Script> {
        self.file.scripts.get(name).with_context(|| format!("its file lists no script {name}"))
    }

    fn launch(&self, name: &str, params: &Params, max_output: usize) -> Result<Launch> {
        let script = self.script(name)?;
        script.params.admit(params)?;
        Ok(Launch {
            script: name.into(),
            command: script.command(&self.journal.program(script)?, params),
            timeout: script.timeout(),
            output: Output::new(max_output, &script.secrets()),
            started_at: None,
        })
    }
}
