// A data folder that the first release left with an incident in every state. scripts/test-upgrade builds that release.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { drive, raise } from "../faults/incident.mjs";
import { startOutside } from "../faults/outside.mjs";
import { catalogue, SERVICES } from "../faults/settings.mjs";
import { enrolTeam } from "../faults/team.mjs";
import { api, countersign, startServer, verifyWithBoth } from "../support/countersign.mjs";
import { scratch, until } from "../support/process.mjs";

/** The state in which the upgrade finds each incident, and the story that takes it there and on to its end. */
const STORIES = {
  INVESTIGATING: ["roll_back"],
  AWAITING_OPERATOR_APPROVAL: ["roll_back"],
  APPROVED_AWAITING_EXECUTION: ["manual_steps"],
  EXECUTING: ["roll_back"],
  EXECUTION_UNKNOWN: ["flush_cache"],
  OBSERVING_POSTCHECK: ["roll_back"],
  POSTCHECK_UNAVAILABLE: ["roll_back"],
  POSTCHECK_READY: ["roll_back"],
  PENDING_REVIEW: ["roll_back"],
  REVIEWED: ["roll_back"],
  CLOSED: [],
};
const STATES = Object.keys(STORIES);

function gate() {
  let open;
  return { opened: new Promise((resolve) => (open = resolve)), open };
}

test("each incident goes on from where 0.1.0 left it, to a receipt that both verifiers accept", async (t) => {
  const [outside, folder, surprises] = [await startOutside(t), await scratch(t), []];
  const secret = '{ env = "TEST_WEBHOOK_SECRET" }';
  const settings = `action_secret = ${secret}
memory.embeddings = false
prometheus.url = "${outside.metrics.url}"
notify.log.to.webhook = { url = "${outside.notifier.url}", secret = ${secret} }`;
  const options = { settings, env: { TEST_WEBHOOK_SECRET: outside.secret } };
  const old = await startServer(t, { ...options, program: process.env.FIRST_RELEASE ?? assert.fail("Run scripts/test-upgrade.") });

  const { services, actions: { roll_back, flush_cache } } = JSON.parse(catalogue(outside.target.url));
  services[SERVICES[STATES.indexOf("OBSERVING_POSTCHECK")]].recovery.settle = "20s";
  await writeFile(join(folder, "catalog.yaml"), JSON.stringify({ services, actions: { roll_back, flush_cache } }));
  await old.cli("catalog", "apply", join(folder, "catalog.yaml"));
  const team = await enrolTeam(t, { origin: old.url, cli: old.cli, nextPort: () => old.port }, surprises);
  const world = { seed: 1, team, outside, journal: { alerts: [], writes: [] }, lastStarted: async () => 0 };
  const auditor = api(old.url, await old.cli("token", "create", "audit", "--scope", "auditor", "--owner", "Review desk"));

  const incidents = {};
  for (const [index, state] of STATES.entries()) incidents[state] = await raise(world, index, { echoes: false });
  outside.metrics.refused.add(incidents.POSTCHECK_UNAVAILABLE.namespace);

  // Nobody takes a turn in the state that is wanted until the upgrade. Two states do not last, so their approvals wait.
  const [upgraded, approvals] = [gate(), { OBSERVING_POSTCHECK: gate(), EXECUTING: gate() }];
  const ends = STATES.map((wanted) => {
    const beforeTurn = (state) => (state === wanted ? upgraded : state === "AWAITING_OPERATOR_APPROVAL" && approvals[wanted])?.opened;
    return drive(world, incidents[wanted], { story: STORIES[wanted], beforeTurn });
  });
  const stateOf = async ({ id }) => JSON.parse((await team.agent(`/api/v1/incidents/${id}/capabilities`)).text).state;
  const reach = (state) => Promise.race([Promise.all(ends), until(state, async () => (await stateOf(incidents[state])) === state, 110)]);
  for (const state of STATES.filter((state) => !approvals[state])) await reach(state);
  await writeFile(join(folder, "trust.json"), await old.cli("keys", "export"));
  approvals.OBSERVING_POSTCHECK.open();
  await reach("OBSERVING_POSTCHECK");
  const sent = gate();
  const endHold = outside.target.hold(sent.open);
  approvals.EXECUTING.open();
  await sent.opened;
  assert.deepEqual(await Promise.all(Object.values(incidents).map(stateOf)), STATES);
  await old.server.stop("SIGKILL");
  endHold(true);

  const site = await startServer(t, { ...options, dataDir: old.dataDir, port: old.port });
  outside.metrics.refused.clear();
  upgraded.open();
  await Promise.all(ends);
  assert.deepEqual(surprises, []);
  const treated = STATES.filter((state) => !["APPROVED_AWAITING_EXECUTION", "CLOSED"].includes(state));
  assert.deepEqual(outside.target.runs.map((run) => run.namespace).sort(), treated.map((state) => incidents[state].namespace).sort());

  // The trust file is the one that the auditor had before.
  for (const [state, { id }] of Object.entries(incidents)) {
    assert.equal(await stateOf({ id }), state === "CLOSED" ? "CLOSED" : "REVIEWED");
    const file = join(folder, `${state}.zip`);
    await until(`the last receipt of the one in ${state}`, async () => {
      await writeFile(file, Buffer.from(await (await auditor.send(`/api/v1/incidents/${id}/receipt.zip`)).arrayBuffer()));
      const { manifest } = JSON.parse((await countersign(["verify", file, "--trust", join(folder, "trust.json"), "--json"])).stdout);
      return manifest && !manifest.open;
    });
    assert.deepEqual(await verifyWithBoth(file, join(folder, "trust.json"), "--require", "passkey"), ["VERIFIED", "VERIFIED"], state);
  }
  assert.match(await site.cli("audit", "ledger"), /VERIFIED/);
});
