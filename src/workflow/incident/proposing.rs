//! Turns what an agent or operator asks for into a proposal that fixes all that will run and judge it.

use std::{sync::Arc, time::Duration};

use authority::{
    Command, Digest, Epoch, IncidentId, MemoryId, Sealed, TenantId, Timestamp,
    incident::{
        proposal::{AttestedFix, Citation, Fault, MANUAL_STEPS, MAX_PLAN, Param, Proposal, Risk},
        verdict::{AlertSummary, Recovery},
    },
};

use super::{
    History, LockedIncident, cooldown,
    previews::Previews,
    steps::{self, Chosen, Wanted},
    subject::{self, Alerting},
};
use crate::{
    Code, Result,
    catalog::{Action, Catalog},
    db::Db,
    memory,
    model::{subject::Subject, text},
    store::{
        incident::{alert_keys, alerts, incidents, incidents::IncidentRecord},
        ledger,
        tenant::tokens::Reach,
    },
    workflow::investigation::changes,
    workflow::{Principal, Texts, Workflow, investigation::evidence},
};

/// How long the application goes on measuring a fix that has not worked yet.
const LATE_SECONDS: u32 = 3_600;

#[derive(Clone, Debug, Default)]
pub struct ProposalInput {
    pub first: Wanted,
    /// The further steps of a plan.
    pub then: Vec<Wanted>,
    pub rationale: String,
    pub objection: Option<String>,
    /// The waiting proposal that an operator changes into this one.
    pub amends: Option<Digest>,
    pub memory: Option<MemoryId>,
    pub evidence: Vec<String>,
}

/// A proposal that has been checked. It still lacks its [`Previews`], which are read with no lock held.
pub struct Draft {
    catalog: Arc<Catalog>,
    /// Never empty.
    steps: Vec<Chosen>,
    /// It takes an earlier attempt back, and so has no undo of its own.
    is_way_back: bool,
    rationale: String,
    objection: Option<String>,
    amends: Option<Digest>,
    memory: Option<Citation>,
    evidence: Vec<String>,
}

impl Draft {
    pub async fn new(
        workflow: &Workflow,
        db: &Db,
        record: &IncidentRecord,
        reach: &Reach,
        input: ProposalInput,
    ) -> Result<Self> {
        let ProposalInput { mut first, then, rationale, objection, amends, memory, evidence } = input;
        Code::Invalid.unless(!rationale.trim().is_empty(), "Say in the rationale why this should help.")?;
        Code::Invalid.unless(then.len() < MAX_PLAN, format!("A plan has at most {MAX_PLAN} steps."))?;
        let (tenant, now) = (record.tenant(), workflow.clock.now());
        let catalog = workflow.catalog(db, tenant).await?;

        let mut citation = None;
        if let Some(id) = memory {
            let (cited, steps) = cite(db, record, reach, id, now).await?;
            citation = Some(cited);
            // Certified steps are copied here, since they can be longer than a tool result.
            if let Some(steps) = steps.filter(|_| first.action == MANUAL_STEPS && first.params.is_empty()) {
                first.params.insert("steps".into(), Param::Text(steps));
            }
        }
        let keys = alert_keys::of_incident(db, tenant, record.id()).await?;
        let choose = |wanted| Chosen::new(workflow, &catalog, record, &keys, wanted);
        let steps = [first].into_iter().chain(then).map(choose).collect::<Result<Vec<_>>>()?;
        if steps.len() > 1 && steps.iter().any(Chosen::is_manual) {
            return Err(
                Code::Invalid.because("A plan runs by itself, so it cannot hold manual steps. Propose those alone.")
            );
        }
        if !steps.iter().all(|step| reach.sees(&step.fix.target)) {
            let services = text::list(&reach.services);
            return Err(Code::OutsideBlastRadius.because(format!("This token may act only on: {services}.")));
        }

        let fixes: Vec<_> = steps.iter().map(|step| step.fix.clone()).collect();
        let history = if record.incident.attended { History::of(db, record).await? } else { History::default() };
        let is_way_back = history.is_way_back(&history.attempts(), &fixes);
        if !is_way_back {
            cooldown::check(db, &catalog, record, &Vec::from_iter(&fixes), now).await?;
            Alerting::load(workflow, db, record).await?.admit(&steps)?;
        }
        for id in &evidence {
            evidence::cite(workflow, db, record, id, &mut Texts::default()).await?;
        }
        Ok(Self { catalog, steps, is_way_back, rationale, objection, amends, memory: citation, evidence })
    }

    /// Whether [`Self::preview`] asks an outside system.
    pub fn has_reads(&self) -> bool {
        self.actions().any(|action| action.current.is_some() || action.dry_run.is_some())
    }

    pub async fn preview(&self, workflow: &Workflow, tenant: TenantId) -> Result<Previews> {
        Previews::read(workflow, tenant, &self.steps).await
    }

    pub async fn finish(
        self,
        workflow: &Workflow,
        db: &Db,
        record: &IncidentRecord,
        previews: &Previews,
        texts: &mut Texts,
    ) -> Result<Box<Proposal>> {
        let (catalog, now) = (&*self.catalog, workflow.clock.now());
        let (mut steps, mut all) = (Vec::new(), self.steps.clone());
        for (place, chosen) in self.steps.iter().enumerate() {
            let mut step = chosen.seal(catalog, record, texts)?;
            let preview = previews.of(place);
            preview.add_to(&mut step, texts);
            if let Some(undo) = chosen.undo(workflow, catalog, record, preview.current()).filter(|_| !self.is_way_back)
            {
                let mut sealed = undo.seal(catalog, record, texts)?;
                sealed.current = preview.before_undo(&undo).map(|value| texts.seal(value));
                step.undo = Some(sealed.into());
                all.push(undo);
            }
            steps.push(step);
        }

        let alerts = alerts::summary(db, record.tenant(), record.id(), now).await?;
        let alerting = Alerting::load(workflow, db, record).await?;
        let subject = alerting.subject_of(self.steps.iter().map(Chosen::parts));
        let takes_up_to = self.actions().filter_map(|action| action.takes_up_to).max();
        Ok(Box::new(Proposal {
            tenant: record.tenant(),
            incident: record.id(),
            // Setting the other aside moves the epoch on.
            epoch: Epoch(record.incident.epoch.0 + u32::from(self.amends.is_some())),
            first: steps.remove(0),
            then: steps,
            risk: all.iter().map(Chosen::risk).fold(Risk::Low, Risk::max),
            approvers: all.iter().map(Chosen::approvers).fold(1, u32::max),
            rationale: texts.seal(workflow.redact(self.rationale.trim())),
            objection: self.objection.map(|words| texts.seal(workflow.redact(words.trim()))),
            recovery: recovery(catalog, record, alerts, &alerting, &subject, takes_up_to, texts)?,
            amends: self.amends,
            evidence: self.evidence,
            memory: self.memory,
            alerts,
            expires_at: now + workflow.settings.deadlines.approval,
        }))
    }

    fn actions(&self) -> impl Iterator<Item = &Action> {
        self.steps.iter().filter_map(|step| step.action.as_ref())
    }
}

/// A fix that a person has already made.
pub async fn attestation(
    workflow: &Workflow,
    db: &Db,
    record: &IncidentRecord,
    steps: &str,
    acted_at: Timestamp,
    output: Option<Sealed>,
    texts: &mut Texts,
) -> Result<Command> {
    let alerts = alerts::summary(db, record.tenant(), record.id(), workflow.clock.now()).await?;
    let fault @ Fault { began_at, seen_until } = fault(db, record, alerts, workflow.clock.now()).await?;
    let ago = |time| text::span(workflow.clock.now().since(time));
    if !(began_at..=seen_until).contains(&acted_at) {
        let (began, ended) = (ago(began_at), ago(seen_until));
        return Err(Code::Invalid.because(format!(
            "This fault began {began} ago, and was last seen {ended} ago. Give a time between those."
        )));
    }

    let alerting = Alerting::load(workflow, db, record).await?;
    // The window runs on for as long as the fault was seen, so that a lull in it cannot pass for its end.
    let recovery = recovery(
        &*workflow.catalog(db, record.tenant()).await?,
        record,
        alerts,
        &alerting,
        &Subject::default(),
        None,
        texts,
    )?;
    let rest = seen_until.since(acted_at.plus_seconds(recovery.settle_seconds));
    let recovery = recovery.stretched_to(rest.as_millis().div_ceil(1_000).try_into().unwrap_or(u32::MAX));
    if !recovery.is_sound() {
        return Err(Code::Invalid.because("The fault went on for more than a day after that, so that did not fix it."));
    }
    Ok(Command::AttestFix(AttestedFix {
        fix: steps::by_hand(record),
        steps: texts.seal(workflow.redact(steps::checked(steps)?)),
        output,
        acted_at,
        recovery,
        fault: Some(fault),
    }))
}

/// A fault lasts from its first alert to its last resolution. Where no alert tells its end, it lasts until the
/// incident was closed.
async fn fault(db: &Db, record: &IncidentRecord, alerts: AlertSummary, now: Timestamp) -> Result<Fault> {
    let seen_until = match alerts.last_resolved_at.filter(|_| alerts.all_resolved()) {
        Some(resolved_at) => resolved_at,
        None if alerts.firing > 0 => now,
        None => incidents::settled_at(db, record.tenant(), record.id()).await?.unwrap_or(now),
    };
    Ok(Fault { began_at: changes::began(db, record).await?, seen_until })
}

/// `takes_up_to` is how long its actions say that they may take to work.
fn recovery(
    catalog: &Catalog,
    record: &IncidentRecord,
    alerts: AlertSummary,
    alerting: &Alerting,
    subject: &Subject,
    takes_up_to: Option<Duration>,
    texts: &mut Texts,
) -> Result<Recovery> {
    let service = catalog.service(&record.key.service);
    let checks = alerting.checks(&service, subject, texts)?;
    let mut recovery =
        Recovery { checks, subject: subject::seal(subject, texts)?, ..service.recovery.without_checks() };
    // With no check and no alert there is nothing to watch, so nobody is kept waiting for the verdict.
    if recovery.checks.is_empty() && alerts.is_empty() {
        return Ok(Recovery { settle_seconds: 0, window_seconds: 1, step_seconds: 1, ..recovery });
    }
    // Where a fix says how long it may take, no window is too early: the first that passes counts.
    let checks = service.checks_for(&record.key.alert).filter_map(|(_, check)| check.takes_up_to);
    if let Some(longest) = checks.chain(takes_up_to).max() {
        recovery.within_seconds = std::mem::take(&mut recovery.settle_seconds).max(longest.as_secs() as u32);
    }
    Ok(Recovery { late_seconds: LATE_SECONDS, ..recovery })
}

/// The certification of a memory that is eligible here, and its manual steps if it has any.
async fn cite(
    db: &Db,
    record: &IncidentRecord,
    reach: &Reach,
    id: MemoryId,
    now: Timestamp,
) -> Result<(Citation, Option<String>)> {
    let known = memory::assess(db, record, reach, now).await?;
    let Some(cited) = known.into_iter().find(|memory| memory.record.id() == id) else {
        return Err(Code::NotEligible
            .because("That memory is no fix for this service. Cite an eligible candidate, or leave memory_id out."));
    };
    let codes = text::list(&cited.eligibility.codes);
    Code::NotEligible.unless(
        cited.eligibility.is_eligible(),
        format!("That memory is refused here: {codes}. Cite an eligible candidate, or leave memory_id out."),
    )?;
    let certified_in = cited.record.certified_in.unwrap_or_default();
    let (event, object) = ledger::get(db, record.tenant(), cited.record.incident, certified_in).await?.parse()?;
    Ok((Citation { event, object }, cited.record.lesson.and_then(|lesson| lesson.recipe.steps)))
}

/// Voids a proposal that has not been sent yet if the catalogue has changed under it, and says whether it did.
pub async fn void_if_outdated(locked: &mut LockedIncident<'_>) -> Result<bool> {
    let unsent = locked.incident().attempt.as_ref().filter(|attempt| attempt.dispatched_at.is_none());
    let Some((attempt, proposal)) = unsent.and_then(|attempt| Some((attempt, attempt.proposal()?))) else {
        return Ok(false);
    };
    let catalog = locked.workflow.catalog(locked.tx, locked.record.tenant()).await?;
    let is_current = (proposal.steps_and_undos().skip(attempt.position as usize))
        .all(|step| step.definition == Some(catalog.definition(&step.fix.action, &locked.record.key)));
    if is_current || !authority::Kind::Void.rule().states.contains(&locked.incident().state) {
        return Ok(false);
    }
    locked.act(Command::Void { attempt: attempt.digest, reason: None }, &mut Texts::default()).await?;
    Ok(true)
}

/// Before an approval. The voiding is committed although the approval is refused.
pub(in crate::workflow) async fn refuse_outdated(workflow: &Workflow, who: &Principal, id: IncidentId) -> Result<()> {
    let tx = workflow.database.begin_on(id, who.party()).await?;
    let voided = void_if_outdated(&mut LockedIncident::lock(workflow, &tx, who.tenant, id).await?).await?;
    tx.commit().await?;
    Code::Voided.unless(
        !voided,
        "The action or its checks changed in the catalogue, so the proposal is void. A new one is needed.",
    )
}
