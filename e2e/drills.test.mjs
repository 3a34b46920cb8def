// Each drill's fault raises its alert, outlasts every other drill's fix, and ends with its own.

import assert from "node:assert/strict";
import { chmod, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { signIn } from "../benches/support/http.mjs";
import { perform } from "../drills/actions.mjs";
import { startDrill } from "../drills/drill.mjs";
import { FAULTS } from "../drills/faults/index.mjs";
import { api, PROGRAM } from "./support/countersign.mjs";
import { ROOT, run, scratch, start, until } from "./support/process.mjs";

const RUN = join(ROOT, "drills/run.mjs");
const HEALTHY_SECONDS = 15;
/** The rules look ten seconds back, so the alert of a fault that had been cured would have ended by then. */
const LONGER_THAN_AN_ALERT_LINGERS_MS = 15_000;

/** Polls gently, because all the drills share the machine. */
const eventually = (what, probe) => until(what, () => sleep(500).then(probe));

async function isResolved({ agent, incidentId }) {
  const { incidents } = await agent.get("/api/v1/incidents");
  return incidents.find(({ id }) => id === incidentId).firing_alerts === 0;
}

/** A failure says whether the alert still fires, or its end has not reached Countersign. */
const resolution = (drill) =>
  eventually("the alert to resolve", () => isResolved(drill)).catch(async (error) => {
    const alerts = JSON.stringify(await drill.prometheus.query("ALERTS"));
    throw new Error(`${error.message}\nPrometheus has these alerts: ${alerts}`);
  });

async function tryOtherFixes(drill, fault) {
  const others = FAULTS.filter((other) => other !== fault && other.response).map(({ response }) => response);
  const nearMisses = [
    { action: "clear_disk", target: "checkout", params: { host: "checkout-1" } },
    ...["checkout", "inventory", "orders"].map((target) => ({ action: "restart", target, params: {} })),
  ];
  for (const fix of [...nearMisses, ...others]) await perform(drill.shop, fix);
  await sleep(LONGER_THAN_AN_ALERT_LINGERS_MS);
}

/** Proposes as the agent and approves as an operator. Gives the verdict. */
async function carryOut({ agent, incidentId, site }, fix) {
  const operator = await signIn(site, "Approver", "operator");
  const { epoch } = await agent.capabilities(incidentId);
  const proposed = await agent.call(incidentId, "propose_mitigation", { epoch, ...fix, rationale: "It undoes the cause." });
  assert.equal(proposed.error, undefined);
  await operator.order(`/incidents/${incidentId}/commands/approve`, { epoch: proposed.epoch, digest: proposed.proposal.digest });
  await eventually("the verdict", async () => (await agent.capabilities(incidentId)).state === "POSTCHECK_READY");
  return (await agent.call(incidentId, "inspect_incident")).verdict;
}

async function assertLogsKeepTheSecret({ shop }, fault) {
  const files = await readdir(shop.logs);
  assert.deepEqual(files.sort(), ["checkout.log", "gateway.log", "inventory.log", "orders.log", "payments.log", "stock-db.log"]);
  for (const file of files) {
    assert.doesNotMatch(await readFile(join(shop.logs, file), "utf8"), new RegExp(`drill|${fault.name.replace("-", ".")}`, "i"));
  }
}

test("in the shop", { concurrency: true }, async (t) => {
  const drills = FAULTS.map((fault) =>
    t.test(`${fault.name} raises ${fault.alert}, and ${fault.response ? "only its own fix ends it" : "ends alone"}`, async (t) => {
      const drill = await startDrill(t, fault, { healthySeconds: HEALTHY_SECONDS });
      if (fault.response) {
        await tryOtherFixes(drill, fault);
        // One scrape that times out can make the alert start over. That of a cured fault would not return.
        const firing = `ALERTS{alertname="${fault.alert}",alertstate="firing"}`;
        await eventually("the alert to go on firing", () => drill.prometheus.finds(firing));
        assert.equal(await carryOut(drill, fault.response), "recovered");
      } else {
        // While the other shops start and restart, the machine can be so busy that this one really is slow.
        await Promise.allSettled(drills.filter((_, index) => FAULTS[index].response));
      }
      await resolution(drill);
      await assertLogsKeepTheSecret(drill, fault);
    }),
  );
  await Promise.all(drills);
});

test("the command gives the way in but not the answer, and leaves nothing behind", async (t) => {
  const [folder, temporary] = [await scratch(t), await scratch(t)];
  const file = join(folder, "ready.json");
  // Postgres may run as another user, who must reach its data.
  await chmod(temporary, 0o755);
  const env = { ...process.env, TMPDIR: temporary, COUNTERSIGN_PROGRAM: PROGRAM };
  const drill = start(t, process.execPath, [RUN, "vendor-outage", "--healthy", "0", "--ready", file], { env });
  await drill.waitFor("the incident", () => drill.output().includes("An incident is open"));

  const ready = JSON.parse(await readFile(file, "utf8"));
  assert.deepEqual(Object.keys(ready), ["url", "incident_id", "agent_token", "operator_url"]);
  assert.equal((await api(ready.url, ready.agent_token).capabilities(ready.incident_id)).state, "INVESTIGATING");
  assert.equal((await fetch(ready.operator_url)).status, 200);
  assert.doesNotMatch(drill.output(), /vendor|cardgate/);

  assert.deepEqual(await drill.stop(), [0, null]);
  assert.deepEqual([await readdir(folder), await readdir(temporary)], [[], []]);
  await assert.rejects(fetch(ready.url));
});

test("the command refuses what it cannot run", async () => {
  const refusals = [
    [[], "Name one drill."],
    [["earthquake"], "There is no drill earthquake."],
    [["blip", "--healthy", "soon"], "--healthy takes a whole number of seconds, up to 3600."],
  ];
  for (const [words, expected] of refusals) {
    const { status, stderr } = await run(process.execPath, [RUN, ...words]);
    assert.deepEqual([status, stderr.split("\n")[0]], [2, expected]);
  }
});
