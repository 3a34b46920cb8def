//! Bearer tokens. Only their hashes are stored.

use std::time::Duration;

use authority::{Digest, PersonId, Role, TenantId, Timestamp, TokenId, roster::TokenScope};
use postgres_from_row::FromRow;

use super::{Db, Tx};
use crate::{Result, error::OrNotFound};

#[derive(Clone, Debug, FromRow)]
pub struct Token {
    pub tenant: TenantId,
    pub id: TokenId,
    pub name: String,
    pub scope: TokenScope,
    pub owner: PersonId,
    pub owner_name: String,
    pub owner_roles: Vec<Role>,
    pub owner_disabled: bool,
    pub expires_at: Timestamp,
    pub revoked: bool,
}

impl Token {
    /// Alertmanager does not retry a refusal, so an intake token that stops working loses alerts unseen.
    pub fn endangers_intake(&self, now: Timestamp) -> bool {
        const NOTICE: Duration = Duration::from_secs(14 * 86_400);
        let is_recent = self.expires_at + NOTICE > now;
        self.scope == TokenScope::Intake && !self.revoked && is_recent && self.fault(now + NOTICE).is_some()
    }

    /// Why it cannot be used, if it cannot.
    pub fn fault(&self, now: Timestamp) -> Option<&'static str> {
        match self.scope {
            _ if self.revoked => Some("revoked"),
            _ if self.expires_at <= now => Some("expired"),
            _ if self.owner_disabled => Some("owned by someone who is disabled"),
            TokenScope::Agent | TokenScope::Communications if !self.owner_roles.contains(&Role::Operator) => {
                Some("owned by someone who is no operator")
            }
            _ => None,
        }
    }
}

const SELECT: &str = "select t.*, p.name as owner_name, p.roles as owner_roles, p.disabled as owner_disabled
                      from tokens t join people p on (p.tenant, p.id) = (t.tenant, t.owner)";

pub async fn by_hash(db: &Db, hash: Digest) -> Result<Option<Token>> {
    db.first(&format!("{SELECT} where hash = $1"), &[&hash]).await
}

pub async fn get(db: &Db, tenant: TenantId, id: TokenId) -> Result<Token> {
    db.first(&format!("{SELECT} where t.tenant = $1 and t.id = $2"), &[&tenant, &id]).await?.or_not_found("token")
}

pub async fn all(db: &Db, tenant: TenantId) -> Result<Vec<Token>> {
    db.all(&format!("{SELECT} where t.tenant = $1 order by revoked, t.name, expires_at"), &[&tenant]).await
}

pub struct New<'a> {
    pub id: TokenId,
    pub hash: Digest,
    pub name: &'a str,
    pub scope: TokenScope,
    pub owner: PersonId,
    pub expires_at: Timestamp,
}

pub async fn add(tx: &Tx, tenant: TenantId, token: &New<'_>) -> Result<()> {
    let New { id, hash, name, scope, owner, expires_at } = token;
    let sql = "insert into tokens values ($1, $2, $3, $4, $5, $6, $7)";
    tx.execute(sql, &[&tenant, id, hash, name, scope, owner, expires_at]).await.map(drop)
}

pub async fn revoke(tx: &Tx, tenant: TenantId, id: TokenId) -> Result<()> {
    let sql = "update tokens set revoked = true where tenant = $1 and id = $2 returning true";
    tx.value::<bool>(sql, &[&tenant, &id]).await?.or_not_found("token").map(drop)
}
