// Gathers what the database, the command line and the stand-ins hold after a run.

import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { until } from "../support/process.mjs";
import { PATIENCE_MS } from "./client.mjs";

/** @import { Cluster } from "./cluster.mjs" */
/** @import { Outside } from "./outside.mjs" */
/** @typedef {{ event: any, object: any }} Entry An event and its object, as the receipt format gives them. */

/** Longer than the outbox's longest back-off. */
const DRAIN_SECONDS = 330;
/** The jobs that are left over wait for deadlines, which are hours away. */
const OWED_JOBS = "select job, tries, last_error from jobs where due_at is null or due_at < now() + interval '1 hour'";
/** @param {string} condition */
const ledger = (condition) => `select convert_from(event, 'UTF8')::json as event, convert_from(object, 'UTF8')::json as object
  from events where ${condition} order by incident, seq`;

/**
 * The position, within its plan, of the step that was last begun on an incident, or `undefined` if a failover held it back.
 * Postgres may be down for a while.
 * @param {Cluster} cluster
 * @param {string} incident
 */
export async function lastStarted({ postgres }, incident) {
  const query = `select object from (${ledger(`incident = '${incident}'`)}) entries where event ->> 'type' in ('dispatch_started', 'dispatch_held')`;
  const started = await until("the ledger", () => postgres.sql(query).catch(() => ""), PATIENCE_MS / 1000);
  const { type, position = 0 } = JSON.parse(started.split("\n").at(-1));
  return type === "dispatch_held" ? undefined : position;
}

/**
 * @param {Cluster} cluster
 * @param {Outside} outside
 * @param {string} folder
 */
export async function gather({ origin, postgres, cli, tryCli }, { target, notifier, archive }, folder) {
  /** @type {(query: string) => Promise<any[]>} */
  const rows = async (query) =>
    (await postgres.sql(`select row_to_json(found) from (${query}) found`)).split("\n").filter(Boolean).map((line) => JSON.parse(line));

  /** @type {(name: string, ...flags: string[]) => Promise<Map<string, Buffer<ArrayBuffer>>>} */
  async function exported(name, ...flags) {
    const out = join(folder, name);
    await cli("audit", "export", "--from", "2000-01-01", "--to", "2999-12-31", "--out", out, ...flags);
    const bundles = new Map();
    for (const file of await readdir(out)) if (file.endsWith(".zip")) bundles.set(file, await readFile(join(out, file)));
    return bundles;
  }

  // If either wait is in vain, the checks say what is missing.
  await until("the outbox to drain", async () => (await rows(OWED_JOBS)).length === 0, DRAIN_SECONDS).catch(() => {});
  const metrics = async () => (await fetch(`${origin}/metrics`)).text();
  await until("the witness", async () => /^countersign_witness_receipts_behind\S* 0$/m.test(await metrics())).catch(() => {});
  const [trust, trustFile] = [await cli("keys", "export"), join(folder, "trust.json")];
  await writeFile(trustFile, trust);

  return {
    /** @type {{ id: string, state: string, namespace: string, group: number }[]} */
    incidents: await rows(`select id, state, scope ->> 'namespace' as namespace, group_id as group
      from incidents i join group_members m on (m.tenant, m.incident) = (i.tenant, i.id)`),
    /** @type {Entry[]} */
    ledger: await rows(ledger("incident is not null")),
    unfinishedTasks: await rows("select incident, role, status, summary from responder_tasks where status <> 'done'"),
    owedJobs: await rows(OWED_JOBS),
    trust,
    receipts: await exported("full"),
    redacted: await exported("redacted", "--redacted"),
    auditLedger: await tryCli("audit", "ledger"),
    auditVerify: () => tryCli("audit", "verify", join(folder, "full"), "--trust", trustFile, "--require", "witnessed"),
    runs: target.runs,
    notices: [...notifier.notices.values()],
    archived: archive.objects,
  };
}
