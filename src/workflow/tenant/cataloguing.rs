//! Stores a revision of the catalogue, on the record: from the server's command line, or from a pipeline once an
//! administrator has signed it.

use authority::{
    Digest, Event, Severity, TenantId,
    ledger::canonical::Label,
    tenant::{Change, Suspension},
};

use super::allowances;
use crate::{
    Code, Result,
    catalog::Catalog,
    db::{Db, Tx},
    model::{
        notice::{Notice, Occasion},
        text,
    },
    store::tenant::{catalogs, tenants, tokens, tokens::Token},
    workflow::{
        Backing, Principal, Texts, Workflow,
        grants::{suspending, terms},
        incident::tell_everyone,
        tenant,
    },
};

pub fn digest(catalog: &Catalog) -> Digest {
    Digest::of_bytes(Label::Definition, &serde_json::to_vec(catalog).expect("its keys are strings"))
}

/// Gives the new revision, or `None` if the catalogue is as it was.
pub async fn apply(workflow: &Workflow, who: &Principal, catalog: &Catalog) -> Result<Option<i32>> {
    let tx = workflow.database.begin().await?;
    tenants::lock_head(&tx, who.tenant).await?;
    if *workflow.catalog(&tx, who.tenant).await? == *catalog {
        return Ok(None);
    }
    let (_, revision) = store(workflow, &tx, who, &Backing::Channel, catalog, &mut Texts::default()).await?;
    tx.commit().await.map(|()| Some(revision))
}

/// The caller holds the tenant's lock.
async fn store(
    workflow: &Workflow,
    tx: &Tx,
    who: &Principal,
    backing: &Backing,
    catalog: &Catalog,
    texts: &mut Texts,
) -> Result<(Event, i32)> {
    let (event, _) =
        tenant::apply(workflow, tx, who, backing, Change::CatalogApplied { digest: digest(catalog) }, texts).await?;
    let revision = catalogs::add(tx, who.tenant, &serde_json::to_string(catalog)?).await?;
    let is_current = |grant: &_| terms::is_current(grant, catalog);
    suspending::suspend_all(workflow, tx, who.tenant, Suspension::CatalogChanged, is_current).await?;
    Ok((event, revision))
}

/// It takes the place of any that waits. Gives false if it is the catalogue in force, so that nothing is left to sign.
pub async fn submit(workflow: &Workflow, token: &Token, catalog: &Catalog) -> Result<bool> {
    let (tx, tenant) = (workflow.database.begin().await?, token.tenant);
    tenants::lock_head(&tx, tenant).await?;
    let current = workflow.catalog(&tx, tenant).await?;
    if *current == *catalog {
        catalogs::discard_submitted(&tx, tenant).await?;
        return tx.commit().await.map(|()| false);
    }
    allowances::check(workflow, &tx, tenant, catalog).await?;
    if waiting(&tx, tenant).await?.is_none_or(|earlier| earlier.catalog != *catalog) {
        let changed = text::count(catalog.differences_from(&current).len(), "difference");
        let notice = Notice::about_countersign(
            Occasion::CatalogSubmitted,
            Severity::Info,
            format!("A catalogue from {} waits for an administrator", token.label()),
            format!("It has {changed} from the one in force, and takes effect only when it is signed."),
            format!("{}/catalog", workflow.origin),
        );
        tell_everyone(workflow, &tx, tenant, &notice).await?;
    }
    catalogs::submit(&tx, tenant, &serde_json::to_string(catalog)?, token.id, workflow.clock.now()).await?;
    tx.commit().await.map(|()| true)
}

pub struct Waiting {
    pub catalog: Catalog,
    pub token: Token,
    pub at: authority::Timestamp,
}

pub async fn waiting(db: &Db, tenant: TenantId) -> Result<Option<Waiting>> {
    let Some(catalogs::Submitted { body, token, at }) = catalogs::submitted(db, tenant).await? else { return Ok(None) };
    Ok(Some(Waiting { catalog: serde_json::from_str(&body)?, token: tokens::get(db, tenant, token).await?, at }))
}

/// The digests of the two catalogues whose difference an administrator has seen.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Seen {
    pub in_force: Digest,
    pub submitted: Digest,
}

impl Seen {
    /// The one that waits, if both are still what was seen.
    pub async fn waiting(self, workflow: &Workflow, db: &Db, tenant: TenantId) -> Result<Waiting> {
        let is_current = digest(&*workflow.catalog(db, tenant).await?) == self.in_force;
        let waiting = waiting(db, tenant).await?.filter(|it| is_current && digest(&it.catalog) == self.submitted);
        waiting.ok_or_else(|| {
            Code::Conflict.because("That is no longer the difference. Reload the page, and read it again.")
        })
    }
}

/// The caller holds the tenant's lock.
pub(in crate::workflow) async fn accept(
    workflow: &Workflow,
    tx: &Tx,
    who: &Principal,
    backing: &Backing,
    seen: Seen,
    texts: &mut Texts,
) -> Result<Event> {
    let Waiting { catalog, token, .. } = seen.waiting(workflow, tx, who.tenant).await?;
    Code::Conflict.unless(!token.revoked, "The token that submitted this has been revoked. Discard it.")?;
    allowances::check(workflow, tx, who.tenant, &catalog).await?;
    catalogs::discard_submitted(tx, who.tenant).await?;
    Ok(store(workflow, tx, who, backing, &catalog, texts).await?.0)
}
