// The example that starts an agent when Countersign wants one.

import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { startRoom } from "./support/monitoring.mjs";
import { freePort, ROOT, run, scratch, start } from "./support/process.mjs";
import { signatureOf } from "./support/receivers.mjs";

const [SERVER, AGENT] = ["server.mjs", "agent.mjs"].map((name) => join(ROOT, "examples/wake-agent", name));
const newSecret = () => `whsec_${randomBytes(32).toString("base64")}`;
const SECRET = newSecret();
const SITE = "http://localhost:8750";

/** Says what it was given, and runs until a file with its process id appears in the folder `GATE`. */
const HELD_AGENT = `
  const { argv, env, pid } = process;
  console.log(JSON.stringify({ pid, args: argv.slice(1), env }));
  const { existsSync } = require("node:fs");
  setInterval(() => (existsSync(env.GATE + "/" + pid) || !existsSync(env.GATE)) && process.exit(3), 20);
`;

async function startWaker(t, command, { port, env } = {}) {
  port ??= await freePort();
  const waker = start(t, process.execPath, [SERVER, ...command], {
    env: { AGENT_WEBHOOK_SECRET: SECRET, AGENT_WEBHOOK_PORT: String(port), ...env },
  });
  await waker.waitFor("the example", () => waker.output().includes("Waiting for wake-ups"));

  const lines = () => waker.output().split("\n").slice(0, -1);
  /** What it has said about one incident. */
  const said = (incident) => lines().filter((line) => line.startsWith(incident)).map((line) => line.slice(incident.length + 2));
  const idle = (incident) => waker.waitFor("the agent to end", () => said(incident).at(-1) === "idle");

  /** Sends a message as Countersign would, and gives the answer's status. */
  async function send(incident, { id = randomUUID(), secret = SECRET, age = 0, type = "agent_wanted", ...more } = {}) {
    const data = { incident, link: `${SITE}/mcp/incidents/${incident}`, ...more };
    const body = JSON.stringify({ type: `countersign.${type}`, data });
    const headers = { "webhook-id": id, "webhook-timestamp": String(Math.floor(Date.now() / 1000) - age) };
    headers["webhook-signature"] = signatureOf({ headers, body }, secret);
    return (await fetch(`http://127.0.0.1:${port}/`, { method: "POST", headers, body })).status;
  }
  return { ...waker, lines, said, idle, send };
}

const newIncident = () => `inc_${randomBytes(10).toString("hex")}`;

test("Countersign wakes the scripted agent to propose, and again to assess", async (t) => {
  const port = await freePort();
  const settings = `[notify.agent]
to.webhook = { url = "http://127.0.0.1:${port}/", secret.env = "AGENT_WEBHOOK_SECRET" }
events = ["agent_wanted"]`;
  const room = await startRoom(t, { settings, env: { AGENT_WEBHOOK_SECRET: SECRET } });
  const token = await room.cli("token", "create", "waker", "--scope", "remediate", "--owner", "Demo operator");
  const env = { COUNTERSIGN_URL: room.url, COUNTERSIGN_TOKEN: token };
  // The incident has opened already, so its wake-up comes as a retry.
  const waker = await startWaker(t, [process.execPath, AGENT], { port, env });
  const id = room.incident_id;

  await room.agent.reach(id, "AWAITING_OPERATOR_APPROVAL");
  await waker.idle(id);
  assert.equal((await room.operator.command(id, "approve")).error, undefined);
  await room.agent.reach(id, "PENDING_REVIEW");
  await waker.idle(id);
  const turn = ["starting the agent", "the agent ended with status 0", "idle"];
  assert.deepEqual(waker.said(id), [...turn, ...turn]);
  assert.doesNotMatch(waker.output(), /Refused/);
});

test("the receiver", async (t) => {
  const gate = await scratch(t);
  const literal = "$(echo a); b *";
  const waker = await startWaker(t, [process.execPath, "-e", HELD_AGENT, literal], { env: { GATE: gate } });
  const started = () => waker.lines().filter((line) => line.startsWith("{")).map((line) => JSON.parse(line));
  const agent = (incident, index = 0) =>
    waker.waitFor("an agent", () => started().filter(({ env }) => env.COUNTERSIGN_INCIDENT === incident)[index]);
  const release = ({ pid }) => writeFile(join(gate, String(pid)), "");
  const RUN = ["starting the agent", "the agent ended with status 3"];

  await t.test("gives the command its own arguments and the address, but no text and no secret", async () => {
    const incident = newIncident();
    assert.equal(await waker.send(incident, { headline: "planted", service: "planted", detail: "planted" }), 202);
    const given = await agent(incident);
    assert.deepEqual([given.args, given.env.COUNTERSIGN_MCP_URL], [[literal], `${SITE}/mcp/incidents/${incident}`]);
    assert.doesNotMatch(JSON.stringify(given), /planted|whsec_/);
    await release(given);
  });

  await t.test("starts nothing for a message that is forged, old, misdirected, of another kind or repeated", async () => {
    const [incident, id] = [newIncident(), randomUUID()];
    assert.equal(await waker.send(incident, { id, secret: newSecret() }), 403);
    assert.equal(await waker.send(incident, { id, age: 3600 }), 403);
    assert.equal(await waker.send(incident, { id, link: `http://localhost:8751/mcp/incidents/${incident}` }), 403);
    assert.equal(await waker.send("../../tokens", { id }), 403);
    assert.equal(await waker.send(incident, { type: "opened" }), 200);

    assert.equal(await waker.send(incident, { id }), 202);
    assert.equal(await waker.send(incident, { id }), 200);
    await release(await agent(incident));
    await waker.idle(incident);
    assert.deepEqual(waker.said(incident), [...RUN, "idle"]);
  });

  await t.test("runs one agent for each incident, and once more for the wake-ups that came meanwhile", async () => {
    const [busy, other] = [newIncident(), newIncident()];
    for (const incident of [busy, busy, busy, other]) assert.equal(await waker.send(incident), 202);
    await release(await agent(other));
    await waker.idle(other);
    assert.deepEqual(waker.said(busy), ["starting the agent"]);

    await release(await agent(busy));
    await release(await agent(busy, 1));
    await waker.idle(busy);
    assert.deepEqual(waker.said(busy), [...RUN, ...RUN, "idle"]);
  });
});

test("the receiver outlasts a command that cannot start", async (t) => {
  const [waker, incident] = [await startWaker(t, [join(await scratch(t), "missing")]), newIncident()];
  assert.equal(await waker.send(incident), 202);
  await waker.idle(incident);
  assert.match(waker.said(incident)[1], /could not start.*ENOENT/);
  assert.equal(await waker.send(incident), 202);
});

test("the receiver does not start without a secret", async () => {
  for (const env of [{}, { AGENT_WEBHOOK_SECRET: "whsec_" }]) {
    assert.equal((await run(process.execPath, [SERVER, "true"], { env, timeout: 60_000 })).status, 2);
  }
});
