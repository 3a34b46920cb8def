//! Callers of the API. A request with a token is judged by that token alone, never by its cookies.

use authority::{Channel, Digest, Role, TenantId, roster::TokenScope};
use axum::{
    extract::FromRequestParts,
    http::{header::AUTHORIZATION, request::Parts},
};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Operator, Visitor};
use crate::{App, Code, Error, Result, identity, random, workflow::Principal};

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

/// Whoever calls a tool is an agent, even from an operator's own page.
pub struct Agent(pub Principal);

impl FromRequestParts<App> for Agent {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        Ok(Self(match presented(parts) {
            Some(hash) => Principal::agent(
                &identity::token(app, hash, &[TokenScope::Agent, TokenScope::Communications]).await?,
                Channel::Http,
            ),
            None => Principal::person(
                &Operator::from_request_parts(parts, app).await?.visitor.person,
                Role::Agent,
                Channel::WebMcp,
            ),
        }))
    }
}

/// A person, an agent or an auditor's program.
pub struct Reader {
    pub tenant: TenantId,
    /// `None` for a person.
    pub scope: Option<TokenScope>,
}

impl Reader {
    pub fn only_communicates(&self) -> bool {
        self.scope == Some(TokenScope::Communications)
    }
}

/// A reader who may have receipts. Even a redacted one shows the board's shape, so a communications token may not.
pub struct ReceiptReader(pub Reader);

impl FromRequestParts<App> for ReceiptReader {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let reader = Reader::from_request_parts(parts, app).await?;
        Code::Forbidden.unless(!reader.only_communicates(), "A communications token cannot read receipts.")?;
        Ok(Self(reader))
    }
}

impl FromRequestParts<App> for Reader {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let Some(hash) = presented(parts) else {
            return Ok(Self { tenant: Visitor::from_request_parts(parts, app).await?.person.tenant, scope: None });
        };
        let token =
            identity::token(app, hash, &[TokenScope::Agent, TokenScope::Communications, TokenScope::Auditor]).await?;
        Ok(Self { tenant: token.tenant, scope: Some(token.scope) })
    }
}

pub struct AlertSource(pub TenantId);

impl FromRequestParts<App> for AlertSource {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let hash = presented(parts)
            .ok_or_else(|| Code::Unauthenticated.because("Send an intake token as Authorization: Bearer."))?;
        Ok(Self(identity::token(app, hash, &[TokenScope::Intake]).await?.tenant))
    }
}
