// Receipts as an auditor meets them: downloaded, verified three ways, and audited by the period.

import assert from "node:assert/strict";
import { readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { pathToFileURL } from "node:url";
import { readZip } from "../verifier/lib/zip.mjs";
import { collectErrors, newDevice, startBrowser } from "./support/browser.mjs";
import { countersign, startDemo, verifyWithBoth } from "./support/countersign.mjs";
import { signIn } from "./support/operator.mjs";
import { ROOT, run, scratch, until } from "./support/process.mjs";
import { receiptsOfTheDemo } from "./support/receipts.mjs";

const both = (code) => [code, code];
const filesOf = async (path) => readZip(await readFile(path));

/** A demo whose history has given it the receipts `past`. Files are kept in `folder`. */
async function openDemo(t, folder, options) {
  const demo = await startDemo(t, options);
  const operator = await signIn(demo.operator_url);
  const newPath = () => join(folder, crypto.randomUUID());
  const save = (content, path = newPath()) => writeFile(path, content).then(() => path);

  /** Waits for a receipt, and gives the path of its file. */
  const download = (subject, { query = "", by = operator } = {}) =>
    until(`the receipt of ${subject}`, async () => {
      const response = await by.send(`/api/v1/${subject}/receipt.zip${query}`);
      return response.status === 200 && save(Buffer.from(await response.arrayBuffer()));
    });
  const report = async (path) => JSON.parse(await demo.cli("verify", path, "--trust", demo.trust_file, "--allow-clicks", "--json"));

  async function declare(title, service = "checkout") {
    await operator.post("/incidents", { service, title, severity: "warning" });
    const { incidents } = await demo.agent.get("/api/v1/incidents");
    return incidents.find((incident) => incident.title === title).id;
  }

  /** Gives the path of the incident's receipt. */
  async function close(id, reason = "A false alarm.") {
    assert.equal((await operator.command(id, "close", { reason })).status, 200);
    return download(`incidents/${id}`);
  }

  /** Gives the folder that `audit export` wrote. */
  async function exported({ from = "2000-01-01", to = "2999-12-31", flags = [] } = {}) {
    const out = newPath();
    await demo.cli("audit", "export", "--from", from, "--to", to, "--out", out, ...flags);
    return out;
  }

  const past = await receiptsOfTheDemo(operator);
  const certified = past.filter(({ outcome, successor }) => outcome === "memory certified" && !successor).at(-1).number;
  const another = async (title, service) => close(await declare(title, service));
  return { ...demo, past, certified, operator, save, download, report, declare, close, another, exported };
}

test("a receipt", async (t) => {
  const demo = await openDemo(t, await scratch(t));
  const texts = ["Card 4111 is declined", "Ask the night shift", "Drain the blue pool", "Too risky", "It passed"];
  const id = await demo.declare(texts[0]);
  const proposal = { epoch: 1, action: "manual_steps", rationale: texts[1], params: { steps: texts[2] } };
  assert.equal((await demo.agent.call(id, "propose_mitigation", proposal)).status, 200);
  await demo.operator.command(id, "reject", { reason: texts[3] });
  const full = await demo.close(id, texts[4]);
  const redacted = await demo.download(`incidents/${id}`, { query: "?redacted=true" });

  await t.test("verifies full or redacted, under one signature", async () => {
    assert.deepEqual(await verifyWithBoth(full, demo.trust_file, "--allow-clicks"), both("VERIFIED"));
    assert.deepEqual(await verifyWithBoth(redacted, demo.trust_file, "--allow-clicks"), both("VERIFIED"));
    assert.deepEqual([(await demo.report(full)).redacted, (await demo.report(redacted)).redacted], [false, true]);
    const signedPart = [...(await filesOf(full))].filter(([name]) => !name.startsWith("disclosures/"));
    assert.deepEqual([...(await filesOf(redacted))], signedPart);
  });

  await t.test("holds no free text, name or request when redacted", async () => {
    const expectOnlyInFull = async (subject, secrets) => {
      const editions = ["", "?redacted=true"].map(async (query) => readFile(await demo.download(subject, { query })));
      const [open, sealed] = await Promise.all(editions);
      for (const text of secrets) assert.deepEqual([open.includes(text), sealed.includes(text)], [true, false], text);
    };
    await expectOnlyInFull(`incidents/${id}`, [...texts, "Demo operator"]);
    for (const { incident } of demo.past.filter(({ incident, successor }) => incident && !successor)) {
      await expectOnlyInFull(`incidents/${incident}`, ["Demo reviewer", "/demo/checkout", "checkout_latency", "200 OK"]);
    }
  });

  await t.test("is the same bytes at every download, and an agent and the archive get the redacted ones", async () => {
    assert.deepEqual(await readFile(await demo.download(`receipts/${demo.past.length + 1}`)), await readFile(full));
    const [expected, { tenant }] = [await readFile(redacted), (await demo.report(full)).manifest];
    assert.deepEqual(await readFile(await demo.download(`incidents/${id}`, { by: demo.agent })), expected);
    const archived = join(demo.dataDir, "archive", tenant, `${String(demo.past.length + 1).padStart(8, "0")}-${id}.zip`);
    assert.deepEqual(await until("the archive", () => readFile(archived)), expected);
  });

  await t.test("is refused when only a click stands behind it, unless clicks are allowed", async () => {
    assert.deepEqual(await verifyWithBoth(full, demo.trust_file), both("E_PASSKEY_REQUIRED"));
    assert.deepEqual(await verifyWithBoth(full, demo.trust_file, "--require", "passkey"), both("E_PASSKEY_REQUIRED"));
  });

  await t.test("gets a successor when its memory is revoked, and is itself unchanged", async () => {
    const original = await demo.download(`receipts/${demo.certified}`);
    const { manifest, story } = await demo.report(original);
    const [memory] = story.join().match(/mem_\w+/);
    const reviewer = await signIn(demo.reviewer_url);
    const ruling = { ruling: "memory_revoked", revision: 2, reason: "It only hid the fault." };
    assert.equal((await reviewer.post(`/review/${memory}`, ruling)).status, 200);

    const successor = await demo.download(`incidents/${manifest.incident}`);
    assert.deepEqual(await verifyWithBoth(successor, demo.trust_file, "--allow-clicks"), both("VERIFIED"));
    const later = await demo.report(successor);
    assert.deepEqual([later.manifest.number, later.story.slice(0, -1)], [demo.past.length + 2, story]);
    assert.match(later.story.at(-1), /revoked .*It only hid the fault/);
    assert.equal(later.manifest.supersedes, demo.past[demo.certified - 1].digest);
    assert.deepEqual(await readFile(await demo.download(`receipts/${demo.certified}`)), await readFile(original));

    const { stdout } = await countersign(["verify", original, successor, "--trust", demo.trust_file, "--allow-clicks"]);
    assert.match(stdout, /VERIFIED\n\nTake note\n {2}Receipt \d+, among these files, succeeds this one.*\n {2}Memory \w+ was revoked/);
  });

  await t.test("is verified by the page, opened from disk, with no request", async (t) => {
    const page = await newDevice(await startBrowser(t), { offline: true });
    const [errors, requests] = [collectErrors(page), []];
    page.on("request", (request) => requests.push(request.url()));
    const address = pathToFileURL(join(ROOT, "verifier/verify.html")).href;
    const shows = (code) => page.getByRole("status").getByText(code, { exact: true }).waitFor();
    await page.goto(address);

    await page.getByLabel("Receipt bundle").setInputFiles(full);
    await page.getByLabel("Trust file").setInputFiles(demo.trust_file);
    await shows("E_PASSKEY_REQUIRED");
    await page.getByLabel("Allow clicks").check();
    await shows("VERIFIED");
    assert.match(await page.locator("main").innerText(), /hosted by Demo operator .*Drain the blue pool/);
    await page.getByLabel("Trust file").setInputFiles(join(ROOT, "tests/vectors/trust.json"));
    await shows("E_UNTRUSTED_KEY");
    assert.doesNotMatch(await page.locator("main").innerText(), /Demo operator/);
    assert.deepEqual([requests, errors], [[address], []]);
  });
});

test("signing keys", async (t) => {
  const folder = await scratch(t);
  const [keyFile, config] = [join(folder, "shared.key"), join(folder, "countersign.toml")];
  const first = (await countersign(["keys", "generate", keyFile])).stdout.trim();
  await writeFile(config, `[signing]\nkey_file = ${JSON.stringify(keyFile)}\n`);
  const demo = await openDemo(t, folder, { args: ["--config", config] });
  const keys = (...words) => demo.cli("keys", ...words, "--config", config);
  const standings = async () => (await keys("list")).split("\n").slice(1).map((row) => row.split(/ +/, 2));
  const [old, oldTrust] = [await demo.download("receipts/2"), await demo.save(await keys("export"))];

  await t.test("are generated for their owner alone, and never overwritten", async () => {
    const pem = await readFile(keyFile, "utf8");
    assert.equal((await stat(keyFile)).mode & 0o777, 0o600);
    assert.equal((await countersign(["keys", "generate", keyFile])).status, 1);
    assert.equal(await readFile(keyFile, "utf8"), pem);
    assert.deepEqual([(await demo.report(old)).key, await standings()], [first, [[first, "current"]]]);
  });

  await t.test("are exported without their private half", async () => {
    const [key] = JSON.parse(await keys("export")).keys;
    assert.equal(Object.keys(key).sort().join(" "), "alg crv kid kty not_after not_before revoked use x");
  });

  const second = await keys("rotate");
  const recent = await demo.another("Closed under the second key");

  await t.test("rotate with no restart, and old receipts still verify", async () => {
    assert.deepEqual(await standings(), [[first, "retired"], [second, "current"]]);
    const trust = await demo.save(await keys("export"));
    for (const path of [old, recent]) assert.deepEqual(await verifyWithBoth(path, trust, "--allow-clicks"), both("VERIFIED"));
    assert.deepEqual(await verifyWithBoth(recent, oldTrust, "--allow-clicks"), both("E_UNTRUSTED_KEY"));
  });

  await t.test("take their receipts with them when revoked, and no others", async () => {
    await demo.cli("keys", "--config", config, "revoke", first);
    assert.deepEqual(await standings(), [[first, "revoked"], [second, "current"]]);
    const trust = await demo.save(await keys("export"));
    assert.deepEqual(await verifyWithBoth(old, trust, "--allow-clicks"), both("E_KEY_NOT_VALID"));
    assert.deepEqual(await verifyWithBoth(recent, trust, "--allow-clicks"), both("VERIFIED"));
  });

  await t.test("sign nothing once revoked, and the receipt waits for a rotation", async () => {
    await demo.cli("keys", "--config", config, "revoke", second);
    const id = await demo.declare("Closed with no valid key");
    await demo.operator.command(id, "close", { reason: "A false alarm." });
    await until("the refusal", async () => (await demo.operator.get("/deliveries")).includes("retired or revoked"));
    assert.equal((await demo.agent.send(`/api/v1/incidents/${id}/receipt.zip`)).status, 202);
    const third = await keys("rotate");
    assert.equal((await demo.report(await demo.download(`incidents/${id}`))).key, third);
  });
});

test("an audit", async (t) => {
  const folder = await scratch(t);
  let demo = await openDemo(t, folder);
  const trust = await demo.save(await demo.cli("keys", "export"));
  const backup = join(await scratch(t), "data");
  await demo.server.stop();
  assert.equal((await run("cp", ["-Rp", demo.dataDir, backup])).status, 0);
  demo = await openDemo(t, folder, { dataDir: demo.dataDir, port: demo.port });
  const had = demo.past.length;
  const kept = await demo.download(`receipts/${had}`);

  /** Gives each finding as its code and message. */
  async function findings(period, ...flags) {
    const { status, stdout } = await countersign(["audit", "verify", period, "--trust", trust, "--allow-clicks", "--json", ...flags]);
    const found = JSON.parse(stdout).findings.map(({ code, message }) => `${code}: ${message}`);
    assert.equal(status, found.length === 0 ? 0 : 1);
    return found;
  }
  /** `isDropped` is given how far a receipt comes after those of the demo's history. */
  async function without(isDropped) {
    const period = await demo.exported();
    for (const name of await readdir(period)) if (isDropped(parseInt(name, 10) - had)) await rm(join(period, name));
    return period;
  }
  const third = await demo.another('=HYPERLINK("http://127.0.0.1","Größe")');
  await demo.another("@SUM(1);+1; -1", "=1+1");
  const fifth = await demo.another("An ordinary title");

  await t.test("exports bundles that both verifiers accept, and finds nothing wrong with them", async () => {
    const period = await demo.exported();
    const bundles = (await readdir(period)).filter((name) => name.endsWith(".zip"));
    assert.deepEqual(bundles.map((name) => parseInt(name, 10)), Array.from({ length: had + 3 }, (_, index) => index + 1));
    for (const name of bundles) assert.deepEqual(await verifyWithBoth(join(period, name), trust, "--allow-clicks"), both("VERIFIED"));
    assert.deepEqual([await findings(period), await findings(period, "--since", kept)], [[], []]);
  });

  await t.test("writes an index in which no title is a formula, and none at all when redacted", async () => {
    const index = async (flags) => readFile(join(await demo.exported({ flags }), "index.csv"), "utf8");
    const [heading, ...all] = (await index([])).split("\n");
    const rows = all.slice(had);
    assert.ok(heading.startsWith('\uFEFF"number","file",'));
    assert.ok(rows[0].includes(`,"checkout","'=HYPERLINK(""http://127.0.0.1"",""Größe"")",`), rows[0]);
    assert.ok(rows[1].includes(`,"'=1+1","'@SUM(1);'+1;' -1",`), rows[1]);
    assert.doesNotMatch(await index(["--redacted"]), /HYPERLINK|SUM|ordinary/);
  });

  await t.test("exports only the period that is asked for", async () => {
    const issued = async (path) => new Date((await demo.report(path)).manifest.issued_at).toISOString();
    const names = await readdir(await demo.exported({ from: await issued(third), to: await issued(fifth) }));
    assert.deepEqual(names.map((name) => parseInt(name, 10) - had || name), [1, 2, "actions.csv", "checkpoint", "index.csv", "not-covered.txt"]);
  });

  await t.test("reports a dropped receipt", async () => {
    assert.deepEqual(await findings(await without((later) => later === 1)), [`E_RECEIPT_MISSING: Receipt ${had + 1} is missing.`]);
    assert.deepEqual(await findings(await without((later) => later === 3).then(unindexed)), [
      `E_RECEIPT_MISSING: Receipt ${had + 3} is missing. The log has ${had + 3}.`,
    ]);
    assert.deepEqual(await findings(await without((later) => later === 1 - had)), ["E_RECEIPT_MISSING: Receipt 1 is in the index, but missing."]);
  });

  await t.test("reports a gap that only the kept receipt shows", async () => {
    const period = await without((later) => later < 3).then(unindexed);
    assert.deepEqual(await findings(period), []);
    assert.deepEqual(await findings(period, "--since", kept), [`E_RECEIPT_MISSING: Receipts ${had + 1} to ${had + 2} are missing.`]);
  });

  await demo.server.stop();
  demo = await openDemo(t, folder, { dataDir: backup, port: demo.port });

  await t.test("reports a kept receipt that a restored server has lost", async () => {
    assert.match((await findings(await demo.exported(), "--since", third)).join(), /E_RECEIPT_MISSING: The folder ends at receipt \d+, before receipt \d+, which you kept/);
  });

  await t.test("reports a kept receipt that a restored server has rewritten", async () => {
    await demo.another("Another third");
    await demo.another("Another fourth");
    assert.deepEqual(await findings(await demo.exported()), []);
    assert.deepEqual(await findings(await without((later) => later < 2).then(unindexed), "--since", third), [
      `E_RECEIPT_REWRITTEN: Receipt ${had + 2} follows another receipt ${had + 1} than the one here.`,
    ]);
    const [finding] = await findings(await demo.exported(), "--since", third);
    assert.equal(finding, `E_RECEIPT_REWRITTEN: There are two different receipts numbered ${had + 1}.`);
  });
});

/** The index is not signed, so whoever drops a receipt on purpose drops its row too. */
async function unindexed(period) {
  await rm(join(period, "index.csv"));
  return period;
}
