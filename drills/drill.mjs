// One drill from end to end: the shop, its monitoring and Countersign, then a fault and the incident that it opens.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { api, defer, freePort, startAlertmanager, startPrometheus, startServer, until } from "../benches/support/e2e.mjs";
import { serveActions } from "./actions.mjs";
import { catalog, TOKEN_VARIABLE } from "./catalog.mjs";
import { RULES } from "./rules.mjs";
import { provideRunner } from "./runner.mjs";
import { ENV, Shop } from "./shop/shop.mjs";

/** @import { Server } from "../benches/support/e2e.mjs" */
/** @import { Scope } from "../benches/support/scope.mjs" */
/** @import { Fault } from "./faults/index.mjs" */

export const HEALTHY_SECONDS = 45;

const OPERATOR = "On call";
const POLL_MS = 500;

/**
 * Returns once the fault's alert has opened an incident. Everything stops when `t` ends.
 * @param {Scope} t a test, or a scope in its place
 * @param {Fault} fault
 * @param {object} [options]
 * @param {number} [options.healthySeconds] how much history Prometheus has before the fault
 * @param {string} [options.settings] TOML to put at the top of Countersign's settings
 * @param {string} [options.copyAlertsTo] the address of a further webhook for Alertmanager
 */
export async function startDrill(t, fault, { healthySeconds = HEALTHY_SECONDS, settings = "", copyAlertsTo } = {}) {
  const shop = await Shop.start(t);
  const prometheusPort = await freePort();
  const site = await startCountersign(t, shop, `${settings}\n${sources(shop, prometheusPort)}`);
  const invitation = await site.cli("user", "invite", OPERATOR, "--role", "operator");
  const agentToken = await site.cli("token", "create", "investigator", "--scope", "agent", "--owner", OPERATOR);
  const intakeToken = await site.cli("token", "create", "monitoring", "--scope", "intake");
  /** @type {object[]} */
  const changes = [];
  await shop.reportChangesTo(async (service, summary, timestamp) => {
    const event = { routing_key: intakeToken, payload: { summary, timestamp, custom_details: { service, env: ENV } } };
    changes.push(event.payload);
    assert.equal((await api(site.url, intakeToken).post("/v2/change/enqueue", event)).status, 202);
  });
  const prometheus = await startMonitoring(t, shop, { port: prometheusPort, site, intakeToken, copyAlertsTo });
  const agent = api(site.url, agentToken);
  await provideRunner(t, shop, site, agent);

  await sleep(healthySeconds * 1000);
  const injectedAt = new Date();
  await fault.inject(shop);

  const incident = await until(`an incident of ${fault.alert}`, async () => {
    await sleep(POLL_MS);
    /** @type {{ id: string, alert: string }[]} */
    const incidents = (await agent.get("/api/v1/incidents")).incidents;
    return incidents.find(({ alert }) => alert === fault.alert);
  }).catch(async (error) => {
    const alerts = JSON.stringify(await prometheus.query("ALERTS"));
    throw new Error(`${error.message}\nPrometheus has these alerts: ${alerts}\nCountersign said:\n${site.server.output()}`);
  });
  const operatorUrl = invitation.match(/http\S+/)?.[0];
  return { url: site.url, incidentId: incident.id, agentToken, operatorUrl, injectedAt, agent, shop, site, prometheus, changes };
}

/**
 * @param {Shop} shop
 * @param {number} prometheusPort
 */
function sources(shop, prometheusPort) {
  return `[prometheus]
url = "http://127.0.0.1:${prometheusPort}"

[logs.files]
path = ${JSON.stringify(join(shop.logs, "{{service}}.log"))}

[memory]
embeddings = false
`;
}

/**
 * @param {Scope} t
 * @param {Shop} shop
 * @param {string} settings
 */
async function startCountersign(t, shop, settings) {
  const token = randomUUID();
  const actions = await serveActions(shop, token);
  defer(t, actions.close);
  const site = await startServer(t, { settings, env: { [TOKEN_VARIABLE]: token } });
  const file = join(site.dataDir, "catalog.yaml");
  await writeFile(file, JSON.stringify(catalog(`http://127.0.0.1:${actions.port}/actions`)));
  await site.cli("catalog", "apply", file);
  return site;
}

/**
 * Returns once every host has been scraped.
 * @param {Scope} t
 * @param {Shop} shop
 * @param {{ port: number, site: Server, intakeToken: string, copyAlertsTo?: string }} where
 */
async function startMonitoring(t, shop, { port, site, intakeToken, copyAlertsTo }) {
  const webhook = {
    url: `http://127.0.0.1:${site.port}/api/v1/intake/alertmanager`,
    http_config: { authorization: { credentials: intakeToken } },
  };
  const webhooks = copyAlertsTo ? [webhook, { url: copyAlertsTo }] : [webhook];
  const alertmanager = await startAlertmanager(t, { receivers: [{ name: "countersign", webhook_configs: webhooks }] });
  const targets = shop.hosts.map(({ config: { service, host, port } }) => ({
    targets: [`127.0.0.1:${port}`],
    labels: { service, instance: host, env: ENV },
  }));
  const prometheus = await startPrometheus(t, { port, targets, rules: RULES, alertmanager });
  await until("the first scrapes", () => sleep(POLL_MS).then(() => prometheus.finds(`sum(up) == ${targets.length}`)));
  return prometheus;
}
