//! A submission that waits under a nonce: where it is signed, and what the signature then carries out.

use std::time::Duration;

use authority::{
    Bytes, Kind, PersonId, Refusal,
    ledger::{
        passkey,
        passkey::{Assertion, BadAssertion},
        statement::{Place, Signature, Statement},
    },
    tenant::Change,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Carried, Done, Step, Submission, Submitted, approves};
use crate::{
    Code, Error, Result,
    db::Db,
    model::random,
    store::{
        incident::activity,
        tenant::{passkeys, passkeys::Passkey, people::Person, policies, statements},
    },
    workflow::{Backing, Principal, Workflow, pushing},
};

const TIME_TO_SIGN: Duration = Duration::from_secs(180);
const TIME_TO_FIND_THE_PHONE: Duration = Duration::from_secs(300);

/// What the browser passes to the person's authenticator.
#[derive(Debug, Serialize)]
pub struct Challenge {
    pub nonce: String,
    pub challenge: Bytes,
    pub rp_id: String,
    pub credentials: Vec<Bytes>,
}

/// A statement that waits on the person's paired device. The desk is not told its challenge.
#[derive(Debug, Serialize)]
pub struct Sent {
    pub nonce: String,
    /// No policy asks for the device.
    pub may_sign_here: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Pending {
    pub statement: Statement,
    /// Of each step, if the statement is on a batch.
    places: Vec<Place>,
    pub who: Principal,
    pub submission: Submission,
}

impl Challenge {
    pub fn new(workflow: &Workflow, statement: &Statement, credentials: Vec<Bytes>) -> Self {
        let (challenge, rp_id) = (Bytes::of(statement.digest().0), passkey::rp_id(&workflow.origin).into());
        Self { nonce: statement.nonce.clone(), challenge, rp_id, credentials }
    }
}

impl Submission {
    /// An approval goes to the person's paired device if they have one, and anything else only where the policy asks.
    pub(super) async fn await_signature(
        &self,
        workflow: &Workflow,
        who: &Principal,
        person: PersonId,
        Carried { acts, needs_device, .. }: Carried,
    ) -> Result<Submitted> {
        let tx = workflow.database.begin().await?;
        let usable = passkeys::of_person(&tx, who.tenant, person).await?.into_iter().filter(Passkey::is_active);
        let (devices, others): (Vec<_>, Vec<_>) = usable.partition(|passkey| passkey.is_paired);
        let is_approval = self.incidents().any(|(_, command)| approves(command));
        let prefers_device = is_approval && !devices.is_empty() && self.here_instead.is_none();
        let is_sent = who.device.is_none() && (needs_device || prefers_device);
        let paired = is_sent || who.device.is_some();
        Code::PasskeyRequired.unless(!paired || !devices.is_empty(), NO_DEVICE)?;
        Code::PasskeyRequired.unless(paired || !others.is_empty(), NO_PASSKEY)?;

        let now = workflow.clock.now();
        let expires_at = now + if is_sent { TIME_TO_FIND_THE_PHONE } else { TIME_TO_SIGN };
        let (tenant, nonce) = (who.tenant, random::secret());
        let mut statement = Statement { tenant, person, nonce, expires_at, acts, batch: None, paired };
        let places = statement.condense();
        // An agent at the desk could send one after another, so a phone that has one waiting is not buzzed again.
        if is_sent && statements::sent(&tx, who.tenant, person, now).await?.is_empty() {
            pushing::to_signer(workflow, &tx, (who.tenant, person), &statement.nonce, expires_at).await?;
        }
        let pending = Pending { statement: statement.clone(), places, who: who.clone(), submission: self.clone() };
        // A proposal that was drafted just now is not the one on the device's page, so it gets a page of its own first.
        let is_unseen = who.device.is_some() && self.incidents().any(|(_, command)| command.kind() == Kind::Propose);
        statements::add(&tx, &statement, is_sent || is_unseen, &pending).await?;
        tx.commit().await?;

        if is_unseen {
            let next = format!("/paired/decisions/{}", statement.nonce);
            return Ok(Submitted::Done(Done { next, ..Done::default() }));
        }

        if is_sent {
            return Ok(Submitted::SentToDevice(Sent { nonce: statement.nonce, may_sign_here: !needs_device }));
        }
        let own = || others.into_iter().map(|passkey| passkey.credential).collect();
        let credentials = who.device.clone().map_or_else(own, |device| vec![device]);
        Ok(Submitted::NeedsPasskey(Challenge::new(workflow, &statement, credentials)))
    }

    /// A lax passkey can still ask for a pairing code, which leads to nothing that someone else has not confirmed.
    async fn refuse_lax(&self, db: &Db, passkey: &Passkey) -> Result<()> {
        let moves_on = |step: &Step| matches!(step, Step::Tenant(Change::PairingBegun { .. }));
        match passkey.make().filter(|make| make.is_lax && !self.steps.iter().all(moves_on)) {
            Some(make) if policies::current(db, passkey.tenant).await?.policy.refuses_lax_passkeys => {
                Err(Code::Forbidden.because(format!(
                    "The team's policy refuses passkeys that {} keeps. Use another, or ask an administrator to replace it.",
                    make.name
                )))
            }
            _ => Ok(()),
        }
    }
}

const NO_PASSKEY: &str = "This needs your passkey, and you have no active one. Ask an administrator for an invitation.";
const NO_DEVICE: &str = "This must be signed on a paired device, and you have no active one. Pair one on your account \
                         page, or ask someone who has one.";

/// A person's answer to a [`Challenge`].
pub struct Answered<'a> {
    pub person: &'a Person,
    /// The credential of the paired session that it came through.
    pub device: Option<&'a Bytes>,
    pub nonce: &'a str,
    pub credential: Bytes,
    pub assertion: Assertion,
}

/// Carries out the submission that waits under the nonce, if this is its person's signature on it.
pub async fn sign(workflow: &Workflow, answered: Answered<'_>) -> Result<Done> {
    let Answered { person, device, nonce, credential, assertion } = answered;
    let db = workflow.database.connect().await?;
    // The nonce is spent before anything is checked, so each statement gets one try.
    let pending: Option<Pending> = statements::take(&db, person.tenant, person.id, nonce).await?;
    let passkey = passkeys::by_credential(&db, &credential).await?;
    drop(db);
    let Pending { statement, places, who, mut submission } = pending.ok_or(Refusal::Assertion(BadAssertion::Spent))?;

    let signed = async {
        Code::Forbidden.unless(person.holds(who.role), format!("You no longer have the role {}.", who.role))?;
        let passkey = passkey
            .filter(|passkey| passkey.is_active() && (passkey.tenant, passkey.person) == (person.tenant, person.id))
            .ok_or(Refusal::Assertion(BadAssertion::OtherPerson))?;
        // A phone's passkey may be synced to the desk, so it counts only from the session that was paired with it.
        if passkey.is_paired != statement.paired || device != statement.paired.then_some(&credential) {
            return Err(Refusal::Assertion(BadAssertion::OtherDevice).into());
        }
        let (rp_id, origin) = (passkey::rp_id(&workflow.origin).into(), workflow.origin.clone());
        let signature = Signature { statement, place: None, key: passkey.key.clone(), rp_id, origin, assertion };

        let tx = submission.begin(workflow, &who).await?;
        // Afterwards too, so that nobody can sign a policy that shuts their own passkey out.
        submission.refuse_lax(&tx, &passkey).await?;
        let carried = submission.apply(workflow, &tx, &who, &Backing::Passkey(Box::new(signature)), &places).await?;
        submission.refuse_lax(&tx, &passkey).await?;
        let (asked_on, done) = (Vec::from_iter(submission.incidents().map(|(id, _)| id)), submission.done(carried));
        let nonces = Vec::from_iter([nonce].into_iter().chain(submission.here_instead.as_deref()));
        activity::forget_asking(&tx, who.tenant, &asked_on, &nonces).await?;
        statements::settle(&tx, nonce, &done.for_the_desk()).await?;
        tx.commit().await.map(|()| done)
    };
    let signed = signed.await;
    if let Some(error) = signed.as_ref().err().filter(|error| !matches!(error, Error::Database(_))) {
        submission.note(workflow, &who, &format!("sent a signature and was refused with {}", error.code()), None).await;
        statements::settle(&workflow.database.connect().await?, nonce, &json!(error.problem())).await?;
    }
    signed
}

/// Spends the nonce with no signature.
pub async fn decline(workflow: &Workflow, person: &Person, nonce: &str) -> Result<()> {
    let db = workflow.database.connect().await?;
    if statements::take::<Pending>(&db, person.tenant, person.id, nonce).await?.is_some() {
        let declined = Code::PasskeyRequired.because("It was declined, so nothing was done.");
        statements::settle(&db, nonce, &json!(declined.problem())).await?;
    }
    Ok(())
}

impl Done {
    /// It is stored, so it leaves out any secret.
    fn for_the_desk(&self) -> serde_json::Value {
        let shown = self.issued.as_ref().map(|issued| format!("{}: it is shown on your paired device.", issued.what));
        json!({"next": self.next, "notice": shown.or(self.notice.clone())})
    }
}
