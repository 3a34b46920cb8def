//! What the one chat message about an incident and its group says, and when it is brought up to date.

use authority::{IncidentId, Owner, TenantId};

use super::{announce, groups::Related, notices};
use crate::{
    Result,
    db::{Db, Tx},
    model::{
        notice::{Fact, Notice, Occasion},
        text,
    },
    store::{
        incident::{incidents, threads},
        jobs,
        tenant::people,
    },
    workflow::Workflow,
};

/// Something about the incident has changed that its group's messages may show.
pub async fn stir(workflow: &Workflow, tx: &Tx, tenant: TenantId, incident: IncidentId) -> Result<()> {
    if !workflow.settings.notify.values().any(|channel| channel.to.has_threads()) {
        return Ok(());
    }
    for threads::Thread { incident, channel, .. } in threads::of_group(tx, tenant, incident).await? {
        jobs::enqueue(tx, tenant, &jobs::RefreshThread { channel, incident }, workflow.clock.now()).await?;
    }
    Ok(())
}

/// How things stand now. It speaks of whichever member of the group waits for an operator, or else still burns.
pub async fn overview(workflow: &Workflow, db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Notice> {
    let own = incidents::get(db, tenant, incident).await?;
    let others = Related::of(db, &own).await?.others;
    let members = || [&own].into_iter().chain(others.iter().map(|member| &member.record));
    let shown =
        members().min_by_key(|it| (it.incident.state.owner() != Owner::Operator, it.incident.settled)).unwrap_or(&own);

    let is_undecided = shown.incident.state == authority::State::AwaitingApproval;
    let mut notice =
        announce::notice(workflow, shown, if is_undecided { Occasion::ApprovalWanted } else { Occasion::Opened });
    notice.headline = announce::headline(notices::stage(shown.incident.state), shown);
    notice.detail = format!("{}, severity {}.", shown.key.alert, shown.severity);
    if !others.is_empty() {
        let burning = members().filter(|member| !member.incident.settled).count();
        notice.detail +=
            &format!(" One of {}, of which {burning} are not over.", text::count(others.len() + 1, "related incident"));
    }
    notices::add_facts(db, tenant, &mut notice).await?;
    for (name, person) in [("On it", shown.claimed_by), ("Assigned to", shown.assigned_to)] {
        if let Some(person) = person {
            notice.facts.push(Fact::new(name, &people::get(db, tenant, person).await?.name));
        }
    }
    Ok(notice)
}
