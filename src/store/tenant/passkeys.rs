//! The public halves of people's passkeys.

use authority::{Bytes, Digest, PersonId, TenantId, Timestamp, ledger::passkey::PublicKey, words};
use postgres_from_row::FromRow;

use crate::{
    Code, Result,
    db::{Db, Tx},
    model::authenticator::Make,
};

words! {
    pub enum Standing {
        /// Good for nothing until an administrator signs its fingerprint.
        Inactive = "inactive",
        Active = "active",
        Revoked = "revoked",
    }
}

#[derive(Clone, Debug, FromRow)]
pub struct Passkey {
    pub credential: Bytes,
    pub tenant: TenantId,
    pub person: PersonId,
    pub key: PublicKey,
    pub fingerprint: Digest,
    pub standing: Standing,
    /// So it may have signed something, even if it is revoked now.
    pub was_active: bool,
    pub created_at: Timestamp,
    /// It works only in the session of the device that was paired with it, and never signs anyone in.
    pub is_paired: bool,
    pub model: Option<String>,
}

impl Passkey {
    pub fn is_active(&self) -> bool {
        self.standing == Standing::Active
    }

    pub fn can_sign_in(&self) -> bool {
        self.is_active() && !self.is_paired
    }

    pub fn make(&self) -> Option<Make> {
        Make::of(self.model.as_deref())
    }
}

/// Signing in starts from the credential alone, so this names no tenant.
pub async fn by_credential(db: &Db, credential: &Bytes) -> Result<Option<Passkey>> {
    db.first("select * from passkeys where credential = $1", &[credential]).await
}

/// Those that are not revoked.
pub async fn of_person(db: &Db, tenant: TenantId, person: PersonId) -> Result<Vec<Passkey>> {
    let sql = "select * from passkeys where tenant = $1 and person = $2 and standing <> 'revoked' order by created_at";
    db.all(sql, &[&tenant, &person]).await
}

/// Whether they have one, active or not, other than a paired device's.
pub async fn is_enrolled(db: &Db, tenant: TenantId, person: PersonId) -> Result<bool> {
    Ok(of_person(db, tenant, person).await?.iter().any(|passkey| !passkey.is_paired))
}

pub async fn all(db: &Db, tenant: TenantId) -> Result<Vec<Passkey>> {
    db.all("select * from passkeys where tenant = $1 order by created_at", &[&tenant]).await
}

pub async fn add(tx: &Tx, passkey: &Passkey) -> Result<()> {
    let Passkey { credential, tenant, person, key, fingerprint, standing, was_active, created_at, is_paired, model } =
        passkey;
    let sql = "insert into passkeys values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) on conflict do nothing";
    let added = tx
        .execute(
            sql,
            &[credential, tenant, person, key, fingerprint, standing, was_active, created_at, is_paired, model],
        )
        .await?;
    Code::Conflict.unless(added == 1, "That passkey is already enrolled. Create a new one.")
}

/// Changes one passkey, or all of the person's, and says how many. A revoked one never comes back.
pub async fn set_standing(
    tx: &Tx,
    tenant: TenantId,
    person: PersonId,
    only: Option<Digest>,
    to: Standing,
) -> Result<u64> {
    let sql = "update passkeys set standing = $4, was_active = was_active or $4 = 'active'
               where tenant = $1 and person = $2 and fingerprint = coalesce($3, fingerprint) and standing <> 'revoked'";
    tx.execute(sql, &[&tenant, &person, &only, &to]).await
}
