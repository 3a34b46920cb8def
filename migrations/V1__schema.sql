-- Every row that belongs to a tenant carries it, and every foreign key includes it, so that no row
-- can point into another tenant. Signing keys and sessions belong to the server.

create table tenants (
    id text primary key,
    name text not null unique,
    head jsonb not null,
    agent_policy jsonb not null,
    -- Rises with each change to a memory. A server's search index is current if it has seen this value.
    memory_version bigint not null default 0
);

create table people (
    tenant text not null references tenants,
    id text not null,
    name text not null,
    email text,
    roles text[] not null,
    disabled boolean not null default false,
    -- The identity provider's issuer and subject.
    subject text,
    -- Sessions that began earlier are void.
    sessions_from timestamptz not null,
    primary key (tenant, id),
    unique (tenant, subject)
);
create unique index on people (tenant, lower(name));
create unique index on people (tenant, lower(email));

create table passkeys (
    credential text primary key,
    tenant text not null,
    person text not null,
    key jsonb not null,
    fingerprint text not null,
    standing text not null check (standing in ('inactive', 'active', 'revoked')),
    was_active boolean not null,
    created_at timestamptz not null,
    foreign key (tenant, person) references people
);
create index on passkeys (tenant, person);

create table invitations (
    hash text primary key,
    tenant text not null,
    person text not null,
    purpose text not null,
    expires_at timestamptz not null,
    foreign key (tenant, person) references people
);

create table tokens (
    tenant text not null,
    id text not null,
    hash text not null unique,
    name text not null,
    scope text not null,
    owner text not null,
    expires_at timestamptz not null,
    -- Empty for every service.
    services text[] not null,
    budget jsonb not null,
    revoked boolean not null default false,
    primary key (tenant, id),
    foreign key (tenant, owner) references people
);

create table sessions (
    hash text primary key,
    data jsonb not null,
    expires_at timestamptz not null
);

-- Commands that wait for a passkey. Deleting the row spends its nonce.
create table statements (
    nonce text primary key,
    tenant text not null,
    person text not null,
    pending jsonb not null,
    expires_at timestamptz not null,
    foreign key (tenant, person) references people
);

create table catalogs (
    tenant text not null references tenants,
    revision integer not null,
    body text not null,
    primary key (tenant, revision)
);

create table incidents (
    tenant text not null references tenants,
    id text not null,
    position bigint generated always as identity,
    -- What replaying the ledger leaves behind.
    aggregate jsonb not null,
    state text not null,
    service text not null,
    alert text not null,
    scope jsonb not null,
    title text not null,
    severity text not null,
    version text,
    opened_at timestamptz not null,
    changed_at timestamptz not null,
    recurrence_of text,
    merged_into text,
    claimed_by text,
    claimed_at timestamptz,
    -- How many times this signature lately opened and closed with nobody acting.
    flaps integer not null,
    erased boolean not null default false,
    primary key (tenant, id),
    foreign key (tenant, recurrence_of) references incidents,
    foreign key (tenant, merged_into) references incidents,
    foreign key (tenant, claimed_by) references people
) with (fillfactor = 70);
-- The condition always holds. It keeps the checks of foreign keys off these two: until the table has
-- been analysed, Postgres would as soon scan a whole tenant in them as use the primary key.
create index on incidents (tenant, position) where position > 0;
create index on incidents (tenant, service, position) where position > 0;
create index on incidents (tenant, position) where state not in ('REVIEWED', 'CLOSED');

-- An incident has its own signature, and those of the incidents merged into it.
create table signatures (
    tenant text not null,
    incident text not null,
    key text not null,
    service text not null,
    alert text not null,
    scope jsonb not null,
    taking_alerts boolean not null,
    since timestamptz not null,
    primary key (tenant, incident, key),
    foreign key (tenant, incident) references incidents
);
create unique index one_incident_takes_a_signature on signatures (tenant, key) where taking_alerts;
create index on signatures (tenant, key, since);

-- One row for each time an alert fired. With no incident, only its resolution was ever seen.
create table alerts (
    id bigint generated always as identity primary key,
    tenant text not null,
    incident text,
    fingerprint text not null,
    name text not null,
    labels jsonb not null,
    summary text not null,
    description text not null,
    severity text not null,
    link text,
    starts_at timestamptz not null,
    -- If not, its sender gave no start, and this is when it was first heard.
    is_start_known boolean not null,
    heard_at timestamptz not null,
    stale_at timestamptz not null,
    resolved_at timestamptz,
    foreign key (tenant, incident) references incidents
);
create index on alerts (tenant, fingerprint, id);
create index on alerts (tenant, incident);

create table mutes (
    tenant text not null references tenants,
    service text not null,
    -- Empty for every alert of the service.
    alert text not null,
    reason text not null,
    until timestamptz not null,
    primary key (tenant, service, alert)
);

create table change_events (
    id bigint generated always as identity primary key,
    tenant text not null references tenants,
    service text not null,
    summary text not null,
    link text,
    at timestamptz not null
);
create index on change_events (tenant, service, at);

-- Events and their objects are the very bytes that were hashed. With no incident, an event is on
-- the tenant's own chain.
create table events (
    tenant text not null,
    incident text,
    chain text not null generated always as (coalesce(incident, tenant)) stored,
    seq integer not null,
    event bytea not null,
    object bytea not null,
    primary key (tenant, chain, seq),
    foreign key (tenant, incident) references incidents
);

-- The text behind one event's commitments. Retention deletes these; the ledger verifies without them.
create table disclosures (
    tenant text not null,
    chain text not null,
    seq integer not null,
    texts jsonb not null,
    primary key (tenant, chain, seq),
    foreign key (tenant, chain, seq) references events
);

create table activity (
    id bigint generated always as identity,
    tenant text not null,
    incident text not null,
    at timestamptz not null,
    kind text not null,
    who text not null,
    what text not null,
    primary key (tenant, incident, id),
    foreign key (tenant, incident) references incidents
);

-- Collected by the application or written by someone. `key` is a digest of its source and text.
create table evidence (
    tenant text not null,
    incident text not null,
    id text not null,
    key text not null,
    source text not null,
    at timestamptz not null,
    who text not null,
    content jsonb not null,
    primary key (tenant, incident, id),
    unique (tenant, incident, key),
    foreign key (tenant, incident) references incidents
);

create table drafts (
    tenant text not null,
    incident text not null,
    audience text not null,
    status text not null,
    text text not null,
    who text not null,
    at timestamptz not null,
    agent text not null,
    primary key (tenant, incident, audience),
    foreign key (tenant, incident) references incidents
);

-- What each writing tool call returned, so that a repeat returns it again.
create table tool_results (
    tenant text not null,
    incident text not null,
    call text not null,
    result json not null,
    primary key (tenant, incident, call),
    foreign key (tenant, incident) references incidents
);

-- An agent is a token's id, or for one in a browser its host's.
create table spending (
    tenant text not null,
    incident text not null,
    agent text not null,
    calls bigint not null,
    proposals bigint not null,
    bytes bigint not null,
    -- The last row of steering that it was given.
    heard bigint not null,
    who text,
    stopped_because text,
    primary key (tenant, incident, agent),
    foreign key (tenant, incident) references incidents
) with (fillfactor = 70);

create table steering (
    id bigint generated always as identity,
    tenant text not null,
    incident text not null,
    about text not null,
    text text not null,
    primary key (tenant, incident, id),
    foreign key (tenant, incident) references incidents
);

-- How an agent's work was judged. `seq` is the event that holds the work.
create table marks (
    tenant text not null,
    incident text not null,
    measure text not null,
    seq integer not null,
    agent text not null,
    counts boolean not null,
    at timestamptz not null,
    primary key (tenant, incident, measure, seq),
    foreign key (tenant, incident) references incidents
);
create index on marks (tenant, agent, at);

create table grants (
    tenant text not null,
    id text not null,
    token text not null,
    terms jsonb not null,
    signer text not null,
    signed_in integer not null,
    used integer not null default 0 check (used <= (terms ->> 'uses')::integer),
    in_use_on text,
    suspended_because text,
    suspended_on text,
    revoked boolean not null default false,
    primary key (tenant, id),
    foreign key (tenant, token) references tokens,
    foreign key (tenant, signer) references people,
    foreign key (tenant, in_use_on) references incidents,
    foreign key (tenant, suspended_on) references incidents
);

-- When each action last ran, for cooldowns.
create table action_runs (
    tenant text not null references tenants,
    key text not null,
    at timestamptz not null,
    primary key (tenant, key)
);

-- Left by a measured attempt, or imported from a file.
create table memories (
    tenant text not null references tenants,
    id text not null,
    rules jsonb not null,
    state text not null generated always as (rules ->> 'state') stored,
    outcome text not null generated always as (rules ->> 'outcome') stored,
    title text not null,
    service text,
    alert text,
    version text,
    known_at timestamptz not null,
    incident text,
    lesson jsonb,
    reuses text,
    document jsonb,
    -- The event that last certified it, on its incident's chain or the tenant's.
    certified_in integer,
    superseded_by text,
    changed bigint not null,
    primary key (tenant, id),
    foreign key (tenant, incident) references incidents,
    foreign key (tenant, reuses) references memories,
    foreign key (tenant, superseded_by) references memories,
    check ((incident is null) = (lesson is null) and (lesson is null) <> (document is null))
);
create index on memories (tenant, service, known_at);
create index on memories (tenant, service, alert) where state = 'CERTIFIED';
create index on memories (tenant, changed);
create index on memories (tenant, reuses);
create index on memories (tenant, (document ->> 'name'));
create index on memories (tenant, (rules ->> 'digest'));

create table imported_files (
    tenant text not null,
    memory text not null,
    bytes bytea not null,
    primary key (tenant, memory),
    foreign key (tenant, memory) references memories
);

create table passages (
    tenant text not null,
    memory text not null,
    position integer not null,
    heading text not null,
    text text not null,
    primary key (tenant, memory, position),
    foreign key (tenant, memory) references memories
);

-- One vector for each passage of a memory, from one model.
create table embeddings (
    tenant text not null,
    memory text not null,
    model text not null,
    vectors bytea[] not null,
    primary key (tenant, memory, model),
    foreign key (tenant, memory) references memories
);

-- Only these may be cited on the incident.
create table served_passages (
    tenant text not null,
    incident text not null,
    memory text not null,
    position integer not null,
    primary key (tenant, incident, memory, position),
    foreign key (tenant, incident) references incidents,
    foreign key (tenant, memory, position) references passages
);

-- The outbox. A job with no due time has been given up on, and waits to be sent again.
create table jobs (
    id bigint generated always as identity primary key,
    tenant text not null,
    incident text,
    lane text not null,
    job jsonb not null,
    due_at timestamptz,
    tries integer not null default 0,
    last_error text,
    foreign key (tenant, incident) references incidents
);
create index on jobs (lane, due_at);

create table signing_keys (
    public text primary key,
    not_before timestamptz not null,
    not_after timestamptz,
    revoked boolean not null default false
);

create table receipts (
    tenant text not null,
    number integer not null,
    incident text not null,
    events integer not null,
    digest text not null,
    jws text not null,
    policy bytea not null,
    issued_at timestamptz not null,
    primary key (tenant, number),
    unique (tenant, incident, events),
    foreign key (tenant, incident) references incidents
);

create table archived_receipts (
    tenant text not null,
    number integer not null,
    location text not null,
    primary key (tenant, number),
    foreign key (tenant, number) references receipts
);

-- The runtime role lacks the privileges for this. The triggers also stop a careless owner.
create function refuse_change() returns trigger language plpgsql as $$
begin
    raise insufficient_privilege using message = tg_table_name || ' can only be appended to';
end
$$;
create trigger append_only before update or delete or truncate on events
    for each statement execute function refuse_change();
create trigger append_only before update or delete or truncate on receipts
    for each statement execute function refuse_change();
