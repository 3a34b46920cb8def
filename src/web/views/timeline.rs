//! What happened when, from the ledger and the evidence, with the silences named.

use std::time::Duration;

use authority::{Command, Owner, Timestamp};

use crate::{
    Result,
    db::Db,
    model::text,
    store::{
        incident::{alert_keys, alerts, incidents::IncidentRecord},
        investigation::evidence,
    },
    workflow,
    workflow::{
        Workflow,
        incident::{
            FLAPPING_WITHIN, History,
            merged::{Merge, Merges},
        },
    },
};

const LONG_SILENCE: Duration = Duration::from_secs(15 * 60);
const BEGAN: &str = "began to fire.";
const ALERTS_LISTED: usize = 20;

pub struct Moment {
    pub at: Timestamp,
    /// `ledger`, `gap`, or where else it is known from.
    pub kind: &'static str,
    pub text: String,
}

/// Oldest first, up to and including `until`.
pub async fn timeline(
    workflow: &Workflow,
    db: &Db,
    record: &IncidentRecord,
    history: &History,
    until: Timestamp,
) -> Result<Vec<Moment>> {
    let (tenant, id, mut moments) = (record.tenant(), record.id(), Vec::new());
    let mut add = |at, kind, text| moments.push(Moment { at, kind, text });

    // The ledger tells of this incident's own actions.
    let changes = workflow::investigation::changes::near(workflow, db, record).await?.events;
    for change in changes.into_iter().filter(|change| change.incident != Some(id)) {
        add(change.at, "change", format!("A change to {}: {}", change.service, change.summary));
    }
    let earlier =
        alert_keys::unattended_openings(db, tenant, record.key.digest(), record.opened_at - FLAPPING_WITHIN).await?;
    for at in earlier.into_iter().filter(|at| *at < record.opened_at) {
        add(at, "alert", "The same alert opened an incident, which closed with nobody acting.".into());
    }
    for alert in alerts::page(db, tenant, id, 0, ALERTS_LISTED, until).await? {
        add(alert.starts_at, "alert", format!("{} {BEGAN}", alert.name));
        alert.resolved_at.into_iter().for_each(|at| add(at, "alert", format!("{} resolved.", alert.name)));
    }
    for found in evidence::all(db, tenant, id).await? {
        add(
            found.at,
            "evidence",
            format!("{} added {} evidence: {}", found.who, found.source, found.content.text.value),
        );
    }
    let Merges { went_into, took_in } = Merges::of(db, record, history).await?;
    if let Some(Merge { title, service, at, reason, .. }) = went_into {
        add(at, "merge", format!("It went into “{title}”, on {service}: {reason}"));
    }
    for Merge { id, title, service, at, by, reason, notes } in took_in {
        add(at, "merge", format!("{by} merged “{title}” ({id}), on {service}, into this incident: {reason}"));
        for note in notes {
            add(
                note.at,
                "merge",
                format!("{} added {} evidence to “{title}”: {}", note.who, note.source, note.content.text.value),
            );
        }
    }
    for step @ (event, command) in &history.steps {
        if let Command::AttestFix(made) = command {
            let (who, steps) =
                (event.actor.name.map_or("", |name| history.texts.open(&name)), history.texts.open(&made.steps));
            add(made.acted_at, "attested", format!("{who} began a fix by hand, as they attested later: “{steps}”"));
        }
        add(event.at, "ledger", history.describe(step));
    }

    moments.retain(|moment| moment.at <= until);
    moments.sort_by_key(|moment| moment.at);
    let gaps: Vec<_> = moments.windows(2).filter_map(|pair| gap(record, history, &pair[0], &pair[1])).collect();
    moments.extend(gaps);
    moments.sort_by_key(|moment| moment.at);
    Ok(moments)
}

/// A silence counts while an alert went unreported, or while somebody held authority over a burning incident.
fn gap(record: &IncidentRecord, history: &History, before: &Moment, after: &Moment) -> Option<Moment> {
    let length = Some(after.at.since(before.at)).filter(|length| *length >= LONG_SILENCE)?;
    let standing =
        history.steps.iter().rfind(|(event, _)| event.at <= before.at).and_then(|(event, _)| event.after.as_ref());
    let meanwhile = match standing.map(|standing| standing.state.owner()) {
        None if before.text.ends_with(BEGAN) && after.at == record.opened_at => "before this incident was opened",
        Some(Owner::Agent) => "while it waited for a proposal or an assessment",
        Some(Owner::Operator) => "while it waited for an operator",
        Some(Owner::Application) => "while the action ran and was measured",
        _ => return None,
    };
    Some(Moment {
        at: before.at,
        kind: "gap",
        text: format!("Nothing is recorded for {}, {meanwhile}.", text::span(length)),
    })
}
