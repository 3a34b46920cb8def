// From `init` on a real Prometheus to a measured fix, with no query written. And a private Postgres that dies.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdir, readFile, rename, stat, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import test from "node:test";
import { enrol } from "./support/browser-passkeys.mjs";
import { invitationIn } from "./support/browser-site.mjs";
import { newDevice, press, shows, startBrowser } from "./support/browser.mjs";
import { api, countersign, startServer } from "./support/countersign.mjs";
import { examine } from "./support/examine.mjs";
import { startAlertmanagerWith, startPrometheus } from "./support/monitoring.mjs";
import { defer, freePort, ROOT, run, scratch, until } from "./support/process.mjs";

test("init makes checks that judge each service by its own series", async (t) => {
  const latency = { checkout: 0.1, "search api": 2 };
  // A sample with its own time outlasts a scrape that times out on a busy machine, which would otherwise leave a gap.
  const line = ([app, value]) => `latency_seconds{app="${app}"} ${value} ${Date.now()}\n`;
  const page = () => Object.entries(latency).map(line).join("");
  const exporter = createServer((_, response) => response.setHeader("content-type", "text/plain").end(page()));
  await once(exporter.listen(0, "127.0.0.1"), "listening");
  defer(t, () => exporter.close().closeAllConnections());

  const [port, ownPort, folder] = [await freePort(), await freePort(), await scratch(t)];
  const rules = [
    { alert: "LatencyHigh", expr: "max by (app) (latency_seconds) > 0.5", labels: { team: "shop" } },
    { alert: "LatencyHuge", expr: "latency_seconds >= 60", labels: { service: "{{ $labels.app }}" } },
    { alert: "Watchdog", expr: "vector(1)" },
  ];
  const prometheus = await startPrometheus(t, { port, rules, scrape: `http://127.0.0.1:${exporter.address().port}/metrics` });
  await prometheus.has("latency_seconds");
  await mkdir(join(folder, "logs"));
  await writeFile(join(folder, "logs/checkout.log"), "");
  const flags = ["--prometheus-url", `http://127.0.0.1:${port}`, "--port", String(ownPort), "--data-dir", folder];
  const init = () => countersign(["init", ...flags], { cwd: folder });

  const first = await init();
  assert.equal(first.status, 0, first.stderr);
  assert.match(first.stdout, /2 services and 4 checks\.\nNo check could be made for Watchdog\./);
  assert.match((await init()).stderr, /countersign.toml exists already/);
  assert.equal((await stat(join(folder, "intake.token"))).mode & 0o077, 0);

  const settings = await readFile(join(folder, "countersign.toml"), "utf8");
  assert.ok(settings.startsWith(`data_dir = "${folder}"`) && settings.includes(join(folder, "logs/{{service}}.log")), settings);
  const site = await startServer(t, { dataDir: folder, port: ownPort, settings: `${settings}\n[memory]\nembeddings = false\n` });
  const browser = await newDevice(await startBrowser(t));
  await enrol(browser, await until("the first invitation", () => invitationIn(site.server.output())));

  await t.test("the first page shows the steps that are left", async (t) => {
    const steps = await browser.locator("#first-steps ol").textContent();
    await examine(t, browser, "first-steps");
    assert.match(steps, /Send a first alert[^]*Invite a reviewer/);
    assert.doesNotMatch(steps, /Connect Prometheus|Connect your logs|Describe your services|Make a token/);
  });

  const doctor = async () => (await countersign(["doctor", ...site.where], { cwd: folder })).stdout;

  await t.test("doctor notices that no service's log is where the settings say", async () => {
    assert.match(await doctor(), /^ok +logs from files/m);
    await rename(join(folder, "logs/checkout.log"), join(folder, "logs/app.log"));
    assert.match(await doctor(), /^FAILED +logs from files: there is none for any service in the catalogue, such as checkout/m);
  });

  await t.test("a fix to one service recovers although the other is still slow", async (t) => {
    const file = join(folder, "catalog/services.yaml");
    const made = await readFile(file, "utf8");
    assert.match(made, /owners: \["shop"\][^]*settle: 30s, window: 1m/);
    await writeFile(file, made.replaceAll("settle: 30s, window: 1m, step: 15s", "settle: 3s, window: 2s, step: 1s"));
    assert.match(await doctor(), /^FAILED +catalogue in catalog\/: it is not the one/m);
    await site.cli("catalog", "apply", file);
    assert.match(await doctor(), /^ok +catalogue in/m);

    latency.checkout = 3;
    await prometheus.has('min_over_time(latency_seconds{app="checkout"}[4s]) > 1');
    const [receiver] = first.stdout.match(/^route:[^]*?(?=\nThen run)/m);
    await writeFile(join(folder, "alertmanager.yml"), receiver.replace("5s", "0s"));
    const alertmanager = await startAlertmanagerWith(t, join(folder, "alertmanager.yml"));
    await alertmanager.post({ labels: { alertname: "LatencyHigh", app: "checkout" } });
    const agent = api(site.url, await site.cli("token", "create", "agent", "--scope", "agent", "--owner", "Administrator"));
    const { id } = await until("the incident", async () => (await agent.get("/api/v1/incidents")).incidents[0]);
    await agent.call(id, "propose_mitigation", { epoch: 1, action: "manual_steps", params: { steps: "Roll back." }, rationale: "A release." });
    await browser.goto(`${site.url}/incidents/${id}`);
    await press(browser, "Approve");
    await shows(browser, "APPROVED_AWAITING_EXECUTION");
    latency.checkout = 0.1;
    await prometheus.has('latency_seconds{app="checkout"} < 1');
    await press(browser, "Attest that it is done");
    await agent.reach(id, "POSTCHECK_READY");
    assert.equal((await agent.call(id, "inspect_incident")).verdict, "recovered");
  });

  await t.test("the shipped rules are valid, and name only metrics that the server has", async () => {
    const file = join(ROOT, "examples/prometheus/countersign.rules.yml");
    assert.equal((await run("promtool", ["check", "rules", file])).status, 0);
    const served = await (await fetch(`${site.url}/metrics`)).text();
    const named = (await readFile(file, "utf8")).match(/countersign_[a-z_]+/g);
    assert.deepEqual(named.filter((name) => !served.includes(name) && !name.includes("witness")), []);
  });
});

test("the private Postgres is started again when it dies, and nothing is lost", async (t) => {
  const site = await startServer(t, { settings: "[memory]\nembeddings = false\n" });
  const intake = api(site.url, await site.cli("token", "create", "alerts", "--scope", "intake"));
  const raise = async (service) =>
    (await intake.post("/api/v1/intake/alertmanager", { alerts: [{ status: "firing", labels: { alertname: "Down", service } }] })).status;
  assert.equal(await raise("before"), 200);

  for (const signal of ["SIGQUIT", "SIGKILL"]) {
    const pid = parseInt(await readFile(join(site.dataDir, "postgres/data/postmaster.pid"), "utf8"), 10);
    const comebacks = () => site.server.output().split("is running again").length;
    const before = comebacks();
    process.kill(pid, signal);
    await until("Postgres to come back", () => comebacks() > before);
    await until("an alert to be stored", async () => (await raise(signal)) === 200);
  }
  const auditor = api(site.url, await site.cli("token", "create", "audit", "--scope", "auditor", "--owner", "Administrator"));
  assert.deepEqual((await auditor.get("/api/v1/incidents")).incidents.map(({ service }) => service), ["SIGKILL", "SIGQUIT", "before"]);
  await site.server.stop();
  await assert.rejects(stat(join(site.dataDir, "postgres/data/postmaster.pid")));
});
