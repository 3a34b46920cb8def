//! Issues an incident's receipt.

use authority::TenantId;

use crate::{
    jobs::{Failure, Handler, Worker},
    receipts,
    store::jobs::Sign,
};

impl Handler for Sign {
    async fn run(self, Worker { notary, .. }: &Worker, tenant: TenantId) -> Result<(), Failure> {
        Ok(receipts::issue(notary, tenant, self.incident, self.events).await?)
    }
}
