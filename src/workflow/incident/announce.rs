//! Words a notice, and queues it for each channel that should get it.

use std::collections::BTreeSet;

use authority::{
    Attempt, Severity, State, TenantId, Verdict,
    investigation::update::{Audience, Update},
    values::visible,
};

use super::{FLAPPING_WITHIN, LockedIncident, notices};
use crate::{
    Result,
    catalog::Catalog,
    db::Tx,
    model::{
        notice::{Notice, Occasion},
        random, text,
    },
    settings::Settings,
    store::{
        incident::{alert_keys, groups, incidents::IncidentRecord},
        jobs,
        tenant::tenants,
    },
    workflow::{Texts, Workflow, pushing},
};

pub async fn announce(locked: &LockedIncident<'_>, occasion: Occasion) -> Result<()> {
    if occasion == Occasion::Settled && !locked.workflow.settings.notify.is_empty() {
        jobs::release(locked.tx, locked.record.tenant(), &[locked.record.id()], locked.now).await?;
    }
    let notice = notice(locked.workflow, &locked.record, occasion);
    if matches!(occasion, Occasion::ApprovalWanted | Occasion::Escalation) {
        pushing::to_approvers(locked, &notice.headline).await?;
    }
    queue(locked, &notice).await
}

/// For a notice about Countersign itself.
pub async fn tell_everyone(workflow: &Workflow, tx: &Tx, tenant: TenantId, notice: &Notice) -> Result<()> {
    tracing::warn!(%tenant, "{}", notice.headline);
    let channels = workflow.settings.route_to_all(&tenants::name(tx, tenant).await?, notice);
    for channel in channels {
        enqueue_one(workflow, tx, tenant, channel, notice, false).await?;
    }
    Ok(())
}

/// The one notice that carries an agent's words, and it says whose they are.
pub(in crate::workflow) async fn ask(locked: &LockedIncident<'_>, question: &str, choices: &[String]) -> Result<()> {
    let detail = format!("An agent asks, in its own unchecked words: “{question}” Choices: {}.", choices.join(" / "));
    queue(locked, &Notice { detail, ..notice(locked.workflow, &locked.record, Occasion::Question) }).await
}

/// It holds what the operator signed, and neither the incident's title nor anything else from inside.
pub(super) async fn send_update(locked: &LockedIncident<'_>, update: &Update, texts: &Texts) -> Result<()> {
    let mut notice = notice(locked.workflow, &locked.record, Occasion::Update);
    let place = if update.audience == Audience::Customers { notice.service.clone() } else { place(&locked.record) };
    notice.headline = format!("{place}: {}", update.status);
    (notice.audience, notice.detail) = (update.audience, visible::spelled_out(texts.open(&update.text)).into());
    if update.audience == Audience::Customers {
        notice.link.clear();
    }
    queue(locked, &notice).await
}

pub(in crate::workflow) async fn queue(
    LockedIncident { workflow, tx, record, .. }: &LockedIncident<'_>,
    notice: &Notice,
) -> Result<()> {
    if workflow.settings.notify.is_empty() {
        return Ok(());
    }
    let (catalog, tenant) = (workflow.catalog(tx, record.tenant()).await?, tenants::name(tx, record.tenant()).await?);
    let keys = alert_keys::of_incident(tx, record.tenant(), record.id()).await?;
    let services: Vec<_> = keys.into_iter().map(|key| key.service).collect();
    let mut channels = routes(&workflow.settings, &catalog, &tenant, &services, notice);
    // Flapping is announced only once, so it goes to a pager if no other channel takes it.
    if channels.is_empty() && notice.occasion == Occasion::Flapping {
        let as_opening = Notice { occasion: Occasion::Opened, severity: Severity::Critical, ..notice.clone() };
        channels = routes(&workflow.settings, &catalog, &tenant, &services, &as_opening);
    }
    // When a storm ends, all-clears for pages that were never sent would hold up any new page.
    if notice.occasion == Occasion::Settled
        && !record.incident.attended
        && record.flaps == 0
        && let Some(telling) = groups::telling_of(tx, record.tenant(), record.id()).await?
    {
        channels.retain(|name| !workflow.settings.notify[name].to.is_pager() || telling.told.contains_key(name));
    }
    // Another trigger on an open page wakes nobody, so each call for a person opens a page of its own.
    let is_urgent = matches!(notice.occasion, Occasion::Escalation | Occasion::OperatorWanted);
    for channel in channels {
        enqueue_one(workflow, tx, record.tenant(), &channel, notice, is_urgent).await?;
    }
    Ok(())
}

/// The channels that take `notice` about an incident of these services: its own, and those that were merged into it.
pub(super) fn routes(
    settings: &Settings,
    catalog: &Catalog,
    tenant: &str,
    services: &[String],
    notice: &Notice,
) -> BTreeSet<String> {
    let owners = services.iter().map(|name| catalog.services.get(name).map_or(&[][..], |service| &service.owners));
    owners.flat_map(|owners| settings.route(tenant, owners, notice)).map(String::from).collect()
}

/// With `must_wake`, a pager gets it as a page of its own, beside the incident's first.
pub async fn enqueue_one(
    workflow: &Workflow,
    tx: &Tx,
    tenant: TenantId,
    channel: &str,
    notice: &Notice,
    must_wake: bool,
) -> Result<()> {
    let id = format!("msg_{}", hex::encode(random::bytes::<12>()));
    let settings = &workflow.settings.notify[channel];
    let incident = notice.incident.filter(|_| must_wake && settings.to.is_pager());
    let page = incident.map(|incident| format!("{incident}/{}/{id}", notice.occasion));
    let job = jobs::Notify { channel: channel.into(), id, notice: notice.clone(), page, recipient: None };
    jobs::enqueue(tx, tenant, &job, workflow.clock.now()).await?;
    if job.page.is_some() && settings.covers(Occasion::Settled) {
        // Nothing else remembers the page, so its all-clear waits in the outbox until the incident settles.
        let headline = format!("Settled: {}", notice.headline);
        let all_clear = Notice { occasion: Occasion::Settled, headline, facts: Vec::new(), ..notice.clone() };
        jobs::hold(tx, tenant, &jobs::Notify { notice: all_clear, ..job }).await?;
    }
    Ok(())
}

pub(in crate::workflow) fn headline(heading: &str, record: &IncidentRecord) -> String {
    format!("{heading}: {}: {}", place(record), record.title)
}

/// `checkout (staging)`
fn place(IncidentRecord { key, .. }: &IncidentRecord) -> String {
    key.scope.get("env").map_or(key.service.clone(), |env| format!("{} ({env})", key.service))
}

/// What follows from a verdict, where that is not plain from the verdict itself.
fn outlook(attempt: &Attempt) -> &'static str {
    match attempt.measured {
        Some(measured) if measured.doubts.shared => " Something else may have cured it.",
        Some(measured) if measured.doubts.late => " It recovered late.",
        Some(measured) if measured.verdict == Verdict::Recovered && !measured.ends_the_incident() => {
            " Something else is still failing, so the incident stays open."
        }
        _ if attempt.is_undoing() => " Its undo runs now, as was approved.",
        _ if attempt.may_recover_late() => " It may only be slow, so it is still being measured.",
        _ => "",
    }
}

/// The agent's words are left out: they are read in the room, where they are marked as the agent's.
pub(in crate::workflow) fn notice(workflow: &Workflow, record: &IncidentRecord, occasion: Occasion) -> Notice {
    let incident = &record.incident;
    let attempt = incident.attempt.as_ref();
    let fixes = attempt.into_iter().flat_map(|attempt| attempt.plan.fixes());
    let fix = Vec::from_iter(fixes.map(|fix| format!("{} on {}", fix.action, fix.target))).join(", then ");
    let left = attempt
        .and_then(Attempt::proposal)
        .map(|proposal| text::span(proposal.expires_at.since(workflow.clock.now())))
        .unwrap_or_default();
    let verdict =
        attempt.and_then(|attempt| attempt.measured).map_or("", |measured| measured.verdict.as_str()).replace('_', " ");

    let (heading, detail): (String, String) = match occasion {
        Occasion::Opened => {
            ("Incident opened".into(), format!("{}, severity {}.", record.key.alert, record.severity))
        }
        Occasion::Flapping => (
            "Keeps coming back".into(),
            format!(
                "It opened and closed {} times in {} with nobody acting.",
                record.flaps,
                text::span(FLAPPING_WITHIN)
            ),
        ),
        Occasion::ApprovalWanted => ("Approval wanted".into(), format!("Proposed: {fix}. It expires in {left}.")),
        Occasion::Escalation => {
            ("Still unanswered".into(), format!("Nobody has approved or rejected {fix}. It expires in {left}."))
        }
        Occasion::Expiring => ("About to expire".into(), format!("The proposal of {fix} expires in {left}.")),
        Occasion::OperatorWanted if incident.state == State::ExecutionUnknown => {
            let sent = attempt.and_then(Attempt::step).map(|step| format!("{} on {}", step.fix.action, step.fix.target));
            let fix = sent.unwrap_or(fix);
            ("Operator wanted".into(), format!("It is not known whether {fix} ran. It will not be sent again."))
        }
        Occasion::OperatorWanted => ("Operator wanted".into(), format!("The result of {fix} could not be measured.")),
        Occasion::AgentWanted => {
            ("Agent wanted".into(), format!("It is {}, at epoch {}.", incident.state, incident.epoch))
        }
        Occasion::Question => ("Question".into(), String::new()),
Occasion::Assigned => ("Assigned".into(), String::new()),
Occasion::TakenOver => ("Taken over".into(), String::new()),
Occasion::FollowUp => ("Follow-up".into(), String::new()),
Occasion::FollowUpDue => ("Follow-up due".into(), String::new()),
        Occasion::BudgetSpent => {
            ("Budget spent".into(), "An agent or a browser has spent its budget. Take over, or renew it.".into())
        }
        Occasion::PolicyOverridden => (
            "Policy overridden".into(),
            format!("One person set the team's policy aside for {fix}. A second person must sign that off."),
        ),
        Occasion::GrantUsed => ("Approved by a grant".into(), format!("Running {fix}, under a standing approval.")),
        Occasion::GrantSuspended => {
            ("Grant suspended".into(), "A fix did not end in recovery. Only a signature restores the grant.".into())
        }
        Occasion::Verdict => (format!("Verdict, {verdict}"), format!("Measured after {fix}.{}", attempt.map_or("", outlook))),
        Occasion::ReviewWanted => {
            ("Review wanted".into(), "A fix worked. Someone who took no part decides whether it may be reused.".into())
        }
        Occasion::StillFiring => (
            "Still firing".into(),
            "The incident is over, and its alert has not resolved. If it is repeated, a new one opens, unless it is muted.".into(),
        ),
        // These bring their own words.
        Occasion::Update
        | Occasion::Flood
        | Occasion::TokenExpiring
        | Occasion::TokenRefused
        | Occasion::SignOnWaived
        | Occasion::HistoryLost
        | Occasion::LogForked
        | Occasion::CatalogSubmitted
        | Occasion::DiskLow
        | Occasion::ArchiveDamaged => Default::default(),
        Occasion::Settled => ("Settled".into(), "It has recovered or been closed.".to_owned()),
    };
    let link = match (occasion, incident.memories.last()) {
        (Occasion::ReviewWanted, Some(memory)) => format!("{}/review/{}", workflow.origin, memory.id),
        (Occasion::ApprovalWanted | Occasion::Escalation | Occasion::Expiring, _) => {
            format!("{}#now", workflow.room_url(incident.id))
        }
        (Occasion::AgentWanted, _) => format!("{}/mcp/incidents/{}", workflow.origin, incident.id),
        (Occasion::GrantSuspended, _) => format!("{}/grants", workflow.origin),
        (Occasion::FollowUp | Occasion::FollowUpDue, _) => {
            format!("{}/postmortem#follow-ups", workflow.room_url(incident.id))
        }
        _ => workflow.room_url(incident.id),
    };
    let (service, severity) = (record.key.service.clone(), record.severity);
    let is_about_the_fix = matches!(occasion, Occasion::GrantUsed | Occasion::PolicyOverridden) || occasion.asks();
    let attempt = attempt.filter(|_| is_about_the_fix);
    let fixes = attempt.into_iter().flat_map(|attempt| attempt.plan.fixes());
    Notice {
        attempt: attempt.map(|attempt| attempt.digest),
        facts: fixes.map(notices::action).collect(),
        person: None,
        follow_up: None,
        occasion,
        audience: Audience::Internal,
        incident: Some(incident.id),
        headline: headline(&heading, record),
        env: record.key.scope.get("env").map(String::from),
        service,
        severity,
        detail,
        link,
    }
}
