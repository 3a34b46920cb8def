//! What is read from a target before anything runs: the value that a step changes, and the answer to its dry run.

use anyhow::{Context, ensure};
use authority::{TenantId, incident::proposal::Step};

use super::{dispatching, steps, steps::Chosen};
use crate::{
    Code, Result,
    catalog::{Action, Look, Through},
    integrations::action_target,
    redaction::Redacted,
    store::incident::incidents::IncidentRecord,
    workflow::{Texts, Workflow, runners},
};

const MAX_VALUE: usize = 200;

/// One for each step of a plan, or none if no step reads anything.
#[derive(Default)]
pub struct Previews(Vec<Preview>);

#[derive(Clone, Default)]
pub struct Preview {
    change: Option<Change>,
    dry_run: Option<Redacted>,
}

#[derive(Clone)]
struct Change {
    look: Look,
    from: Redacted,
    to: String,
}

impl Previews {
    /// Refuses a step whose value cannot be read, or that would not change it.
    pub async fn read(workflow: &Workflow, tenant: TenantId, steps: &[Chosen]) -> Result<Self> {
        let mut previews = Self::default();
        for step in steps {
            let change = previews.change(workflow, tenant, step).await?;
            previews.0.push(Preview { change, dry_run: dry_run(workflow, tenant, step).await? });
        }
        Ok(previews)
    }

    pub fn of(&self, place: usize) -> Preview {
        self.0.get(place).cloned().unwrap_or_default()
    }

    async fn change(&self, workflow: &Workflow, tenant: TenantId, step: &Chosen) -> Result<Option<Change>> {
        let Some(current) = step.action.as_ref().and_then(|action| action.current.as_ref()) else { return Ok(None) };
        let look = current.fill(&step.bindings).map_err(|fault| step.unusable(&fault))?;
        let to = current.becomes(&step.bindings).map_err(|fault| step.unusable(&fault))?;
        let name = &step.fix.action;
        // By the time that this step runs, an earlier one will have changed what it reads.
        let from =
            match self.0.iter().filter_map(|earlier| earlier.change.as_ref()).rfind(|earlier| earlier.look == look) {
                Some(earlier) => Redacted::exact(&earlier.to),
                None => value(workflow, tenant, &look).await.map_err(|error| {
                    let reason = explained(workflow, &error);
                    Code::Unavailable.because(format!("What {name} would change could not be read: {reason}."))
                })?,
            };
        if *from == *to {
            return Err(Code::Invalid.because(format!("{name} would change nothing: the value is {to} already.")));
        }
        Ok(Some(Change { look, from, to }))
    }
}

impl Preview {
    pub fn current(&self) -> Option<&str> {
        self.change.as_ref().map(|change| &*change.from)
    }

    pub fn add_to(&self, step: &mut Step, texts: &mut Texts) {
        step.current = self.change.as_ref().map(|change| texts.seal(change.from.clone()));
        step.dry_run = self.dry_run.clone().map(|answer| texts.seal(answer));
    }

    /// What `undo` should find when it is sent, if it reads the same value as this step.
    pub fn before_undo(&self, undo: &Chosen) -> Option<Redacted> {
        let look = undo.action.as_ref()?.current.as_ref()?.fill(&undo.bindings).ok()?;
        self.change.as_ref().filter(|change| change.look == look).map(|change| Redacted::exact(&change.to))
    }
}

/// Why `step` must not be sent, if its value no longer reads as its approver saw it.
pub async fn why_outdated(workflow: &Workflow, record: &IncidentRecord, step: &Step, texts: &Texts) -> Option<String> {
    let expected = texts.open(step.current.as_ref()?);
    let read_again = async {
        let action: Action = serde_json::from_str(texts.open(&step.snapshot))?;
        let bindings = steps::bindings(workflow, record, &step.fix.opened(&texts.plain()));
        let look = action.current.context("the action has no read")?.fill(&bindings).map_err(anyhow::Error::msg)?;
        value(workflow, record.tenant(), &look).await
    };
    let name = &step.fix.action;
    match read_again.await {
        Ok(found) if *found == *expected => None,
        Ok(found) => {
            Some(format!("What {name} changes was to be {expected}, and is now {}. It was not sent.", &*found))
        }
        Err(error) => Some(format!(
            "What {name} changes could not be read again: {}. It was not sent.",
            explained(workflow, &error)
        )),
    }
}

/// A dry run that fails is itself something that the approver should see.
async fn dry_run(workflow: &Workflow, tenant: TenantId, step: &Chosen) -> Result<Option<Redacted>> {
    let Some(read) = step.action.as_ref().and_then(|action| action.dry_run.as_ref()) else { return Ok(None) };
    let look = read.fill(&step.bindings).map_err(|fault| step.unusable(&fault))?;
    Ok(Some(match answer(workflow, tenant, &look).await {
        Ok(answer) => dispatching::kept(workflow, &answer).unwrap_or(Redacted::exact("It answered with no text.")),
        Err(error) => Redacted::exact(format!("The dry run failed: {}.", explained(workflow, &error))),
    }))
}

/// The value may be sent back by an undo, so it is taken whole or not at all.
async fn value(workflow: &Workflow, tenant: TenantId, look: &Look) -> anyhow::Result<Redacted> {
    let answer = answer(workflow, tenant, look).await?;
    let value = answer.trim();
    ensure!(!value.is_empty(), "the answer is empty");
    ensure!(
        value.chars().count() <= MAX_VALUE && !value.contains(char::is_control),
        "the answer is not one line of up to {MAX_VALUE} characters; point to a part of it with value"
    );
    let redacted = workflow.redact(value);
    // A runner has redacted its answer already.
    ensure!(*redacted == *value && !Redacted::has_hole(value), "the answer looks like a credential");
    Ok(redacted)
}

async fn answer(workflow: &Workflow, tenant: TenantId, look: &Look) -> anyhow::Result<String> {
    let whole = match &look.through {
        Through::Request(request) => action_target::read(request, &workflow.redactor).await?,
        Through::Probe(script, params) => runners::probe(workflow, tenant, script, params).await?,
    };
    match &look.pointer {
        Some(pointer) => action_target::part_of(&whole, pointer),
        None => Ok(whole),
    }
}

fn explained(workflow: &Workflow, error: &anyhow::Error) -> String {
    workflow.redact(format!("{error:#}")).clip(400).trim().trim_end_matches('.').to_owned()
}
