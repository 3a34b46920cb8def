//! Tokens for agents, alert sources and auditors' programs.

use std::{sync::Arc, time::Duration};

use askama::Template;
use authority::{
    TokenId,
    tenant::{Change, agents::Budget},
};
use axum::{extract::State, response::Html};

use crate::{
    Result,
    identity::administer,
    store::tenant::{
        people,
        people::Person,
        tokens,
        tokens::{Reach, Token},
    },
    web::{
        Answer, Fields, Path,
        guards::Administrator,
        views::{Page, Pager, render},
    },
    workflow::{
        Workflow,
        submission::{Step, Submission},
    },
};

#[derive(Template)]
#[template(path = "tokens.html")]
struct Tokens<'a> {
    pager: Pager<'a>,
    page: Page,
    tokens: Vec<Token>,
    people: Vec<Person>,
    is_for_an_agent: bool,
}

pub async fn list(
    State(workflow): State<Arc<Workflow>>,
    administrator: Administrator,
    query: Fields,
) -> Result<Html<String>> {
    let (db, tenant) = (workflow.database.connect().await?, administrator.who.tenant);
    let page = Page::new(&workflow, &administrator.visitor, "/tokens", "Tokens");
    let mut pager = Pager::new(&query, super::ROWS_A_PAGE)?;
    let words = |token: &Token| {
        format!("{} {} {} {}", token.id, token.name, token.reach, token.owner_name.as_deref().unwrap_or_default())
    };
    render(&Tokens {
        page,
        is_for_an_agent: query.get("scope") == Some("agent"),
        tokens: pager.pick(tokens::all(&db, tenant).await?, words),
        pager,
        people: people::all(&db, tenant).await?,
    })
}

pub async fn issue(
    State(workflow): State<Arc<Workflow>>,
    administrator: Administrator,
    form: Fields,
) -> Result<Answer> {
    let mut submission =
        Submission { notice: Some("Copy it now. It is not shown again.".into()), ..Submission::then("/tokens") };
    let name = form.required_text("name", administer::MAX_NAME)?;
    let life = form.optional::<u32>("days")?.map(|days| Duration::from_secs(86_400) * days);
    let most = |name| form.optional(name).map(|most| most.unwrap_or(u32::MAX));
    let services = form.text("services", 2_000)?.split(',').map(str::trim).filter(|service| !service.is_empty());
    let reach = Reach {
        scope: form.required("scope")?,
        services: services.map(String::from).collect(),
        budget: Budget { calls: most("calls")?, proposals: most("proposals")?, bytes: most("bytes")? },
    };
    administer::issue_token(&workflow, &mut submission, name, reach, form.optional("owner")?, life)?;
    administrator.submit(&workflow, submission).await
}

pub async fn revoke(
    State(workflow): State<Arc<Workflow>>,
    administrator: Administrator,
    Path(token): Path<TokenId>,
) -> Result<Answer> {
    administrator
        .submit(&workflow, Submission::then("/tokens").with(Step::Tenant(Change::TokenRevoked { token })))
        .await
}
