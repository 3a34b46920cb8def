//! Making and changing follow-ups, telling a tracker of them, and reminding their owners.

use std::time::Duration;

use authority::{IncidentId, TenantId, Timestamp};

use crate::{
    Code, Result,
    db::Party,
    model::{
        follow_up::FollowUp,
        notice::{Notice, Occasion},
    },
    store::{
        afterwards::{
            follow_ups,
            follow_ups::{Filter, Terms},
        },
        jobs,
        tenant::people,
    },
    workflow::{
        Workflow,
        incident::{LockedIncident, announce},
    },
};

pub const MOST_AN_INCIDENT: usize = 100;
const WEEK: Duration = Duration::from_secs(7 * 86_400);

/// Makes one, or changes `earlier`.
pub async fn save(locked: &LockedIncident<'_>, earlier: Option<&FollowUp>, terms: &Terms<'_>) -> Result<()> {
    let LockedIncident { workflow, tx, record, now } = locked;
    let (tenant, owner) = (record.tenant(), people::get(tx, record.tenant(), terms.owner).await?);
    let keeps_owner = earlier.is_some_and(|earlier| earlier.owner == owner.id);
    Code::Invalid.unless(keeps_owner || !owner.disabled, "Its owner cannot be someone who is disabled.")?;
    let id = match earlier {
        Some(earlier) => follow_ups::change(tx, tenant, earlier.id, terms, *now).await.map(|()| earlier.id)?,
        None => {
            let own = Filter { incident: Some(record.id()), ..Filter::default() };
            let others = follow_ups::list(tx, tenant, &own, 0, MOST_AN_INCIDENT).await?;
            Code::Conflict
                .unless(others.iter().all(|it| it.text != terms.text), "This incident has that follow-up already.")?;
            Code::TooLarge.unless(
                others.len() < MOST_AN_INCIDENT,
                format!("An incident has at most {MOST_AN_INCIDENT} follow-ups."),
            )?;
            follow_ups::add(tx, tenant, record.id(), terms, *now).await?
        }
    };

    let saved = follow_ups::get(tx, tenant, id).await?;
    if saved.is_open()
        && earlier.is_none_or(|it| (&it.due, it.owner, it.state) != (&saved.due, saved.owner, saved.state))
    {
        plan_reminder(locked, id, follow_ups::morning_of(tx, terms.due, &workflow.settings.hours).await?).await?;
    }
    if earlier == Some(&saved) { Ok(()) } else { tell(locked, saved, Occasion::FollowUp).await }
}

/// On its day, and then each week while it is open.
pub async fn remind(workflow: &Workflow, tenant: TenantId, incident: IncidentId, id: i64) -> Result<()> {
    let tx = workflow.database.begin_on(incident, Party::Application).await?;
    let locked = LockedIncident::lock(workflow, &tx, tenant, incident).await?;
    if let Some(due_at) = follow_ups::due_reminder(&tx, tenant, id, locked.now).await? {
        let weeks_late = (locked.now.since(due_at).as_secs() / WEEK.as_secs()) as u32;
        plan_reminder(&locked, id, due_at + WEEK * (weeks_late + 1)).await?;
        tell(&locked, follow_ups::get(&tx, tenant, id).await?, Occasion::FollowUpDue).await?;
    }
    tx.commit().await
}

async fn plan_reminder(locked: &LockedIncident<'_>, follow_up: i64, at: Timestamp) -> Result<()> {
    follow_ups::set_reminder(locked.tx, locked.record.tenant(), follow_up, at).await?;
    locked.enqueue(&jobs::RemindOwner { incident: locked.record.id(), follow_up }, at).await
}

async fn tell(locked: &LockedIncident<'_>, follow_up: FollowUp, occasion: Occasion) -> Result<()> {
    let FollowUp { text, owner, owner_name, due, state, .. } = &follow_up;
    let notice = Notice {
        detail: format!("{owner_name} owns this, due {due}, and it is {state}. In words that nobody signed: “{text}”"),
        person: Some(people::get(locked.tx, locked.record.tenant(), *owner).await?.addressee()),
        follow_up: Some(follow_up),
        ..announce::notice(locked.workflow, &locked.record, occasion)
    };
    announce::queue(locked, &notice).await
}
