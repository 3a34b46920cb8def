//! Passing an incident from one person to another. An assignment is only a request. The claim that accepts it is on the
//! ledger.

use authority::{Event, PersonId, Role};

use super::{LockedIncident, announce, threads};
use crate::{
    Code, Result,
    model::notice::{Notice, Occasion},
    store::{
        incident::{
            activity,
            activity::{Activity, Kind},
            incidents,
        },
        tenant::people,
    },
    workflow::Principal,
};

/// With `None`, it withdraws or declines the assignment.
pub async fn assign(locked: &LockedIncident<'_>, who: &Principal, to: Option<PersonId>) -> Result<()> {
    let LockedIncident { workflow, tx, record, now } = locked;
    Code::Conflict.unless(!record.incident.settled, "It is over, so there is nothing to hand over.")?;
    if to == record.assigned_to {
        return Ok(());
    }
    let mut what = "withdrew the assignment".to_owned();
    if let Some(person) = to {
        let person = people::get(tx, record.tenant(), person).await?;
        Code::Invalid.unless(person.holds(Role::Operator), "Only an operator can take an incident.")?;
        Code::Conflict.unless(to != record.claimed_by, format!("{} is on it already.", person.name))?;
        what = format!("assigned the incident to {}", person.name);
        let detail = format!("{who} asks {} to take it. It changes hands when they accept.", person.name);
        let notice = announce::notice(workflow, record, Occasion::Assigned);
        announce::queue(locked, &Notice { detail, person: Some(person.addressee()), ..notice }).await?;
    }
    incidents::assign(tx, record.tenant(), record.id(), to).await?;
    incidents::acknowledge(tx, record.tenant(), record.id(), *now).await?;
    threads::stir(workflow, tx, record.tenant(), record.id()).await?;
    activity::add(
        tx,
        record.tenant(),
        record.id(),
        &Activity { at: *now, kind: Kind::HandOver, who: who.to_string(), what },
    )
    .await
}

/// Whoever had the incident before is told, so that they neither go on unseen nor think that they still have it.
pub(super) async fn follow_claim(locked: &mut LockedIncident<'_>, claimed: &Event) -> Result<()> {
    let (tx, tenant, taker) = (locked.tx, claimed.tenant, claimed.actor.person);
    let loser = std::mem::replace(&mut locked.record.claimed_by, taker).filter(|earlier| Some(*earlier) != taker);
    (locked.record.claimed_at, locked.record.assigned_to) = (Some(claimed.at), None);
    incidents::claim(tx, tenant, locked.record.id(), taker, claimed.at).await?;

    let Some((loser, taker)) = loser.zip(taker) else { return Ok(()) };
    let (loser, taker) = (people::get(tx, tenant, loser).await?, people::get(tx, tenant, taker).await?);
    let detail = format!("{} has taken it over from {}.", taker.name, loser.name);
    let notice = announce::notice(locked.workflow, &locked.record, Occasion::TakenOver);
    announce::queue(locked, &Notice { detail, person: Some(loser.addressee()), ..notice }).await
}
