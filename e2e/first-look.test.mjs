// The first look and the metrics tools on a real Prometheus, with no catalogue and no named query.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { api, startServer } from "./support/countersign.mjs";
import { startPrometheus } from "./support/monitoring.mjs";
import { webService } from "./support/past-metrics.mjs";
import { freePort, until } from "./support/process.mjs";

const AWKWARD = 'we"ird.{x}|.*';

const instance = (app, env, options, name = `${app}-1`) => webService({ app, env, instance: name, job: "pods" }, options);
const callsToBank = (name, at) => ({ name, labels: { app: "till", env: "shop", server_address: "api.bank.example" }, at });
const PAST = [
  ...instance("web", "prod", { slowSince: 120 }),
  ...instance("ledger", "prod", { slowSince: 240 }),
  ...instance("mail", "prod"),
  ...instance("web", "staging"),
  ...instance("ledger", "staging"),
  ...instance("front", "shop", { slowSince: 120 }),
  ...instance("till", "shop", { slowSince: 120 }),
  callsToBank("http_client_seconds_count", () => 20),
  callsToBank("http_client_seconds_sum", (ago) => (ago <= 120 ? 9.5 : 0.5)),
  ...instance(AWKWARD, "odd", { slowSince: 120 }),
  ...Array.from({ length: 9 }, (_, index) => instance("fleet", "big", { more: 200 }, `fleet-${index}`)).flat(),
  // A rollout replaced every instance eight minutes ago.
  ...Array.from({ length: 16 }, (_, index) =>
    instance("rolled", "new", { more: 200 }, `pod-${index}`).map((series) => ({ ...series, isUp: (ago) => ago > 480 === index >= 8 })),
  ).flat(),
];

test("with a real Prometheus and no catalogue", async (t) => {
  const port = await freePort();
  const prometheus = await startPrometheus(t, { port, rules: [], past: PAST });
  const site = await startServer(t, { settings: `prometheus.url = "http://127.0.0.1:${port}"\nmemory.embeddings = false` });
  await site.cli("user", "invite", "On call", "--role", "operator");
  const bearing = async (name, ...flags) => api(site.url, await site.cli("token", "create", name, ...flags));
  const intake = await bearing("monitoring", "--scope", "intake");
  const agent = await bearing("wide", "--scope", "agent", "--owner", "On call");
  const limited = await bearing("narrow", "--scope", "agent", "--owner", "On call", "--service", "web");

  /** Opens an incident, and waits for its first look. The cluster is an external label, which no series has. */
  async function look(service, env) {
    const alertname = `Slow in ${env}`;
    await intake.post("/api/v1/intake/alertmanager", { alerts: [{ status: "firing", labels: { alertname, service, env, cluster: "eu" } }] });
    const { id } = (await agent.get("/api/v1/incidents")).incidents.find(({ alert }) => alert === alertname);
    return until("the first look", async () => {
      const section = await agent.call(id, "inspect_incident", { section: "suspects" });
      return !section.pending && { id, ...section };
    });
  }
  const named = ({ suspects }) => suspects.map(({ untrusted }) => untrusted.service);
  const first = await look("web", "prod");

  await t.test("the service that moved first leads, with evidence that a claim can cite", async () => {
    assert.deepEqual(named(first), ["ledger", "web"]);
    const [{ untrusted, evidence }] = first.suspects;
    assert.match(untrusted.why, /moved first/);
    const latency = evidence.find((found) => found.untrusted.includes("mean(http_duration_seconds)"));
    assert.match(latency.untrusted, /^ledger: mean\(http_duration_seconds\) rose from 0\.0[45]\d* to 0\.[45]\d* at 20/);
    assert.deepEqual((await agent.call(first.id, "inspect_incident")).untrusted.suspects, ["ledger", "web"]);

    const claim = { statement: "The ledger is slow.", claim_type: "observation", confidence: "confirmed", falsifying_test: "It is fast." };
    assert.equal((await agent.call(first.id, "record_hypothesis", { epoch: 1, ...claim, evidence: [latency.id] })).error, undefined);
    assert.deepEqual(named(await agent.call(first.id, "rank_suspects")), ["ledger", "web"]);
  });

  await t.test("production's fault does not show in staging, where nothing stands out", async () => {
    const { about, suspects } = await look("web", "staging");
    assert.deepEqual([about, suspects], ["Nothing stands out in 2 services.", []]);
  });

  await t.test("a token limited to one service is told that there are other suspects, and nothing of them", async () => {
    const section = await limited.call(first.id, "inspect_incident", { section: "suspects" });
    assert.deepEqual([named(section), section.suspects[0].rank], [["web"], 2]);
    assert.match(section.about, /suspects that you may not read/);
    const others = [{}, { section: "evidence" }].map((input) => limited.call(first.id, "inspect_incident", input));
    const all = [section, ...(await Promise.all(others)), await limited.call(first.id, "list_metrics")];
    assert.doesNotMatch(JSON.stringify(all), /ledger|mail/);
  });

  await t.test("list_metrics gives a selector and labels, from which a query can be written", async () => {
    const { evidence, untrusted } = await agent.call(first.id, "list_metrics", { service: "ledger" });
    assert.deepEqual(evidence.untrusted.split("\n"), [
      'Metrics that match {app="ledger",cluster=~"eu|",env=~"prod|"}. All have app=ledger, env=prod, instance=ledger-1, job=pods.',
      "http_duration_seconds_(bucket|count|sum)",
      "http_in_flight",
      "http_requests_total code=200|404",
      "process_resident_memory_bytes",
      "up",
    ]);
    assert.equal(untrusted.other_services, "mail, web");
    const narrowed = await agent.call(first.id, "list_metrics", { contains: "FLIGHT" });
    assert.deepEqual(narrowed.evidence.untrusted.split("\n").slice(1), ["http_in_flight"]);

    const answer = await agent.call(first.id, "query_telemetry", { promql: 'max by (app) (http_in_flight{env="prod"})', minutes: 30 });
    assert.match(answer.evidence.untrusted, /\napp=ledger: rose from [34][.\d]* to [34]\d[.\d]* at \d\d:\d\d:\d\d; last /);
    assert.match(answer.evidence.untrusted, /\napp=mail: no lasting change/);
  });

  await t.test("a name that looks like PromQL stays a name", async () => {
    const odd = await look(AWKWARD, "odd");
    assert.deepEqual(named(odd), [AWKWARD]);
    assert.equal((await agent.call(odd.id, "list_metrics", { service: ".*" })).status, 409);
  });

  await t.test("of a service with too many series, some instances are compared, and the look says so", async () => {
    const { about, untrusted } = await look("fleet", "big");
    assert.match(about, /not everything was seen/);
    assert.deepEqual(untrusted.not_seen, ["fleet: There were too many series, so only some instances were compared."]);
  });

  await t.test("a large service is still compared after a rollout has replaced all of its instances", async () => {
    const { untrusted } = await look("rolled", "new");
    assert.deepEqual(untrusted.not_seen, ["rolled: There were too many series, so only some instances were compared."]);
  });

  await t.test("a slow vendor leads, with its caller's series as evidence for those who may read the caller", async () => {
    const catalog = join(site.dataDir, "shop.yaml");
    await writeFile(catalog, "services: { front: { dependencies: [till] }, till: { dependencies: [bank] }, bank: { third_party: true } }");
    await site.cli("catalog", "apply", catalog);
    const { id, suspects } = await look("front", "shop");
    assert.equal(suspects[0].untrusted.service, "bank");
    assert.match(suspects[0].untrusted.why, /^calls to it from till slowed or failed/);
    assert.match(suspects[0].evidence[0].untrusted, /^till: mean\(http_client_seconds\).*api\.bank\.example.* rose from 0\.025 to 0\.475 /);

    const outsider = await bearing("outsider", "--scope", "agent", "--owner", "On call", "--service", "front", "--service", "bank");
    const section = await outsider.call(id, "inspect_incident", { section: "suspects" });
    assert.deepEqual(named(section), ["bank", "front"]);
    assert.doesNotMatch(JSON.stringify(section), /\btill\b/);
  });

  await t.test("an empty, huge or missing answer says so", async () => {
    const refusal = async (tool, input) => (await agent.call(first.id, tool, input)).error.message;
    assert.match(await refusal("query_telemetry", { promql: "never_exported" }), /no data.*does not show that all is well/);
    assert.match(await refusal("query_telemetry", { promql: "never_exported or vector(0)" }), /no data/);
    assert.match((await agent.call(first.id, "query_telemetry", { promql: "max(up) or vector(0)" })).evidence.untrusted, /last 1$/);
    const doubled = 'label_replace({app="fleet"}, "copy", "2", "", "") or on (copy) {app="fleet"}';
    assert.match(await refusal("query_telemetry", { promql: doubled, minutes: 30 }), /larger than.*does not show that all is well/);
    await prometheus.stop();
    assert.match(await refusal("list_metrics"), /could not be reached.*does not show that all is well/);
    assert.match((await agent.call(first.id, "rank_suspects")).about, /^Nothing could be compared/);
  });
});
