//! Reminds someone of a follow-up that is due.

use authority::TenantId;

use crate::{
    jobs::{Failure, Handler, Worker},
    store::jobs::RemindOwner,
    workflow::afterwards::follow_ups,
};

impl Handler for RemindOwner {
    async fn run(self, Worker { workflow, .. }: &Worker, tenant: TenantId) -> Result<(), Failure> {
        Ok(follow_ups::remind(workflow, tenant, self.incident, self.follow_up).await?)
    }
}
