//! Stores a revision of the catalogue, on the record.

use authority::{
    Digest,
    canonical::Label,
    roster::{Change, Suspension},
};

use super::{Backing, Principal, Texts, granting, roster};
use crate::{
    App, Result,
    catalog::Catalog,
    store::{catalogs, tenants},
};

/// Gives the new revision, or `None` if the catalogue is as it was.
pub async fn apply(app: &App, who: &Principal, catalog: &Catalog) -> Result<Option<i32>> {
    let tx = app.database.begin().await?;
    tenants::lock_head(&tx, who.tenant).await?;
    if *app.catalog(&tx, who.tenant).await? == *catalog {
        return Ok(None);
    }
    let body = serde_json::to_string(catalog)?;
    let change = Change::CatalogApplied { digest: Digest::of_bytes(Label::Definition, body.as_bytes()) };
    roster::apply(app, &tx, who, &Backing::Channel, change, &mut Texts::default()).await?;
    let revision = catalogs::add(&tx, who.tenant, &body).await?;
    granting::suspend_all(app, &tx, who.tenant, Suspension::CatalogChanged, |grant| {
        granting::is_current(grant, catalog)
    })
    .await?;
    tx.commit().await?;
    Ok(Some(revision))
}
