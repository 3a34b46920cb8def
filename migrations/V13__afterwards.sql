alter table incidents
    -- When an operator first acted, a fix was first proposed and first decided on, a fix ended it, and it was reviewed or closed.
    add acknowledged_at timestamptz,
    add proposed_at timestamptz,
    add decided_at timestamptz,
    add recovered_at timestamptz,
    add ended_at timestamptz,
    -- The team that triage named, in place of the service's owners.
    add team text,
    -- Who has been asked to take it and has not yet, and who had it before its present claim.
    add assigned_to text,
    add taken_from text,
    add foreign key (tenant, assigned_to) references people,
    add foreign key (tenant, taken_from) references people;

create index on incidents (tenant, opened_at) where position > 0;
create index on incidents (tenant, lower(service)) where position > 0;
create index on memories (tenant, incident) where incident is not null;
create index on change_events (tenant, at);

with steps as (
    select tenant, incident, to_timestamp((e ->> 'at')::numeric / 1000) as at, e #>> '{actor,role}' = 'operator' as is_operators,
           e #>> '{before,state}' as before, e #>> '{after,state}' as after
    from (select tenant, incident, convert_from(event, 'UTF8')::jsonb as e from events where incident is not null offset 0) read
),
reached as (
    select tenant, incident,
           min(at) filter (where is_operators and coalesce(before, '') not in ('PENDING_REVIEW', 'REVIEWED', 'CLOSED')) as acknowledged,
           max(at) filter (where after = 'POSTCHECK_READY' and before <> after) as judged,
           min(at) filter (where after = 'AWAITING_OPERATOR_APPROVAL') as proposed,
           min(at) filter (where before = 'AWAITING_OPERATOR_APPROVAL' and after <> before
                             and (is_operators or after <> 'INVESTIGATING')) as decided,
           max(at) filter (where after in ('REVIEWED', 'CLOSED') and before not in ('REVIEWED', 'CLOSED')) as ended
    from steps group by 1, 2
)
update incidents i set acknowledged_at = acknowledged, proposed_at = proposed, decided_at = decided,
    recovered_at = case when state in ('PENDING_REVIEW', 'REVIEWED')
                          or (settled_at is not null and aggregate #>> '{attempt,measured,verdict}' = 'recovered') then judged end,
    ended_at = case when state in ('REVIEWED', 'CLOSED') then ended end
from reached where (i.tenant, i.id) = (reached.tenant, reached.incident);

-- The event that named the team discloses two texts: that, and the name of whoever said so.
update incidents i set team = (
    select text ->> 'value' from events e join disclosures d using (tenant, chain, seq), jsonb_array_elements(texts) text
    where (e.tenant, e.chain) = (i.tenant, i.id) and position(convert_to(aggregate #>> '{triage,team}', 'UTF8') in object) > 0
    order by text ->> 'value' in (select name from people where tenant = i.tenant union all select name from tokens where tenant = i.tenant)
    limit 1
)
where aggregate #>> '{triage,team}' is not null;

alter table jobs
    add queued_at timestamptz not null default now(),
    -- A worker has it, so it is not to be sent again or dismissed.
    add is_running boolean not null default false;

create index on jobs ((job ->> 'channel'), due_at) where lane = 'notices';

-- Each page that a pager took.
create table pages (
    tenant text not null,
    incident text not null,
    key text not null,
    at timestamptz not null,
    primary key (tenant, incident, key),
    foreign key (tenant, incident) references incidents
);

-- The message that stands for an incident and its group in one chat channel.
create table chat_threads (
    tenant text not null,
    incident text not null,
    channel text not null,
    -- The chat's own ids for the channel and the message.
    place text not null,
    message text not null,
    -- Of what the message says now.
    digest text not null,
    primary key (tenant, incident, channel),
    foreign key (tenant, incident) references incidents
);

create table postmortems (
    tenant text not null,
    incident text not null,
    revision integer not null,
    text text not null,
    -- The opening of the page from which it was saved, which may save again.
    editor text not null,
    edited_by text not null,
    edited_at timestamptz not null,
    primary key (tenant, incident),
    foreign key (tenant, incident) references incidents
);

create table follow_ups (
    tenant text not null,
    id bigint generated always as identity,
    incident text not null,
    text text not null,
    owner text not null,
    due date not null,
    state text not null,
    changed_at timestamptz not null,
    -- When its owner is next reminded.
    remind_at timestamptz not null,
    primary key (tenant, id),
    foreign key (tenant, incident) references incidents,
    foreign key (tenant, owner) references people
);

create index on follow_ups (tenant, incident);
create index on follow_ups (tenant, due) where state = 'open';

-- What a pipeline submitted last, until an administrator has signed or discarded it.
create table submitted_catalogs (
    tenant text primary key references tenants,
    body text not null,
    token text not null,
    at timestamptz not null,
    foreign key (tenant, token) references tokens
);
