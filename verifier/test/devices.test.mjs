// Paired devices and RSA passkeys.

import assert from "node:assert/strict";
import { generateKeyPairSync, sign } from "node:crypto";
import test from "node:test";
import { reportText } from "../lib/report/layout.mjs";
import { reportOf } from "../lib/report/receipt.mjs";
import { isSignedBy } from "../lib/signatures.mjs";
import { jwkOf, PINNED, SIGNER, UNPINNED } from "./granting.mjs";
import { SEALED, STEP } from "./ledger.mjs";
import { ANA, as, BEN, PAIRED, PLAIN, rule, signing, Team } from "./teams.mjs";

const [PIN] = PINNED.passkeys;
const PAIRED_PIN = { ...PINNED, passkeys: [{ ...PIN, paired: true }] };
const CONSOLE = as(SIGNER, { assurance: "console" });
const RSA = generateKeyPairSync("rsa", { modulusLength: 2048 });

const closedBy = (person, format) => {
  const ledger = new Team(undefined, format).close();
  const { actor, assurance, device } = person;
  Object.assign(ledger.events[1], { actor, assurance, device });
  return ledger;
};

/** Whether the history's last event lacks a paired device that the policy asks for. It must have no other fault. */
async function lacksDevice(ledger) {
  const { code, message } = await ledger.verify(UNPINNED);
  if (code === "E_INCOMPLETE") return false;
  assert.match(`${code}: ${message}`, new RegExp(`^E_PAIRED_DEVICE_REQUIRED: event ${ledger.events.length}: the team's policy`));
  return true;
}

const asking = (from) => new Team().adopt({ rules: [rule({ approvers: 1 })], paired_device: from });
const MANUAL = { execution: { kind: "manual", steps: SEALED } };
const BY_RISK = {
  proposal_approved: (team, risk, person) => team.propose({ risk }).approvedBy(person, "EXECUTING"),
  grant_used: (team, risk, person) => team.propose({ ...PLAIN, risk }).useGrant(person),
  undo_approved: (team, risk, person) => team.propose({ risk, undo: STEP }).on(person, "undo_approved"),
  turn_overridden: (team, risk, person) => team.propose({ risk }).on(person, "turn_overridden", null, { incidents: [] }),
  policy_overridden: (team, risk, person) => team.propose({ risk }).override(person),
  action_attested: (team, risk, person) =>
    team.propose({ ...MANUAL, risk }).approvedBy(PAIRED, "APPROVED_AWAITING_EXECUTION").on(person, "action_attested", "OBSERVING_POSTCHECK"),
};

for (const [type, write] of Object.entries(BY_RISK)) {
  test(`${type} needs a paired device or the console, from the policy's risk up`, async () => {
    const lacks = (from, risk, person) => lacksDevice(write(asking(from), risk, person));
    for (const [from, risk] of [["medium", "medium"], ["medium", "high"], ["all", "low"]]) assert.equal(await lacks(from, risk, signing()), true);
    assert.equal(await lacks("medium", "low", signing()), false);
    assert.equal(await lacks(undefined, "high", signing()), false);
    assert.equal(await lacks("medium", "high", ANA), true);
    for (const person of [PAIRED, CONSOLE]) assert.equal(await lacks("medium", "high", person), false);
  });
}

test("a sign-off needs a paired device at any risk, and other decisions only under all", async () => {
  assert.equal(await lacksDevice(asking("high").propose().override(ANA).signOff(BEN)), true);
  assert.equal(await lacksDevice(asking("high").propose().override(ANA).signOff(PAIRED)), false);
  const noted = (from) => asking(from).propose().add(ANA, { type: "note_signed", text: SEALED });
  assert.deepEqual([await lacksDevice(noted("low")), await lacksDevice(noted("all"))], [false, true]);
  assert.equal(await lacksDevice(asking("all").add(ANA, { type: "incident_claimed" })), false);
});

test("the policy's demand for a paired device is checked before the pins", async () => {
  await asking("all").propose().approvedBy({ ...signing(), actor: ANA.actor }, "EXECUTING").gives(/^E_PAIRED_DEVICE_REQUIRED/);
});

test("a trust file that lists passkeys must list a paired one as paired", async () => {
  await closedBy(PAIRED).gives(/^E_NOT_PINNED: event 2: .* as a paired device's/, PINNED);
  await closedBy(PAIRED).gives(/^E_NOT_PINNED/, { ...PINNED, passkeys: [PIN, { ...PIN, key: jwkOf(RSA), paired: true }] });
  await new Team().propose(PLAIN).useGrant(PAIRED).gives(/^E_NOT_PINNED: event 3: /, PINNED);
  for (const trust of [UNPINNED, PAIRED_PIN, { ...PINNED, passkeys: [PIN, ...PAIRED_PIN.passkeys] }]) await closedBy(PAIRED).gives(/^VERIFIED/, trust);
  await closedBy(signing()).gives(/^VERIFIED/, PAIRED_PIN);
  await closedBy(PAIRED).gives(/^E_USAGE/, { ...PINNED, passkeys: [{ ...PIN, paired: "no" }] });
});

test("requiring a paired device refuses every other decision, whatever the other flags", async () => {
  for (const flags of [{}, { allowClicks: true }, { requirePasskey: true }]) {
    const requirements = { ...flags, requirePairedDevice: true };
    await closedBy(PAIRED).gives(/^VERIFIED/, PAIRED_PIN, requirements);
    for (const person of [signing(), CONSOLE, ANA]) await closedBy(person).gives(/^E_PAIRED_DEVICE_REQUIRED: event 2: /, PAIRED_PIN, requirements);
  }
});

test("a report counts paired decisions, tells them, and says what they do not show", async () => {
  const result = await new Team().add(PAIRED, { type: "incident_claimed" }).propose(PLAIN).useGrant(PAIRED).end().verify(PAIRED_PIN);
  assert.deepEqual(result.statements, { passkey: 1, session: 1, console: 0, pinned: 1, paired: 1 });
  assert.match(result.story[3], /The grant was signed on a paired device at /);
  assert.match(reportText(reportOf(result)), /Of these, 1 was signed on a paired device\./);
  assert.match(result.not_proven.join(), /a separate one, or free of agents\. .* the key which was paired signed\./);
  assert.doesNotMatch(result.not_proven.join(), /paired at all/);
  assert.match((await closedBy(PAIRED).verify(UNPINNED)).not_proven.join(), /paired at all/);
  assert.doesNotMatch(reportText(reportOf(await closedBy(signing()).verify())), /paired/);
});

test("paired is left out when false, and format 1 has neither it nor RSA keys", async () => {
  await closedBy(signing({ paired: false })).gives(/^E_MALFORMED: event 2: /);
  await closedBy(signing(), 1).gives(/^VERIFIED/);
  for (const device of [{ paired: true }, { keys: RSA }]) await closedBy(signing(device), 1).gives(/^E_BAD_ASSERTION: event 2: format 1 has no/, UNPINNED);
});

test("an RSA passkey signs, and is pinned, like any other", async () => {
  await closedBy(signing({ keys: RSA })).gives(/^VERIFIED/, { ...PINNED, passkeys: [{ person: SIGNER, key: jwkOf(RSA) }] });
  await closedBy(signing({ keys: RSA })).gives(/^E_NOT_PINNED/, PINNED);
});

test("an RSA key has the exponent 65537, and a modulus of 256 to 512 bytes with no leading zero", async () => {
  const message = Buffer.from("yes");
  const holds = (keys, key = jwkOf(keys), hash = "sha256") => isSignedBy(key, sign(hash, message, keys.privateKey), message);
  const made = (modulusLength, publicExponent) => generateKeyPairSync("rsa", { modulusLength, publicExponent });
  const key = jwkOf(RSA);
  assert.deepEqual([await holds(RSA), await holds(made(4096))], [true, true]);
  for (const keys of [made(2040), made(4104), made(2048, 3)]) assert.equal(await holds(keys), false);
  assert.equal(await holds(RSA, { ...key, n: Buffer.concat([Buffer.of(0), Buffer.from(key.n, "base64url")]).toString("base64url") }), false);
  assert.equal(await holds(RSA, key, "sha512"), false);
  assert.equal(await isSignedBy(key, sign("sha256", message, RSA.privateKey), Buffer.from("no")), false);
});
