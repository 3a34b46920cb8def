// litewitness, a witness of another make. Run by scripts/test-litewitness.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { startDemo, verifyWithBoth } from "../support/countersign.mjs";
import { otherLog, witnessCases } from "../support/other-log.mjs";
import { freePort, run, scratch, start } from "../support/process.mjs";
import { startWitnessedDemo } from "../support/witness.mjs";

const NAME = "litewitness.example.com";

/** Starts one that follows the log with this verifier key. */
async function startLitewitness(t, logKey) {
  const [folder, port] = [await scratch(t), await freePort()];
  const [socket, keyFile, db] = ["agent.sock", "key", "witness.db"].map((name) => join(folder, name));
  async function succeed(program, ...args) {
    const { status, stdout, stderr } = await run(program, args, { env: { ...process.env, SSH_AUTH_SOCK: socket } });
    assert.equal(status, 0, stderr);
    return stdout;
  }
  await start(t, "ssh-agent", ["-D", "-a", socket]).waitFor("the agent", () => existsSync(socket));
  await succeed("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keyFile);
  await succeed("ssh-add", keyFile);
  const fingerprint = (await succeed("ssh-keygen", "-l", "-f", keyFile)).split(" ")[1];
  const origin = ["-db", db, "-origin", logKey.split("+")[0]];
  await succeed("witnessctl", "add-log", ...origin);
  await succeed("witnessctl", "add-key", ...origin, "-key", logKey);

  const url = `http://127.0.0.1:${port}`;
  let witness;
  async function begin() {
    witness = start(t, "litewitness", ["-name", NAME, "-db", db, "-ssh-agent", socket, "-key", fingerprint, "-listen", `127.0.0.1:${port}`]);
    await witness.waitFor("litewitness", () => fetch(url));
  }
  await begin();
  const blob = Buffer.from((await readFile(`${keyFile}.pub`, "utf8")).split(" ")[1], "base64");
  const material = Buffer.concat([Buffer.of(4), blob.subarray(-32)]);
  const id = createHash("sha256").update(`${NAME}\n`).update(material).digest("hex").slice(0, 8);
  return { url, key: `${NAME}+${id}+${material.toString("base64")}`, crash: () => witness.stop("SIGKILL").then(begin) };
}

test("litewitness, against the log that our own witness is tested with,", async (t) => {
  const log = otherLog();
  await witnessCases(t, log, await startLitewitness(t, log.key));
});

test("litewitness cosigns a server's log as it grows", async (t) => {
  const first = await startDemo(t);
  const [, logKey] = (await first.cli("log", "status")).match(/verifier key is (\S+)/);
  await first.server.stop();
  const demo = await startWitnessedDemo(t, first, await startLitewitness(t, logKey));
  const [trust, bundle] = ["trust.json", "receipt.zip"].map((name) => join(demo.dataDir, `auditors-${name}`));
  await writeFile(trust, await demo.cli("keys", "export"));
  for (const title of ["One", "Two", "Three"]) {
    const number = await demo.another(title);
    await demo.witnessed();
    const response = await demo.operator.send(`/api/v1/receipts/${number}/receipt.zip?proofs=true`);
    await writeFile(bundle, Buffer.from(await response.arrayBuffer()));
    assert.deepEqual(await verifyWithBoth(bundle, trust, "--allow-clicks", "--require", "witnessed"), ["VERIFIED", "VERIFIED"]);
  }
});
