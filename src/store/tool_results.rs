//! What each writing tool call returned, so that a repeat gets the same answer.

use authority::{Digest, IncidentId, TenantId};
use serde_json::Value;

use super::Tx;
use crate::Result;

pub async fn find(tx: &Tx, tenant: TenantId, incident: IncidentId, call: Digest) -> Result<Option<Value>> {
    let sql = "select result from tool_results where tenant = $1 and incident = $2 and call = $3";
    tx.value(sql, &[&tenant, &incident, &call]).await
}

pub async fn add(tx: &Tx, tenant: TenantId, incident: IncidentId, call: Digest, result: &Value) -> Result<()> {
    tx.execute("insert into tool_results values ($1, $2, $3, $4)", &[&tenant, &incident, &call, result]).await.map(drop)
}
