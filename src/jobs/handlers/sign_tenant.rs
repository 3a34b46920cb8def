//! Issues a receipt for the latest changes on the tenant's own chain.

use authority::TenantId;

use crate::{
    jobs::{Failure, Handler, Worker},
    receipts,
    store::jobs::SignTenant,
};

impl Handler for SignTenant {
    async fn run(self, Worker { notary, .. }: &Worker, tenant: TenantId) -> Result<(), Failure> {
        Ok(receipts::issue_for_tenant(notary, tenant).await?)
    }
}
