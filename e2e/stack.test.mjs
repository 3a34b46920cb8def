// Real Prometheus and Alertmanager watch the demo's service, raise its alerts and judge its fixes.

import assert from "node:assert/strict";
import test from "node:test";
import { countersign } from "./support/countersign.mjs";
import { startAlertmanager, startPrometheus, startRoom } from "./support/monitoring.mjs";
import { freePort, until } from "./support/process.mjs";
import { startReceiver } from "./support/receivers.mjs";

// A scrape that times out on a busy machine would otherwise leave a gap.
const latency = (matchers) => `max by (service, env) (last_over_time(checkout_latency_p99_seconds{${matchers}}[1m]))`;
const LATENCY = latency('service="{{service}}",{{scope}}');

const RULES = [
  { record: "build_info", expr: "vector(1)", labels: { service: "checkout", release: "7.3.1" } },
  ...["Slow", "JudgedByNaN", "JudgedByNothing"].map((alert) => ({
    alert,
    expr: `${latency("")} > 0.5`,
    labels: { severity: "page" },
    annotations: { summary: "{{ $labels.service }} is slow" },
  })),
  { alert: "NeverEnds", expr: "vector(1)", labels: { service: "checkout", env: "simulated" } },
  { alert: "Watchdog", expr: "vector(1)" },
];

const SOUND_CHECKS = { latency: { alerts: ["Slow", "NeverEnds"], query: LATENCY, below: 0.5 } };
const CHECKS = {
  ...SOUND_CHECKS,
  not_a_number: { alerts: ["JudgedByNaN"], query: `${LATENCY} * 0 / 0`, below: 0.5 },
  no_data: { alerts: ["JudgedByNothing"], query: "never_exported", below: 0.5 },
};

function catalog(room, target, { checks = CHECKS, settle = "1s" } = {}) {
  const service = `http://127.0.0.1:${room.port}/demo/checkout`;
  const action = (url, body, params) => ({
    description: "An action.",
    targets: ["checkout"],
    risk: "low",
    params,
    request: { method: "POST", url, body },
  });
  const version = { label: "release", query: 'build_info{service="{{service}}"}' };
  const limit = { type: "integer", min: 1, max: 256 };
  return {
    services: { checkout: { version, recovery: { settle, window: "2s", step: "1s" }, checks } },
    actions: {
      reduce_concurrency: action(`${service}/concurrency`, { limit: "{{params.limit}}" }, { limit }),
      restart_workers: action(`${service}/restart`),
      counted: action(target.url),
    },
  };
}

function routing({ port, intake_token: token }) {
  const url = `http://127.0.0.1:${port}`;
  const webhook = { url: `${url}/api/v1/intake/alertmanager`, http_config: { authorization: { credentials: token } } };
  return {
    receivers: [
      { name: "webhook", webhook_configs: [webhook] },
      { name: "pager", pagerduty_configs: [{ url: `${url}/v2/enqueue`, routing_key: token }] },
    ],
    routes: [{ receiver: "pager", matchers: ['alertname="QueueDeep"'] }],
  };
}

test("with real Prometheus and Alertmanager", async (t) => {
  const port = await freePort();
  const room = await startRoom(t, { settings: `[prometheus]\nurl = "http://127.0.0.1:${port}"` });
  const { agent, operator } = room;
  const target = await startReceiver(t);
  await room.apply(catalog(room, target));
  const alertmanager = await startAlertmanager(t, routing(room));
  const scrape = `http://127.0.0.1:${room.port}/demo/checkout/metrics`;
  const prometheus = await startPrometheus(t, { port, scrape, rules: RULES, alertmanager });

  const doctor = () => countersign(["doctor", "--config", room.config, "--data-dir", room.dataDir]);
  const assess = (id, { epoch, observation }, classification) => {
    const input = { epoch, observation_id: observation.id, classification, rationale: "As I read it." };
    return agent.call(id, "record_postcheck_assessment", input);
  };

  await t.test("a rule that fires opens an incident through Alertmanager's webhook", async () => {
    const { title, service, scope, severity, state, firing_alerts } = await room.incident("Slow");
    assert.deepEqual(
      [title, service, scope, severity, state, firing_alerts],
      ["checkout is slow", "checkout", { env: "simulated" }, "critical", "INVESTIGATING", 1],
    );
  });

  await t.test("the running version is learned from a query", async () => {
    const { id } = await room.incident("Slow");
    const version = await until("a version", async () => (await agent.call(id, "inspect_incident")).untrusted.version);
    assert.equal(version, "7.3.1");
  });

  await t.test("the wrong action is not_recovered whatever the agent says, and the tools return", async () => {
    const { id } = await room.incident("Slow");
    await room.act(id, "restart_workers");
    const measured = await room.outcome(id);
    assert.equal(measured.verdict, "not_recovered");
    const { state, available_tools } = await assess(id, measured, "recovered");
    assert.equal(state, "INVESTIGATING");
    assert.ok(available_tools.includes("propose_mitigation"));
  });

  for (const [what, alert] of Object.entries({ NaN: "JudgedByNaN", "no data": "JudgedByNothing" })) {
    await t.test(`${what} is inconclusive`, async () => {
      const { id } = await room.incident(alert);
      await room.act(id, "restart_workers");
      assert.equal((await room.outcome(id)).verdict, "inconclusive");
    });
  }

  await t.test("the right action is recovered by real PromQL, and Alertmanager resolves the alert", async () => {
    // Long enough for several scrapes, so that the window holds no sample from before the action.
    await room.apply(catalog(room, target, { settle: "8s" }));
    const { id } = await room.incident("Slow");
    await room.act(id, "reduce_concurrency", { limit: 16 });
    const measured = await room.outcome(id);
    assert.equal(measured.verdict, "recovered");
    assert.equal((await assess(id, measured, "recovered")).state, "PENDING_REVIEW");
    assert.equal((await room.incident("Slow", (found) => found.firing_alerts === 0)).id, id);
  });

  await t.test("Alertmanager's PagerDuty receiver opens and resolves an incident of the right service", async () => {
    const labels = { alertname: "QueueDeep", job: "node-exporter", app: "billing", namespace: "shop" };
    await alertmanager.post({ labels });
    const { id, service, scope, firing_alerts } = await room.incident("QueueDeep");
    assert.deepEqual([service, scope, firing_alerts], ["billing", { namespace: "shop" }, 1]);
    await alertmanager.post({ labels, endsAt: new Date().toISOString() });
    assert.equal((await room.incident("QueueDeep", (found) => found.firing_alerts === 0)).id, id);
  });

  await t.test("Watchdog opens nothing", async () => {
    await prometheus.has('ALERTS{alertname="Watchdog"}');
    assert.deepEqual((await agent.get("/api/v1/incidents?service=unassigned")).incidents, []);
  });

  await t.test("doctor names a check that finds no data", async () => {
    const { status, stdout } = await doctor();
    assert.equal(status, 1);
    assert.deepEqual(stdout.match(/^FAILED.*/gm), [
      "FAILED  check no_data of checkout: its query finds no data, so every verdict would be inconclusive",
    ]);
  });

  await t.test("doctor passes on a sound stack, and runs no action", async () => {
    await room.apply(catalog(room, target, { checks: SOUND_CHECKS }));
    const { status, stdout } = await doctor();
    assert.equal(status, 0, stdout);
    assert.match(stdout, /^ok +metrics source\nok +check latency of checkout\nok +action counted$/m);
    assert.deepEqual(target.all, []);
  });

  const { id } = await room.incident("NeverEnds");
  await prometheus.stop();

  await t.test("doctor names the cure when Prometheus is down", async () => {
    const { status, stdout } = await doctor();
    assert.equal(status, 1);
    assert.match(stdout, /^FAILED +metrics source: .*could not be reached.*\n +Set prometheus\.url to where/m);
  });

  await t.test("a stopped Prometheus is POSTCHECK_UNAVAILABLE, and a retry does not run the action again", async () => {
    await room.act(id, "counted");
    const { state, authority_owner } = await room.outcome(id);
    assert.deepEqual([state, authority_owner], ["POSTCHECK_UNAVAILABLE", "OPERATOR"]);

    assert.equal((await operator.command(id, "retry")).status, 200);
    assert.equal((await room.outcome(id)).state, "POSTCHECK_UNAVAILABLE");

    await prometheus.resume();
    assert.equal((await operator.command(id, "retry")).status, 200);
    assert.equal((await room.outcome(id)).state, "POSTCHECK_READY");
    assert.equal(target.all.length, 1);
  });
});
