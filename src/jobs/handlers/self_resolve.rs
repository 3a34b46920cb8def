//! Closes an incident that nobody has worked on, once its alerts have resolved and stayed quiet. Every resolution
//! queues this job, so the last one finds that the quiet has been long enough.

use authority::{Command, State, TenantId};

use crate::{
    db::Party,
    jobs::{Failure, Handler, Worker},
    store::{incident::alerts, jobs::SelfResolve},
    workflow::{
        Texts,
        incident::{LockedIncident, groups},
    },
};

impl Handler for SelfResolve {
    async fn run(self, Worker { workflow, .. }: &Worker, tenant: TenantId) -> Result<(), Failure> {
        let tx = workflow.database.begin_on(self.incident, Party::Application).await?;
        let mut locked = LockedIncident::lock(workflow, &tx, tenant, self.incident).await?;
        let alerts = alerts::summary(&tx, tenant, self.incident, locked.now).await?;
        let last_heard = alerts::last_heard(&tx, tenant, self.incident).await?;
        let is_quiet = last_heard.is_some_and(|heard| heard + workflow.settings.intake.quiet_for <= locked.now);
        // An unsigned note is not on the ledger, and is still somebody's work.
        let is_attended = locked.incident().attended || locked.record.acknowledged_at.is_some();
        let is_untouched = locked.incident().state == State::Investigating && !is_attended;
        if is_untouched && alerts.all_resolved() && is_quiet {
            locked.act(Command::SelfResolve { alerts }, &mut Texts::default()).await?;
        } else if alerts.all_resolved() && is_quiet && !locked.incident().settled {
            // Its page no longer covers the rest of its group.
            groups::stir(&locked).await?;
        }
        Ok(tx.commit().await?)
    }
}
