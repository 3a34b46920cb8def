//! Brings the log up to date after an upgrade, a restart of the log or a change of key.

use authority::TenantId;

use crate::{
    jobs::{Failure, Handler, Worker},
    receipts,
    store::jobs::ExtendLog,
};

impl Handler for ExtendLog {
    async fn run(self, Worker { notary, .. }: &Worker, tenant: TenantId) -> Result<(), Failure> {
        Ok(receipts::log::catch_up(notary, tenant).await?)
    }
}
