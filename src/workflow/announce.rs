//! Words a notice, and queues it for each channel that should get it.

use authority::{
    Attempt, Severity, State,
    update::{Audience, Update},
};

use super::{Case, FLAPPING_WITHIN, Texts};
use crate::{
    Result,
    notice::{Notice, Occasion},
    random,
    store::{jobs::Job, tenants},
    text,
};

pub async fn announce(case: &Case<'_>, occasion: Occasion) -> Result<()> {
    queue(case, &notice(case, occasion), None).await
}

/// For an incident that opened as a warning and has become critical, say.
pub(super) async fn announce_worsening(case: &Case<'_>, was: Severity) -> Result<()> {
    queue(case, &notice(case, Occasion::Opened), Some(was)).await
}

/// It holds what the operator signed, and neither the incident's title nor anything else from inside.
pub(super) async fn send_update(case: &Case<'_>, update: &Update, texts: &Texts) -> Result<()> {
    let mut notice = notice(case, Occasion::Update);
    notice.headline = format!("{}: {}", notice.service, update.status);
    (notice.audience, notice.detail) = (update.audience, texts.open(&update.text).into());
    if update.audience == Audience::Customers {
        notice.link.clear();
    }
    queue(case, &notice, None).await
}

async fn queue(case: &Case<'_>, notice: &Notice, was: Option<Severity>) -> Result<()> {
    let Case { app, tx, record, now } = case;
    if app.settings.notify.is_empty() {
        return Ok(());
    }
    let owners = app.catalog(tx, record.tenant()).await?.service(&notice.service).owners;
    for channel in app.settings.route(&tenants::name(tx, record.tenant()).await?, &owners, notice, was) {
        let id = format!("msg_{}", hex::encode(random::bytes::<12>()));
        case.enqueue(&Job::Notify { channel: channel.into(), id, notice: notice.clone() }, *now).await?;
    }
    Ok(())
}

/// The agent's words are left out: they are read in the room, where they are marked as the agent's.
fn notice(case: &Case, occasion: Occasion) -> Notice {
    let (record, incident) = (&case.record, case.incident());
    let attempt = incident.attempt.as_ref();
    let fix = attempt
        .map(|attempt| format!("{} on {}", attempt.plan.fix().action, attempt.plan.fix().target))
        .unwrap_or_default();
    let left = attempt
        .and_then(Attempt::proposal)
        .map(|proposal| text::span(proposal.expires_at.since(case.now)))
        .unwrap_or_default();
    let verdict =
        attempt.and_then(|attempt| attempt.measured).map_or("", |measured| measured.verdict.as_str()).replace('_', " ");

    let (heading, detail) = match occasion {
        Occasion::Opened => {
            ("Incident opened".into(), format!("{}, severity {}.", record.signature.alert, record.severity))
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
            ("Operator wanted".into(), format!("It is not known whether {fix} ran. It will not be sent again."))
        }
        Occasion::OperatorWanted => ("Operator wanted".into(), format!("The result of {fix} could not be measured.")),
        Occasion::AgentWanted => {
            ("Agent wanted".into(), format!("It is {}, at epoch {}.", incident.state, incident.epoch))
        }
        Occasion::BudgetSpent => {
            ("Budget spent".into(), "An agent has lost its writing tools. Take over, or renew its budget.".into())
        }
        Occasion::GrantUsed => ("Approved by a grant".into(), format!("Running {fix}, under a standing approval.")),
        Occasion::GrantSuspended => {
            ("Grant suspended".into(), "A fix did not end in recovery. Only a signature restores the grant.".into())
        }
        Occasion::Verdict => (format!("Verdict, {verdict}"), format!("Measured after {fix}.")),
        Occasion::ReviewWanted => {
            ("Review wanted".into(), "A fix worked. Someone who took no part decides whether it may be reused.".into())
        }
        Occasion::Update => Default::default(),
        Occasion::Settled => ("Settled".into(), "It has recovered or been closed.".to_owned()),
    };
    let link = match (occasion, incident.memories.last()) {
        (Occasion::ReviewWanted, Some(memory)) => format!("{}/review/{}", case.app.origin, memory.id),
        (Occasion::ApprovalWanted | Occasion::Escalation | Occasion::Expiring, _) => {
            format!("{}#now", case.app.room_url(incident.id))
        }
        (Occasion::AgentWanted, _) => format!("{}/mcp/incidents/{}", case.app.origin, incident.id),
        (Occasion::GrantSuspended, _) => format!("{}/grants", case.app.origin),
        _ => case.app.room_url(incident.id),
    };
    let (service, severity) = (record.signature.service.clone(), record.severity);
    Notice {
        occasion,
        audience: Audience::Internal,
        incident: incident.id,
        headline: format!("{heading}: {service}: {}", record.title),
        service,
        severity,
        detail,
        link,
    }
}
