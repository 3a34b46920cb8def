// Whole incidents, from the alert to the signed receipt, against Postgres making as many commits of the same size.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run, scratch, until } from "./support/e2e.mjs";
import { median, range, time } from "./support/figures.mjs";
import { signIn } from "./support/http.mjs";
import { CONNECTIONS } from "./support/load.mjs";
import { alert, hypothesis, INTAKE, setUp } from "./support/site.mjs";

/** @import { Site } from "./support/site.mjs" */
/** @import { Client } from "./support/http.mjs" */

/** Each incident waits some seconds for its verdict, so it takes this many at once to keep the server busy. */
const AT_ONCE = 192;
/** Their calls are spread over several tokens, as a team's agents would be. */
const AGENTS = 8;
const REVIEWED_AND_SIGNED = `incidents i where state = 'REVIEWED' and exists (
  select from receipts r where (r.tenant, r.incident, r.events) = (i.tenant, i.id, (aggregate #>> '{head,seq}')::int))`;

/**
 * One incident, as an alert source, an agent, an operator and a reviewer live through it.
 * @param {Site} site
 * @param {string} service which has no other open incident
 * @param {Client} agent
 * @param {Client} reviewer
 */
async function liveThrough(site, service, agent, reviewer) {
  const firing = alert(service, { env: crypto.randomUUID() });
  await site.source.post(INTAKE, { alerts: [firing] });
  const [{ id }] = JSON.parse(await agent.get(`/api/v1/incidents?limit=1&service=${service}`)).incidents;
  /** @type {(tool: string, input: object) => Promise<any>} */
  const call = (tool, input) => agent.post(`/api/v1/incidents/${id}/tools/${tool}`, input);

  const { epoch } = await call("inspect_incident", {});
  await call("list_changes", {});
  await call("record_hypothesis", hypothesis(epoch, id));
  const proposed = await call("propose_mitigation", { epoch, action: "roll_back", params: {}, rationale: "It began then." });
  await site.source.post(INTAKE, { alerts: [{ ...firing, status: "resolved" }] });
  await site.command(id, "approve", { epoch: proposed.epoch, digest: proposed.proposal.digest });

  let seen = proposed;
  while (seen.state !== "POSTCHECK_READY") seen = await call("inspect_incident", { wait_seconds: 60 });
  assert.equal(seen.verdict, "recovered");
  const assessment = { observation_id: seen.observation.id, classification: "recovered", rationale: "As measured." };
  const { memory } = await call("record_postcheck_assessment", { epoch: seen.epoch, ...assessment });
  await reviewer.post(`/review/${memory.id}`, new URLSearchParams({ ruling: "memory_certified", revision: "1" }));
}

/**
 * How many transactions have written so far, and how many bytes of write-ahead log.
 * @param {Site} site
 */
async function written({ postgres }) {
  const row = await postgres.sql("select pg_current_xact_id(), pg_current_wal_insert_lsn() - '0/0'");
  const [commits, bytes] = row.split("|").map(Number);
  return { commits, bytes };
}

/**
 * Gives the seconds that pgbench takes to make these commits.
 * @param {Site} site
 * @param {string} script where to put its script
 * @param {{ commits: number, bytes: number }} work
 */
async function bareSeconds({ postgres }, script, { commits, bytes }) {
  await writeFile(script, `insert into bare values (repeat('e', ${Math.round(bytes / commits)}));`);
  const each = Math.ceil(commits / CONNECTIONS);
  const options = ["--no-vacuum", "--protocol=prepared", `--client=${CONNECTIONS}`, `--transactions=${each}`];
  const pgbench = await run(join(postgres.bin, "pgbench"), [...options, `--file=${script}`, postgres.url]);
  assert.equal(pgbench.status, 0, pgbench.stderr);
  return commits / Number(pgbench.stdout.match(/tps = ([\d.]+)/)?.[1]);
}

/** @type {import("./support/figures.mjs").Measurement} */
export async function lifecycle(t, isQuick) {
  const [rounds, atOnce, each] = isQuick ? [1, 8, 1] : [3, AT_ONCE, 2];
  const services = range(atOnce).map((lane) => `service-${lane}`);
  const [site, script] = [await setUp(t, {}, { services }), join(await scratch(t), "commit.sql")];
  const reviewer = await signIn(site, "Reviewer", "reviewer");
  const agents = [site.agent];
  while (agents.length < AGENTS) agents.push(await site.bearer("agent"));
  const empty = await site.bytes();
  // Uncompressed, so that each commit writes as much as it is given.
  await site.postgres.sql("create table bare (body text); alter table bare alter body set storage external");

  const [ours, bare, incidents] = [/** @type {number[]} */ ([]), /** @type {number[]} */ ([]), atOnce * each];
  for (const round of range(rounds)) {
    const before = await written(site);
    const took = await time(async () => {
      await Promise.all(range(atOnce).map(async (lane) => {
        for (let left = each; left > 0; left--) await liveThrough(site, services[lane], agents[lane % AGENTS], reviewer);
      }));
      await until("every receipt", async () => (await site.count(REVIEWED_AND_SIGNED)) === incidents * (round + 1), 120);
    });
    const after = await written(site);
    ours.push(incidents / (took / 1000));
    const work = { commits: after.commits - before.commits, bytes: after.bytes - before.bytes };
    bare.push(incidents / (await bareSeconds(site, script, work)));
  }
  await site.postgres.sql("drop table bare");
  return {
    against: `against pgbench on Postgres ${await site.postgres.sql("show server_version")}`,
    figures: [
      { what: "Incidents, from alert to receipt", value: median(ours), baseline: median(bare), unit: "/s", atLeast: 0.3 },
      { what: "Stored for each", value: ((await site.bytes()) - empty) / (incidents * rounds), unit: "B" },
    ],
  };
}
