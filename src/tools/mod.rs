//! The agent's tools, each defined once. WebMCP and HTTP only carry them.
//!
//! A call is checked in this order: credential (by the route), schema, repeat, epoch, availability.

mod assess;
mod changes;
mod definition;
mod draft;
mod excerpt;
mod hypothesis;
mod inspect;
mod propose;
mod recall;
mod search;
mod shape;
mod telemetry;
mod triage;

use authority::{Capabilities, Command, Digest, Epoch, IncidentId, Refusal, Tool, canonical::Label};
pub use definition::{Definition, definitions};
use serde_json::{Value, json};
pub use shape::MAX_RESULT;

use crate::{
    App, Code, Error, Result,
    store::{
        Db, Tx,
        activity::{self, Activity},
        incidents::{self, Record},
        tool_results,
    },
    text,
    workflow::{Backing, Case, Principal, Texts, offer, within_scope},
};

/// What a tool's handler works with.
struct Context<'a> {
    app: &'a App,
    db: &'a Db,
    record: &'a Record,
    offer: &'a Capabilities,
}

/// What a writing tool asks of the rules, and what it returns if they agree.
struct Write {
    command: Command,
    texts: Texts,
    result: Value,
}

pub struct Reply {
    pub outcome: Result<Value>,
    /// Where the incident stands after the call.
    offer: Capabilities,
}

impl Reply {
    /// The result or refusal. It ends with where the incident stands, since a client's own list of tools may be stale.
    pub fn to_json(&self) -> Value {
        let mut body = self.outcome.as_ref().map_or_else(Error::to_json, Value::clone);
        let Capabilities { state, epoch, available_tools, .. } = &self.offer;
        body["state"] = json!(state);
        body["epoch"] = json!(epoch);
        body["available_tools"] = json!(available_tools);
        shape::fit(body)
    }
}

/// Fails only if the incident cannot be found, or may no longer be read. Every other refusal is a [`Reply`].
pub async fn call(app: &App, agent: &Principal, incident: IncidentId, name: &str, arguments: &Value) -> Result<Reply> {
    let attempted = async {
        let unknown =
            |_| Code::NotFound.because(format!("There is no such tool. The tools are: {}.", text::list(Tool::ALL)));
        let tool: Tool = name.parse().map_err(unknown)?;
        if agent.only_communicates && !matches!(tool, Tool::Inspect | Tool::Draft) {
            return Err(Refusal::ToolUnavailable(tool, "It is outside this token's scope.").into());
        }
        Definition::of(tool).check(arguments)?;
        if tool.writes() {
            write(app, agent, incident, tool, arguments).await
        } else {
            read(app, agent, incident, tool, arguments).await
        }
    };
    let reply = |outcome, offer| Ok(Reply { outcome, offer: within_scope(offer, agent.only_communicates) });
    match attempted.await {
        Ok((result, offer)) => reply(Ok(result), offer),
        Err(error @ Error::Declined(Code::Unauthenticated, _)) => Err(error),
        Err(error) => {
            let db = app.database.connect().await?;
            let offer = offer(&db, &incidents::get(&db, agent.tenant, incident).await?, app.clock.now()).await?;
            drop(db);
            let what = format!("{} refused: {}", text::clip(name, 40), error.code());
            activity::note(&app.database, agent.tenant, incident, &entry(app, agent, activity::Kind::Refusal, what))
                .await;
            reply(Err(error), offer)
        }
    }
}

/// The tools that leave the ledger alone.
async fn read(
    app: &App,
    agent: &Principal,
    incident: IncidentId,
    tool: Tool,
    arguments: &Value,
) -> Result<(Value, Capabilities)> {
    if tool == Tool::Inspect {
        inspect::wait(app, agent, incident, &parse(arguments)?).await?;
    }
    let db = app.database.connect().await?;
    let record = incidents::get(&db, agent.tenant, incident).await?;
    let offer = offer(&db, &record, app.clock.now()).await?;
    require_offered(&offer, tool)?;

    let context = Context { app, db: &db, record: &record, offer: &offer };
    let from_store = match tool {
        Tool::Inspect => Some(inspect::run(&context, agent, &parse(arguments)?).await?),
        Tool::Search => Some(search::run(&context, parse(arguments)?).await?),
        Tool::Recall => Some(recall::run(&context).await?),
        Tool::Draft => Some(draft::run(&context, agent, parse(arguments)?).await?),
        _ => None,
    };
    // Collecting evidence may wait for the metrics source, and must not hold a connection meanwhile.
    drop(db);
    let result = match (from_store, tool) {
        (Some(result), _) => result,
        (_, Tool::Telemetry) => telemetry::run(app, agent, &record, parse(arguments)?).await?,
        (_, Tool::Changes) => changes::run(app, agent, &record, parse(arguments)?).await?,
        _ => excerpt::run(app, agent, &record, parse(arguments)?).await?,
    };
    activity::note(&app.database, agent.tenant, incident, &entry(app, agent, activity::Kind::Call, tool.to_string()))
        .await;
    Ok((result, offer))
}

async fn write(
    app: &App,
    agent: &Principal,
    incident: IncidentId,
    tool: Tool,
    arguments: &Value,
) -> Result<(Value, Capabilities)> {
    let tx = app.database.begin().await?;
    let mut case = Case::lock(app, &tx, agent.tenant, incident).await?;
    let call = Digest::of(Label::Lookup, &(agent.person, agent.token.as_ref().map(|(id, _)| id), tool, arguments));

    let result = match tool_results::find(&tx, agent.tenant, incident, call).await? {
        Some(recorded) => recorded,
        None => {
            let result = write_first_time(&mut case, &tx, agent, tool, arguments).await?;
            tool_results::add(&tx, agent.tenant, incident, call, &result).await?;
            activity::add(&tx, agent.tenant, incident, &entry(app, agent, activity::Kind::Call, tool.to_string()))
                .await?;
            result
        }
    };
    let offer = offer(&tx, &case.record, case.now).await?;
    tx.commit().await?;
    Ok((result, offer))
}

async fn write_first_time(
    case: &mut Case<'_>,
    tx: &Tx,
    agent: &Principal,
    tool: Tool,
    arguments: &Value,
) -> Result<Value> {
    let epoch: Epoch = parse(&arguments["epoch"])?;
    // No writing tool depends on what can be recalled, so that is not looked up.
    let offer = authority::capabilities(case.incident(), false);
    if epoch != offer.epoch {
        return Err(Refusal::StaleEpoch(offer.epoch).into());
    }
    require_offered(&offer, tool)?;

    let context = Context { app: case.app, db: tx, record: &case.record, offer: &offer };
    let Write { command, mut texts, result } = match tool {
        Tool::Propose => propose::run(&context, parse(arguments)?).await?,
        Tool::Triage => triage::run(&context, parse(arguments)?).await?,
        Tool::Hypothesis => hypothesis::run(&context, parse(arguments)?).await?,
        _ => assess::run(&context, &parse(arguments)?)?,
    };
    case.apply(agent, &Backing::Channel, Some(epoch), command, &mut texts).await?;
    Ok(result)
}

fn require_offered(offer: &Capabilities, tool: Tool) -> Result<()> {
    offer.why_withheld(tool).map_or(Ok(()), |reason| Err(Refusal::ToolUnavailable(tool, reason).into()))
}

fn parse<T: serde::de::DeserializeOwned>(arguments: &Value) -> Result<T> {
    T::deserialize(arguments)
        .map_err(|error| Code::Invalid.because(format!("In the arguments: {}.", text::clip(&error.to_string(), 300))))
}

fn entry(app: &App, agent: &Principal, kind: activity::Kind, what: String) -> Activity {
    Activity { at: app.clock.now(), kind, who: agent.to_string(), what }
}
