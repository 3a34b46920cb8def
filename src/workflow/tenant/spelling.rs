//! Names are matched letter for letter, so a mute or a token for `Checkout` would silently miss `checkout`.

use authority::TenantId;

use crate::{Code, Result, db::Db, store::incident::incidents, workflow::Workflow};

/// Refuses a name that is known only in another letter case. One that is not known at all may be a service to come.
pub(super) async fn check(workflow: &Workflow, db: &Db, tenant: TenantId, service: &str, alert: &str) -> Result<()> {
    let (catalog, seen) = (workflow.catalog(db, tenant).await?, incidents::names_like(db, tenant, service).await?);
    check_among("service", service, catalog.services.keys().chain(seen.iter().map(|names| &names.service)))?;
    check_among("alert", alert, seen.iter().map(|names| &names.alert))
}

fn check_among<'a>(kind: &str, written: &str, known: impl Iterator<Item = &'a String>) -> Result<()> {
    let alike: Vec<_> = known.filter(|name| name.to_lowercase() == written.to_lowercase()).collect();
    match alike.first() {
        Some(meant) if alike.iter().all(|name| *name != written) => {
            Err(Code::Invalid
                .because(format!("No {kind} is called {written}, and letter case matters. Write {meant}.")))
        }
        _ => Ok(()),
    }
}
