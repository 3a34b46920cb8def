//! The calls that put an event on the ledger: each in a transaction of its own or, under load, several in one.

use std::{collections::HashMap, sync::Arc};

use authority::{Command, Digest, Epoch, Event, IncidentId, Refusal, Tool, canonical::Label};
use futures_util::future::try_join;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use super::{Call, Reply, assess, hypothesis, parse, propose, require_offered, shape, triage};
use crate::{
    App, Error, Result,
    store::{
        Tx, incidents,
        spending::{self, Account, Tab},
    },
    workflow::{Backing, Case, Principal, Texts},
};

/// A writing call that has passed the checks that need no database.
pub struct Writing {
    agent: Principal,
    incident: IncidentId,
    tool: Tool,
    arguments: Value,
    size: usize,
    /// The same for a repeat.
    key: Digest,
    span: Span,
    abandoned: CancellationToken,
}

/// What a writing tool works with: the locked incident, and one way onto its ledger.
pub(super) struct Write<'a, 'b> {
    pub case: &'a mut Case<'b>,
    pub agent: &'a Principal,
    pub tab: &'a Tab,
    epoch: Epoch,
}

impl Write<'_, '_> {
    pub async fn apply(&mut self, command: Command, mut texts: Texts) -> Result<Event> {
        self.case.apply(self.agent, &Backing::Channel, Some(self.epoch), command, &mut texts).await
    }
}

pub(super) async fn run(
    &Call { app, agent, incident, size, .. }: &Call<'_>,
    tool: Tool,
    arguments: Value,
) -> Result<Reply> {
    let key = Digest::of(Label::Lookup, &(agent.agent_id(), tool, &arguments));
    let (span, abandoned) = (Span::current(), CancellationToken::new());
    let writing = Arc::new(Writing { agent: agent.clone(), incident, tool, arguments, size, key, span, abandoned });
    let _waiting = writing.abandoned.drop_guard_ref();

    // The other tools may take further locks, and a batch would take those in no fixed order.
    if matches!(tool, Tool::Hypothesis | Tool::Triage) {
        let server = app.clone();
        match app.writings.ask(writing.clone(), async move |batch| together(&server, &batch).await).await {
            Ok(Some(outcome)) => return outcome,
            Err(error @ Error::Database(_)) => return Err(error),
            // It was left out, or some call failed and nothing was stored.
            Ok(None) | Err(_) => {}
        }
    }
    alone(app, &writing).await
}

async fn alone(app: &App, writing: &Writing) -> Result<Reply> {
    let account = writing.account();
    // The tab is read second, and so under the lock.
    let reading = async |tx: &Tx| {
        try_join(incidents::lock_one(tx, account.tenant, account.incident), spending::tab(tx, account)).await
    };
    let (tx, (record, tab)) = app.database.begin_with(reading).await?;
    let reply = writing.carry_out(&mut Case::of(app, &tx, record), tab).await?;
    tx.commit().await.map(|()| reply)
}

/// It waits for no incident: a call is left out if anyone else has locked it, in this batch or outside.
async fn together(app: &App, batch: &[Arc<Writing>]) -> Result<Vec<Option<Result<Reply>>>> {
    let accounts: Vec<_> = batch.iter().map(|writing| writing.account()).collect();
    let ids: Vec<_> = accounts.iter().map(|account| (account.tenant, account.incident)).collect();
    let reading = async |tx: &Tx| try_join(incidents::lock_free(tx, &ids), spending::tabs(tx, &accounts)).await;
    let (tx, (records, tabs)) = app.database.begin_with(reading).await?;
    let mut records: HashMap<_, _> =
        records.into_iter().map(|record| ((record.tenant(), record.id()), record)).collect();

    let mut outcomes = Vec::new();
    for ((writing, id), tab) in batch.iter().zip(&ids).zip(tabs) {
        // An abandoned call would use up the operator's notes. A stopped account is also locked by a change of policy.
        let may_join = !writing.abandoned.is_cancelled() && !tab.spent.is_reported;
        let Some(record) = may_join.then(|| records.remove(id)).flatten() else {
            outcomes.push(None);
            continue;
        };
        let (head, mut case) = (record.incident.head.seq, Case::of(app, &tx, record));
        let outcome = writing.carry_out(&mut case, tab).instrument(writing.span.clone()).await;
        // A refusal that wrote nothing is its caller's alone. Any other failure undoes the batch.
        let is_its_own =
            matches!(outcome, Err(Error::Refused(_) | Error::Declined(..))) && case.incident().head.seq == head;
        outcomes.push(Some(if is_its_own { outcome } else { Ok(outcome?) }));
    }
    tx.commit().await.map(|()| outcomes)
}

impl Writing {
    fn account(&self) -> Account {
        Account { call: Some(self.key), ..self.agent.account(self.incident) }
    }

    async fn carry_out(&self, case: &mut Case<'_>, mut tab: Tab) -> Result<Reply> {
        let &Self { ref agent, incident, tool, size, key, .. } = self;
        agent.must_see(&case.record)?;
        let call = Call { app: case.app, agent, incident, name: tool.as_str(), size };
        let (result, written) = match tab.recorded.take() {
            Some(recorded) => (recorded, None),
            None => (self.first_time(&call, case, &tab).await?, Some(key)),
        };
        call.settle(case.tx, &case.record, tab, Ok(result), written).await
    }

    async fn first_time(&self, call: &Call<'_>, case: &mut Case<'_>, tab: &Tab) -> Result<Value> {
        let Self { agent, tool, arguments, .. } = self;
        let epoch: Epoch = parse(&arguments["epoch"])?;
        // No writing tool depends on what can be recalled, so that is not looked up.
        let offer = call.offer(&case.record, false, tab);
        if epoch != offer.epoch {
            return Err(Refusal::StaleEpoch(offer.epoch).into());
        }
        require_offered(&offer, *tool)?;

        let mut write = Write { case, agent, tab, epoch };
        Ok(match tool {
            Tool::Propose => shape::of(&propose::run(&mut write, parse(arguments)?).await?),
            Tool::Triage => shape::of(&triage::run(&mut write, parse(arguments)?).await?),
            Tool::Hypothesis => shape::of(&hypothesis::run(&mut write, parse(arguments)?).await?),
            _ => shape::of(&assess::run(&mut write, &parse(arguments)?).await?),
        })
    }
}
