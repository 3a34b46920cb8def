// Real Prometheus and Alertmanager on loopback, and the steps from an alert to an approved action.

import assert from "node:assert/strict";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { api, startDemo } from "./countersign.mjs";
import { signIn } from "./operator.mjs";
import { backfill } from "./past-metrics.mjs";
import { freePort, ROOT, scratch, start, until, which } from "./process.mjs";

/** JSON is YAML too. */
async function writeYaml(folder, name, value) {
  await writeFile(join(folder, name), JSON.stringify(value));
  return join(folder, name);
}

async function startReady(t, names, port, args) {
  const program = which(...names);
  assert.ok(program, `${names[0]} is not on the PATH. scripts/test installs it.`);
  const server = start(t, program, [`--web.listen-address=127.0.0.1:${port}`, ...args]);
  await server.waitFor(names[0], async () => (await fetch(`http://127.0.0.1:${port}/-/ready`)).ok);
  return server;
}

/**
 * `scrape` is the URL of one metrics page, and `targets` are further ones as Prometheus's `static_configs`.
 * `past` are series that it holds from the start, as `backfill` takes them. `resume` starts it again, after `stop`, on the same data.
 */
export async function startPrometheus(t, { port, scrape, targets = [], rules, alertmanager, past }) {
  const folder = await scratch(t);
  // They must not seem to end while a slow test runs. But Prometheus takes no scrape that is older than what it holds.
  if (past) await backfill(folder, past, scrape || targets.length > 0 ? 0 : 600);
  const job = (url) => ({ job_name: "demo", metrics_path: url.pathname, static_configs: [{ targets: [url.host] }] });
  const config = await writeYaml(folder, "prometheus.yml", {
    global: { scrape_interval: "1s", evaluation_interval: "1s" },
    scrape_configs: [...(scrape ? [job(new URL(scrape))] : []), { job_name: "services", static_configs: targets }],
    rule_files: [await writeYaml(folder, "rules.yml", { groups: [{ name: "test", rules }] })],
    alerting: { alertmanagers: alertmanager ? [{ static_configs: [{ targets: [alertmanager.host] }] }] : [] },
  });
  const args = [`--config.file=${config}`, `--storage.tsdb.path=${folder}/data`, "--rules.alert.resend-delay=5s"];
  const launch = () => startReady(t, ["prometheus"], port, args);
  let server = await launch();
  const query = async (query) => {
    const response = await fetch(`http://127.0.0.1:${port}/api/v1/query?${new URLSearchParams({ query })}`);
    return (await response.json()).data.result;
  };
  const finds = async (expression) => (await query(expression)).length > 0;
  return {
    query,
    finds,
    has: (expression) => until(expression, () => finds(expression)),
    stop: () => server.stop(),
    resume: async () => (server = await launch()),
  };
}

/** The first receiver takes whatever `routes` do not. */
export async function startAlertmanager(t, { receivers, routes = [] }) {
  const route = { receiver: receivers[0].name, group_by: ["alertname"], group_wait: "0s", group_interval: "1s" };
  return startAlertmanagerWith(t, await writeYaml(await scratch(t), "alertmanager.yml", { route: { ...route, routes }, receivers }));
}

export async function startAlertmanagerWith(t, config) {
  const [folder, port] = [await scratch(t), await freePort()];
  const args = [`--config.file=${config}`, `--storage.path=${folder}/data`, "--cluster.listen-address="];
  await startReady(t, ["prometheus-alertmanager", "alertmanager"], port, args);
  const host = `127.0.0.1:${port}`;
  const post = async (alert) => {
    const init = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify([alert]) };
    assert.equal((await fetch(`http://${host}/api/v2/alerts`, init)).status, 200);
  };
  return { host, post };
}

/** The demo under these settings, with what a test does to its incidents. Search by meaning is off, to start sooner. */
export async function startRoom(t, { settings = "", env, args = [], operatorFrom = signIn } = {}) {
  const folder = await scratch(t);
  const config = join(folder, "countersign.toml");
  await writeFile(config, `${settings}\n[memory]\nembeddings = false\n`);
  const demo = await startDemo(t, { args: ["--config", config, ...args], env });
  const { agent } = demo;
  const operator = await operatorFrom(demo.operator_url);

  const incident = (alert, holds = () => true) =>
    until(`an incident of ${alert}`, async () => {
      const { incidents } = await agent.get("/api/v1/incidents?limit=100");
      return incidents.find((found) => found.alert === alert && holds(found));
    });

  /** Sends one alert as Alertmanager would, and gives its incident's id. */
  async function raise(labels, summary = labels.alertname) {
    const alerts = [{ status: "firing", labels: { severity: "critical", ...labels }, annotations: { summary } }];
    const answer = await api(demo.url, demo.intake_token).post("/api/v1/intake/alertmanager", { alerts });
    assert.equal(answer.status, 200);
    return (await incident(labels.alertname)).id;
  }

  async function propose(id, action, params = {}) {
    const { epoch } = await agent.capabilities(id);
    return agent.call(id, "propose_mitigation", { epoch, action, params, rationale: "It should help." });
  }

  /** Proposes as the agent and approves as the operator. Gives the proposal's digest. */
  async function act(id, action, params) {
    const proposed = await propose(id, action, params);
    assert.equal(proposed.error, undefined);
    assert.equal((await operator.command(id, "approve")).error, undefined);
    return proposed.proposal.digest;
  }

  /** Waits until the application hands the incident on, and gives its summary then. */
  async function outcome(id) {
    await until("an outcome", async () => (await agent.capabilities(id)).authority_owner !== "APPLICATION");
    return agent.call(id, "inspect_incident");
  }

  /** Waits until the action's request has ended, and gives the state that it led to. */
  const afterSending = (id) =>
    until("the request to end", () => agent.capabilities(id).then(({ state }) => state !== "EXECUTING" && state));

  const apply = async (catalog) => demo.cli("catalog", "apply", await writeYaml(folder, "catalog.yaml", catalog));
  return { ...demo, config, operator, incident, raise, propose, act, afterSending, outcome, apply };
}

/** Gives a folder with a copy of the example catalogue, in which each key of `replacements` became its value. */
export async function exampleCatalog(t, replacements) {
  const [from, to] = [join(ROOT, "examples/catalog"), await scratch(t)];
  for (const name of await readdir(from)) {
    let text = await readFile(join(from, name), "utf8");
    for (const pair of Object.entries(replacements)) text = text.replaceAll(...pair);
    await writeFile(join(to, name), text);
  }
  return to;
}
