// What recording a triage may change, and what takes an operator's overruling.

import assert from "node:assert/strict";
import test from "node:test";
import { applyTriage, newTriage } from "../lib/triage.mjs";

const FORBIDDEN = { code: "E_ROLE_FORBIDDEN" };
const UNCHANGED = { was: "error", severity: null, blast_radius: null, team: null };

const recorded = (members) => ({ ...UNCHANGED, type: "triage_recorded", ...members });
const overruled = (members) => ({ ...UNCHANGED, type: "triage_overruled", ...members });

function play(...events) {
  const triaged = newTriage();
  for (const event of events) applyTriage(triaged, event);
}

test("recording raises the severity, unless an operator has set it, and never lowers it", () => {
  play(recorded({ severity: "error" }), overruled({ team: "a" }), recorded({ severity: "critical" }));
  play(overruled({ severity: "info" }), recorded({ severity: "error" }), recorded({ team: "a" }));
  assert.throws(() => play(recorded({ severity: "warning" })), FORBIDDEN);
  const raise = recorded({ severity: "critical" });
  assert.throws(() => play(overruled({ severity: "error" }), overruled({}), raise), FORBIDDEN);
});

test("a blast radius or a team that is set changes only by overruling", () => {
  play(recorded({ blast_radius: [] }), recorded({ team: "a" }), overruled({ blast_radius: ["cart"], team: "b" }));
  for (const members of [{ blast_radius: [] }, { team: "a" }]) {
    for (const first of [recorded, overruled]) {
      assert.throws(() => play(first(members), recorded({}), recorded(members)), FORBIDDEN);
    }
  }
});
