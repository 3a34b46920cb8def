//! Standing approvals: signing one, and restoring or revoking it.

use std::sync::Arc;

use askama::Template;
use authority::{
    GrantId, Role, Scope,
    tenant::{
        Change,
        grant::{Bound, Grant},
    },
};
use axum::{extract::State, response::Html};

use crate::{
    Code, Result,
    catalog::{Action, Catalog, Parameter},
    db::Db,
    model::responder,
    store::{
        grants,
        grants::GrantRecord,
        tenant::{people, tokens, tokens::Token},
    },
    web::{
        Answer, Fields, Path,
        extract::Breadth,
        guards::{Operator, Visitor},
        views::{Page, Pager, render, words::Worded},
    },
    workflow::{
        Workflow,
        grants::{terms, terms::GrantInput},
        submission::{Step, Submission},
        tenant::approvals,
    },
};

#[derive(Template)]
#[template(path = "agents/grants.html")]
struct Grants<'a> {
    page: Page,
    rows: Vec<Row>,
    pager: Pager<'a>,
    /// Those that may propose.
    tokens: Vec<Token>,
    /// Those that a grant can cover.
    actions: Vec<(&'a String, &'a Action)>,
}

struct Row {
    grant: GrantRecord,
    token: String,
    signer: String,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Active,
    InUse,
    Suspended,
    Ended(&'static str),
}

impl Worded for Standing {
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::Active => ("good", "Active"),
            Self::InUse => ("busy", "In use"),
            Self::Suspended => ("bad solid", "Suspended"),
            Self::Ended(how) => ("plain", how),
        }
    }
}

pub async fn list(State(workflow): State<Arc<Workflow>>, visitor: Visitor, query: Fields) -> Result<Html<String>> {
    let (db, tenant, now) = (workflow.database.connect().await?, visitor.person.tenant, workflow.clock.now());
    let (catalog, mut tokens, mut rows) =
        (workflow.catalog(&db, tenant).await?, tokens::all(&db, tenant).await?, Vec::new());
    let (mut pager, everyone) = (Pager::new(&query, super::ROWS_A_PAGE)?, people::all(&db, tenant).await?);
    let words = |GrantRecord { terms, signer, .. }: &GrantRecord| {
        let holder = tokens.iter().find(|token| token.id == terms.token).map_or("responder", |token| &token.name);
        let signer = everyone.iter().find(|person| person.id == *signer).map_or("", |person| &person.name);
        format!("{} {} {} {holder} {signer}", terms.id, terms.action, terms.target)
    };
    for grant in pager.pick(grants::all(&db, tenant).await?, words) {
        let token = tokens::successor(&db, tenant, grant.terms.token).await?;
        let (standing, signer) =
            (standing(&workflow, &db, &catalog, &grant, &token).await?, people::get(&db, tenant, grant.signer).await?);
        rows.push(Row { grant, token: token.label(), signer: signer.name, standing });
    }
    let responders = tokens::of_responders(&db, tenant).await?.into_iter();
    tokens.extend(
        responders.filter(|token| token.responder.iter().any(|it| it.role == responder::Role::Remediation.as_str())),
    );
    tokens.retain(|token| token.fault(now).is_none() && token.reach.scope.may_propose());
    let actions = catalog.actions.iter().filter(|(_, action)| terms::obstacle(action).is_none()).collect();
    render(&Grants {
        page: Page::new(&workflow, &visitor, "/agents", "Standing approvals"),
        rows,
        pager,
        tokens,
        actions,
    })
}

async fn standing(
    workflow: &Workflow,
    db: &Db,
    catalog: &Catalog,
    grant: &GrantRecord,
    token: &Token,
) -> Result<Standing> {
    let (terms, now) = (&grant.terms, workflow.clock.now());
    let signing = terms::signing(db, token.tenant, grant).await?;
    let risk =
        catalog.actions.get(&terms.action).map_or(authority::incident::proposal::Risk::High, |action| action.risk);

    Ok(match grant {
        GrantRecord { revoked: true, .. } => Standing::Ended("Revoked"),
        GrantRecord { in_use_on: Some(_), .. } => Standing::InUse,
        _ if grant.used.cast_unsigned() >= terms.uses => Standing::Ended("Used up"),
        _ if terms.expires_at <= now => Standing::Ended("Expired"),
        _ if token.fault(now).is_some() => Standing::Ended("Its token has ended"),
        _ if !terms::is_current(terms, catalog) => Standing::Ended("Its action has changed"),
        GrantRecord { suspended_because: Some(_), .. } => Standing::Suspended,
        _ if !approvals::stands(workflow, db, &signing).await? => Standing::Ended("Its signature no longer counts"),
        _ if !approvals::was_signed_where_it_must(db, &signing, risk).await? => {
            Standing::Ended("It was not signed on a paired device")
        }
        _ => Standing::Active,
    })
}

pub async fn sign(State(workflow): State<Arc<Workflow>>, operator: Operator, form: Fields) -> Result<Answer> {
    let (db, tenant, action) =
        (workflow.database.connect().await?, operator.who.tenant, form.required::<String>("action")?);
    let catalog = workflow.catalog(&db, tenant).await?;
    let bound = |(name, kind): (&String, &Parameter)| {
        let bound = match kind {
            Parameter::Integer { .. } => Bound::Range {
                min: form.required(&format!("min.{name}"))?,
                max: form.required(&format!("max.{name}"))?,
            },
            Parameter::Label { .. } => {
                let lines = form.get(&format!("values.{name}")).unwrap_or_default().lines().map(str::trim);
                Bound::OneOf { values: lines.filter(|line| !line.is_empty()).map(|line| kind.read(line)).collect() }
            }
            Parameter::Boolean {} | Parameter::Choice { .. } | Parameter::Text { .. } => {
                Bound::OneOf { values: form.all(&format!("values.{name}")).map(|value| kind.read(value)).collect() }
            }
        };
        Ok((name.clone(), bound))
    };
    let draft = GrantInput {
        params: catalog
            .actions
            .get(&action)
            .iter()
            .flat_map(|action| &action.params)
            .map(bound)
            .collect::<Result<_>>()?,
        token: form.required("token")?,
        target: form.required("target")?,
        scope: form.scope(&workflow.redactor, Breadth::Matching)?,
        uses: form.required("uses")?,
        days: form.required("days")?,
        action,
    };
    let grant = terms::draw_up(&workflow, &db, tenant, draft).await?;
    drop(db);
    operator.submit(&workflow, submission_of(Change::GrantSigned(grant))).await
}

/// Whoever restores it signs the same terms, with a scope if it had none, and is its approver from then on.
pub async fn restore(
    State(workflow): State<Arc<Workflow>>,
    operator: Operator,
    Path(id): Path<GrantId>,
    form: Fields,
) -> Result<Answer> {
    let (db, tenant) = (workflow.database.connect().await?, operator.who.tenant);
    let GrantRecord { terms, suspended_because, .. } = grants::get(&db, tenant, id).await?;
    let token = tokens::successor(&db, tenant, terms.token).await?.id;
    drop(db);
    Code::Conflict.unless(suspended_because.is_some(), "That grant is not suspended.")?;
    let scope = Some(terms.scope.clone().map_or_else(|| form.scope(&workflow.redactor, Breadth::Matching), Ok)?);
    operator
        .submit(
            &workflow,
            submission_of(Change::GrantSigned(Grant { revision: terms.revision + 1, token, scope, ..terms })),
        )
        .await
}

pub async fn revoke(
    State(workflow): State<Arc<Workflow>>,
    visitor: Visitor,
    Path(grant): Path<GrantId>,
) -> Result<Answer> {
    let who = visitor.acting_as(Role::Administrator).or_else(|_| visitor.acting_as(Role::Operator))?;
    submission_of(Change::GrantRevoked { grant }).submit(&workflow, &who).await.map(Answer)
}

fn submission_of(change: Change) -> Submission {
    Submission::then("/grants").with(Step::Tenant(change))
}
