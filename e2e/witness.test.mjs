// The witness by itself, and a server's log under its eye: through an outage, a leaked key and a restore.

import assert from "node:assert/strict";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { newDevice, startBrowser } from "./support/browser.mjs";
import { countersign, startDemo, verifyWithBoth } from "./support/countersign.mjs";
import { examine } from "./support/examine.mjs";
import { otherLog, witnessCases } from "./support/other-log.mjs";
import { ROOT, run, scratch, until } from "./support/process.mjs";
import { receiptsOfTheDemo } from "./support/receipts.mjs";
import { startWitness, startWitnessedDemo } from "./support/witness.mjs";

const both = (code) => [code, code];
const STRICT = ["--allow-clicks", "--require", "witnessed"];

test("the witness, against a log of another make,", async (t) => {
  const log = otherLog();
  const witness = await startWitness(t, "--log", log.key);
  await witnessCases(t, log, witness);

  await t.test("shares its folder with no second witness", async () => {
    const second = await countersign(["witness", "--log", log.key, "--folder", witness.folder, "--port", "0"]);
    assert.match(second.stderr, /Another witness is running/);
  });

  await t.test("takes a damaged record for an error, and never for a new log", async () => {
    const [record] = (await readdir(witness.folder)).filter((name) => name.endsWith(".checkpoint"));
    await writeFile(join(witness.folder, record), "");
    assert.equal((await fetch(`${witness.url}/add-checkpoint`, { method: "POST", body: log.request(0, ["anew"]) })).status, 500);
  });
});

test("a witnessed log", async (t) => {
  const folder = await scratch(t);
  const save = (content, path = join(folder, crypto.randomUUID())) => writeFile(path, content).then(() => path);
  const first = await startDemo(t);
  const trust = await save(await first.cli("keys", "export"));
  await first.server.stop();
  const witness = await startWitness(t, "--trust", trust);
  let demo = await startWitnessedDemo(t, first, witness);
  const renewTrust = async (path = trust) => save(await demo.cli("keys", "export"), path);
  await renewTrust();

  const bytes = async (path) => Buffer.from(await (await demo.operator.send(path)).arrayBuffer());
  const download = async (number, query = "?proofs=true") => save(await bytes(`/api/v1/receipts/${number}/receipt.zip${query}`));
  async function exported() {
    const out = join(folder, crypto.randomUUID());
    await demo.cli("audit", "export", "--from", "2000-01-01", "--to", "2999-12-31", "--out", out);
    return out;
  }
  async function audit(period, ...flags) {
    const args = [period, "--trust", trust, "--json", ...STRICT, ...flags];
    const results = [await countersign(["audit", "verify", ...args]), await run(process.execPath, [join(ROOT, "verifier/verify.mjs"), ...args])];
    return results.map(({ stdout }) => JSON.parse(stdout).code);
  }
  const witnessesOwn = async () => save(await (await fetch(witness.output.match(/ at (http\S+)/)[1])).text());
  const metrics = async () => (await fetch(`${demo.url}/metrics`)).text();

  await receiptsOfTheDemo(demo.operator);
  const early = await demo.another("Before the outage");
  await demo.witnessed();

  await t.test("gives each receipt a time that both verifiers check", async () => {
    assert.deepEqual(await verifyWithBoth(await download(early), trust, ...STRICT), both("VERIFIED"));
    assert.deepEqual(await verifyWithBoth(await download(early, ""), trust, ...STRICT), both("E_NOT_WITNESSED"));
    const report = await countersign(["verify", await download(early), "--trust", trust, ...STRICT]);
    assert.match(report.stdout, /^VERIFIED\n\nWhat was proved\n[^]*It existed no later than 20.*witness\.example\.com/);
    assert.match(String(await bytes(`/api/v1/receipts/${early}/receipt.tlog-proof`)), /^c2sp\.org\/tlog-proof@v1\nindex \d+\n[^]*— witness\.example\.com /);
  });

  await t.test("proves that an export is whole, so one dropped from the end shows", async () => {
    const period = await exported();
    assert.deepEqual(await audit(period, "--checkpoint", await witnessesOwn()), both("VERIFIED"));
    await rm(join(period, (await readdir(period)).findLast((name) => name.endsWith(".zip"))));
    await rm(join(period, "index.csv"));
    assert.deepEqual(await audit(period), both("E_RECEIPT_MISSING"));
  });

  await t.test("goes on while its witness is down, says so, and catches up", async (t) => {
    await witness.kill();
    const number = await demo.another("During the outage");
    await until("the metric", async () => (await metrics()).includes('countersign_witness_up{witness="audit"} 0'));
    assert.match(await metrics(), /countersign_witness_receipts_behind\{witness="audit"\} [1-9]/);
    assert.match((await countersign(["doctor", "--config", demo.config, "--data-dir", demo.dataDir])).stdout, /FAILED {2}witness audit/);
    assert.deepEqual(await verifyWithBoth(await download(number), trust, ...STRICT), both("E_NOT_WITNESSED"));

    const page = await newDevice(await startBrowser(t));
    await page.goto(demo.operator_url);
    await page.goto(`${demo.url}/receipts`);
    await page.getByText("Down", { exact: true }).waitFor();
    await examine(t, page, "receipts-witness-down");
    await page.getByRole("link", { name: "Actions" }).click();
    await page.getByText("Not covered").waitFor();
    await examine(t, page, "actions");

    await witness.begin();
    await demo.witnessed();
    assert.deepEqual(await verifyWithBoth(await download(number), trust, ...STRICT), both("VERIFIED"));
  });

  await t.test("holds up no other log at its witness when its trust file is damaged", async (t) => {
    const [other, copy] = [otherLog(), await save(await readFile(trust))];
    const shared = await startWitness(t, "--trust", copy, "--log", other.key);
    await save("", copy);
    assert.equal((await fetch(`${shared.url}/add-checkpoint`, { method: "POST", body: other.request(0, ["first"]) })).status, 200);
  });

  await t.test("keeps what was witnessed before its key leaked", async () => {
    // A cosignature's time is in whole seconds.
    await sleep(1000);
    const leakedAt = new Date().toISOString();
    await sleep(1000);
    const late = await demo.another("After the leak");
    await demo.witnessed();
    const [leaked] = (await demo.cli("keys", "list")).split("\n")[1].split(" ");
    await demo.cli("keys", "rotate");
    await countersign(["keys", "--config", demo.config, "--data-dir", demo.dataDir, "revoke", "--leaked-at", leakedAt, leaked]);
    await renewTrust();
    assert.deepEqual(await verifyWithBoth(await download(early), trust, "--allow-clicks"), both("VERIFIED"));
    assert.deepEqual(await verifyWithBoth(await download(late), trust, "--allow-clicks"), both("E_KEY_NOT_VALID"));
    const next = await demo.another("Under the new key");
    await demo.witnessed();
    assert.deepEqual(await verifyWithBoth(await download(next), trust, ...STRICT), both("VERIFIED"));
  });

  await t.test("is forked by a restore, says so, and goes on under a name that shows the break", async () => {
    const [backup, dataDir] = [join(folder, "backup.tar.gz"), await scratch(t)];
    await demo.cli("backup", backup);
    await assert.rejects(demo.cli("log", "restart", "--reason", "No need"), /needs no restart/);
    for (const title of ["Lost", "Lost too"]) await demo.another(title);
    await demo.witnessed();
    await demo.server.stop();
    assert.equal((await countersign(["restore", backup, "--data-dir", dataDir])).status, 0);
    demo = await startWitnessedDemo(t, { dataDir, port: demo.port }, witness);
    await until("the fork", async () => (await demo.operator.get("/receipts")).includes("The log has forked."));
    assert.match(await metrics(), /countersign_witness_sees_fork\{witness="audit"\} 1/);

    const olderTrust = await renewTrust(join(folder, "older.json"));
    await demo.cli("log", "restart", "--reason", "Restored the backup");
    await renewTrust();
    const number = await demo.another("After the break");
    await demo.witnessed();
    assert.deepEqual(await verifyWithBoth(await download(number), trust, ...STRICT), both("VERIFIED"));
    assert.deepEqual(await verifyWithBoth(await download(number), olderTrust, ...STRICT), both("E_UNKNOWN_LOG"));
    assert.match(await demo.operator.get("/receipts"), /The log was restarted after a fork/);
    await until("the receipt of the restart", async () => {
      const newest = (await demo.read("/api/v1/receipts")).receipts.find(({ incident }) => !incident);
      const { stdout } = await countersign(["verify", await download(newest.number), "--trust", trust, "--allow-clicks"]);
      return /Take note\n[^]*gave up its log[^]*Restored the backup/.test(stdout);
    });
  });
});
