//! Deleting what has had its time. The ledger is never touched: only the text behind its commitments is.

use authority::Timestamp;

use crate::{
    Result,
    db::{Database, Db},
};

pub const ERASED: &str = "Text erased";

pub async fn drop_expired(db: &Db, now: Timestamp) -> Result<()> {
    for table in ["sessions", "statements", "invitations", "runner_work"] {
        db.execute(&format!("delete from {table} where expires_at < $1"), &[&now]).await?;
    }
    Ok(())
}

/// Erases the text of whatever ended before `cutoff`.
pub async fn erase(database: &Database, cutoff: Timestamp) -> Result<()> {
    for sql in [LATER_WRITINGS, CHANGE_EVENTS, FOLLOW_UPS, MUTES] {
        database.connect().await?.execute(sql, &[&cutoff]).await?;
    }
    for sql in [SOME_INCIDENTS, SOME_MEMORIES] {
        while database.connect().await?.execute(sql, &[&cutoff, &ERASED]).await? > 0 {}
    }
    while database.connect().await?.execute(SOME_ALERTS, &[&cutoff]).await? > 0 {}
    for sql in [LEFT_BEHIND, GROUPS] {
        database.connect().await?.execute(sql, &[&cutoff]).await?;
    }
    Ok(())
}

/// The ledger has what a verdict knew of them. A lone resolution never had an incident.
const SOME_ALERTS: &str = "
    delete from alerts where id = any(array(
        select id from alerts a where heard_at < $1
          and (incident is null or exists (select from incidents i where (i.tenant, i.id) = (a.tenant, a.incident) and erased))
        limit 10000))";

/// What only an incident that is being worked on needs. Of the jobs that were given up on, only messages can go.
const LEFT_BEHIND: &str = "
    with old as (select tenant, id from incidents where erased),
    passages as (delete from served_passages where (tenant, incident) in (table old)),
    cues as (delete from responder_cues where (tenant, incident) in (table old) and due_at < $1),
    runs as (delete from responder_runs where (tenant, incident) in (table old) and due_at is null and leased_until is null),
    progress as (delete from fix_progress where (tenant, incident) in (table old)),
    openings as (delete from openings where at < $1 and state <> 'waiting')
    delete from jobs where lane in ('notices', 'pushing') and due_at is null and last_error is not null and queued_at < $1";

const GROUPS: &str = "
    with over as (
        select m.tenant, group_id from group_members m join incidents i on (i.tenant, i.id) = (m.tenant, m.incident)
        group by 1, 2 having bool_and(erased and joined_at < $1)
    ),
    members as (delete from group_members where (tenant, group_id) in (table over))
    delete from incident_groups where (tenant, id) in (table over)";

/// What is written beside the ledger of an erased incident, such as a note, has the same time before it goes too.
const LATER_WRITINGS: &str = "
    update incidents i set erased = false, changed_at = greatest(changed_at, last)
    from (
        select tenant, incident, max(at) as last from (
            select tenant, incident, at from evidence
            union all select tenant, incident, at from drafts
            union all select tenant, incident, at from questions
            union all select tenant, incident, at from activity
            ) written group by tenant, incident having min(at) < $1
    ) later
    where (i.tenant, i.id) = (later.tenant, later.incident) and erased";

const CHANGE_EVENTS: &str = "delete from change_events where at < $1";

/// One that is open is still owed, whatever has become of its incident.
const FOLLOW_UPS: &str = "delete from follow_ups where state <> 'open' and changed_at < $1";

const MUTES: &str = "
    with ended as (delete from mutes where until < $1)
    delete from disclosures d using events e, convert_from(e.object, 'UTF8') as change
    where (d.tenant, d.chain, d.seq) = (e.tenant, e.chain, e.seq) and (e.tenant, e.chain) in (select id, id from tenants)
      and case when change::jsonb ->> 'type' = 'alerts_muted' then to_timestamp((change::jsonb ->> 'until')::bigint / 1000) < $1 end";

/// An alert's name goes too, since it can be a sender's whole summary. Alert keys are matched by their digests.
const SOME_INCIDENTS: &str = "
    with old as (
        select tenant, id from incidents where state in ('REVIEWED', 'CLOSED') and changed_at < $1 and not erased
        limit 200 for no key update skip locked
    ),
    texts as (delete from disclosures where (tenant, chain) in (table old)),
    calls as (delete from activity where (tenant, incident) in (table old)),
    evidence as (delete from evidence where (tenant, incident) in (table old)),
    looks as (delete from first_looks where (tenant, incident) in (table old)),
    scripts as (delete from runner_work where (tenant, incident) in (table old)),
    drafts as (delete from drafts where (tenant, incident) in (table old)),
    postmortems as (delete from postmortems where (tenant, incident) in (table old)),
    threads as (delete from chat_threads where (tenant, incident) in (table old)),
    steering as (delete from steering where (tenant, incident) in (table old)),
    questions as (delete from questions where (tenant, incident) in (table old)),
    transcripts as (delete from responder_tasks where (tenant, incident) in (table old)),
    spending as (delete from spending where (tenant, incident) in (table old)),
    results as (delete from tool_results where (tenant, incident) in (table old)),
    notices as (delete from jobs where lane in ('notices', 'pushing') and (tenant, incident) in (table old)),
    scopes as (update signatures set alert = $2, scope = '{}' where (tenant, incident) in (table old)),
    alerts as (
        update alerts set name = $2, labels = '{}', summary = '', description = '', links = '[]', facts = '{}'
        where (tenant, incident) in (table old)
    )
    update incidents set title = $2, alert = $2, scope = '{}', team = null, erased = true where (tenant, id) in (table old)";

/// A memory keeps its text while it is certified or could be. A superseded document is the team's own, and is kept.
const SOME_MEMORIES: &str = r#"
    with dead as (
        select tenant, m.id from memories m join tenants t on t.id = m.tenant
        where ruled_at is not null
          and (state in ('REJECTED', 'REVOKED') or outcome = 'inconclusive' or (state = 'SUPERSEDED' and document is null))
          and coalesce((select erased from incidents i where (i.tenant, i.id) = (m.tenant, m.incident)), ruled_at < $1)
        limit 200 for no key update skip locked
    ),
    -- So that each server drops its own copy of the text.
    versions as (
        update tenants set memory_version = memory_version + 1 where id in (select tenant from dead)
        returning id, memory_version
    ),
    passages as (update passages set heading = '', text = $2 where (tenant, memory) in (table dead)),
    vectors as (delete from embeddings where (tenant, memory) in (table dead)),
    files as (update imported_files set bytes = convert_to($2, 'UTF8') where (tenant, memory) in (table dead)),
    rulings as (
        delete from disclosures d using events e, dead
        where (d.tenant, d.chain, d.seq) = (e.tenant, e.chain, e.seq) and (e.tenant, e.chain) = (dead.tenant, dead.tenant)
          and position(convert_to('"memory":"' || dead.id, 'UTF8') in e.object) > 0
    )
    update memories set title = $2, alert = case when alert is not null then $2 end, ruled_at = null,
        changed = (select memory_version from versions where versions.id = memories.tenant),
        lesson = jsonb_set(lesson - '{steps,then,subject,env}'::text[], '{fix,params}', '{}'),
        document = document || jsonb_build_object('name', id || '.md', 'edition', 1)
    where (tenant, id) in (table dead)"#;
