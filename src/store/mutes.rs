//! Alerts that a team has chosen not to hear for a while.

use authority::{TenantId, Timestamp};
use postgres_from_row::FromRow;

use super::{Db, Tx};
use crate::{Result, alert::Signature};

#[derive(Clone, Debug, FromRow)]
pub struct Mute {
    pub service: String,
    /// Empty for every alert of the service.
    pub alert: String,
    pub reason: String,
    pub until: Timestamp,
}

impl Mute {
    pub fn covers(&self, signature: &Signature) -> bool {
        self.service == signature.service && (self.alert.is_empty() || self.alert == signature.alert)
    }
}

pub async fn active(db: &Db, tenant: TenantId, now: Timestamp) -> Result<Vec<Mute>> {
    db.all("select * from mutes where tenant = $1 and until > $2 order by until", &[&tenant, &now]).await
}

pub async fn set(tx: &Tx, tenant: TenantId, mute: &Mute) -> Result<()> {
    let Mute { service, alert, reason, until } = mute;
    let sql = "insert into mutes values ($1, $2, $3, $4, $5)
               on conflict (tenant, service, alert) do update set reason = $4, until = $5";
    tx.execute(sql, &[&tenant, service, alert, reason, until]).await.map(drop)
}
