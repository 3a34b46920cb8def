-- A receipt with no incident covers a part of the tenant's own chain, from `first_event` to `events`.
alter table receipts alter incident drop not null, add first_event integer not null default 1;
-- The one file of a bundle that the ledger does not give: the policy table, or where the tenant's chain stood.
alter table receipts rename policy to preface;
create index on receipts (tenant, issued_at);

alter table tenants
    -- What replaying its own chain leaves. Null until its next event.
    add roster jsonb,
    add log_restarted_at timestamptz[] not null default '{}';

alter table signing_keys add leaked_at timestamptz;

-- The Merkle tree of a tenant's receipts: the hashes of the subtrees of 1, 2, 4 and more leaves that end with this one.
create table log_leaves (
    tenant text not null,
    number integer not null,
    hashes text[] not null,
    primary key (tenant, number),
    foreign key (tenant, number) references receipts
);

-- Each size has one, and a further one if the key or the log's name changed at that size.
create table checkpoints (
    tenant text not null references tenants,
    id bigint generated always as identity,
    size integer not null,
    note text not null,
    primary key (tenant, id)
);
create index on checkpoints (tenant, size);

create trigger append_only before update or delete or truncate on log_leaves
    for each statement execute function refuse_change();
create trigger append_only before update or delete or truncate on checkpoints
    for each statement execute function refuse_change();

-- How things stand with each witness that was ever asked.
create table witnesses (
    tenant text not null references tenants,
    key text not null,
    -- What it last cosigned, and when by this server's clock.
    checkpoint bigint,
    cosigned_at timestamptz,
    trouble text,
    -- It has seen receipts that the log does not have.
    sees_a_fork boolean not null default false,
    primary key (tenant, key),
    foreign key (tenant, checkpoint) references checkpoints
);

create table cosignatures (
    tenant text not null,
    checkpoint bigint not null,
    witness text not null,
    size integer not null,
    -- The first says by when the receipts existed, and the latest until when there were no more.
    first text not null,
    latest text not null,
    primary key (tenant, checkpoint, witness),
    foreign key (tenant, checkpoint) references checkpoints,
    foreign key (tenant, witness) references witnesses
);
create index on cosignatures (tenant, witness, size, checkpoint);

-- The events that record an action, so that an audit finds them by their time.
create table actions (
    tenant text not null,
    id bigint generated always as identity,
    incident text not null,
    seq integer not null,
    at timestamptz not null,
    primary key (tenant, id),
    foreign key (tenant, incident) references incidents
);
create index on actions (tenant, at);
create index on actions (tenant, incident);

insert into actions (tenant, incident, seq, at)
select tenant, incident, seq, to_timestamp(coalesce(object ->> 'acted_at', event ->> 'at')::numeric / 1000)
from (
    select tenant, incident, seq, convert_from(event, 'UTF8')::jsonb as event, convert_from(object, 'UTF8')::jsonb as object
    from events where incident is not null
        and (position('"type":"dispatch_'::bytea in event) > 0 or position('_attested"'::bytea in event) > 0)
) read
where event ->> 'type' in ('dispatch_started', 'dispatch_held', 'fix_attested')
   or (event ->> 'type' = 'action_attested' and event #>> '{before,state}' = 'APPROVED_AWAITING_EXECUTION')
order by 4;

-- What is owed from now on: a place in the log for each receipt, and receipts for the tenant and for open incidents' actions.
insert into jobs (tenant, lane, job, description, due_at)
select distinct tenant, 'signing', '{"type": "extend_log"}'::jsonb, 'Adding receipts to the log', now() from receipts;

insert into jobs (tenant, lane, job, description, due_at)
select id, 'signing', '{"type": "sign_tenant"}', 'Signing the receipt of the team''s own changes', now()
from tenants where (head ->> 'seq')::int > 0;

insert into jobs (tenant, incident, lane, job, description, due_at)
select tenant, id, 'signing', jsonb_build_object('type', 'sign', 'incident', id, 'events', aggregate #> '{head,seq}'),
       'Signing the receipt of ' || id, now()
from incidents i
where state not in ('REVIEWED', 'CLOSED') and exists (select from actions a where (a.tenant, a.incident) = (i.tenant, i.id));
