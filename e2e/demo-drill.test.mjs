// The demo's drill, and the simulated metrics source that it is investigated with.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { countersign, startDemo } from "./support/countersign.mjs";
import { startRoom } from "./support/monitoring.mjs";
import { signIn } from "./support/operator.mjs";
import { ROOT, scratch } from "./support/process.mjs";

const MEAN_QUERY_SECONDS = "rate(db_query_duration_seconds_sum[1m]) / rate(db_query_duration_seconds_count[1m])";

test("in the demo's drill", async (t) => {
  const room = await startRoom(t);
  const { agent, operator } = room;
  const startDrill = async () => (await operator.post("/demo/drill")).next.split("/").at(-1);
  const id = await startDrill();

  async function ask(method, path, fields) {
    const [url, form] = [`${room.url}/demo/checkout/api/v1/${path}`, new URLSearchParams(fields)];
    const response = await (method === "GET" ? fetch(`${url}?${form}`) : fetch(url, { method, body: form }));
    return { ...(await response.json()), code: response.status };
  }
  const now = Math.floor(Date.now() / 1000);
  const range = (query, more) => ask("POST", "query_range", { query, start: now - 1800, end: now, step: 1800, ...more });

  await t.test("the button is on the list, and pressing it again gives the same incident", async () => {
    assert.match(await operator.get("/incidents"), /formaction="\/demo\/drill">Start a drill/);
    assert.equal(await startDrill(), id);
  });

  await t.test("the database was quick half an hour ago, and is slow now", async () => {
    const [{ metric, values }] = (await range(MEAN_QUERY_SECONDS)).data.result;
    assert.deepEqual(metric, { env: "simulated", service: "stock-db", table: "stock" });
    assert.deepEqual(values.map(([, seconds]) => Math.round(seconds)), [0, 1]);
  });

  await t.test("series and label values follow match[]", async () => {
    const during = { start: now - 60, end: now };
    const services = await ask("GET", "label/service/values", { "match[]": "up", ...during });
    assert.deepEqual(services.data, ["gateway", "inventory", "recommendations", "stock-db"]);
    const series = await ask("POST", "series", { "match[]": '{service="checkout"}', ...during });
    assert.deepEqual(series.data, [{ __name__: "checkout_latency_p99_seconds", env: "simulated", service: "checkout" }]);
  });

  await t.test("a query that cannot be answered is refused in Prometheus's way", async () => {
    assert.deepEqual(await range("up and up"), {
      code: 422,
      status: "error",
      errorType: "execution",
      error: "the simulated metrics source lacks the operator `and`",
    });
    const malformed = [range("up{"), range("up[1m]"), range("up", { step: 0 }), range("up", { step: 0.1 }), ask("POST", "series", {})];
    for (const { code, errorType } of await Promise.all(malformed)) assert.deepEqual([code, errorType], [400, "bad_data"]);
  });

  await t.test("the database's log shows the lock only since the fault began", async () => {
    const lines = (await readFile(join(room.dataDir, "simulated-logs/stock-db.log"), "utf8")).trim().split("\n");
    const minutesAgo = (line) => Math.round((now - Date.parse(line.split(" ")[0]) / 1000) / 60);
    assert.ok(minutesAgo(lines[0]) >= 44);
    assert.equal(minutesAgo(lines.find((line) => line.includes("got the lock"))), 2);
  });

  await t.test("query_logs reads that log, two hops from the alert", async () => {
    assert.match(JSON.stringify(await agent.call(id, "query_logs", { service: "stock-db" })), /VACUUM FULL stock/);
  });

  await t.test("the first look puts the database first", async () => {
    const { suspects } = await agent.call(id, "rank_suspects");
    assert.equal(suspects[0].untrusted.service, "stock-db");
  });

  await t.test("a larger pool does not cure it", async () => {
    await room.act(id, "resize_pool", { size: 80 });
    const { epoch, observation, verdict } = await room.outcome(id);
    assert.equal(verdict, "not_recovered");
    const assessment = { epoch, observation_id: observation.id, classification: verdict, rationale: "It is still slow." };
    assert.equal((await agent.call(id, "record_postcheck_assessment", assessment)).state, "INVESTIGATING");
  });

  await t.test("the scripted agent proposes the standby, which cures it", async () => {
    assert.equal((await operator.post(`/demo/incidents/${id}/agent`)).error, undefined);
    assert.equal((await operator.command(id, "approve")).error, undefined);
    await agent.reach(id, "PENDING_REVIEW");
    const { attempts } = await agent.call(id, "inspect_incident", { section: "attempts" });
    assert.deepEqual([attempts[0].action, attempts[0].verdict], ["use_standby_database", "recovered"]);
    await room.incident("ShopLatencyHigh", (found) => found.firing_alerts === 0);
  });

  await t.test("it can be started again", async () => {
    const again = await startDrill();
    assert.notEqual(again, id);
    await room.incident("ShopLatencyHigh", (found) => found.id === again && found.firing_alerts === 1);
  });
});

test("a demo from release 0.1.0 opens, and has the drill", async (t) => {
  const dataDir = await scratch(t);
  const restored = await countersign(["restore", join(ROOT, "tests/releases/0.1.0/backup.tar.gz"), "--data-dir", dataDir]);
  assert.equal(restored.status, 0, restored.stderr);
  const operator = await signIn((await startDemo(t, { dataDir })).operator_url);
  assert.match(await operator.get((await operator.post("/demo/drill")).next), /use_standby_database/);
});
