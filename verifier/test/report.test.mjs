// What a person reads first, and what they are told after a failure.

import assert from "node:assert/strict";
import test from "node:test";
import { reportText } from "../lib/report/layout.mjs";
import { reportOf } from "../lib/report/receipt.mjs";
import { verifyBundle } from "../lib/verify.mjs";
import { vectorFiles, vectorText } from "./support.mjs";

const verify = (name, requirements = { allowClicks: true }) => verifyBundle(vectorFiles(name), vectorText("trust.json"), requirements);

test("a report leads with a successor, an open incident, a withdrawn memory and other remarks, and ends with the history", async () => {
  const remarks = [{ kind: "one_person", seq: 3, text: "Alone." }, { kind: "memory_withdrawn", seq: 9, text: "Withdrawn." }];
  const { sections } = reportOf({ ...(await verify("valid-open-and-sent")), remarks }, 7);
  assert.deepEqual(sections.map(({ title }) => title), [
    "Take note",
    "What is proved",
    "What is not proved, or is only the server's word",
    "How people signed",
    "The receipt",
    "What happened",
  ]);
  assert.match(sections[0].items.join("\n"), /^.* Read receipt 7, .*\nThe incident was still open .*\nEvent 9: Withdrawn\.\nEvent 3: Alone\.$/);
});

test("a receipt that nobody witnessed does not claim a time", async () => {
  const { not_proven: limits } = await verify("valid-passkey");
  assert.match(limits.join("\n"), /That the times are right\. .*\nThat the server has shown nobody another history\./);
});

test("a failure says what to do next", async () => {
  assert.match(reportText(reportOf(await verify("agent-approves"))), /\n\nWhat to do next\n.* do not rely on .*\n.* Keep this file, and report it/);
});

test("a tenant's receipt numbers its events as its ledger does, and says that its start is the server's word", async () => {
  const result = await verify("valid-tenant-continued");
  assert.deepEqual([result.state, result.grant_uses], [null, []]);
  const text = reportText(reportOf(result));
  assert.match(text, /! Event 28: The server found that its database had lost[^]*\n {2}28\. .*: The server found that its database had lost/);
  assert.match(text, /when this receipt begins\. That is the server's word/);
  assert.doesNotMatch(reportText(reportOf(await verify("valid-tenant"))), /when this receipt begins|undefined|null/);
});

test("no flag refuses the command line in a tenant's receipt, and a stricter flag undoes --allow-clicks", async () => {
  assert.equal((await verify("valid-tenant", { requirePasskey: true, requirePairedDevice: true })).code, "VERIFIED");
  assert.equal((await verify("change-by-a-click")).code, "VERIFIED");
  for (const stricter of ["requirePasskey", "requirePairedDevice"]) {
    assert.equal((await verify("change-by-a-click", { allowClicks: true, [stricter]: true })).code, "E_PASSKEY_REQUIRED");
  }
});
