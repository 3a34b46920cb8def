//! An incident, locked in a transaction.

use std::time::Duration;

use authority::{
    Command, Entry, Epoch, Event, Incident, IncidentId, Sealed, Severity, TenantId, Timestamp, decide,
    incident::{command, verdict::AlertSummary},
};
use serde::{Deserialize, Serialize};

use super::{consequences, groups};
use crate::{
    Result,
    db::Tx,
    model::{alert::AlertKey, random},
    monitoring,
    redaction::Redacted,
    store::{
        incident::{alert_keys, incidents, incidents::IncidentRecord},
        jobs, ledger,
    },
    workflow::{Backing, Principal, Texts, Workflow, clock_jumps},
};

/// An alert is flapping once it has opened this many incidents within this time, and each closed with nobody acting.
pub const FLAPPING_AT: i32 = 3;
pub const FLAPPING_WITHIN: Duration = Duration::from_secs(14 * 86_400);

pub struct LockedIncident<'a> {
    pub workflow: &'a Workflow,
    pub tx: &'a Tx,
    pub record: IncidentRecord,
    /// Read once the lock was held.
    pub now: Timestamp,
}

/// All that opening an incident takes. Its id and commitments are fixed early, so that a person can sign for them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opening {
    id: IncidentId,
    pub key: AlertKey,
    pub title: String,
    pub severity: Severity,
    pub version: Option<String>,
    pub firing: u32,
    /// The alert's name, the scope and the title.
    sealed: [Sealed; 3],
}

impl Opening {
    pub fn new(
        workflow: &Workflow,
        key: AlertKey,
        title: String,
        severity: Severity,
        texts: &mut Texts,
    ) -> Result<Self> {
        let scope = Redacted::exact(serde_json::to_string(&key.scope)?);
        let sealed = [workflow.redact(&key.alert), scope, workflow.redact(&title)].map(|text| texts.seal(text));
        Ok(Self { id: random::id(), key, title, severity, version: None, firing: 0, sealed })
    }
}

impl<'a> LockedIncident<'a> {
    pub async fn lock(workflow: &'a Workflow, tx: &'a Tx, tenant: TenantId, id: IncidentId) -> Result<Self> {
        incidents::lock_one(tx, tenant, id).await.map(|record| Self::of(workflow, tx, record))
    }

    /// The caller has locked it.
    pub fn of(workflow: &'a Workflow, tx: &'a Tx, record: IncidentRecord) -> Self {
        Self { workflow, tx, record, now: workflow.clock.now() }
    }

    /// The caller holds the advisory lock on the key, and has seen that no incident takes its alerts. It must also
    /// [`groups::place`] the new incident, or nobody is told of that.
    pub async fn open(
        workflow: &'a Workflow,
        tx: &'a Tx,
        who: &Principal,
        backing: &Backing,
        opening: Opening,
        texts: &mut Texts,
    ) -> Result<(Self, Event)> {
        let Opening { id, key, title, severity, version, firing, sealed: [alert, scope, sealed_title] } = opening;
        let (tenant, digest, now) = (who.tenant, key.digest(), workflow.clock.now());
        let recurrence_of = alert_keys::last_taker(tx, tenant, digest).await?;
        let flaps = match recurrence_of {
            Some(_) => alert_keys::unattended_openings(tx, tenant, digest, now - FLAPPING_WITHIN).await?.len() as i32,
            None => 0,
        };

        let command = Command::Open(command::Opening {
            service: key.service.clone(),
            alert,
            scope,
            title: sealed_title,
            severity,
            alerts: AlertSummary { firing, ..AlertSummary::default() },
            recurrence_of,
        });
        let record = IncidentRecord {
            incident: Incident::unopened(tenant, id),
            key,
            title,
            severity,
            version,
            opened_at: now,
            recurrence_of,
            merged_into: None,
            claimed_by: None,
            claimed_at: None,
            assigned_to: None,
            taken_from: None,
            acknowledged_at: None,
            lost_history: false,
            flaps,
        };
        incidents::add(tx, &record).await?;
        alert_keys::take(tx, tenant, record.id(), &record.key, now).await?;
        let mut locked = Self { workflow, tx, record, now };
        let event = locked.apply(who, backing, None, command, texts).await?;
        Ok((locked, event))
    }

    pub fn incident(&self) -> &Incident {
        &self.record.incident
    }

    /// Asks the rules. If they accept, appends the event and stores all that follows from it.
    pub async fn apply(
        &mut self,
        who: &Principal,
        backing: &Backing,
        epoch: Option<Epoch>,
        command: Command,
        texts: &mut Texts,
    ) -> Result<Event> {
        if command != Command::CorrectClock {
            Box::pin(clock_jumps::correct_incident(self)).await?;
        }
        let request = who.request(backing, epoch, command, self.now, texts);
        let (after, event) = decide(self.incident(), &request)?;
        let before = std::mem::replace(&mut self.record.incident, after);
        self.tx.on_commit(monitoring::transition(&self.workflow.metrics, &event));

        let (entry, disclosures) =
            (Entry::new(&event, &request.command), texts.used_in(&(&event.actor, &request.command)));
        ledger::append(self.tx, Some(self.incident()), &event, &entry, &disclosures).await?;
        // Boxed, because one event can lead to another: a grant approves a proposal as it is made.
        Box::pin(consequences::follow(self, &before, &event, &request.command, texts)).await?;
        Ok(event)
    }

    /// What the application does on its own.
    pub async fn act(&mut self, command: Command, texts: &mut Texts) -> Result<()> {
        self.apply(&Principal::application(self.record.tenant()), &Backing::Channel, None, command, texts)
            .await
            .map(drop)
    }

    /// Channels for which it was too mild before are told now.
    pub async fn set_severity(&mut self, severity: Severity) -> Result<()> {
        let is_worse = severity > self.record.severity;
        self.record.severity = severity;
        incidents::save(self.tx, &self.record).await?;
        if is_worse { groups::stir(self).await } else { Ok(()) }
    }

    pub async fn enqueue(&self, job: &impl jobs::Payload, due_at: Timestamp) -> Result<()> {
        jobs::enqueue(self.tx, self.record.tenant(), job, due_at).await
    }
}
