//! What a paired device shows of a decision that was sent to it. All of it comes from the server's own record, and
//! every member of every command is there.

use std::collections::BTreeMap;

use authority::{Command, Digest, Sealed, Timestamp, decide, ledger::passkey::PublicKey, receipt, tenant::Change};
use serde_json::{Value, json};

use super::{AttemptView, Card};
use crate::{
    Result,
    catalog::Difference,
    db::Db,
    memory,
    store::{
        incident::{incidents, incidents::IncidentRecord},
        memory::memories,
        tenant::{people, tokens},
    },
    workflow::{
        Backing, Principal, Texts, Workflow,
        incident::History,
        submission::{Pending, Step},
    },
};

#[derive(Default)]
pub struct Signing {
    /// The incident, if it concerns only one.
    pub record: Option<IncidentRecord>,
    /// Of the proposal that it would let run.
    pub card: Option<Card>,
    /// Or else the attempt that it is about.
    pub attempt: Option<AttemptView>,
    pub acts: Vec<ActView>,
    /// Its incident has moved on, so a signature would be refused.
    pub is_stale: bool,
}

pub struct ActView {
    /// The incident or memory that it is about.
    pub about: Option<String>,
    pub sentence: String,
    /// Pairs of name and value.
    pub members: Vec<(String, String)>,
    /// The sentence says what matters, so the members can be folded away.
    pub is_told: bool,
}

impl Signing {
    pub async fn of(workflow: &Workflow, db: &Db, pending: &Pending) -> Result<Self> {
        let Pending { statement, who, submission, .. } = pending;
        let reader = Reader::load(db, who, &submission.texts).await?;
        let mut signing = Self::default();
        for step in &submission.steps {
            signing.acts.push(reader.act(workflow, db, step).await?);
        }

        let mut ids = submission.incidents().map(|(id, _)| id);
        let Some(id) = ids.next().filter(|first| ids.all(|other| other == *first)) else { return Ok(signing) };
        let mut record = incidents::get(db, who.tenant, id).await?;
        signing.is_stale =
            statement.acts.first().and_then(|act| act.epoch).is_some_and(|it| it != record.incident.epoch);
        if !signing.is_stale {
            let mut history = History::of(db, &record).await?;
            add_its_proposal(workflow, &mut record, &mut history, pending)?;
            let named = submission.incidents().filter_map(|(_, command)| command.attempt()).last();
            let current = record.incident.attempt.as_ref().map(|attempt| attempt.digest);
            let proposes = submission.incidents().any(|(_, command)| matches!(command, Command::Propose(_)));
            if proposes || named == current {
                let known = memory::assess(db, &record, &who.reach, workflow.clock.now()).await?;
                signing.card = Card::load(workflow, db, (&record, &history), &known, statement.person).await?;
            }
            let past =
                history.attempts().into_iter().find(|past| Some(past.digest()) == named && signing.card.is_none());
            signing.attempt = past.map(|past| AttemptView::of(&history, &past));
        }
        Ok(Self { record: Some(record), ..signing })
    }
}

/// Shows the incident as it would stand once the proposal in the submission, if any, had been made.
fn add_its_proposal(
    workflow: &Workflow,
    record: &mut IncidentRecord,
    history: &mut History,
    Pending { who, submission, .. }: &Pending,
) -> Result<()> {
    for (_, command) in
        submission.incidents().filter(|(_, it)| matches!(it, Command::Replace { .. } | Command::Propose(_)))
    {
        let request = who.request(&Backing::Channel, None, command.clone(), workflow.clock.now(), &mut history.texts);
        let (after, event) = decide(&record.incident, &request)?;
        history.texts.extend(submission.texts.used_in(command).into_iter().cloned());
        history.steps.push((event, request.command));
        record.incident = after;
    }
    Ok(())
}

fn title_of(IncidentRecord { title, key, .. }: &IncidentRecord) -> String {
    format!("{title}, on {} {}", key.service, key.scope)
}

/// The claim or the other incident that a command names only by its id.
async fn named_by(db: &Db, record: &IncidentRecord, command: &Command) -> Result<Option<String>> {
    Ok(match *command {
        Command::Close { merged_into: Some(other), .. } | Command::Regroup { with: Some(other) } => {
            Some(title_of(&incidents::get(db, record.tenant(), other).await?))
        }
        Command::Dismiss { claim, .. } | Command::SettleCause { claim, .. } => {
            let (texts, mut claims) = (History::of(db, record).await?.texts, record.incident.board.claims.iter());
            claims.find(|it| it.id == claim).map(|it| format!("{} ({})", texts.open(&it.statement), it.confidence))
        }
        _ => None,
    })
}

/// Puts ids and commitments into words.
struct Reader<'a> {
    who: &'a Principal,
    texts: &'a Texts,
    names: BTreeMap<String, String>,
}

impl<'a> Reader<'a> {
    async fn load(db: &Db, who: &'a Principal, texts: &'a Texts) -> Result<Self> {
        let people = people::all(db, who.tenant).await?.into_iter().map(|person| (person.id.to_string(), person.name));
        let tokens = tokens::all(db, who.tenant).await?.into_iter().chain(tokens::of_responders(db, who.tenant).await?);
        Ok(Self { who, texts, names: people.chain(tokens.map(|token| (token.id.to_string(), token.name))).collect() })
    }

    async fn act(&self, workflow: &Workflow, db: &Db, step: &Step) -> Result<ActView> {
        let tenant = self.who.tenant;
        let plain = |sentence: String, object: Value| ActView {
            about: None,
            sentence,
            members: self.members("", &object),
            is_told: false,
        };
        let mut act = match step {
            Step::Incident { id, command, .. } => {
                let mut texts = self.texts.clone();
                let actor = self.who.request(&Backing::Channel, None, (), workflow.clock.now(), &mut texts).actor;
                let record = incidents::get(db, tenant, *id).await?;
                let (sentence, mut object) = (receipt::describe(&actor, command, &texts.plain()), json!(command));
                let named = named_by(db, &record, command).await?;
                let is_told = named.is_none() && !matches!(command, Command::Review(_) | Command::AttestFix(_));
                object["that_is"] = json!(named);
                ActView { about: Some(title_of(&record)), is_told, ..plain(sentence, object) }
            }
            Step::Tenant(Change::ApprovalPolicySet(policy)) => {
                plain(format!("The team's policy becomes this. {}", policy.sentences().join(" ")), Value::Null)
            }
            Step::Tenant(change) => {
                plain(format!("On the team's record: {}.", change.name().replace('_', " ")), json!(change))
            }
            Step::Declare { opening, .. } => plain(
                "An incident is declared, and standing approvals can cover it.".into(),
                json!({"title": opening.title, "severity": opening.severity, "on": opening.key}),
            ),
            Step::Catalog(seen) => {
                let (waiting, current) =
                    (seen.waiting(workflow, db, tenant).await?, workflow.catalog(db, tenant).await?);
                let mut members = Vec::new();
                for Difference { subject, verb, values } in waiting.catalog.differences_from(&current) {
                    members.push((subject.clone(), verb.into()));
                    members.extend(values.into_iter().map(|value| {
                        let [was, becomes] = [value.was, value.becomes].map(|side| side.unwrap_or("nothing".into()));
                        (format!("{subject}, {}", value.path), format!("{becomes}, in place of {was}"))
                    }));
                }
                ActView {
                    members,
                    ..plain(format!("The catalogue from {} takes effect.", waiting.token.label()), Value::Null)
                }
            }
            Step::Import(import) => plain(
                "A document is imported, and waits for a reviewer.".into(),
                json!({"name": import.name, "as": import.understanding()?}),
            ),
        };
        if let Step::Incident { command: Command::Review(ruling), .. } | Step::Tenant(Change::Review(ruling)) = step {
            let memory = memories::get(db, tenant, ruling.memory).await?;
            let fix = memory.recipe().map(|recipe| format!(": {}, {}", recipe.in_general(), memory.memory.outcome));
            act.about = Some(format!("{}{}", memory.title, fix.unwrap_or_default()));
        }
        Ok(act)
    }

    fn members(&self, name: &str, value: &Value) -> Vec<(String, String)> {
        let shown = match value {
            Value::Null => return Vec::new(),
            Value::Object(_) if let Ok(key) = serde_json::from_value::<PublicKey>(value.clone()) => {
                key.fingerprint().short()
            }
            Value::Object(members) if members.is_empty() => if name == "scope" { "everywhere" } else { "none" }.into(),
            Value::Array(items) if items.is_empty() => if name == "services" { "every one" } else { "none" }.into(),
            Value::Object(members) => {
                let inner = members.iter().filter(|(inner, _)| !(name.is_empty() && *inner == "type"));
                return inner
                    .flat_map(|(inner, value)| self.members(format!("{name} {inner}").trim(), value))
                    .collect();
            }
            Value::Array(items) => return items.iter().flat_map(|item| self.members(name, item)).collect(),
            Value::Number(millis) if name.ends_with("_at") || name.ends_with("until") => {
                Timestamp::from_millis(millis.as_i64().unwrap_or_default()).to_string()
            }
            Value::String(text) => self.read(text),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
        };
        vec![(name.replace('_', " "), shown)]
    }

    fn read(&self, text: &str) -> String {
        if let Ok(sealed) = text.parse::<Sealed>() {
            return self.texts.open(&sealed).into();
        }
        let named = self.names.get(text).map(|name| format!("{name} ({text})"));
        named.or(text.parse().ok().map(|digest: Digest| digest.short())).unwrap_or(text.into())
    }
}
