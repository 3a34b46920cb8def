// The fault run in short: every story and every kind of fault. scripts/faults is the long form.

import assert from "node:assert/strict";
import test from "node:test";
import { CHECKS } from "./faults/checks.mjs";
import { FAULTS } from "./faults/faults.mjs";
import { STORIES } from "./faults/incident.mjs";
import { outcomes } from "./faults/outcomes.mjs";
import { runFaults } from "./faults/run.mjs";

test("incidents on two servers, under every kind of fault", async (t) => {
  const { struck, evidence } = await runFaults(t, { seed: 1, incidents: 2 * STORIES.length, faults: FAULTS.length });

  for (const [name, check] of Object.entries(CHECKS)) {
    await t.test(name, async () => assert.deepEqual((await check(evidence)).problems, []));
  }

  await t.test("every kind of fault struck, and the unhappy exits were taken", () => {
    for (const [name, count] of struck) assert.equal(count, 1, name);
    const counts = outcomes(evidence.ledger);
    for (const name of ["recovered", "not recovered", "later steps of plans", "scripts that ended", "rejected", "unknown", "closed"]) assert.ok(counts.get(name) > 0, name);
  });
});
