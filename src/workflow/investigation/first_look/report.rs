//! The latest look, as much of it as one reader may see.

use std::collections::HashMap;

use authority::Timestamp;

use super::{is_automatic, why_no_source};
use crate::{
    Result,
    db::Db,
    model::text,
    store::{
        incident::incidents::IncidentRecord,
        investigation::{
            evidence,
            evidence::Evidence,
            first_looks,
            first_looks::{Gap, Look, Reason},
        },
        jobs,
    },
    workflow::{Workflow, investigation::sight::Sight},
};

const NAMES_IN_A_GAP: usize = 5;

pub struct Report {
    /// `None` if no look has been taken.
    pub at: Option<Timestamp>,
    pub is_pending: bool,
    /// What it comes to, in Countersign's own words.
    pub conclusion: String,
    /// Best first.
    pub leads: Vec<Lead>,
    /// What could not be seen, a sentence each.
    pub gaps: Vec<String>,
}

pub struct Lead {
    /// From 1, among all suspects, whether or not this reader may see the others.
    pub rank: usize,
    pub service: String,
    pub reasons: Vec<String>,
    pub evidence: Vec<Evidence>,
}

impl Report {
    pub async fn load(workflow: &Workflow, db: &Db, record: &IncidentRecord, sight: &Sight) -> Result<Self> {
        let (tenant, id) = (record.tenant(), record.id());
        let Some(look) = first_looks::get(db, tenant, id).await? else {
            let is_pending = is_automatic(&workflow.settings)
                && jobs::queued_at::<jobs::TakeFirstLook>(db, tenant, id).await?.is_some();
            let conclusion = match why_no_source(&workflow.settings, sight) {
                Some(reason) => reason,
                None if is_pending => "The first look is being taken.",
                None => "No look has been taken.",
            };
            return Ok(Self {
                at: None,
                is_pending,
                conclusion: conclusion.into(),
                leads: Vec::new(),
                gaps: Vec::new(),
            });
        };

        let ids: Vec<_> = look.suspects.iter().flat_map(|suspect| suspect.evidence.clone()).collect();
        // Some of a suspect's evidence may be a caller's.
        let found =
            evidence::these(db, tenant, id, &ids).await?.into_iter().filter(|one| sight.covers(&one.content.about));
        let found: HashMap<_, _> = found.map(|one| (one.id, one)).collect();
        let visible = (1..).zip(&look.suspects).filter(|(_, suspect)| sight.sees(&suspect.service));
        let leads: Vec<_> = visible
            .map(|(rank, suspect)| Lead {
                rank,
                service: workflow.redact(&suspect.service).one_line().into(),
                reasons: readable(workflow, &suspect.reasons, sight),
                evidence: suspect.evidence.iter().filter_map(|id| found.get(id).cloned()).collect(),
            })
            .collect();
        let gaps = look.gaps.iter().filter_map(|gap| sentence(gap, sight)).map(|gap| workflow.redact(gap).into());
        Ok(Self {
            at: Some(look.at),
            is_pending: false,
            conclusion: conclude(&look, leads.len()),
            gaps: gaps.collect(),
            leads,
        })
    }
}

fn readable(workflow: &Workflow, reasons: &[Reason], sight: &Sight) -> Vec<String> {
    let is_readable = |reason: &&Reason| reason.other.as_ref().is_none_or(|other| sight.sees(other));
    reasons.iter().filter(is_readable).map(|reason| workflow.redact(&reason.words).one_line().into()).collect()
}

fn conclude(look: &Look, shown: usize) -> String {
    let compared = text::count(look.compared.len(), "service");
    match (look.compared.len(), look.suspects.len()) {
        (0, _) => "Nothing could be compared. That does not show that all is well.".into(),
        (_, 0) if look.gaps.is_empty() => format!("Nothing stands out in {compared}."),
        (_, 0) => format!("Nothing stands out in the {compared} that could be compared, but not everything was seen."),
        (_, all) if shown < all => {
            format!("After comparing {compared}, there are suspects that you may not read. Tell your user.")
        }
        _ => format!(
            "These come from comparing {compared} with the time before. A suspect is a lead, and not yet the cause."
        ),
    }
}

fn sentence(Gap { services, reason }: &Gap, sight: &Sight) -> Option<String> {
    if services.is_empty() {
        return Some(reason.clone());
    }
    let visible: Vec<_> = services.iter().filter(|service| sight.sees(service)).collect();
    let more = visible.len().checked_sub(NAMES_IN_A_GAP).filter(|more| *more > 0);
    let names =
        visible.iter().take(NAMES_IN_A_GAP).map(ToString::to_string).chain(more.map(|more| format!("{more} more")));
    (!visible.is_empty()).then(|| text::one_line(&format!("{}: {reason}", text::list(names))))
}
