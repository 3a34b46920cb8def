//! People and their roles.

use std::collections::BTreeSet;

use authority::{PersonId, Role, TenantId, Timestamp};
use postgres_from_row::FromRow;

use crate::{
    Code, Result,
    db::{Db, Tx},
    model::{error::OrNotFound, notice::Addressee},
};

#[derive(Clone, Debug, FromRow)]
pub struct Person {
    pub tenant: TenantId,
    pub id: PersonId,
    pub name: String,
    pub email: Option<String>,
    pub roles: Vec<Role>,
    pub disabled: bool,
    pub subject: Option<String>,
    /// When their sessions were last ended. A session that began with another value here is void.
    pub sessions_from: Timestamp,
    /// What they approved before this no longer counts.
    pub operator_since: Timestamp,
    /// When they last passed through single sign-on.
    pub vouched_at: Option<Timestamp>,
    /// The end of the grace that they have been given since then, if any.
    pub grace_until: Option<Timestamp>,
}

impl Person {
    pub fn addressee(&self) -> Addressee {
        Addressee { name: self.name.clone(), email: self.email.clone().filter(|_| !self.disabled) }
    }
    pub fn holds(&self, role: Role) -> bool {
        !self.disabled && self.roles.contains(&role)
    }
}

pub async fn get(db: &Db, tenant: TenantId, id: PersonId) -> Result<Person> {
    db.first("select * from people where tenant = $1 and id = $2", &[&tenant, &id]).await?.or_not_found("person")
}

/// By name or email address, in any letter case, or by id.
pub async fn find(db: &Db, tenant: TenantId, known_as: &str) -> Result<Option<Person>> {
    let sql = "select * from people where tenant = $1 and lower($2) in (id, lower(name), lower(email))
               order by lower(name) = lower($2) desc";
    db.first(sql, &[&tenant, &known_as]).await
}

pub async fn by_subject(db: &Db, tenant: TenantId, subject: &str) -> Result<Option<Person>> {
    db.first("select * from people where tenant = $1 and subject = $2", &[&tenant, &subject]).await
}

pub async fn all(db: &Db, tenant: TenantId) -> Result<Vec<Person>> {
    db.all("select * from people where tenant = $1 order by disabled, lower(name)", &[&tenant]).await
}

pub async fn add(tx: &Tx, tenant: TenantId, id: PersonId, name: &str, roles: &BTreeSet<Role>) -> Result<()> {
    let sql = "insert into people (tenant, id, name, roles, sessions_from) values ($1, $2, $3, $4, 'epoch')
               on conflict do nothing";
    let added = tx.execute(sql, &[&tenant, &id, &name, &Vec::from_iter(roles)]).await?;
    Code::Conflict.unless(added == 1, format!("Someone is already called {name}. Choose another name."))
}

/// Stores everything about a person that can change.
pub async fn save(tx: &Tx, person: &Person) -> Result<()> {
    let Person {
        tenant,
        id,
        email,
        roles,
        disabled,
        subject,
        sessions_from,
        operator_since,
        vouched_at,
        grace_until,
        ..
    } = person;
    let sql = "update people set email = $3, roles = $4, disabled = $5, subject = $6, sessions_from = $7,
                                 operator_since = $8, vouched_at = $9, grace_until = $10
               where tenant = $1 and id = $2";
    tx.execute(
        sql,
        &[tenant, id, email, roles, disabled, subject, sessions_from, operator_since, vouched_at, grace_until],
    )
    .await
    .map(drop)
}

/// Whether only one is not disabled.
pub async fn is_one_person(db: &Db, tenant: TenantId) -> Result<bool> {
    let sql = "select count(*) = 1 from people where tenant = $1 and not disabled";
    Ok(db.value(sql, &[&tenant]).await?.unwrap_or(false))
}
