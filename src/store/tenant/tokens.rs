//! Bearer tokens. Only their hashes are stored.

use std::time::Duration;

use authority::{
    Digest, PersonId, Responder, Role, TenantId, Timestamp, TokenId,
    tenant::{TokenScope, agents::Budget},
};
use postgres_from_row::FromRow;
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    db::{Db, Tx},
    model::{error::OrNotFound, random, text},
    store::memory::memories,
};

#[derive(Clone, Debug, FromRow)]
pub struct Token {
    pub tenant: TenantId,
    pub id: TokenId,
    pub name: String,
    #[from_row(flatten)]
    pub reach: Reach,
    /// An intake token or a runner's has none: it belongs to the tenant.
    pub owner: Option<PersonId>,
    pub owner_name: Option<String>,
    owner_roles: Vec<Role>,
    owner_disabled: bool,
    pub expires_at: Option<Timestamp>,
    pub revoked: bool,
    /// When the channels last heard that it is being refused.
    pub refusal_told_at: Option<Timestamp>,
    /// Set if a built-in responder acts as this token. Nobody knows its secret.
    pub responder: Option<Responder>,
    /// Another model or definition has taken that responder's role.
    pub is_replaced: bool,
}

/// How long before its expiry people first hear of it.
pub const FIRST_WARNING: Duration = Duration::from_secs(14 * 86_400);

/// How far a credential goes.
#[derive(Clone, Debug, Serialize, Deserialize, FromRow)]
pub struct Reach {
    pub scope: TokenScope,
    /// With none, it sees the incidents of every service.
    pub services: Vec<String>,
    /// It narrows the tenant's, and never widens it.
    pub budget: Budget,
}

impl Reach {
    pub fn sees(&self, service: &str) -> bool {
        self.services.is_empty() || self.services.iter().any(|own| own == service)
    }

    /// A document that names no service is for everyone.
    pub fn may_read(&self, memory: &memories::MemoryRecord) -> bool {
        let is_own = |service: &String| self.services.iter().any(|own| own.eq_ignore_ascii_case(service));
        self.services.is_empty() || memory.services().next().is_none() || memory.services().any(is_own)
    }

    /// It may read released facts and draft updates, and nothing else.
    pub fn only_communicates(&self) -> bool {
        self.scope == TokenScope::Communicate
    }
}

/// `triage, on checkout, 50 calls`
impl std::fmt::Display for Reach {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Budget { calls, proposals, bytes } = self.budget;
        let limits = [(calls, "call"), (proposals, "proposal"), (bytes, "byte")].into_iter();
        let limits = limits.filter(|(most, _)| *most < u32::MAX).map(|(most, noun)| text::count(most, noun));
        let services = self.services.iter().map(|service| format!("on {service}"));
        f.write_str(&text::list([self.scope.to_string()].into_iter().chain(services).chain(limits)))
    }
}

impl From<TokenScope> for Reach {
    fn from(scope: TokenScope) -> Self {
        Self { scope, services: Vec::new(), budget: Budget::BOUNDLESS }
    }
}

impl Token {
    /// Tells it from others of its name: `triage bot (…k3x9)`.
    pub fn label(&self) -> String {
        let id = self.id.to_string();
        format!("{} (…{})", self.name, &id[id.len() - 4..])
    }
    /// Alertmanager does not retry a refusal, so an intake token that stops working loses alerts unseen.
    pub fn endangers_intake(&self, now: Timestamp) -> bool {
        let expires_about_now =
            self.expires_at.is_some_and(|end| !self.revoked && end.since(now).max(now.since(end)) < FIRST_WARNING);
        let is_being_refused = self.refusal_told_at.is_some_and(|told| now.since(told) < Duration::from_secs(86_400))
            && self.has_ended(now);
        self.reach.scope == TokenScope::Intake && (expires_about_now || is_being_refused)
    }

    /// Whether it is revoked or has expired, which nothing undoes.
    pub fn has_ended(&self, now: Timestamp) -> bool {
        self.revoked || self.expires_at.is_some_and(|end| end <= now)
    }

    /// Why it cannot be used, if it cannot.
    pub fn fault(&self, now: Timestamp) -> Option<&'static str> {
        match self.reach.scope {
            _ if self.revoked => Some("revoked"),
            _ if self.has_ended(now) => Some("expired"),
            _ if self.is_replaced => Some("replaced by that of another model or definition"),
            _ if self.owner_disabled => Some("owned by someone who is disabled"),
            scope if scope.is_agents() && !self.owner_roles.contains(&Role::Operator) => {
                Some("owned by someone who is no operator")
            }
            _ => None,
        }
    }
}

const SELECT: &str = "select t.*, p.name as owner_name, coalesce(p.roles, '{}') as owner_roles,
                             coalesce(p.disabled, false) as owner_disabled
                      from tokens t left join people p on (p.tenant, p.id) = (t.tenant, t.owner)";

pub async fn by_hash(db: &Db, hash: Digest) -> Result<Option<Token>> {
    db.first(&format!("{SELECT} where hash = $1"), &[&hash]).await
}

pub async fn get(db: &Db, tenant: TenantId, id: TokenId) -> Result<Token> {
    db.first(&format!("{SELECT} where t.tenant = $1 and t.id = $2"), &[&tenant, &id]).await?.or_not_found("token")
}

/// Those that were issued to someone, and so not the responders'.
pub async fn all(db: &Db, tenant: TenantId) -> Result<Vec<Token>> {
    let sql = format!("{SELECT} where t.tenant = $1 and responder is null order by revoked, t.name, expires_at");
    db.all(&sql, &[&tenant]).await
}

pub async fn of_responders(db: &Db, tenant: TenantId) -> Result<Vec<Token>> {
    db.all(&format!("{SELECT} where t.tenant = $1 and responder is not null order by t.name"), &[&tenant]).await
}

/// The token itself or, for a responder that was replaced, that of the one that has its role now.
pub async fn successor(db: &Db, tenant: TenantId, id: TokenId) -> Result<Token> {
    let sql = format!(
        "{SELECT} where t.tenant = $1 and not is_replaced and (t.id = $2 or responder -> 'role' = (
             select responder -> 'role' from tokens where tenant = $1 and id = $2))"
    );
    db.first(&sql, &[&tenant, &id]).await?.or_not_found("token")
}

/// Gives the responder its role, and gives the tokens of those that had it.
pub async fn appoint(
    tx: &Tx,
    tenant: TenantId,
    id: TokenId,
    responder: &Responder,
    scope: TokenScope,
    owner: PersonId,
) -> Result<Vec<TokenId>> {
    let sql = "with appointed as (
                   insert into tokens (tenant, id, responder, name, hash, scope, owner, services, budget)
                   values ($1, $2, $3, $4, $5, $6, $7, '{}', $8)
                   on conflict (tenant, id) do update set owner = $7, is_replaced = false
               )
               update tokens set is_replaced = true
               where tenant = $1 and id <> $2 and responder -> 'role' = $3::jsonb -> 'role' and not is_replaced
               returning id";
    let (name, hash) = (format!("The {responder}"), random::hash(&random::secret()));
    tx.column(sql, &[&tenant, &id, responder, &name, &hash, &scope, &owner, &Budget::BOUNDLESS]).await
}

pub struct New<'a> {
    pub id: TokenId,
    pub hash: Digest,
    pub name: &'a str,
    pub reach: Reach,
    pub owner: Option<PersonId>,
    pub expires_at: Option<Timestamp>,
}

pub async fn add(tx: &Tx, tenant: TenantId, token: &New<'_>) -> Result<()> {
    let New { id, hash, name, reach: Reach { scope, services, budget }, owner, expires_at } = token;
    let sql = "insert into tokens values ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    tx.execute(sql, &[&tenant, id, hash, name, scope, owner, expires_at, services, budget]).await.map(drop)
}

pub async fn revoke(tx: &Tx, tenant: TenantId, id: TokenId) -> Result<()> {
    let sql = "update tokens set revoked = true where tenant = $1 and id = $2 and responder is null returning true";
    tx.value::<bool>(sql, &[&tenant, &id]).await?.or_not_found("token").map(drop)
}

pub async fn hand_over(tx: &Tx, tenant: TenantId, id: TokenId, owner: PersonId) -> Result<()> {
    tx.execute("update tokens set owner = $3 where tenant = $1 and id = $2", &[&tenant, &id, &owner]).await.map(drop)
}

/// Says whether this caller was the first to, since `token` was read.
pub async fn note_refusal_told(tx: &Tx, token: &Token, now: Timestamp) -> Result<bool> {
    let sql = "update tokens set refusal_told_at = $4 where tenant = $1 and id = $2 and refusal_told_at is not distinct from $3";
    Ok(tx.execute(sql, &[&token.tenant, &token.id, &token.refusal_told_at, &now]).await? == 1)
}
