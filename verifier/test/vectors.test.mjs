// The vectors in tests/vectors/, which the server writes and both verifiers must agree on, and those
// that each release froze in tests/releases/.

import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import test from "node:test";
import { fileURLToPath } from "node:url";
import canonicalize from "canonicalize";
import { calculateJwkThumbprint, compactVerify, importJWK } from "jose";
import { verifyBundle } from "../lib/verify.mjs";
import { readZip } from "../lib/zip.mjs";
import { runScript, scratch } from "./support.mjs";

const TESTS = fileURLToPath(new URL("../../tests", import.meta.url));
const CLICKS = { allowClicks: true };

const pathOf = (name) => join(TESTS, "vectors", name);
const jsonOf = (...path) => JSON.parse(readFileSync(join(TESTS, ...path), "utf8"));
const textOf = (name) => readFileSync(pathOf(name), "utf8");

const trust = textOf("trust.json");
const valid = readZip(readFileSync(pathOf("valid-passkey.zip")));

/** An exception inside the verifier comes out as a refusal, which must not pass for a deliberate one. */
async function verify(...args) {
  const result = await verifyBundle(...args);
  assert.doesNotMatch(result.message, /failed unexpectedly/);
  return result;
}

/** A linear congruential generator, so that a failure can be repeated. */
function seeded(seed) {
  let state = seed;
  return (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

function testVector(name, folder, vector) {
  test(`${name} gives ${vector.code}`, async () => {
    const [bundle, trustFile] = [vector.bundle, vector.trust].map((file) => readFileSync(join(TESTS, folder, file)));
    const requirements = {
      allowClicks: vector.allow_clicks,
      requirePasskey: vector.require_passkey,
      requirePairedDevice: vector.require_paired_device,
      requireWitnessed: vector.require_witnessed,
    };
    const { code, message, remarks, proven, witnessed_at: witnessedAt } = await verify(bundle, String(trustFile), requirements);
    assert.equal(code, vector.code, `${code}: ${message}`);
    if (vector.remarks && code === "VERIFIED") assert.deepEqual(remarks.map(({ kind, seq }) => [kind, seq]), vector.remarks);
    if (code !== "VERIFIED") return;
    assert.equal(witnessedAt, vector.witnessed_at ?? null);
    assert.equal(proven.join().includes("existed no later than"), witnessedAt !== null);
  });
}

for (const vector of jsonOf("vectors", "cases.json")) testVector(vector.name, "vectors", vector);

const changedCodes = jsonOf("releases", "changed.json");
for (const release of readdirSync(join(TESTS, "releases"), { withFileTypes: true })) {
  if (!release.isDirectory()) continue;
  const folder = join("releases", release.name, "vectors");
  for (const vector of jsonOf(folder, "cases.json")) {
    const name = `${release.name}/${vector.name}`;
    testVector(name, folder, { ...vector, code: changedCodes[name] ?? vector.code });
    if (vector.code === "VERIFIED") testVector(`${name}, with clicks allowed,`, folder, { ...vector, allow_clicks: true });
  }
}

test("a bundle with any one byte changed is refused", async () => {
  assert.equal((await verify(valid, trust)).code, "VERIFIED");
  const below = seeded(8785);
  for (const [path, original] of valid) {
    // The signature alone guards receipt.jws, where other files have a digest.
    for (let round = 0; round < (path === "receipt.jws" ? 100 : 8); round += 1) {
      const changed = Uint8Array.from(original);
      const offset = below(changed.length);
      changed[offset] ^= round % 2 === 0 ? 1 << below(8) : 1 + below(255);
      const { code } = await verify(new Map(valid).set(path, changed), trust);
      assert.match(code, /^E_/, `${path} with byte ${offset} set to ${changed[offset]}`);
    }
  }
});

test("the jose package verifies receipt.jws", async () => {
  const { keys } = JSON.parse(trust);
  const thumbprints = await Promise.all(keys.map((key) => calculateJwkThumbprint(key)));
  const keyFor = ({ kid }) => importJWK(keys[thumbprints.indexOf(kid)], "Ed25519");
  const { payload } = await compactVerify(String(valid.get("receipt.jws")), keyFor, { algorithms: ["Ed25519"] });
  assert.equal(Buffer.from(payload).toString(), canonicalize((await verify(valid, trust)).manifest));
});

test("the canonicalize package reproduces every JSON file and ledger line", () => {
  const documents = [...valid].filter(([path]) => path.endsWith(".json")).map(([, bytes]) => bytes);
  const lines = String(valid.get("events.ndjson")).split("\n").slice(0, -1).map((line) => Buffer.from(line));
  assert.equal(documents.length, valid.size - 2);
  for (const bytes of [...documents, ...lines]) assert.deepEqual(Buffer.from(canonicalize(JSON.parse(bytes))), bytes);
});

test("a bundle without its disclosures verifies as redacted", async () => {
  const bare = new Map([...valid].filter(([path]) => !path.startsWith("disclosures/")));
  const [full, redacted] = [await verify(valid, trust), await verify(bare, trust)];
  assert.deepEqual([full.redacted, redacted.code, redacted.redacted], [false, "VERIFIED", true]);
});

test("the command exits 0 with one report for a ZIP file and for its folder", (t) => {
  const folder = scratch(t);
  for (const [path, bytes] of valid) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes);
  }
  const [zipped, unpacked] = [pathOf("valid-passkey.zip"), folder].map((bundle) =>
    runScript("verify.mjs", bundle, "--trust", pathOf("trust.json"), "--require", "passkey"),
  );
  assert.deepEqual([zipped.status, zipped.stderr, unpacked.status], [0, "", 0]);
  assert.match(zipped.stdout, /^VERIFIED: /);
  assert.equal(unpacked.stdout, zipped.stdout);
});

test("the command refuses clicks unless they are allowed, and --require passkey wins", () => {
  const run = (...flags) => runScript("verify.mjs", pathOf("valid-clicks.zip"), "--trust", pathOf("trust.json"), ...flags);
  const runs = [run(), run("--allow-clicks"), run("--allow-clicks", "--require", "passkey")];
  assert.deepEqual(runs.map(({ status }) => status), [1, 0, 1]);
  assert.match(runs[0].stdout, /^E_PASSKEY_REQUIRED: .* an agent could have made\. .* --allow-clicks .* "Allow clicks" on the page\.\n/);
});

test("--require may be repeated, and paired-device wins in either order", () => {
  for (const words of [["paired-device"], ["passkey", "paired-device"], ["paired-device", "passkey"]]) {
    const flags = words.flatMap((word) => ["--require", word]);
    const { status, stdout } = runScript("verify.mjs", pathOf("valid-passkey.zip"), "--trust", pathOf("trust.json"), "--allow-clicks", ...flags);
    assert.deepEqual([status, stdout.split(":")[0]], [1, "E_PAIRED_DEVICE_REQUIRED"], words.join());
  }
});

test("the story names an agent's host, and opens a free-text parameter only where it is disclosed", async () => {
  const full = readZip(readFileSync(pathOf("valid-free-text.zip")));
  const bare = new Map([...full].filter(([path]) => !path.startsWith("disclosures/")));
  const [opened, withheld] = [(await verify(full, trust, CLICKS)).story[1], (await verify(bare, trust, CLICKS)).story[1]];
  assert.match(opened, /An agent hosted by Test person 1 \(per_0101\w+\) proposed .* note = “Until the pool drains”/);
  assert.match(withheld, /An agent hosted by per_0101\w+ proposed .* note = \[withheld\]/);
});

const storyOf = async (name) => (await verify(readFileSync(pathOf(`${name}.zip`)), trust)).story;

test("the story tells a script with its runner, its exit code and its output", async () => {
  const story = await storyOf("valid-script");
  assert.match(story[1], /Script to run: prune, on the runner batch\./);
  assert.match(story[4], /The script failed, and may have changed something: .* Exit code: 3\. Output: “prune: busy”\.$/);
  assert.match(story[8], /The script succeeded: .* Exit code: 0\. Output: “Freed 12 GB”\.$/);
});

test("the story tells each run of a plan as a step or as an undo", async () => {
  const story = await storyOf("valid-undo");
  assert.match(story[1], /a plan of 3 steps.* Step 1 is .*limit = 8.* Its undo is .*limit = 14.* Step 2 .* Step 3 .* Its undo is .*limit = 16/);
  assert.match(story[2], /approved the proposal's undos, to run if the fix does not work/);
  assert.match(story[8], /This is step 3 of 3: .*limit = 10/);
  assert.match(story[10], /Result: not recovered\. Every approver had signed the undo/);
  assert.match(story[11], /This is the undo of step 3: .*limit = 16/);
  assert.match(story[13], /This is the undo of step 1: .*limit = 14/);
});

test("each step of a plan is reported as a use of its grant", async () => {
  const { story, grant_uses: uses } = await verify(readFileSync(pathOf("valid-plan-under-a-grant.zip")), trust);
  assert.deepEqual(uses.map(({ number, seq }) => [number, seq]), [[2, 3], [3, 3], [4, 3]]);
  assert.match(story[2], /It took uses 2 to 4 of 5 /);
});

test("the story tells a verdict with its subject, its doubts and whether it ended the incident", async () => {
  const [subject, late] = [await storyOf("valid-subject"), await storyOf("valid-late-recovery")];
  assert.match(subject[1], /The fix is about: “\{"host":\["batch1"\]\}”/);
  assert.match(subject[5], /Series “host=batch1”\. .* Series “host=batch2”, of another subject\. Before the fix: 0\.2\. After it: 2,/);
  assert.match(subject[5], /Result: recovered\. .* so the recovery is in doubt\. .* this did not end the incident\.$/);
  assert.match(late[9], /went on measuring the fix of event 2, .* The recovery came late, so it is in doubt\./);
  assert.match(late[11], /vouched for the fix although its recovery was in doubt/);
});

test("the story tells that a recovery may have been another fix or a change, or had begun before the action", async () => {
  const [shared, late] = [await storyOf("valid-shared-credit"), await storyOf("valid-shared-late-recovery")];
  assert.match(shared[5], /Result: recovered\. .*This fix shares the credit, so the recovery is in doubt\./);
  assert.match(shared[5], /It may have been another fix, made on database \(incident inc_d{20}\) at 2026-03-02 10:00:01 UTC: “fail_over”/);
  assert.match(shared[5], /It may have been a change, reported on cart at .*: “Deployed 7\.1\.0”/);
  assert.match(shared[5], /The recovery had begun before the action, .*: “Latency was already falling”/);
  assert.match(shared[7], /vouched for the fix/);
  assert.match(late[6], /The recovery came late, .* It may have been a change/);
});

test("the story tells a refiring, a regrouping and an overridden turn", async () => {
  assert.match((await storyOf("valid-refired"))[2], /The server reopened the incident, because an alert fired again/);
  assert.match((await storyOf("valid-regrouped")).join("\n"), /joined the incident to the group of inc_d{20}\..*\n.* split the incident off/);
  assert.match((await storyOf("valid-turn-overridden"))[2], /although inc_d{20} was acting on the same target\. Signed at /);
});

test("the story gives a claim's confidence and falsifying test wherever it tells the claim", async () => {
  const { story } = await verify(readFileSync(pathOf("valid-investigation.zip")), trust, CLICKS);
  assert.match(story[1], /recorded the triage\. Severity: from error to critical\. .*checkout, cart\. .*“Payments”/);
  assert.match(story[3], /recorded the causal .* likely: “The deploy .* wrong: “Latency stays high/);
  assert.match(story[4], /dismissed the causal .* likely: “The deploy .* wrong: “Latency stays high/);
  assert.match(story[6], /rated plausible: .* Still needed to decide it: “A trace”\. .* third party “Acme”/);
  assert.match(story[8], /settled on a cause, .*revision 2\), rated likely: “Acme's .* wrong: “The pool fills/);
  assert.match(story[9], /released a fact for use in updates: “Some orders are slow\.”/);
  assert.match(story[10], /sent an update \(audience: customers, status: investigating\): “We are on it\.”/);
});
