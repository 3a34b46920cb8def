//! Callers of the API. A request with a token is judged by that token alone, never by its cookies.

use std::net::{IpAddr, SocketAddr};

use authority::{Channel, Digest, Role, tenant::TokenScope};
use axum::{
    extract::{ConnectInfo, FromRequestParts},
    http::{
        header::{AUTHORIZATION, HOST, ORIGIN},
        request::Parts,
    },
};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Limits, Operator, Visitor, cross_site};
use crate::{
    Code, Error, Result, identity,
    model::random,
    store::tenant::tokens::Token,
    web::App,
    workflow::{Principal, Workflow},
};

/// The hash of the token that was sent: as a bearer token or, for senders that have only that, as
/// the password of basic authentication.
fn presented(parts: &Parts) -> Option<Digest> {
    let header = parts.headers.get(AUTHORIZATION)?.to_str().unwrap_or_default();
    let (scheme, value) = header.split_once(' ').unwrap_or_default();
    let basic = || {
        String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?)
            .ok()?
            .split_once(':')
            .map(|(_, password)| random::hash(password))
    };
    Some(if scheme.eq_ignore_ascii_case("basic") { basic()? } else { random::hash(value.trim()) })
}

/// Alerts and people's sessions never come this way, so they are never limited by rate.
async fn counted_token(app: &App, parts: &Parts, hash: Digest, scopes: &[TokenScope]) -> Result<Token> {
    parts.extensions.get::<Limits>().expect("the router adds them").count_call(hash)?;
    identity::token(&app.workflow, hash, scopes).await
}

/// Whoever calls a tool is an agent, even from an operator's own page.
pub struct Agent(pub Principal);

impl FromRequestParts<App> for Agent {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        Ok(Self(match presented(parts) {
            Some(hash) => Principal::agent(&counted_token(app, parts, hash, TokenScope::AGENTS).await?, Channel::Http),
            None => Operator::from_request_parts(parts, app).await?.visitor.agent(),
        }))
    }
}

/// MCP takes a token and nothing else.
pub struct McpAgent(pub Principal);

impl FromRequestParts<App> for McpAgent {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let hash = presented(parts)
            .ok_or_else(|| Code::Unauthenticated.because("Send an agent's token as Authorization: Bearer."))?;
        if parts.headers.contains_key(ORIGIN) {
            cross_site::check_origin(&app.workflow, parts)?;
        }
        Ok(Self(Principal::agent(&counted_token(app, parts, hash, TokenScope::AGENTS).await?, Channel::Mcp)))
    }
}

/// A person, an agent or an auditor's program.
pub struct Reader {
    /// What they see is what this agent sees. For a person, it is the one in their browser.
    pub view: Principal,
    pub is_agent: bool,
    /// An auditor or an administrator, who may read the text of changes to people.
    pub oversees: bool,
}

/// A person or an auditor's program. An agent is given only what its tools give it.
pub struct Overseer(pub Reader);

impl FromRequestParts<App> for Overseer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        match Reader::from_request_parts(parts, app).await? {
            Reader { is_agent: true, .. } => Err(Code::Forbidden.because("This takes a token with the scope auditor.")),
            reader => Ok(Self(reader)),
        }
    }
}

/// A reader who may have receipts. Even a redacted one shows the board's shape, so a token that only communicates may not.
pub struct ReceiptReader(pub Reader);

impl FromRequestParts<App> for ReceiptReader {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let reader = Reader::from_request_parts(parts, app).await?;
        Code::Forbidden.unless(
            !reader.view.reach.only_communicates(),
            "A token with the scope communicate cannot read receipts.",
        )?;
        Ok(Self(reader))
    }
}

impl FromRequestParts<App> for Reader {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let Some(hash) = presented(parts) else {
            let visitor = Visitor::from_request_parts(parts, app).await?;
            let oversees = visitor.person.holds(Role::Auditor) || visitor.person.holds(Role::Administrator);
            return Ok(Self { view: visitor.agent(), is_agent: false, oversees });
        };
        let token = counted_token(app, parts, hash, &[TokenScope::AGENTS, &[TokenScope::Auditor]].concat()).await?;
        let (mut view, is_agent) = (Principal::agent(&token, Channel::Http), token.reach.scope.is_agents());
        if !is_agent {
            view.reach = TokenScope::Agent.into();
        }
        Ok(Self { view, is_agent, oversees: !is_agent })
    }
}

/// A sender of alerts.
pub struct Sender(pub Token);

impl FromRequestParts<App> for Sender {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let hash = presented(parts)
            .ok_or_else(|| Code::Unauthenticated.because("Send an intake token as Authorization: Bearer."))?;
        Ok(Self(identity::token(&app.workflow, hash, &[TokenScope::Intake]).await?))
    }
}

/// Whatever submits a catalogue.
pub struct Pipeline(pub Token);

impl FromRequestParts<App> for Pipeline {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let hash = presented(parts).ok_or_else(|| {
            Code::Unauthenticated.because("Send a token of the scope catalog as Authorization: Bearer.")
        })?;
        Ok(Self(counted_token(app, parts, hash, &[TokenScope::Catalog]).await?))
    }
}

/// The runner that has this token's name.
pub struct Runner(pub Token);

impl FromRequestParts<App> for Runner {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let hash = presented(parts)
            .ok_or_else(|| Code::Unauthenticated.because("Send a runner's token as Authorization: Bearer."))?;
        Ok(Self(identity::token(&app.workflow, hash, &[TokenScope::Runner]).await?))
    }
}

/// Whoever has the `metrics_token` or, if there is none, a program on this machine.
pub struct Scraper;

impl FromRequestParts<App> for Scraper {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let Some(secret) = &app.workflow.settings.metrics_token else {
            let advice = "Only this machine can read the metrics. To scrape from elsewhere, set metrics_token.";
            return Code::Unauthenticated.unless(is_from_this_machine(&app.workflow, parts), advice).map(|()| Self);
        };
        let matches = presented(parts) == Some(random::hash(&secret.reveal()?));
        Code::Unauthenticated.unless(matches, "Send the metrics_token as Authorization: Bearer.").map(|()| Self)
    }
}

/// A proxy on this machine connects from loopback too, and gives itself away only by its headers. `behind_proxy`
/// promises that it sets one. A site that has a proxy and makes no such promise lets nobody in.
fn is_from_this_machine(workflow: &Workflow, parts: &Parts) -> bool {
    let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>().expect("the server adds it").ip();
    let host = parts.headers.get(HOST).and_then(|host| axum::http::uri::Authority::try_from(host.as_bytes()).ok());
    let is_local = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    let is_a_proxys =
        |name: &str| name.starts_with("x-forwarded-") || ["forwarded", "via", "x-real-ip"].contains(&name);
    peer.to_canonical().is_loopback()
        && host.is_some_and(|host| is_local(host.host()))
        && !parts.headers.keys().any(|name| is_a_proxys(name.as_str()))
        && (workflow.settings.behind_proxy || !workflow.settings.is_https())
}
