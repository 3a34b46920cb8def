// What users stored with any release opens, whole, in this one.

import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { readZip } from "../verifier/lib/zip.mjs";
import { enrol } from "./support/browser-passkeys.mjs";
import { newDevice, press, startBrowser, unfold } from "./support/browser.mjs";
import { api, countersign, startServer, verifyWithBoth } from "./support/countersign.mjs";
import { ROOT, scratch, until } from "./support/process.mjs";

const RELEASES = join(ROOT, "tests/releases");
const versions = (await readdir(RELEASES)).filter((name) => /^\d/.test(name));

test("the first release has its fixture", () => assert.ok(versions.includes("0.1.0")));

for (const version of versions) {
  const stored = (...path) => join(RELEASES, version, ...path);
  const bundles = (await readdir(stored("receipts"))).filter((name) => name.endsWith(".zip"));

  test(`the bundles of ${version} verify, alone and as a chain`, async () => {
    assert.ok(bundles.length > 0);
    for (const name of bundles) {
      assert.deepEqual(await verifyWithBoth(stored("receipts", name), stored("trust.json"), "--allow-clicks"), ["VERIFIED", "VERIFIED"], name);
    }
    assert.equal((await countersign(["audit", "verify", stored("receipts"), "--trust", stored("trust.json"), "--allow-clicks"])).status, 0);
  });

  test(`the database, keys and settings of ${version}`, async (t) => {
    const dataDir = await scratch(t);
    const restored = await countersign(["restore", stored("backup.tar.gz"), "--data-dir", dataDir]);
    assert.ok(restored.stdout.endsWith(await readFile(stored("recheck.txt"), "utf8")), restored.stdout + restored.stderr);
    const settings = await countersign(["tenant", "list", "--config", stored("countersign.toml"), "--data-dir", dataDir]);
    assert.match(settings.stdout, /default/, settings.stderr);

    // The stored tokens and links expire, so this comes in as someone new.
    const site = await startServer(t, { dataDir, settings: "require_passkey = false\nmemory.embeddings = false" });
    const auditor = api(site.url, await site.cli("token", "create", "later", "--scope", "auditor", "--owner", "Demo operator"));
    const page = await newDevice(await startBrowser(t));
    await enrol(page, await site.cli("user", "invite", "Later", "--role", "operator,administrator"));
    async function read(path) {
      const response = await page.request.get(site.url + path);
      assert.equal(response.status(), 200, path);
      return response.text();
    }

    await t.test("give each receipt again, byte for byte", async () => {
      for (const name of bundles) {
        const response = await auditor.send(`/api/v1/receipts/${parseInt(name, 10)}/receipt.zip`);
        const [given, exported] = [Buffer.from(await response.arrayBuffer()), await readFile(stored("receipts", name))];
        // An export that has proofs is the same bundle with those added.
        const signed = [...readZip(exported)].filter(([path]) => !path.endsWith(".tlog-proof"));
        if (signed.length === readZip(exported).size) assert.deepEqual(given, exported, name);
        else assert.deepEqual([...readZip(given)], signed, name);
      }
    });

    await t.test("have those receipts in the log, in their order", async () => {
      for (const [index, name] of bundles.entries()) {
        const proof = () => auditor.send(`/api/v1/receipts/${parseInt(name, 10)}/receipt.tlog-proof`);
        await until("the proof", async () => (await proof()).status === 200);
        assert.match(await (await proof()).text(), new RegExp(`^c2sp.org/tlog-proof@v1\\nindex ${index}\\n`));
      }
    });

    await t.test("show every incident and page", async () => {
      for (const { id } of (await auditor.get("/api/v1/incidents")).incidents) {
        for (const path of ["", "/timeline", "/postmortem.md"]) await read(`/incidents/${id}${path}`);
      }
      for (const path of ["memory", "receipts", "agents", "people", "tokens", "mutes"]) await read(`/${path}`);
      assert.match(await read("/grants"), /1 of 3 used/);
    });

    await t.test("go on: a new receipt follows the old ones, under the old key", async () => {
      await page.goto(`${site.url}/incidents`);
      const form = await unfold(page, "declare");
      await form.getByLabel("What is wrong").fill("Later");
      await form.getByLabel("Service").fill("search");
      await press(form, "Declare");
      await (await unfold(page, "close")).getByLabel("Why it can be closed").fill("Done.");
      await press(page, "Close the incident");
      const id = page.url().split("/").at(-1);
      await until("the receipt", async () => (await auditor.send(`/api/v1/incidents/${id}/receipt.zip`)).status === 200);
      const out = join(await scratch(t), "audit");
      await site.cli("audit", "export", "--from", "2000-01-01", "--to", "9000-01-01", "--out", out);
      const since = ["--since", stored("receipts", bundles.at(-1))];
      assert.match((await countersign(["audit", "verify", out, "--trust", stored("trust.json"), "--allow-clicks", ...since])).stdout, /^VERIFIED/);
    });
  });
}
