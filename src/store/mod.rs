//! All SQL, grouped by subject as [`crate::workflow`] is. Every query of a tenant's rows names the tenant, except
//! those that find a row by a secret or a credential.

pub mod afterwards;
pub mod clock;
pub mod grants;
pub mod incident;
pub mod installation;
pub mod investigation;
pub mod jobs;
pub mod ledger;
pub mod memory;
pub mod openings;
mod query;
pub mod receipts;
pub mod responders;
pub mod retention;
pub mod runners;
pub mod tenant;
