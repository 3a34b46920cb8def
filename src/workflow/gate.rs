//! The one gate. An agent in a browser can click whatever a person can, so every request on an incident that no passkey
//! signed, by tool or by form, is admitted and charged here while the incident is locked. A form is charged to the
//! same account as the agent in that browser. Signed requests do not come here, and are never limited.

use authority::{
    Command, Epoch, Event, Incident, IncidentId, Kind, Refusal, Role, incident::policy::Room,
    ledger::canonical::Digest, tenant::agents::Budget,
};

use super::{
    Backing, Principal, Texts, Workflow,
    incident::{LockedIncident, announce},
    investigation::sight::Sight,
};
use crate::{
    Code, Error, Result,
    db::{Topic, Tx},
    model::notice::Occasion,
    store::{
        incident::{
            incidents,
            incidents::IncidentRecord,
            spending,
            spending::{Account, Balance, Charge, Stopped},
        },
        responders::runs,
    },
};

/// The lengths of a ledger at which unsigned requests stop. The rules' own limits are higher, and the room in between
/// is kept for what a person signs.
const MOST_EVENTS_FOR_TALK: u32 = 800;
const MOST_EVENTS_FOR_PROPOSALS: u32 = 1_500;

/// What a request does. That decides when the gate stops it.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// It reads what Countersign has stored.
    Reads,
    /// It reads from an outside system.
    Fetches,
    /// It stores the caller's words beside the ledger.
    Writes,
    /// It appends this event to the ledger.
    Appends(Kind),
}

impl Effect {
    pub fn stores_words(self) -> bool {
        matches!(self, Self::Writes | Self::Appends(_))
    }
}

/// What one caller may spend on one incident, and has spent.
#[derive(Clone, Copy)]
pub struct Allowance {
    limit: Budget,
    spent: Budget,
}

impl Allowance {
    /// A token can narrow its tenant's budget, and never widen it.
    pub fn new(who: &Principal, tenants: Budget, spent: Budget) -> Self {
        Self { limit: tenants.narrowed_by(who.reach.budget), spent }
    }

    pub fn of(who: &Principal, balance: &Balance) -> Self {
        Self::new(who, balance.policy.budget, balance.spent.into())
    }

    /// Why the budget rules this out, if it does.
    pub fn why_spent(self, effect: Effect) -> Option<&'static str> {
        match effect {
            Effect::Reads => None,
            // An agent may always finish the last proposal that it was allowed to make.
            Effect::Appends(Kind::Assess) => self.limit.exhausted_by(Budget { proposals: 0, ..self.spent }),
            // Rejecting a proposal and taking the tools away only ever stop an agent.
            Effect::Appends(kind) if kind.rule().room == Room::Endings => None,
            Effect::Fetches | Effect::Writes | Effect::Appends(_) => self.limit.exhausted_by(self.spent),
        }
    }
}

/// Why the gate does not admit a request.
pub enum Stop {
    Budget,
    Room,
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Budget => Code::Conflict
                .because("This browser has spent its budget on this incident. Renew it at the top of the room."),
            Stop::Room => Refusal::LedgerFull.into(),
        }
    }
}

fn admit(incident: &Incident, allowance: Allowance, effect: Effect) -> Result<(), Stop> {
    if allowance.why_spent(effect).is_some() {
        return Err(Stop::Budget);
    }
    let Effect::Appends(kind) = effect else { return Ok(()) };
    let most_events = match kind.rule().room {
        Room::Talk | Room::Decisions => MOST_EVENTS_FOR_TALK,
        Room::Attempts => MOST_EVENTS_FOR_PROPOSALS,
        Room::Endings => u32::MAX,
    };
    if incident.head.seq < most_events { Ok(()) } else { Err(Stop::Room) }
}

/// What a request that was admitted leaves on its account.
#[derive(Default)]
pub struct Bill {
    pub charge: Charge,
    /// It stored words that an agent on this incident can read.
    pub has_words: bool,
}

/// Charges the account, tells the operators once if that spends its budget, and gives what is left.
async fn pay(
    locked: &LockedIncident<'_>,
    who: &Principal,
    account: Account,
    balance: &Balance,
    bill: &Bill,
) -> Result<Allowance> {
    let Account { tenant, incident, agent, .. } = account;
    spending::charge(locked.tx, account, &bill.charge).await?;
    // An administrator signed for each token. Nobody has signed for whatever runs in a browser.
    if bill.has_words && who.token.is_none() {
        incidents::mark_unsigned_words(locked.tx, tenant, incident).await?;
    }

    let left = Allowance::new(who, balance.policy.budget, Budget::from(balance.spent).plus(bill.charge.cost));
    if let Some(reason) = left.why_spent(Effect::Writes).filter(|_| !balance.spent.is_reported) {
        let stopped = Stopped { agent, who: who.to_string(), stopped_because: reason.into() };
        spending::stop(locked.tx, tenant, incident, &stopped).await?;
        locked.tx.touch(Topic::Offers(tenant));
        announce(locked, Occasion::BudgetSpent).await?;
    }
    Ok(left)
}

/// Admits and charges one unsigned step of a form's submission, which holds the lock itself. `words` are its texts.
pub(super) async fn admit_step(
    locked: &LockedIncident<'_>,
    who: &Principal,
    kind: Kind,
    words: &[&str],
) -> Result<Result<(), Stop>> {
    let account = who.account(locked.record.id());
    let balance = spending::balance(locked.tx, account).await?;
    if let Err(stop) = admit(locked.incident(), Allowance::of(who, &balance), Effect::Appends(kind)) {
        return Ok(Err(stop));
    }
    let bytes = words.iter().map(|text| text.len() as u32).sum();
    let cost = Budget { calls: 1, proposals: (kind == Kind::Propose).into(), bytes };
    // Even with no reason, a rejection sets the responders to propose again, and this time a grant might cover that.
    let wakes_responders =
        kind == Kind::Reject && runs::were_called(locked.tx, account.tenant, account.incident).await?;
    let bill = Bill { charge: Charge { cost, ..Charge::default() }, has_words: bytes > 0 || wakes_responders };
    pay(locked, who, account, &balance, &bill).await.map(|_| Ok(()))
}

/// A request that is not a form's submission: a tool call, or a form that collects evidence.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub who: &'a Principal,
    pub incident: IncidentId,
    /// As a refusal names it.
    pub name: &'static str,
    /// The size of its arguments, in bytes.
    pub size: usize,
    /// The same for each repeat of a call that appends an event.
    pub repeat_key: Option<Digest>,
}

/// One request inside the gate. It holds the incident's lock, and nothing that it did lasts unless it leaves by
/// [`Pass::leave`].
pub struct Pass<'a> {
    pub workflow: &'a Workflow,
    pub who: &'a Principal,
    pub tx: Tx,
    pub record: IncidentRecord,
    pub balance: Balance,
    request: Request<'a>,
    unpaid: Budget,
}

impl<'a> Pass<'a> {
    pub async fn enter(workflow: &'a Workflow, request: Request<'a>) -> Result<Self> {
        let Request { who, incident, size, .. } = request;
        let tx = workflow.database.begin_on(incident, who.party()).await?;
        let record = incidents::lock_one(&tx, who.tenant, incident).await?;
        who.must_see(&record)?;
        let balance = spending::balance(&tx, request.account()).await?;
        let unpaid = Budget { calls: 1, proposals: 0, bytes: size as u32 };
        Ok(Self { workflow, who, tx, record, balance, request, unpaid })
    }

    /// For a form that stores something which only people read, so that no agent is steered by it.
    pub async fn for_people(
        workflow: &'a Workflow,
        who: &'a Principal,
        incident: IncidentId,
        name: &'static str,
    ) -> Result<Self> {
        let pass = Self::enter(workflow, Request { who, incident, name, size: 0, repeat_key: None }).await?;
        pass.admit(Effect::Writes)?;
        Ok(pass)
    }

    pub fn locked(&self) -> LockedIncident<'_> {
        LockedIncident::of(self.workflow, &self.tx, self.record.clone())
    }

    pub fn allowance(&self) -> Allowance {
        Allowance::of(self.who, &self.balance)
    }

    pub fn sight(&self) -> Sight {
        Sight::of(&self.workflow.settings, &self.balance.tenancy, &self.who.reach)
    }

    pub fn admit(&self, effect: Effect) -> Result<(), Stop> {
        admit(&self.record.incident, self.allowance(), effect)
    }

    /// Appends an event, if the rules accept it.
    pub async fn apply(&mut self, epoch: Epoch, command: Command, mut texts: Texts) -> Result<Event> {
        let is_proposal = command.kind() == Kind::Propose;
        let mut locked = self.locked();
        let event = locked.apply(self.who, &Backing::Channel, Some(epoch), command, &mut texts).await?;
        self.record = locked.record;
        self.unpaid.proposals += u32::from(is_proposal);
        Ok(event)
    }

    /// Pays for the request, gives up the lock and the connection while `work` runs, and then enters again. It fails
    /// if an agent has lost its credential or its tools meanwhile.
    pub async fn unlocked<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        self.pay(Bill::default()).await?;
        self.tx.commit_in_place().await?;
        let outcome = work.await;
        *self = Self { unpaid: Budget::default(), ..Self::enter(self.workflow, self.request).await? };
        if self.who.role == Role::Agent {
            self.who.check_credential(&self.tx, self.workflow.clock.now()).await?;
            if let Some(reason) = self.record.incident.withholds_tools(None) {
                return Err(Refusal::ToolUnavailable(self.request.name, reason).into());
            }
        }
        Ok(outcome)
    }

    /// For a request that was refused halfway: undoes what it has done, so that only its cost is stored.
    pub async fn start_over(self) -> Result<Self> {
        let Self { workflow, tx, request, unpaid, .. } = self;
        drop(tx);
        Ok(Self { unpaid: Budget { proposals: 0, ..unpaid }, ..Self::enter(workflow, request).await? })
    }

    /// Pays for the request and for `bill`, and commits. Gives what is left to spend.
    pub async fn leave(mut self, bill: Bill) -> Result<Allowance> {
        let left = self.pay(bill).await?;
        self.tx.touch(Topic::Incident(self.request.incident));
        self.tx.commit().await.map(|()| left)
    }

    async fn pay(&mut self, mut bill: Bill) -> Result<Allowance> {
        bill.charge.cost = bill.charge.cost.plus(std::mem::take(&mut self.unpaid));
        pay(&self.locked(), self.who, self.request.account(), &self.balance, &bill).await
    }
}

impl Request<'_> {
    fn account(&self) -> Account {
        Account { call: self.repeat_key, ..self.who.account(self.incident) }
    }
}
