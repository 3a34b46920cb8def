//! One task: a role's model is asked, its calls are answered, and it is asked again, until it has finished or must stop.
//!
//! What happens next depends only on the stored messages. A reply is stored before its calls are made, so after a crash
//! the same calls are made with the same arguments, and the tools answer a repeat without writing again.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{
    brief, budget,
    calls::{self, Answer},
    compaction,
    run::{Run, needs_a_fresh_start},
    team::Mind,
};
use crate::{
    Result,
    db::Topic,
    model::{
        chat::{self, Message, Reply, Request, ToolCall, Usage},
        responder::{Role, Status},
        text,
    },
    monitoring,
    store::responders::{
        costs, runs,
        tasks::{self, Task},
    },
};

/// A task ends when its model makes the same call more often than this.
const MOST_REPEATS: usize = 3;
const CALLS_A_REPLY: usize = 16;
const MOST_SUMMARY: usize = 1_000;
const LAST_STEPS: &str = "You have two replies left. Finish now, with what you have.";

struct Conversation {
    run: Arc<Run>,
    task: Task,
    messages: Vec<Message>,
    /// A specialist's.
    question: Option<String>,
}

/// How a task ends, and the sentence that the room shows for it.
type Ending = (Status, String);

/// Takes the task to its end, and gives it as it then stands. `question` is a specialist's. It is spawned, so that a
/// specialist's conversation does not lie on the stack of the investigator's.
pub fn hold(run: &Arc<Run>, task: Task, question: Option<String>) -> BoxFuture<'static, Result<Task>> {
    let (run, span) = (run.clone(), monitoring::responder_task(task.role, task.incident));
    let whole = async move {
        let messages = tasks::messages(&run.workflow.database.connect().await?, &task).await?;
        let mut conversation = Conversation { run: run.clone(), task, messages, question };
        let (status, summary) = match conversation.go_on().await {
            Ok(ending) => ending,
            Err(error) if needs_a_fresh_start(&error) => return Err(error),
            Err(error) => {
                tracing::warn!(incident = %run.lease.incident, "a responder stopped: {}", error.in_full());
                (Status::Stopped, error.message())
            }
        };
        conversation.task.status = status;
        conversation.task.summary = text::clip(&run.team.redact(&summary), MOST_SUMMARY);
        conversation.store([]).await.map(|()| conversation.task)
    };
    AbortOnDropHandle::new(tokio::spawn(whole.instrument(span).boxed()))
        .map(|ended| ended.map_err(anyhow::Error::from)?)
        .boxed()
}

impl Conversation {
    async fn go_on(&mut self) -> Result<Ending> {
        let member = self.run.team.member(self.task.role);
        let most_steps = member.definition.steps;
        if member.responder != self.task.responder {
            return Ok((Status::Interrupted, "Its model or definition changed.".into()));
        }
        loop {
            if self.is_looping() {
                return Ok((Status::Stopped, "It kept making the same call.".into()));
            }
            while let Some(call) = self.unanswered().cloned() {
                self.answer(&call).await?;
            }
            if let Some(ending) = self.ending(most_steps) {
                return Ok(ending);
            }
            if let Some(reason) = self.why_interrupted().await? {
                return Ok((Status::Interrupted, reason.into()));
            }
            self.run.check_credential(self.task.role).await?;
            self.prompt(most_steps).await?;
            match self.ask().await? {
                Ok(reply) => self.keep(reply).await?,
                Err(ending) => return Ok(ending),
            }
        }
    }

    fn replies(&self) -> impl DoubleEndedIterator<Item = &Reply> {
        self.messages.iter().filter_map(Message::reply)
    }

    fn is_looping(&self) -> bool {
        let times = |call: &ToolCall| {
            let all = self.replies().flat_map(|reply| &reply.calls);
            all.filter(|other| (&other.name, &other.arguments) == (&call.name, &call.arguments)).count()
        };
        self.replies().next_back().is_some_and(|last| last.calls.iter().any(|call| times(call) > MOST_REPEATS))
    }

    /// The next call of the last reply. Its results follow it, in order.
    fn unanswered(&self) -> Option<&ToolCall> {
        let place = self.messages.iter().rposition(|message| message.reply().is_some())?;
        self.messages[place].reply()?.calls.get(self.messages.len() - place - 1)
    }

    fn ending(&self, most_steps: u32) -> Option<Ending> {
        let last = self.replies().next_back()?;
        if self.task.conclusion.is_some() {
            Some((Status::Done, self.task.summary.clone()))
        } else if last.calls.is_empty() {
            let words = if last.text.is_empty() { "It ended without a word." } else { &last.text };
            Some(match self.task.role.may_end_in_words() {
                true => (Status::Done, words.into()),
                false => (Status::Stopped, format!("It recorded nothing. {words}")),
            })
        } else {
            let has_run_out = self.replies().count() >= most_steps as usize;
            has_run_out.then(|| (Status::Stopped, format!("It did not finish in {}.", text::count(most_steps, "step"))))
        }
    }

    async fn why_interrupted(&self) -> Result<Option<&'static str>> {
        let (db, Task { role, epoch, .. }) = (self.run.workflow.database.connect().await?, &self.task);
        let incident = self.run.record(&db).await?.incident;
        let group = runs::group_standing(&db, incident.tenant, incident.id).await?;
        let has_moved = i64::from(incident.epoch.0) != *epoch;
        let is_overtaken = match role {
            Role::Communicator | Role::Scribe => false,
            Role::Assessor => has_moved,
            _ => has_moved || group.is_acting || incident.settled,
        };
        let reasons = [
            (incident.tools_taken || group.has_tools_taken, "An operator took the tools away."),
            (group.is_deciding, "A person began to decide on a proposal."),
            (is_overtaken, "The incident moved on."),
        ];
        Ok(reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason)))
    }

    /// Completes only when the task must be interrupted.
    async fn interruption(&self) -> &'static str {
        let mut changes = self.run.workflow.database.wakeups.watch(Topic::Incident(self.task.incident));
        loop {
            let _ = timeout(Duration::from_secs(1), changes.changed()).await;
            if let Ok(Some(reason)) = self.why_interrupted().await {
                return reason;
            }
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// Adds what Countersign has to say before the next step.
    async fn prompt(&mut self, most_steps: u32) -> Result<()> {
        let mut new = match self.messages.is_empty() {
            true => brief::opening(&self.run, &mut self.task, self.question.as_deref()).await?,
            false => Vec::from_iter(brief::news(&self.run, &mut self.task).await?),
        };
        let warning = Message::Prompt { text: LAST_STEPS.into() };
        if most_steps > 4 && self.replies().count() + 2 == most_steps as usize && !self.messages.contains(&warning) {
            new.push(warning);
        }
        if new.is_empty() { Ok(()) } else { self.store(new).await }
    }

    async fn ask(&self) -> Result<Result<Reply, Ending>> {
        let (Run { workflow, team, settings, .. }, Task { tenant, incident, role, .. }) = (&*self.run, &self.task);
        let mind = team.mind(settings.model_of(*role));
        let mut request = Request {
            instructions: team.redact(&team.member(*role).definition.instructions),
            tools: calls::offered(&self.run, *role).await?,
            messages: Vec::new(),
        };
        let room = match mind {
            Mind::Model(model) => i64::from(model.settings.context_tokens - model.settings.max_tokens),
            Mind::Recorded(_) => i64::MAX,
        };
        request.messages = compaction::compact(&self.messages, room - chat::tokens(&request));

        let (tx, estimate) = (self.run.begin().await?, chat::tokens(&request));
        let time_left = match budget::admit(&self.run, &tx, *role, estimate).await? {
            Ok(time_left) => time_left,
            Err(reason) => return Ok(Err((Status::Stopped, reason))),
        };
        let call = costs::reserve(&tx, *tenant, *incident, workflow.clock.now(), estimate).await?;
        tx.commit().await?;

        let (started, mut usage) = (Instant::now(), Usage::default());
        let (outcome, unreported) = tokio::select! {
            answered = self.consult(mind, &request, &mut usage) => (answered?, 0),
            reason = self.interruption() => (Err((Status::Interrupted, reason.into())), estimate),
            () = sleep(time_left) => (Err((Status::Stopped, "Its budget of time ran out.".into())), estimate),
        };
        usage.input += unreported;
        costs::settle(&workflow.database.connect().await?, *tenant, call, usage, started.elapsed()).await?;
        Ok(outcome)
    }

    async fn consult(&self, mind: Mind<'_>, request: &Request, usage: &mut Usage) -> Result<Result<Reply, Ending>> {
        match mind {
            Mind::Model(model) => {
                let span = monitoring::model_call(model.settings.api.as_str(), &model.settings.model);
                let answered = model.ask(request, usage).instrument(span.clone()).await;
                monitoring::model_called(&span, *usage, answered.as_ref().err().map(|fault| fault.kind()));
                Ok(answered.map_err(|fault| (Status::Stopped, fault.to_string())))
            }
            Mind::Recorded(recording) => {
                let reply = recording.reply(&self.task, &self.run.tasks().await?, &self.messages).await;
                *usage = Usage { input: chat::tokens(request), cached: 0, output: chat::tokens(&reply) };
                Ok(reply.ok_or((Status::Stopped, "The recording ends here.".into())))
            }
        }
    }

    async fn keep(&mut self, Reply { text, calls, thoughts }: Reply) -> Result<()> {
        let team = &self.run.team;
        let clean = |ToolCall { id, name, arguments }| ToolCall {
            id,
            name: text::clip(&team.redact(&name), 64),
            arguments: team.redact_json(arguments),
        };
        let reply = Reply {
            text: team.redact(&text),
            calls: calls.into_iter().take(CALLS_A_REPLY).map(clean).collect(),
            thoughts,
        };
        let mut names: Vec<_> = reply.calls.iter().map(|call| call.name.as_str()).collect();
        names.dedup();
        self.task.summary = text::clip(&text::list(names), 200);
        self.store([Message::Reply(reply)]).await
    }

    async fn answer(&mut self, call: &ToolCall) -> Result<()> {
        let Answer { result, refusal, concluded } = calls::answer(&self.run, &self.task, &self.messages, call).await?;
        if let Some((conclusion, summary)) = concluded {
            (self.task.conclusion, self.task.summary) = (Some(conclusion), summary);
        }
        let text = self.run.team.redact_json(result).to_string();
        self.store([Message::Result { call: call.id.clone(), text, refusal: refusal.map(String::from) }]).await
    }

    /// The checkpoint: these messages and the task commit together.
    async fn store(&mut self, new: impl IntoIterator<Item = Message>) -> Result<()> {
        let new: Vec<_> = new.into_iter().collect();
        let tx = self.run.begin().await?;
        for message in new {
            tasks::append(&tx, &self.task, self.messages.len(), &message).await?;
            self.messages.push(message);
        }
        tasks::save(&tx, &self.task).await?;
        tx.commit().await
    }
}
