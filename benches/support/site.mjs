// A server on a Postgres of its own, with an alert source, an agent and an operator.

import assert from "node:assert/strict";
import { startPostgres, startSite } from "./e2e.mjs";
import { client, signIn } from "./http.mjs";

/** @typedef {Awaited<ReturnType<typeof setUp>>} Site */

export const INTAKE = "/api/v1/intake/alertmanager";
/** By default, the one service in the catalogue. Its action `roll_back` cures it. */
export const CATALOGUED = "catalogued-service";

/**
 * An alert of ordinary size. Those of one service and environment share a signature.
 * @param {string} service
 * @param {Record<string, string>} [labels]
 */
export const alert = (service, labels) => ({
  status: "firing",
  labels: { alertname: "LatencyHigh", severity: "critical", service, env: "production", job: "api", ...labels },
  annotations: { summary: "p99 latency is above 500 ms", description: "It has been so for more than five minutes." },
  startsAt: new Date().toISOString(),
  generatorURL: "http://localhost:9090/graph?g0.expr=latency_seconds",
});

/**
 * The arguments of `record_hypothesis`. `mark` keeps the call from being a repeat.
 * @param {number} epoch
 * @param {string | number} mark
 */
export const hypothesis = (epoch, mark) => ({
  epoch,
  statement: `Requests queue for the database since deployment ${mark} made the pool smaller.`,
  claim_type: "causal",
  confidence: "plausible",
  falsifying_test: "Latency stays high with the earlier pool size.",
});

/**
 * @param {import("./scope.mjs").Scope} t
 * @param {Record<string, string>} [postgresSettings] Apart from these, Postgres has its defaults.
 * @param {object} [options]
 * @param {string} [options.metricsUrl] a metrics source in place of the stand-in
 * @param {string[]} [options.services] those in the catalogue
 * @param {string} [options.more] further settings
 */
export async function setUp(t, postgresSettings = {}, { metricsUrl, services = [CATALOGUED], more = "" } = {}) {
  const postgres = await startPostgres(t, { settings: { ...postgresSettings, fsync: "on", synchronous_commit: "on" } });
  const settings = `database_url = "${postgres.url}"\nrequire_passkey = false\n${more}\n[memory]\nembeddings = false\n`;
  const server = await startSite(t, { settings, metricsUrl, settling: Object.fromEntries(services.map((name) => [name, "1s"])) });
  const operator = await signIn(server, "Operator", "operator");

  /** @param {string} scope */
  async function bearer(scope) {
    const token = await server.cli("token", "create", scope, "--scope", scope, "--owner", "Operator");
    return client(server.url, { authorization: `Bearer ${token}` });
  }
  const [source, agent] = [await bearer("intake"), await bearer("agent")];

  /**
   * Opens an incident for each alert, and gives them in that order. Each needs a service of its own.
   * @param {ReturnType<typeof alert>[]} alerts
   * @returns {Promise<{ id: string, epoch: number }[]>}
   */
  async function raise(alerts) {
    await source.post(INTAKE, { alerts });
    const newest = await postgres.sql(`
      select json_object_agg(service, json_build_object('id', id, 'epoch', aggregate -> 'epoch'))
      from (select * from incidents order by position desc limit ${alerts.length}) newest`);
    const opened = JSON.parse(newest);
    return alerts.map(({ labels }) => opened[labels.service] ?? assert.fail(`${labels.service} has no new incident.`));
  }

  /** @type {(id: string, tool: string, input: object) => Promise<any>} */
  const call = (id, tool, input) => agent.post(`/api/v1/incidents/${id}/tools/${tool}`, input);

  /** @type {(id: string, name: string, fields?: Record<string, any>) => Promise<unknown>} */
  const command = (id, name, fields) => operator.post(`/incidents/${id}/commands/${name}`, new URLSearchParams(fields));

  /**
   * Proposes manual steps, whose approval sets no background work going. Gives the function that approves.
   * @param {{ id: string, epoch: number }} incident
   * @param {{ action: string, params: object }} [fix] to propose instead
   */
  async function propose({ id, epoch }, fix = { action: "manual_steps", params: { steps: `Roll back for ${id}.` } }) {
    const answer = await call(id, "propose_mitigation", { epoch, ...fix, rationale: "It began with a deployment." });
    return () => command(id, "approve", { epoch: answer.epoch, digest: answer.proposal.digest });
  }

  /** @param {string} rows a table, with any conditions */
  const count = async (rows) => Number(await postgres.sql(`select count(*) from ${rows}`));

  /** What the tables and their indexes take on disk, once they are packed. */
  async function bytes() {
    await postgres.sql("vacuum full");
    return Number(await postgres.sql("select sum(pg_total_relation_size(relid)) from pg_stat_user_tables"));
  }

  return { ...server, postgres, settings, source, agent, operator, bearer, raise, call, command, propose, count, bytes };
}
