//! What a person asks for by form or on the command line, and the statement by which their passkey stands behind it.
//!
//! A browser's submission is first carried out on trial. If any step needs a signature, the trial is rolled back and the
//! submission waits under a nonce, so nobody is asked to sign what would be refused anyway. The signature then carries
//! out exactly what waits: the browser never sends it a second time.

mod signing;

use authority::{
    Channel, Command, Epoch, Event, IncidentId, Kind,
    ledger::statement::{Act, Place},
    tenant::{Change, approval::Pairing},
};
use serde::{Deserialize, Serialize};

pub use self::signing::{Answered, Challenge, Pending, Sent, decline, sign};
use super::{
    Backing, Principal, Texts, gate,
    incident::{LockedIncident, Opening, intake, policy, proposing},
    tenant,
    tenant::{Issued, approvals, cataloguing},
};
use crate::{
    Code, Error, Result,
    db::Tx,
    memory::import::Import,
    store::{
        incident::{activity, activity::Activity, incidents},
        tenant::{policies, tenants},
    },
    workflow::Workflow,
};

/// A batch holds the locks of all its incidents until it commits.
pub const MAX_BATCH: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    Incident {
        id: IncidentId,
        epoch: Option<Epoch>,
        command: Command,
    },
    Tenant(Change),
    /// Opens an incident, unless one is open for its key. With `is_signed`, the person has chosen to sign for it.
    Declare {
        opening: Opening,
        is_signed: bool,
    },
    Import(Import),
    /// Puts the catalogue that a pipeline submitted in force.
    Catalog(cataloguing::Seen),
}

/// All of its steps happen, or none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Submission {
    pub steps: Vec<Step>,
    pub texts: Texts,
    /// The page to show afterwards, and what to say on it.
    pub next: String,
    pub notice: Option<String>,
    /// The person would rather sign at the desk than on their paired device, where it had been sent under this nonce. A
    /// policy that asks for the device still holds.
    pub here_instead: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Done {
    pub next: String,
    pub notice: Option<String>,
    pub issued: Option<Issued>,
}

#[derive(Debug)]
pub enum Submitted {
    Done(Done),
    NeedsPasskey(Challenge),
    SentToDevice(Sent),
}

#[derive(Default)]
struct Carried {
    acts: Vec<Act>,
    needs_statement: bool,
    needs_device: bool,
    issued: Option<Issued>,
    declared: Option<IncidentId>,
}

impl Submission {
    pub fn then(next: impl Into<String>) -> Self {
        Self { next: next.into(), ..Self::default() }
    }

    pub fn with(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    pub fn incidents(&self) -> impl Iterator<Item = (IncidentId, &Command)> {
        self.steps
            .iter()
            .filter_map(|step| if let Step::Incident { id, command, .. } = step { Some((*id, command)) } else { None })
    }

    /// Carries it out for the command line or the application, which have no passkey to ask for.
    pub async fn carry_out(mut self, workflow: &Workflow, who: &Principal) -> Result<Done> {
        debug_assert_ne!(who.channel, Channel::Browser, "a browser goes through submit");
        let tx = self.begin(workflow, who).await?;
        let carried = self.apply(workflow, &tx, who, &Backing::Channel, &[]).await?;
        tx.commit().await?;
        Ok(self.done(carried))
    }

    /// Carries out a browser's submission, or says what must be signed first.
    pub async fn submit(mut self, workflow: &Workflow, who: &Principal) -> Result<Submitted> {
        let submitted = self.try_unsigned(workflow, who).await;
        match &submitted {
            // A database that has just failed to answer is not asked again.
            Ok(Submitted::Done(_)) | Err(Error::Database(_)) => {}
            Ok(Submitted::NeedsPasskey(Challenge { nonce, .. }) | Submitted::SentToDevice(Sent { nonce, .. })) => {
                self.note(workflow, who, "asked for this without a signature", Some(nonce)).await;
            }
            Err(error) => self.note(workflow, who, &format!("was refused with {}", error.code()), None).await,
        }
        submitted
    }

    async fn try_unsigned(&mut self, workflow: &Workflow, who: &Principal) -> Result<Submitted> {
        Code::TooLarge.unless(self.steps.len() <= MAX_BATCH, format!("Choose at most {MAX_BATCH} at a time."))?;
        let tx = self.begin(workflow, who).await?;
        let carried = self.apply(workflow, &tx, who, &Backing::Channel, &[]).await?;
        // Even where clicks are accepted, only a passkey vouches for another.
        let adds_passkey = self.steps.iter().any(|step| matches!(step, Step::Tenant(Change::PasskeyAdded { .. })));
        let takes_no_clicks = workflow.settings.require_passkey || who.device.is_some();
        let must_sign = adds_passkey || carried.needs_device || (carried.needs_statement && takes_no_clicks);
        let Some(person) = who.person.filter(|_| must_sign) else {
            tx.commit().await?;
            return Ok(Submitted::Done(self.done(carried)));
        };
        drop(tx);
        self.await_signature(workflow, who, person, carried).await
    }

    async fn begin(&self, workflow: &Workflow, who: &Principal) -> Result<Tx> {
        for (id, _) in self.incidents().filter(|(_, command)| approves(command)) {
            proposing::refuse_outdated(workflow, who, id).await?;
        }
        match self.incidents().map(|(id, _)| id).min() {
            Some(id) => workflow.database.begin_on(id, who.party()).await,
            None => workflow.database.begin().await,
        }
    }

    /// `places` has one for each step if the signature is on a batch.
    async fn apply(
        &mut self,
        workflow: &Workflow,
        tx: &Tx,
        who: &Principal,
        backing: &Backing,
        places: &[Place],
    ) -> Result<Carried> {
        // Every incident is locked at once and before the tenant, so that batches cannot deadlock.
        let survivor =
            |command: &Command| if let Command::Close { merged_into, .. } = command { *merged_into } else { None };
        let ids: Vec<_> = self.incidents().flat_map(|(id, command)| [Some(id), survivor(command)]).flatten().collect();
        if ids.len() > 1 || self.steps.len() > 1 {
            incidents::lock(tx, who.tenant, &ids).await?;
        }

        let (mut carried, texts) = (Carried::default(), &mut self.texts);
        let act = |event: Event, epoch| Act { chain: event.chain, kind: event.kind, object: event.object, epoch };
        let is_click = who.channel == Channel::Browser && matches!(backing, Backing::Channel);
        let team_policy = async || policies::current(tx, who.tenant).await.map(|current| current.policy);
        let is_from_the_desk = matches!(backing, Backing::Passkey(signature) if !signature.statement.paired);
        // Where the team has stopped trusting a touch at the desk, that must not set off a grant either.
        let may_be_swapped = is_from_the_desk && team_policy().await?.paired_device.is_some();
        for (position, step) in self.steps.iter_mut().enumerate() {
            let backing = &backing.at(places.get(position));
            if matches!(step, Step::Tenant(_) | Step::Import(_) | Step::Catalog(_)) {
                // The policy is read under this lock, so that it is the one which a replay will find.
                tenants::lock_head(tx, who.tenant).await?;
            }
            match step {
                Step::Incident { id, epoch, command } => {
                    let mut locked = LockedIncident::lock(workflow, tx, who.tenant, *id).await?;
                    if approves(command) {
                        approvals::withdraw_lapsed(&mut locked).await?;
                    }
                    if locked.incident().needs_statement(command.kind(), who.role) {
                        policy::adopt(&mut locked).await?;
                        carried.needs_statement = true;
                        carried.needs_device |= locked.incident().needs_device(command.kind(), who.role);
                    } else if is_click
                        && let Err(stop) =
                            gate::admit_step(&locked, who, command.kind(), &texts.words_in(command)).await?
                    {
                        // A passkey goes on where a click is stopped, unless clicks pass for passkeys here.
                        if !workflow.settings.require_passkey {
                            return Err(stop.into());
                        }
                        carried.needs_statement = true;
                    }
                    if !matches!(command, Command::Review(_)) {
                        epoch.get_or_insert(locked.incident().epoch);
                    }
                    if may_be_swapped && !matches!(command.kind(), Kind::Approve | Kind::ApproveUndo) {
                        incidents::mark_unsigned_words(tx, who.tenant, *id).await?;
                    }
                    let event = locked.apply(who, backing, *epoch, command.clone(), texts).await?;
                    carried.acts.push(act(event, *epoch));
                }
                Step::Declare { opening, is_signed } => {
                    let (locked, opened) = intake::declare(workflow, tx, who, backing, opening.clone(), texts).await?;
                    if is_click && !*is_signed {
                        let words = Vec::from_iter(opened.as_ref().map(|_| opening.title.as_str()));
                        gate::admit_step(&locked, who, Kind::Open, &words).await??;
                    }
                    if may_be_swapped {
                        incidents::mark_unsigned_words(tx, who.tenant, locked.record.id()).await?;
                    }
                    if *is_signed && opened.is_some() {
                        carried.needs_statement = true;
                        carried.needs_device |= team_policy().await?.paired_device == Some(Pairing::All);
                    }
                    carried.acts.extend(opened.map(|event| act(event, Some(Epoch::default()))));
                    carried.declared = Some(locked.record.id());
                }
                Step::Tenant(change) => {
                    carried.needs_device |= change.needs_device(who.person, &team_policy().await?);
                    let (event, issued) = tenant::apply(workflow, tx, who, backing, change.clone(), texts).await?;
                    (carried.needs_statement, carried.issued) = (true, issued.or(carried.issued));
                    carried.acts.push(act(event, None));
                }
                Step::Catalog(seen) => {
                    let change = Change::CatalogApplied { digest: seen.submitted };
                    carried.needs_device |= change.needs_device(who.person, &team_policy().await?);
                    carried.needs_statement = true;
                    carried.acts.push(act(cataloguing::accept(workflow, tx, who, backing, *seen, texts).await?, None));
                }
                Step::Import(import) => {
                    let change = Change::DocumentImported { memory: import.memory, digest: import.digest() };
                    carried.needs_device |= change.needs_device(who.person, &team_policy().await?);
                    let (event, _) = tenant::apply(workflow, tx, who, backing, change, texts).await?;
                    import.store(tx, who.tenant, who.person, event.at).await?;
                    carried.needs_statement = true;
                    carried.acts.push(act(event, None));
                }
            }
        }
        Code::PasskeyRequired.unless(
            !(carried.needs_device && is_from_the_desk),
            "The team's policy has changed, and now asks for a paired device. Press the button again.",
        )?;
        Ok(carried)
    }

    fn done(&self, carried: Carried) -> Done {
        let next = carried.declared.map_or(self.next.clone(), |id| format!("/incidents/{id}"));
        Done { next, notice: self.notice.clone(), issued: carried.issued }
    }

    /// What did not happen is shown in the Activity Rail: it may have been an agent at the page.
    async fn note(&self, workflow: &Workflow, who: &Principal, what: &str, nonce: Option<&str>) {
        for (id, command) in self.incidents().take(MAX_BATCH) {
            let what = format!("{what}: {}", command.kind());
            let attempt =
                Activity { at: workflow.clock.now(), kind: activity::Kind::Attempt, who: who.to_string(), what };
            activity::note(&workflow.database, who.tenant, id, &attempt, nonce).await;
        }
    }
}

/// Whether it can be the one that lets a proposal run.
fn approves(command: &Command) -> bool {
    matches!(command, Command::Approve { .. } | Command::OverridePolicy { .. })
}
