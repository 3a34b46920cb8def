//! Tokens for agents, alert sources and auditors' programs.

use std::time::Duration;

use askama::Template;
use authority::{TokenId, roster::Change};
use axum::{extract::State, response::Html};

use crate::{
    App, Result,
    identity::administer,
    store::{
        people::{self, Person},
        tokens::{self, Token},
    },
    web::{
        Answer, Fields, Path,
        guards::Administrator,
        views::{Page, render},
    },
    workflow::orders::{Order, Orders},
};

#[derive(Template)]
#[template(path = "tokens.html")]
struct Tokens {
    page: Page,
    tokens: Vec<Token>,
    people: Vec<Person>,
}

pub async fn list(State(app): State<App>, administrator: Administrator) -> Result<Html<String>> {
    let (db, tenant) = (app.database.connect().await?, administrator.who.tenant);
    let page = Page::new(&app, &administrator.visitor, "/tokens", "Tokens");
    render(&Tokens { page, tokens: tokens::all(&db, tenant).await?, people: people::all(&db, tenant).await? })
}

pub async fn issue(State(app): State<App>, administrator: Administrator, form: Fields) -> Result<Answer> {
    let mut orders = Orders { notice: Some("Copy it now. It is not shown again.".into()), ..Orders::then("/tokens") };
    let (name, life) =
        (form.required_text("name", administer::MAX_NAME)?, Duration::from_secs(86_400) * form.required("days")?);
    administer::issue_token(&app, &mut orders, name, form.required("scope")?, form.required("owner")?, life)?;
    administrator.submit(&app, orders).await
}

pub async fn revoke(
    State(app): State<App>,
    administrator: Administrator,
    Path(token): Path<TokenId>,
) -> Result<Answer> {
    administrator.submit(&app, Orders::then("/tokens").with(Order::Tenant(Change::TokenRevoked { token }))).await
}
