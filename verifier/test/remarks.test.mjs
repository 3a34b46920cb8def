// What a report points out to an auditor.

import assert from "node:assert/strict";
import test from "node:test";
import { reportText } from "../lib/report/layout.mjs";
import { reportOf } from "../lib/report/receipt.mjs";
import { APPLICATION, SEALED, STEP } from "./ledger.mjs";
import { ANA, BEN, CAI, HOST, PLAIN, rule, Team, under } from "./teams.mjs";

const remarksOf = async (ledger) => (await ledger.verify()).remarks.map(({ kind, seq }) => `${kind} ${seq}`);

test("one person who both proposes and approves is remarked on once, in any format", async () => {
  for (const format of [1, 2]) {
    assert.deepEqual(await remarksOf(new Team(undefined, format).propose(PLAIN).approvedBy(HOST, "EXECUTING").end()), ["one_person 3"]);
  }
  assert.deepEqual(await remarksOf(new Team().propose({ then: [STEP] }).approvedBy(HOST, "EXECUTING").run(0).end()), ["one_person 3"]);
  const manual = new Team().propose({ execution: { kind: "manual", steps: SEALED } }, ANA).approvedBy(ANA, "APPROVED_AWAITING_EXECUTION");
  assert.deepEqual(await remarksOf(manual.on(ANA, "attempt_abandoned", "INVESTIGATING", { reason: SEALED }).close()), ["one_person 3"]);
  assert.deepEqual(await remarksOf(new Team().propose(PLAIN).useGrant(HOST).end()), ["one_person 3"]);
});

test("a second person, or a proposal that never went ahead, gives no remark", async () => {
  for (const ledger of [
    new Team().propose().approvedBy(ANA, "EXECUTING"),
    new Team().propose(PLAIN).useGrant(ANA),
    new Team().propose({ approvers: 2 }).approvedBy(ANA).approvedBy(HOST, "EXECUTING"),
    new Team().propose({ approvers: 2 }).approvedBy(HOST),
  ]) {
    assert.deepEqual(await remarksOf(ledger.end()), []);
  }
});

test("an override is open until a later sign-off of its own attempt", async () => {
  const withdrawn = () => under(rule()).propose({ approvers: 2 }).approvedBy(ANA).override(ANA).withdraw(ANA);
  assert.deepEqual(await remarksOf(withdrawn().override(BEN).end().signOff(CAI)), ["override_signed_off 5", "override_signed_off 7"]);
  assert.deepEqual(await remarksOf(withdrawn().signOff(CAI).override(BEN).end()), ["override_signed_off 5", "override_open 8"]);
  const second = withdrawn().on(ANA, "proposal_replaced", "INVESTIGATING").propose().override(BEN).signOff(CAI).end();
  assert.deepEqual(await remarksOf(second), ["override_open 5", "override_signed_off 9"]);
});

test("remarks come in the order of their events, and lead the report", async () => {
  const ledger = new Team().adopt({ rules: [rule({ proposer_may_approve: true })] }).propose().approvedBy(HOST).override(HOST, "EXECUTING").end();
  Object.assign(ledger, { now: ledger.now - 1000 }).add(APPLICATION, { type: "clock_corrected" });
  assert.deepEqual(await remarksOf(ledger), ["override_open 5", "one_person 5", "clock_corrected 8"]);
  const report = reportOf(await ledger.verify());
  assert.equal(report.sections[0].stressed, true);
  assert.match(reportText(report), /^VERIFIED: .*\n\nTAKE NOTE\n {2}! Event 5: .* overrode .*\n {2}! Event 5: One person .*\n {2}! Event 8: .* from .*:01 UTC to .*:00 UTC\./);
  assert.doesNotMatch(reportText(reportOf(await new Team().close().verify())), /TAKE NOTE/);
});
