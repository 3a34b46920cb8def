//! Pairing a device. The link is shown at the desk, where an agent could open it too, so the passkey that it leads to
//! is good for nothing until someone else has confirmed its fingerprint.

use std::time::Duration;

use authority::{PersonId, tenant::Change};

use super::enrol::NewPasskey;
use crate::{
    Code, Error, Result,
    store::tenant::{
        invitations,
        invitations::{Invitation, Purpose},
        people,
        people::Person,
    },
    workflow::{Workflow, tenant},
};

const TIME_TO_PAIR: Duration = Duration::from_secs(600);

pub fn beginning(workflow: &Workflow, person: PersonId) -> Change {
    Change::PairingBegun { person, expires_at: workflow.clock.now() + TIME_TO_PAIR }
}

fn spent() -> Error {
    Code::NotFound
        .because("This code has been used, or is more than ten minutes old. Make a new one on your account page.")
}

fn for_pairing(found: Option<Invitation>) -> Result<Invitation> {
    found.filter(|found| found.purpose == Purpose::Pair).ok_or_else(spent)
}

/// Whose link it is. Looking does not use it up.
pub async fn look_up(workflow: &Workflow, secret: &str) -> Result<Person> {
    let db = workflow.database.connect().await?;
    let Invitation { tenant, person, .. } = for_pairing(invitations::find(&db, secret, workflow.clock.now()).await?)?;
    people::get(&db, tenant, person).await
}

pub async fn redeem(workflow: &Workflow, secret: &str, passkey: NewPasskey) -> Result<()> {
    let (tx, NewPasskey { credential, key, model }) = (workflow.database.begin().await?, passkey);
    let Invitation { tenant, person, .. } = for_pairing(invitations::use_up(&tx, secret, workflow.clock.now()).await?)?;
    tenant::act(workflow, &tx, tenant, Change::DevicePaired { person, key, credential, model }).await?;
    tx.commit().await
}
