//! People, their roles and passkeys, and the tenant's record of changes to them.

use std::sync::Arc;

use askama::Template;
use authority::{Event, PersonId, Role, Timestamp, tenant::Change};
use axum::{extract::State, response::Html};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Code, Result,
    identity::administer,
    model::text,
    store::{
        ledger,
        tenant::{
            passkeys,
            passkeys::{Passkey, Standing},
            people,
            people::Person,
        },
    },
    web::{
        Answer, Fields, Path,
        guards::Administrator,
        views::{Page, Pager, render},
    },
    workflow::{
        Workflow,
        submission::{Step, Submission},
        tenant::departures::Dependents,
    },
};

const RECORD_SHOWN: i32 = 30;
const HAND_OVER: &str = "Send this link to the person. It works once, for two days. Then ask them for their \
    passkey's fingerprint, and activate it here.";

#[derive(Template)]
#[template(path = "people.html")]
struct People<'a> {
    page: Page,
    pager: Pager<'a>,
    /// On every page.
    operators: Vec<&'a Person>,
    people: Vec<(Person, Vec<Passkey>)>,
    dependents: Dependents,
    record: Vec<(Timestamp, String)>,
}

pub async fn list(
    State(workflow): State<Arc<Workflow>>,
    administrator: Administrator,
    query: Fields,
) -> Result<Html<String>> {
    let (db, tenant) = (workflow.database.connect().await?, administrator.who.tenant);
    let (everyone, passkeys) = (people::all(&db, tenant).await?, passkeys::all(&db, tenant).await?);
    let name =
        |id: Option<PersonId>| everyone.iter().find(|person| Some(person.id) == id).map(|person| person.name.as_str());

    let mut record = Vec::new();
    for stored in ledger::recent(&db, tenant, RECORD_SHOWN).await?.iter().rev() {
        let (event, object): (Event, Value) = stored.parse()?;
        let subject = name(object["person"].as_str().and_then(|id| id.parse().ok()))
            .map(|name| format!(": {name}"))
            .unwrap_or_default();
        let by = event.assurance.map_or("Countersign".into(), |backing| {
            format!("{} ({backing})", name(event.actor.person).unwrap_or("the command line"))
        });
        let replacing = if object["replacing"] == true { ", replacing their passkeys" } else { "" };
        record.push((event.at, format!("{}{subject}{replacing}, by {by}", event.kind.replace('_', " "))));
    }
    let theirs = |person: &Person| {
        passkeys.iter().filter(|key| key.person == person.id && key.standing != Standing::Revoked).cloned().collect()
    };
    let mut pager = Pager::new(&query, super::ROWS_A_PAGE)?;
    let words = |person: &&Person| {
        format!("{} {} {}", person.name, person.email.as_deref().unwrap_or_default(), text::list(&person.roles))
    };
    let people = pager.pick(&everyone, words).into_iter().map(|person| (person.clone(), theirs(person))).collect();
    let dependents = Dependents::load(&db, tenant, workflow.clock.now()).await?;
    render(&People {
        page: Page::new(&workflow, &administrator.visitor, "/people", "People"),
        people,
        pager,
        operators: everyone.iter().filter(|person| person.holds(Role::Operator)).collect(),
        dependents,
        record,
    })
}

pub async fn add(State(workflow): State<Arc<Workflow>>, administrator: Administrator, form: Fields) -> Result<Answer> {
    let mut submission = Submission { notice: Some(HAND_OVER.into()), ..Submission::then("/people") };
    let roles = form.each::<Role>("role")?.into_iter().collect();
    let person = administer::add_person(
        &mut submission,
        form.required_text("name", administer::MAX_NAME)?,
        form.get("email"),
        roles,
    )?;
    administrator
        .submit(&workflow, submission.with(Step::Tenant(administer::invitation(&workflow, person, false))))
        .await
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edit {
    Roles,
    Email,
    Disable,
    Enable,
    Invite,
    ReplacePasskeys,
    ActivatePasskey,
    RevokePasskey,
}

pub async fn change(
    State(workflow): State<Arc<Workflow>>,
    administrator: Administrator,
    Path((person, edit)): Path<(PersonId, Edit)>,
    form: Fields,
) -> Result<Answer> {
    let mut submission = Submission::then("/people");
    let change = match edit {
        Edit::Roles => Change::RolesSet { person, roles: form.each::<Role>("role")?.into_iter().collect() },
        Edit::Email => {
            let email = form.required_text("email", administer::MAX_EMAIL)?;
            administer::email_change(&mut submission.texts, person, email)?
        }
        Edit::Disable => Change::PersonDisabled { person },
        Edit::Enable => Change::PersonEnabled { person },
        Edit::ActivatePasskey => Change::PasskeyActivated { person, fingerprint: form.required("fingerprint")? },
        Edit::RevokePasskey => Change::PasskeyRevoked { person, fingerprint: form.required("fingerprint")? },
        Edit::Invite | Edit::ReplacePasskeys => {
            submission.notice = Some(HAND_OVER.into());
            administer::invitation(&workflow, person, matches!(edit, Edit::ReplacePasskeys))
        }
    };
    if let (Edit::Roles | Edit::Disable | Edit::ReplacePasskeys, Some(heir)) = (&edit, form.optional("heir")?) {
        let dependents =
            Dependents::load(&workflow.database.connect().await?, administrator.who.tenant, workflow.clock.now())
                .await?;
        dependents.hand_over(&mut submission, person, heir);
    }
    let locks_out = match &change {
        Change::RolesSet { roles, .. } => !roles.contains(&Role::Administrator),
        other => matches!(other, Change::PersonDisabled { .. } | Change::PersonInvited { replacing: true, .. }),
    };
    Code::Conflict.unless(
        !locks_out || Some(person) != administrator.who.person,
        "That would lock you out. Ask another administrator, or use the command line.",
    )?;
    administrator.submit(&workflow, submission.with(Step::Tenant(change))).await
}
