// A year of history: three real incidents, copied by SQL over many services.
//
// Tables and columns are read from the database, so new ones are copied too. The copies' hashes and
// signatures are those of their originals, so pages show them but they do not verify.

import { until } from "./e2e.mjs";
import { range } from "./figures.mjs";
import { signIn } from "./http.mjs";
import { alert, CATALOGUED, hypothesis, INTAKE } from "./site.mjs";

/** @import { Site } from "./site.mjs" */
/** @typedef {{ name: string, type: string }} Column */

/** A table is copied if it has one of these columns. Each gives the member of a copy's original that it must equal. */
const OWNERS = { incident: "old_incident", chain: "old_incident", memory: "old_memory", number: "old_receipt" };
/** @type {Record<string, Record<string, string>>} Only an incident's last receipt is copied, and none is logged. */
const OWN_OWNERS = { incidents: { id: "old_incident" }, receipts: { number: "old_receipt" }, log_leaves: {} };
/** What an original's text may mention, and a copy has its own of. */
const NAMES = ["incident", "memory", "service"];

/** Values that must differ from copy to copy, and that hold none of those names. */
const UNIQUE = new Map([
  ["alerts.fingerprint", "md5(t.fingerprint) || md5(c.incident)"],
  ["signatures.key", "md5(t.key) || md5(c.incident)"],
  ["receipts.number", "c.receipt"],
  ["archived_receipts.number", "c.receipt"],
]);

/**
 * Takes incidents through the real workflow: one to a certified fix, one to being closed, and one that stays open.
 * Each has ten events or more.
 * @param {Site} site
 */
async function liveThrough(site) {
  /** @type {(env: string, claims: number) => Promise<{ id: string, epoch: number, resolve(): Promise<unknown> }>} */
  async function investigate(env, claims) {
    const alerts = range(2).map((index) => alert(CATALOGUED, { env, instance: `pod-${index}` }));
    const [{ id, epoch }] = await site.raise(alerts.slice(0, 1));
    await site.source.post(INTAKE, { alerts });
    for (const claim of range(claims)) await site.call(id, "record_hypothesis", hypothesis(epoch, claim));
    const resolved = alerts.map((firing) => ({ ...firing, status: "resolved" }));
    return { id, epoch, resolve: () => site.source.post(INTAKE, { alerts: resolved }) };
  }
  const fixed = await investigate("fixed", 2);
  const closed = await investigate("closed", 8);
  const open = await investigate("open", 9);

  await closed.resolve();
  await site.command(closed.id, "close", { epoch: closed.epoch, reason: "It passed by itself." });

  const approve = await site.propose(fixed, { action: "roll_back", params: {} });
  await approve();
  await fixed.resolve();
  await until("a verdict", () => site.count(`incidents where id = '${fixed.id}' and state = 'POSTCHECK_READY'`));
  const { epoch, observation } = await site.call(fixed.id, "inspect_incident", {});
  const assessment = { epoch, observation_id: observation.id, classification: "recovered", rationale: "As measured." };
  await site.call(fixed.id, "record_postcheck_assessment", assessment);
  const [memory, revision] = (await site.postgres.sql("select id, rules -> 'revision' from memories")).split("|");
  const reviewer = await signIn(site, "Reviewer", "reviewer");
  await reviewer.post(`/review/${memory}`, new URLSearchParams({ ruling: "memory_certified", revision }));
  await until("every receipt", async () => (await site.count("jobs where lane in ('signing', 'archiving')")) === 0, 60);
  return { fixed: fixed.id, closed: closed.id, open: open.id };
}

/**
 * The statement that copies a table's rows, if they belong to incidents.
 * @param {Site} site
 * @param {string} table
 * @param {Column[]} columns
 */
async function copying({ postgres }, table, columns) {
  const owners = Object.entries(OWN_OWNERS[table] ?? OWNERS);
  const owner = owners.find(([column]) => columns.some(({ name }) => name === column));
  if (!owner) return "";
  const belongs = `t.${owner[0]} = c.${owner[1]}`;

  /** @param {Column} column */
  const asText = ({ name, type }) => (type === "bytea" ? `encode(t."${name}", 'escape')` : `t."${name}"::text`);
  // Rewriting is most of the work, so it is done only where an original has something to rewrite.
  const originals = `${table} t join seed.originals c on ${belongs}`;
  const mentions = columns.map(asText).flatMap((text) => NAMES.map((name) => `bool_or(${text} ~ old_${name})`));
  const found = (await postgres.sql(`select ${mentions} from ${originals}`)).split("|");

  const values = columns.map((column, position) => {
    const unique = UNIQUE.get(`${table}.${column.name}`);
    if (unique) return unique;
    if (column.type === "timestamp with time zone") return `t."${column.name}" - c.age`;
    const names = NAMES.filter((_, index) => found[position * NAMES.length + index] === "t");
    if (names.length === 0) return `t."${column.name}"`;
    let text = asText(column);
    for (const name of names) text = `replace(${text}, coalesce(c.old_${name}, ''), c.${name})`;
    return column.type === "bytea" ? `decode(${text}, 'escape')` : `${text}::${column.type}`;
  });
  // Rows are laid down oldest first, as they would have been. `offset 0` keeps the planner from reordering that.
  return `insert into ${table} (${columns.map(({ name }) => `"${name}"`)})
          with rows as materialized (select t.* from ${originals})
          select ${values} from seed.copies c, lateral (select * from rows t where ${belongs} offset 0) t`;
}

/**
 * Adds this many incidents, spread over a year and over the services `service-0` and up. Of every ten that a service
 * has, three were fixed and left a certified memory, six were closed, and one is still open.
 * @param {Site} site
 * @param {number} incidents
 * @param {number} services
 */
export async function addHistory(site, incidents, services) {
  const { sql } = site.postgres;
  const { fixed, closed, open } = await liveThrough(site);
  await sql(`
    create schema seed;
    create table seed.originals as
      select i.id as old_incident, m.id as old_memory, r.number as old_receipt, i.service as old_service
      from incidents i left join memories m on m.incident = i.id left join receipts r
        on (r.incident, r.events) = (i.id, (i.aggregate #>> '{head,seq}')::int);
    create table seed.copies as
      select originals.*, 'inc_' || left(md5(n::text), 20) as incident, 'mem_' || left(md5(n::text), 20) as memory,
             n + 100 as receipt, 'service-' || n % ${services} as service,
             date_trunc('second', interval '1 year' * (1 - n / ${incidents}.0)) as age
      from generate_series(0, ${incidents - 1}) n, lateral (select (n + n / ${services}) % 10 as tenth) place
      join seed.originals
        on old_incident = case when tenth < 3 then '${fixed}' when tenth < 9 then '${closed}' else '${open}' end
      order by n`);

  // Work that is still queued is not history.
  const tables = await sql(`
    select json_object_agg(relname, (
      select json_agg(json_build_object('name', attname, 'type', format_type(atttypid, atttypmod))) from pg_attribute
      where attrelid = pg_class.oid and attnum > 0 and not attisdropped and attidentity = '' and attgenerated = ''))
    from pg_class where relnamespace = 'public'::regnamespace and relkind = 'r' and relname <> 'jobs'`);
  // As a replica, Postgres checks no foreign key, so the tables can be filled side by side.
  const fill = async (/** @type {[string, Column[]]} */ [table, columns]) =>
    sql(`set session_replication_role = replica; set jit = off; ${await copying(site, table, columns)}`);
  await Promise.all(Object.entries(JSON.parse(tables)).map(fill));
  // Each copy is alone in its group, as its original is.
  await sql(`
    with own as (
      insert into incident_groups (tenant, origin) select tenant, incident from group_members join seed.copies using (incident) returning *)
    update group_members m set group_id = own.id from own where (m.tenant, m.incident) = (own.tenant, own.origin)`);
  await sql("drop schema seed cascade");
  await sql("vacuum analyze");
  await sql("checkpoint");
}
