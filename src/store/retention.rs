//! Deleting what has had its time.

use authority::Timestamp;

use super::Db;
use crate::Result;

pub const ERASED: &str = "Text erased";

pub async fn drop_expired(db: &Db, now: Timestamp) -> Result<()> {
    for table in ["sessions", "statements", "invitations"] {
        db.execute(&format!("delete from {table} where expires_at < $1"), &[&now]).await?;
    }
    Ok(())
}

/// Erases the text of some finished incidents that last changed before `cutoff`, and says how many.
/// The ledger is untouched. A memory keeps its own title and steps while it is certified or could be.
pub async fn erase_some(db: &Db, cutoff: Timestamp) -> Result<u64> {
    let sql = "with old as (
                   select tenant, id from incidents where state in ('REVIEWED', 'CLOSED') and changed_at < $1 and not erased
                   limit 200 for no key update skip locked
               ),
               texts as (delete from disclosures where (tenant, chain) in (table old)),
               calls as (delete from activity where (tenant, incident) in (table old)),
               evidence as (delete from evidence where (tenant, incident) in (table old)),
               drafts as (delete from drafts where (tenant, incident) in (table old)),
               steering as (delete from steering where (tenant, incident) in (table old)),
               spending as (delete from spending where (tenant, incident) in (table old)),
               results as (delete from tool_results where (tenant, incident) in (table old)),
               notices as (delete from jobs where lane = 'notices' and (tenant, incident) in (table old)),
               scopes as (update signatures set scope = '{}' where (tenant, incident) in (table old)),
               alerts as (
                   update alerts set labels = '{}', summary = '', description = '', link = null
                   where (tenant, incident) in (table old)
               ),
               dead as (
                   update memories set title = $2, lesson = lesson - 'steps'
                   where (tenant, incident) in (table old) and (state in ('REJECTED', 'REVOKED') or outcome = 'inconclusive')
                   returning tenant, id
               ),
               passages as (update passages set text = $2 where (tenant, memory) in (table dead))
               update incidents set title = $2, scope = '{}', erased = true where (tenant, id) in (table old)";
    db.execute(sql, &[&cutoff, &ERASED]).await
}

/// Change events and lone resolutions belong to no incident, and go whole.
pub async fn drop_strays(db: &Db, cutoff: Timestamp) -> Result<()> {
    db.execute("delete from change_events where at < $1", &[&cutoff]).await?;
    db.execute("delete from alerts where incident is null and heard_at < $1", &[&cutoff]).await.map(drop)
}
