//! Every action of a period, read from the ledger, and what such a list cannot cover.

use std::collections::{BTreeMap, btree_map::Entry};

use authority::{
    Command, Event, IncidentId, TenantId, receipt,
    receipt::{Action, Texts},
};

use crate::{
    Result,
    db::Db,
    model::{sheet, text},
    store::{
        ledger,
        receipts::{Filter, actions, actions::Indexed},
    },
};

pub struct Listed {
    pub place: Indexed,
    pub action: Action,
}

/// The latest recorded first.
pub async fn list(db: &Db, tenant: TenantId, filter: &Filter, limit: i64, has_text: bool) -> Result<Vec<Listed>> {
    let (mut read, mut listed) = (BTreeMap::new(), Vec::new());
    for mut place in actions::list(db, tenant, filter, limit).await? {
        if let Entry::Vacant(entry) = read.entry(place.incident) {
            entry.insert(of_incident(db, tenant, place.incident, has_text).await?);
        }
        if !has_text {
            place.title.clear();
        }
        let action = read[&place.incident].iter().find(|action| action.seq == place.seq.cast_unsigned());
        listed.extend(action.cloned().map(|action| Listed { place, action }));
    }
    Ok(listed)
}

async fn of_incident(db: &Db, tenant: TenantId, incident: IncidentId, has_text: bool) -> Result<Vec<Action>> {
    let stored = ledger::prefix(db, tenant, Some(incident), u32::MAX).await?;
    let steps = stored.iter().map(|stored| stored.parse()).collect::<Result<Vec<(Event, Command)>>>()?;
    let disclosures = stored.iter().flat_map(|stored| &stored.disclosures).filter(|_| has_text);
    let texts: Texts = disclosures.map(|text| (text.commitment(), text.value.clone())).collect();
    Ok(receipt::actions(steps.iter().map(|(event, command)| (event, command)), &texts))
}

impl Listed {
    pub fn scope(&self) -> String {
        text::list(self.action.scope.iter().map(|(name, value)| format!("{name}={value}")))
    }

    pub fn approvals(&self) -> String {
        let each = self.action.approvals.iter().map(|approval| format!("{} with {}", approval.by, approval.with));
        Vec::from_iter(each).join(" and ")
    }
}

/// Oldest first.
pub fn csv(actions: &[Listed]) -> Vec<u8> {
    let headings = [
        "at",
        "action",
        "target",
        "scope",
        "means",
        "undo",
        "risk",
        "proposed_by",
        "approved_by",
        "attested_by",
        "outcome",
        "verdict",
        "incident",
        "service",
        "title",
        "receipt",
    ];
    let row = |listed @ Listed { place, action }: &Listed| {
        [
            action.at.to_string(),
            action.what.clone(),
            action.target.clone(),
            listed.scope(),
            action.means.to_string(),
            sheet::cell(action.is_undo.then_some("yes")),
            sheet::cell(action.risk),
            sheet::cell(action.proposed_by.as_ref()),
            listed.approvals(),
            sheet::cell(action.attested_by.as_ref()),
            action.outcome.to_string(),
            sheet::cell(action.verdict),
            place.incident.to_string(),
            place.service.clone(),
            place.title.clone(),
            sheet::cell(place.receipt),
        ]
    };
    sheet::write(headings, actions.iter().rev().map(row))
}

/// What may have been run, and is on no list. A sentence each.
pub async fn unlisted(db: &Db, tenant: TenantId, filter: &Filter) -> Result<Vec<String>> {
    let unattested = actions::unattested(db, tenant).await?.into_iter().map(|incident| {
        format!("Manual steps were approved on {incident}, and nobody has attested them yet. They may have been carried out.")
    });
    let lost = actions::with_lost_history(db, tenant, filter).await?.into_iter().map(|incident| {
        format!("{incident} was open when the database was restored or failed over. An action on it may be missing.")
    });
    let always = "Changes that nobody told Countersign of are not listed, nor are manual steps that were abandoned \
                  unattested. Queries, probes and dry runs only read, and are not listed either.";
    Ok(unattested.chain(lost).chain([always.to_owned()]).collect())
}
