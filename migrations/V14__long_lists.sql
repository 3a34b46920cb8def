-- Each part of the incident list is read from an index, so that it takes no longer with thousands open.

-- An index that looked into the aggregate would make every event rewrite all of the incident's index entries.
drop index incidents_tenant_position_idx2;

alter table incidents
    add has_open_overrides boolean not null generated always as (aggregate ? 'open_overrides') stored,
    add has_tools_taken boolean not null generated always as ((aggregate ->> 'tools_taken')::boolean) stored,
    -- The rest of an incident that has recovered is the agent's assessment and the review of its lesson.
    add is_burning boolean not null generated always as (
        state not in ('REVIEWED', 'CLOSED', 'PENDING_REVIEW') and (state <> 'POSTCHECK_READY' or settled_at is null)) stored,
    -- The worst is 1.
    add severity_rank integer not null generated always as (
        array_position(array['critical', 'error', 'warning', 'info'], severity)) stored,
    -- One of its alerts was unresolved when it settled, and so may still be firing.
    add left_alerts boolean not null default false;

update incidents set left_alerts = true
where settled_at is not null and (tenant, id) in (select tenant, incident from alerts where resolved_at is null);

create index on incidents (tenant, severity_rank, position desc) where is_burning;
create index on incidents (tenant, state, position) where state not in ('REVIEWED', 'CLOSED');
create index on incidents (tenant, position) where has_open_overrides;
create index on incidents (tenant, position) where is_burning and (assigned_to is not null or has_tools_taken);
create index on incidents (tenant, settled_at) where left_alerts;
create index on incidents (tenant, settled_at) where flaps > 0;
create index on questions (tenant, incident) where answer is null;
create index on spending (tenant, incident) where stopped_because is not null;

-- A request that waited for its signature at the upgrade is in an older shape. Its person presses the button again.
delete from statements;
