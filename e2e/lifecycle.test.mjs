// Starting, stopping and killing the demo, and what it says when it cannot start.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import test from "node:test";
import { api, countersign, PROGRAM, startDemo } from "./support/countersign.mjs";
import { defer, scratch, start, until } from "./support/process.mjs";

const demoIn = (dataDir, port = 0) => ["demo", "--port", String(port), "--data-dir", dataDir];
const postgresOf = async (dataDir) => parseInt(await readFile(join(dataDir, "postgres/data/postmaster.pid"), "utf8"));
const statesOf = async (demo) => (await demo.agent.get("/api/v1/incidents")).incidents.map(({ state }) => state);

function isRunning(pid) {
  try {
    // Signal 0 only asks.
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

test("a running demo", async (t) => {
  const demo = await startDemo(t);

  await t.test("keeps demo.json, which holds its secrets, from other users", async () => {
    assert.equal((await stat(join(demo.dataDir, "demo.json"))).mode & 0o777, 0o600);
  });

  await t.test("turns a second demo on its folder away, and is not harmed by it", async () => {
    const { status, stderr } = await countersign(demoIn(demo.dataDir));
    assert.equal(status, 1);
    assert.match(stderr, /Another Countersign is using .+\. Stop it, or choose another --data-dir\./);
    assert.equal(existsSync(join(demo.dataDir, "demo.json")), true);
    assert.equal((await demo.agent.capabilities(demo.incident_id)).state, "INVESTIGATING");
  });

  await t.test("leaves no Postgres behind after Ctrl-C", async () => {
    const postgres = await postgresOf(demo.dataDir);
    assert.equal(isRunning(postgres), true);
    assert.deepEqual(await demo.server.stop("SIGINT"), [0, null]);
    assert.equal(isRunning(postgres), false);
    assert.equal(existsSync(join(demo.dataDir, "demo.json")), false);
  });
});

test("a demo that is killed loses nothing, and starts again with no clean-up", async (t) => {
  const before = await startDemo(t);
  const trust = await readFile(before.trust_file, "utf8");
  const proposal = { epoch: 1, action: "reduce_concurrency", params: { limit: 16 }, rationale: "Requests queue." };
  const { proposal: { digest } } = await before.agent.call(before.incident_id, "propose_mitigation", proposal);
  const postgres = await postgresOf(before.dataDir);
  await before.server.stop("SIGKILL");

  const after = await startDemo(t, { dataDir: before.dataDir, port: before.port });
  assert.equal(after.incident_id, before.incident_id);
  assert.deepEqual(await statesOf(after), ["AWAITING_OPERATOR_APPROVAL", "REVIEWED", "CLOSED"]);
  const repeated = await api(after.url, before.agent_token).call(before.incident_id, "propose_mitigation", proposal);
  assert.deepEqual([repeated.proposal.digest, repeated.epoch], [digest, 2]);
  assert.equal(await readFile(after.trust_file, "utf8"), trust);
  await until("the first Postgres to end", () => !isRunning(postgres));
});

test("a demo that is killed again and again during its first start still comes up whole", async (t) => {
  const dataDir = await scratch(t);
  const hasAny = (...paths) => paths.some((path) => existsSync(join(dataDir, path)));
  const moments = {
    "the making of the cluster": () => hasAny("postgres/new/PG_VERSION", "postgres/data"),
    "the start of Postgres": () => hasAny("postgres/data/postmaster.pid"),
    "the writing of the demo's history": () => hasAny("checkout.json"),
  };
  const { PATH, COUNTERSIGN_MODEL_DIR, COUNTERSIGN_POSTGRES_BIN } = process.env;
  const env = { PATH, COUNTERSIGN_MODEL_DIR, COUNTERSIGN_POSTGRES_BIN };
  for (const [moment, hasCome] of Object.entries(moments)) {
    const server = start(t, PROGRAM, demoIn(dataDir), { env });
    await server.waitFor(moment, hasCome);
    await server.stop("SIGKILL");
  }

  const demo = await startDemo(t, { dataDir });
  assert.deepEqual(await statesOf(demo), ["INVESTIGATING", "REVIEWED", "CLOSED"]);
  const { candidates } = await demo.agent.call(demo.incident_id, "inspect_incident");
  assert.deepEqual(candidates.map(({ action }) => action), ["restart_workers", "reduce_concurrency"]);
});

test("a port in use is named with its cure, before anything is written", async (t) => {
  const squatter = createServer().listen(0, "127.0.0.1");
  await once(squatter, "listening");
  defer(t, () => squatter.close());
  const { port } = squatter.address();
  const dataDir = join(await scratch(t), "data");

  const { status, stderr } = await countersign(demoIn(dataDir, port));
  assert.equal(status, 1);
  assert.ok(stderr.includes(`Cannot listen on 127.0.0.1:${port}. Stop what uses it, or choose another --port`), stderr);
  assert.match(stderr, /Address already in use/);
  assert.equal(existsSync(dataDir), false);
});

test("a missing Postgres is named with how to install it", async (t) => {
  const env = { COUNTERSIGN_POSTGRES_BIN: await scratch(t) };
  const { status, stderr } = await countersign(demoIn(await scratch(t)), { env });
  assert.equal(status, 1);
  assert.match(stderr, /Postgres is not installed/);
  assert.match(stderr, /apt install postgresql.*COUNTERSIGN_POSTGRES_BIN.*--database-url/);
});
