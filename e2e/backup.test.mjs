// Backing the private Postgres up with its keys and archive, restoring it, and rechecking what is stored.

import assert from "node:assert/strict";
import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { api, countersign, startDemo, verifyWithBoth } from "./support/countersign.mjs";
import { signIn } from "./support/operator.mjs";
import { scratch, until } from "./support/process.mjs";
import { receiptsOfTheDemo } from "./support/receipts.mjs";

const archived = async (dataDir) => (await readdir(join(dataDir, "archive"), { recursive: true })).sort();

async function receipt(url, token, incident) {
  const response = await until("the receipt", async () => {
    const answer = await api(url, token).send(`/api/v1/incidents/${incident}/receipt.zip`);
    return answer.status === 200 && answer;
  });
  return Buffer.from(await response.arrayBuffer());
}

test("a backup of a running server", async (t) => {
  const [demo, folder] = [await startDemo(t), await scratch(t)];
  const [file, restored] = [join(folder, "backup.tar.gz"), join(folder, "restored")];
  const past = (await demo.agent.get("/api/v1/incidents")).incidents.find(({ state }) => state === "REVIEWED").id;
  const before = await receipt(demo.url, demo.agent_token, past);
  // A copy that is still being written is a draft, whose name does not last.
  const { length: issued } = await receiptsOfTheDemo(await signIn(demo.operator_url));
  const bundles = async () => (await archived(demo.dataDir)).filter((name) => name.endsWith(".zip"));
  await until("the archive", async () => (await bundles()).length >= issued);
  const kept = await archived(demo.dataDir);
  await writeFile(join(demo.dataDir, "archive", ".draft-unfinished"), "");
  await demo.cli("backup", file);

  await t.test("is private, and is never overwritten", async () => {
    assert.equal((await stat(file)).mode & 0o777, 0o600);
    assert.match((await countersign(["backup", file, "--data-dir", demo.dataDir])).stderr, /never overwritten/);
  });

  await t.test("is not restored over other data, or in part", async () => {
    assert.match((await countersign(["restore", file, "--data-dir", demo.dataDir])).stderr, /is not empty/);
    const [whole, damaged] = [await readFile(file), join(folder, "damaged.tar.gz")];
    for (const bytes of [whole.subarray(0, whole.length >> 1), whole.subarray(0, -4), Buffer.from("text")]) {
      await writeFile(damaged, bytes);
      const { status, stderr } = await countersign(["restore", damaged, "--data-dir", restored]);
      assert.deepEqual([status, await readdir(restored)], [1, []]);
      assert.match(stderr, /not a whole Countersign backup/);
    }
  });

  await t.test("restores the same receipts, archive and key, and the server goes on from there", async (t) => {
    await demo.server.stop();
    assert.match((await countersign(["restore", file, "--data-dir", restored])).stdout, /^VERIFIED\nRechecked \d+ chains/m);
    const found = await archived(restored);
    assert.deepEqual(kept.filter((name) => !found.includes(name)), []);
    assert.ok(!found.includes(".draft-unfinished"), "a file that was still being written is left out");

    const again = await startDemo(t, { dataDir: restored });
    assert.deepEqual(await receipt(again.url, demo.agent_token, past), before);
    await (await signIn(again.operator_url)).command(demo.incident_id, "close", { reason: "Restored." });
    await writeFile(join(folder, "new.zip"), await receipt(again.url, demo.agent_token, demo.incident_id));
    assert.deepEqual(await verifyWithBoth(join(folder, "new.zip"), demo.trust_file, "--allow-clicks"), ["VERIFIED", "VERIFIED"]);
  });
});
