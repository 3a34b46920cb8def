//! An incident's whole record, and the drafts that are made from it.

use askama::Template;
use authority::{Command, IncidentId, Severity, State as Stage, TenantId, Timestamp};

use super::{AttemptView, Moment, render, timeline, words::Worded};
use crate::{
    Result,
    db::Db,
    model::{
        follow_up::FollowUp,
        responder::{Conclusion, Papers, Paragraph},
        text,
    },
    store::{
        afterwards::{follow_ups, postmortems},
        incident::{incidents, incidents::IncidentRecord},
        responders::tasks::{self, Task},
    },
    workflow::{
        Workflow,
        afterwards::follow_ups::MOST_AN_INCIDENT,
        incident::{FLAPPING_AT, History, merged::Merges},
        investigation::board::Stated,
    },
};

/// An incident as it stood at one moment.
pub struct Dossier {
    pub record: IncidentRecord,
    /// `None` before it was opened.
    pub stage: Option<Stage>,
    pub moments: Vec<Moment>,
    pub claims: Vec<Stated>,
    pub attempts: Vec<AttemptView>,
    pub follow_ups: Vec<FollowUp>,
    pub history: History,
    /// Its severity then.
    opened_as: Severity,
    merges: Merges,
    /// What the scribe drafted last, and the model that it used.
    papers: Option<(Papers, String)>,
}

impl Dossier {
    pub async fn load(
        workflow: &Workflow,
        db: &Db,
        tenant: TenantId,
        id: IncidentId,
        until: Timestamp,
    ) -> Result<Self> {
        let record = incidents::get(db, tenant, id).await?;
        let mut history = History::of(db, &record).await?;
        let opened_as = match history.steps.first() {
            Some((_, Command::Open(opening))) => opening.severity,
            _ => record.severity,
        };
        let own = follow_ups::Filter { incident: Some(id), ..Default::default() };
        history.steps.retain(|(event, _)| event.at <= until);
        let drafted = |task: Task| match task.conclusion {
            Some(Conclusion::Papers(papers)) => Some((papers, task.responder.model)),
            _ => None,
        };
        Ok(Self {
            papers: tasks::all(db, record.tenant(), id).await?.into_iter().rev().find_map(drafted),
            stage: history.steps.last().and_then(|(event, _)| Some(event.after.as_ref()?.state)),
            moments: timeline(workflow, db, &record, &history, until).await?,
            claims: history.board(),
            merges: Merges::of(db, &record, &history).await?,
            attempts: history.attempts().iter().map(|past| AttemptView::of(&history, past)).collect(),
            follow_ups: follow_ups::list(db, tenant, &own, 0, MOST_AN_INCIDENT).await?,
            opened_as,
            history,
            record,
        })
    }

    /// The text that people have saved, or else the draft.
    pub async fn postmortem(&self, db: &Db) -> Result<String> {
        match postmortems::get(db, self.record.tenant(), self.record.id()).await? {
            Some(saved) => Ok(saved.text + "\n"),
            None => self.draft(false),
        }
    }

    /// One that is to be edited does not call itself a draft, since nobody should have to take that out.
    pub fn draft(&self, is_for_editing: bool) -> Result<String> {
        Ok(render(&Postmortem { dossier: self, is_for_editing })?.0)
    }

    pub fn change_record(&self) -> Result<String> {
        Ok(render(&ChangeRecord { dossier: self })?.0)
    }

    /// As the board has them now, so that no claim is printed with more confidence than it has.
    fn claims_of<'a>(&'a self, paragraph: &'a Paragraph) -> impl Iterator<Item = &'a Stated> {
        self.claims.iter().filter(|stated| paragraph.claims.contains(&stated.claim.id))
    }

    /// What the record suggests should be done, and nobody has promised in those words.
    pub fn owed(&self) -> Vec<String> {
        let IncidentRecord { key, flaps, .. } = &self.record;
        let measured = || self.attempts.iter().filter(|attempt| attempt.finding.is_some());
        let owed = [
            (
                self.claims.iter().all(|claim| !claim.is_cause),
                "Settle the cause, or say why it cannot be known.".to_owned(),
            ),
            (
                measured().any(|attempt| attempt.checks.is_empty()),
                format!(
                    "Add a recovery check for {} on {}: only its alerts could judge the fix.",
                    key.alert, key.service
                ),
            ),
            (
                measured().any(AttemptView::is_outside_catalog),
                "Add an action to the catalogue for what had to be done by hand.".into(),
            ),
            (*flaps >= FLAPPING_AT, format!("Find out why it opened and closed {flaps} times with nobody acting.")),
        ];
        let outstanding = self.claims.iter().filter(|claim| !claim.is_dismissed).flat_map(|claim| &claim.deciding);
        let owed = owed.into_iter().filter_map(|(applies, task)| applies.then_some(task));
        owed.chain(outstanding.map(|evidence| format!("Collect the deciding evidence: {evidence}")))
            .filter(|task| self.follow_ups.iter().all(|promised| promised.text != *task))
            .collect()
    }
}

#[derive(Template)]
#[template(path = "reports/postmortem.md", whitespace = "preserve")]
struct Postmortem<'a> {
    dossier: &'a Dossier,
    is_for_editing: bool,
}

#[derive(Template)]
#[template(path = "reports/change-record.md", whitespace = "preserve")]
struct ChangeRecord<'a> {
    dossier: &'a Dossier,
}

/// Text that stays text in Markdown. It must not start a line.
#[expect(clippy::needless_pass_by_value, reason = "templates pass both values and references")]
fn md(value: impl ToString) -> String {
    let escape = |c: char| r"\`*_[]<>|#~&".contains(c).then_some('\\').into_iter().chain([c]);
    text::one_line(&value.to_string()).chars().flat_map(escape).collect()
}
