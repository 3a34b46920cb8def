//! One server's turn at one incident: it takes the steps that the plan gives, until that gives none.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use authority::{Incident, State};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    conversation,
    plan::{self, Situation, Step},
    team::Team,
};
use crate::{
    Code, Error, Result,
    db::{Db, Tx},
    model::{
        error::OrNotFound,
        responder::{Conclusion, Role},
    },
    settings::responders::Responders,
    store::{
        grants,
        incident::{incidents, incidents::IncidentRecord, steering},
        jobs,
        responders::{
            runs::{self, Lease},
            tasks::{self, Task},
        },
    },
    tools::{self, Tool, Toolbox, registry::ProposeMitigation},
    workflow::{Workflow, incident::History, responders},
};

/// How soon a chore that falls due is noticed while another role works.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
const TRY_AGAIN_SECONDS: f64 = 15.0;
/// For the first look, from when that fell due. In a storm, roles that each waited afresh would hold their places for minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub struct Run {
    pub toolbox: Arc<Toolbox>,
    pub workflow: Arc<Workflow>,
    pub settings: Responders,
    pub team: Team,
    pub lease: Lease,
}

#[derive(Clone, Copy, PartialEq)]
enum Line {
    ToAProposal,
    Chores,
}

/// Keeps the lease while the run works, and then gives it back.
pub async fn hold(toolbox: Arc<Toolbox>, lease: Lease) {
    let workflow = &*toolbox.workflow;
    let keep = async {
        loop {
            sleep(Duration::from_secs(runs::LEASE_SECONDS) / 3).await;
            if let Ok(false) = async { runs::renew(&workflow.database.connect().await?, lease).await }.await {
                return;
            }
        }
    };
    let (again_in, trouble) = tokio::select! {
        outcome = work(&toolbox, lease) => match outcome {
            Ok(()) => (None, None),
            Err(error) => {
                tracing::warn!(incident = %lease.incident, "the responders cannot go on: {}", error.in_full());
                let is_passing = needs_a_fresh_start(&error);
                (Some(if is_passing { 1.0 } else { TRY_AGAIN_SECONDS }), (!is_passing).then(|| error.message()))
            }
        },
        () = toolbox.stopping.cancelled() => (Some(0.0), None),
        () = keep => return,
    };
    // If this fails, the lease simply runs out.
    let _ = async {
        let tx = workflow.database.begin().await?;
        let is_over = incidents::get(&tx, lease.tenant, lease.incident).await?.incident.state.is_final();
        runs::release(&tx, lease, again_in.filter(|_| !is_over || trouble.is_none()), trouble.as_deref()).await?;
        tx.commit().await
    }
    .await;
}

/// The database failed, or the team has been replaced or has lost its owner. The run ends, and is taken up again as stored.
pub fn needs_a_fresh_start(error: &Error) -> bool {
    matches!(error, Error::Database(_) | Error::Declined(Code::Unauthenticated, _))
}

async fn work(toolbox: &Arc<Toolbox>, lease: Lease) -> Result<()> {
    let workflow = toolbox.workflow.clone();
    let settings = workflow.settings.responders.clone().expect("only they lease runs");
    let team = Team::assemble(&workflow, &settings, lease.tenant).await?;
    runs::clear_trouble(&workflow.database.connect().await?, lease).await?;
    let run = Arc::new(Run { toolbox: toolbox.clone(), workflow, settings, team, lease });

    let (mut busy, mut under_way) = (Vec::new(), JoinSet::new());
    loop {
        for (line, step) in run.plan().await? {
            if !busy.contains(&line) {
                busy.push(line);
                let taken = run.clone().take(step);
                under_way.spawn(async move { taken.await.map(|()| line) });
            }
        }
        match timeout(LOOK_AGAIN, under_way.join_next()).await {
            Ok(Some(ended)) => {
                let line = ended.map_err(anyhow::Error::from)??;
                busy.retain(|other| *other != line);
            }
            Ok(None) => return run.resign_if_settled().await,
            Err(_) => {}
        }
    }
}

impl Run {
    /// Begins a transaction that no other server's steps can overlap.
    pub async fn begin(&self) -> Result<Tx> {
        let tx = self.workflow.database.begin().await?;
        match runs::renew(&tx, self.lease).await? {
            true => Ok(tx),
            false => Err(Error::Database(anyhow!("another server has taken the run over"))),
        }
    }

    /// What a route does for any other agent, before each call.
    pub async fn check_credential(&self, role: Role) -> Result<()> {
        let db = self.workflow.database.connect().await?;
        self.team.member(role).principal.check_credential(&db, self.workflow.clock.now()).await
    }

    pub async fn record(&self, db: &Db) -> Result<IncidentRecord> {
        incidents::get(db, self.lease.tenant, self.lease.incident).await
    }

    pub async fn tasks(&self) -> Result<Vec<Task>> {
        tasks::all(&self.workflow.database.connect().await?, self.lease.tenant, self.lease.incident).await
    }

    async fn plan(&self) -> Result<Vec<(Line, Step)>> {
        let (tasks, situation) = (self.tasks().await?, self.situation().await?);
        let in_line =
            plan::next_in_line(&situation, self.settings.critic, &tasks).map(|step| (Line::ToAProposal, step));
        Ok(in_line.into_iter().chain(plan::next_chore(&situation, &tasks).map(|step| (Line::Chores, step))).collect())
    }

    async fn situation(&self) -> Result<Situation> {
        let (db, Lease { tenant, incident, .. }) = (self.workflow.database.connect().await?, self.lease);
        let (record, group) = (self.record(&db).await?, runs::group_standing(&db, tenant, incident).await?);
        let notes = steering::of_group(&db, tenant, incident).await?.into_iter();
        let proposer = self.team.member(Role::Remediation).principal.token.as_ref().map(|(id, _)| *id);
        Ok(Situation {
            is_held: group.is_deciding || group.has_tools_taken || record.incident.tools_taken,
            may_propose: !group.is_acting && runs::leader(&db, tenant, incident).await? == Some(incident),
            wants: runs::get(&db, tenant, incident).await?.and_then(|run| run.wants),
            notes: notes.filter(|note| note.about == steering::About::Note).map(|note| note.id).collect(),
            has_grants: !grants::standing(&db, tenant, proposer).await?.is_empty(),
            chores: if record.incident.attended {
                chores(&record, &History::of(&db, &record).await?)
            } else {
                Vec::new()
            },
        })
    }

    async fn take(self: Arc<Self>, step: Step) -> Result<()> {
        let task = match step {
            Step::Begin(role, round) => {
                if matches!(role, Role::Triage | Role::Investigator) {
                    self.await_first_look().await?;
                }
                self.add_task(role, round, None).await?
            }
            Step::Resume(id) => self.task(id).await?,
            Step::Propose { task, objection } => return self.propose(self.task(task).await?, objection).await,
        };
        conversation::hold(&self, task, None).await.map(drop)
    }

    async fn task(&self, id: i64) -> Result<Task> {
        self.tasks().await?.into_iter().find(|task| task.id == id).or_not_found("task")
    }

    async fn await_first_look(&self) -> Result<()> {
        let Lease { tenant, incident, .. } = self.lease;
        loop {
            let queued_at =
                jobs::queued_at::<jobs::TakeFirstLook>(&self.workflow.database.connect().await?, tenant, incident)
                    .await?;
            if queued_at.is_none_or(|queued_at| queued_at + LONGEST_WAIT <= self.workflow.clock.now()) {
                return Ok(());
            }
            sleep(Duration::from_millis(100)).await;
        }
    }

    pub async fn add_task(&self, role: Role, round: i32, parent: Option<i64>) -> Result<Task> {
        let (tx, Lease { tenant, incident, .. }) = (self.begin().await?, self.lease);
        let answered: &[Role] = match role {
            Role::Investigator => &[Role::Investigator, Role::Remediation],
            Role::Remediation => &[Role::Remediation],
            _ => &[],
        };
        runs::satisfy(&tx, tenant, incident, answered).await?;
        // Its brief will hold these. If it never gets that far, they must not wake it again and again.
        let heard: Vec<_> = steering::of_group(&tx, tenant, incident).await?.iter().map(|note| note.id).collect();
        let new = tasks::New {
            role,
            round,
            parent,
            epoch: self.record(&tx).await?.incident.epoch.0.into(),
            responder: &self.team.member(role).responder,
            started_at: self.workflow.clock.now(),
            heard: &heard,
        };
        let task = tasks::add(&tx, tenant, incident, &new).await?;
        tx.commit().await.map(|()| task)
    }

    /// After a crash this is called again with the same arguments, which the tool answers without a second proposal.
    async fn propose(&self, mut task: Task, objection: Option<String>) -> Result<()> {
        let Some(Conclusion::Draft(mut draft)) = task.conclusion.replace(Conclusion::Recorded) else { return Ok(()) };
        let action = draft.arguments["action"].as_str().unwrap_or_default().to_owned();
        draft.arguments["objection"] = objection.into();
        let member = self.team.member(Role::Remediation);
        self.check_credential(Role::Remediation).await?;
        let is_anothers = task.responder != member.responder;
        let outcome = match is_anothers {
            true => Err(Code::Conflict.because("Another model or definition drafted it.")),
            false => {
                tools::call(&self.toolbox, &member.principal, draft.incident, ProposeMitigation::NAME, draft.arguments)
                    .await
            }
        };
        task.summary = match outcome.and_then(|reply| reply.outcome) {
            Ok(_) if draft.incident == task.incident => format!("It proposed {action}."),
            Ok(_) => format!("It proposed {action} on {}.", draft.incident),
            Err(error) if needs_a_fresh_start(&error) => return Err(error),
            Err(error) => format!("Its draft of {action} could not be proposed. {}", error.message()),
        };
        let tx = self.begin().await?;
        tasks::save(&tx, &task).await?;
        if is_anothers {
            runs::want(&tx, task.tenant, task.incident, Role::Remediation).await?;
        }
        tx.commit().await
    }

    async fn resign_if_settled(&self) -> Result<()> {
        let (tx, Lease { tenant, incident, .. }) = (self.begin().await?, self.lease);
        let leads = runs::get(&tx, tenant, incident).await?.is_some_and(|run| run.leads);
        if leads && self.record(&tx).await?.incident.settled {
            runs::resign(&tx, tenant, incident).await?;
            responders::cue_for_stragglers(&self.workflow, &tx, tenant, incident).await?;
        }
        tx.commit().await
    }
}

/// Those that are due, the most urgent first.
fn chores(record: &IncidentRecord, history: &History) -> Vec<(Role, i32)> {
    let Incident { state, epoch, memories, board, is_resolved, .. } = &record.incident;
    let is_anothers = history.attempts().last().is_some_and(|attempt| {
        let actor = &attempt.first().0.actor;
        actor.role == authority::Role::Agent && actor.responder.is_none()
    });
    let facts = history.facts().len() as i32;
    let is_over = *state == State::PendingReview || state.is_final();
    let has_a_story = (!memories.is_empty() || board.cause.is_some()) && record.merged_into.is_none();
    let all = [
        (Role::Assessor, epoch.0 as i32, *state == State::PostcheckReady && !is_anothers),
        // The end of the incident is news too.
        (Role::Communicator, 2 * facts + i32::from(*is_resolved), facts > 0),
        (Role::Scribe, memories.len() as i32, is_over && has_a_story),
    ];
    all.into_iter()
        .filter(|(.., is_due)| *is_due && !record.is_erased())
        .map(|(role, round, _)| (role, round))
        .collect()
}
