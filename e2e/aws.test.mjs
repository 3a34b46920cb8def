// Signing with KMS and archiving to S3, through the real SDKs, outages included.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { CREDENTIALS, startKms, startS3 } from "./support/aws.mjs";
import { startDemo, verifyWithBoth } from "./support/countersign.mjs";
import { numberOf, receiptsOfTheDemo } from "./support/receipts.mjs";
import { signIn } from "./support/operator.mjs";
import { scratch, until } from "./support/process.mjs";

const VERIFIED = ["VERIFIED", "VERIFIED"];
const DAY_MS = 86_400_000;

/** A demo with these settings. Its history gives it receipts 1 and 2. */
async function demoWith(t, settings, where = {}) {
  const folder = await scratch(t);
  const config = ["--config", join(folder, "countersign.toml")];
  await writeFile(config[1], settings);
  const demo = await startDemo(t, { args: config, env: CREDENTIALS, ...where });
  const operator = await signIn(demo.operator_url);

  async function closeNewIncident(title) {
    await operator.post("/incidents", { service: "checkout", title, severity: "warning" });
    const { incidents } = await demo.agent.get("/api/v1/incidents");
    const { id } = incidents.find((incident) => incident.title === title);
    assert.equal((await operator.command(id, "close", { reason: "A false alarm." })).status, 200);
    return id;
  }

  /** Waits for the receipt, and gives its name in the archive, its bytes and a path that holds them. */
  const receipt = (number, query = "") =>
    until(`receipt ${number}`, async () => {
      const response = await operator.send(`/api/v1/receipts/${number}/receipt.zip${query}`);
      if (response.status !== 200) return false;
      const name = response.headers.get("content-disposition").match(/"(.+)"/)[1];
      const [path, bytes] = [join(folder, name), Buffer.from(await response.arrayBuffer())];
      await writeFile(path, bytes);
      return { name: name.replace("-redacted", ""), path, bytes };
    });

  const failing = (pattern) => until(`${pattern}`, async () => pattern.test(await operator.get("/deliveries")));

  /** Presses each retry button, which skips the back-off, until at most this many jobs are failing. */
  const retryUntil = (left) =>
    until("the outbox", async () => {
      const buttons = (await operator.get("/deliveries")).match(/\/deliveries\/\d+\/retry/g) ?? [];
      if (buttons.length <= left) return true;
      for (const path of buttons) await operator.post(path);
    });

  const cli = (...words) => demo.cli(...words, ...config);
  return { ...demo, cli, operator, closeNewIncident, receipt, failing, retryUntil };
}

test("signing with KMS", async (t) => {
  const kms = await startKms(t);
  const [first, second] = [await kms.createKey(), await kms.createKey()];
  let demo = await demoWith(t, kms.settings("signing.kms", first.id));
  const trusted = async () => JSON.parse(await readFile(demo.trust_file, "utf8")).keys.map(({ x }) => x);

  await t.test("gives receipts that verify against the key service's public key", async () => {
    const { path } = await demo.receipt((await receiptsOfTheDemo(demo.operator)).length);
    assert.deepEqual(await trusted(), [first.x]);
    assert.deepEqual(await verifyWithBoth(path, demo.trust_file, "--allow-clicks"), VERIFIED);
  });

  await t.test("lets incidents go on in an outage, and signs their receipts after it", async () => {
    kms.switchOff();
    const id = await demo.closeNewIncident("Closed while KMS is down");
    await demo.failing(/KMS did not/);
    assert.equal((await demo.agent.send(`/api/v1/incidents/${id}/receipt.zip`)).status, 202);
    const next = await demo.closeNewIncident("Closed while a receipt is owed");

    kms.switchOn();
    await demo.retryUntil(0);
    assert.equal((await demo.agent.send(`/api/v1/incidents/${id}/receipt.zip`)).status, 200);
    for (const number of [await numberOf(demo.operator, id), await numberOf(demo.operator, next)]) {
      assert.deepEqual(await verifyWithBoth((await demo.receipt(number)).path, demo.trust_file, "--allow-clicks"), VERIFIED);
    }
  });

  await t.test("does not need KMS to start, and rotates to the key that is then configured", async () => {
    await demo.server.stop();
    kms.switchOff();
    demo = await demoWith(t, kms.settings("signing.kms", second.id), { dataDir: demo.dataDir, port: demo.port });
    kms.switchOn();
    const id = await demo.cli("keys", "rotate");
    const number = await numberOf(demo.operator, await demo.closeNewIncident("Closed under the second key"));

    const [before, after] = [await demo.receipt(number - 1), await demo.receipt(number)];
    assert.deepEqual(await trusted(), [first.x, second.x]);
    assert.ok((await demo.cli("keys", "list")).includes(`${id}  current`));
    assert.deepEqual(await verifyWithBoth(before.path, demo.trust_file, "--allow-clicks"), VERIFIED);
    const onlySecond = join(await scratch(t), "trust.json");
    await writeFile(onlySecond, JSON.stringify({ keys: [{ kty: "OKP", crv: "Ed25519", x: second.x }] }));
    assert.deepEqual(await verifyWithBoth(after.path, onlySecond, "--allow-clicks"), VERIFIED);
  });

  await t.test("never falls back to a key file", () => {
    assert.equal(existsSync(join(demo.dataDir, "signing.key")), false);
  });
});

test("archiving to S3", async (t) => {
  const s3 = await startS3(t);
  const holding = (bucket, count) =>
    until(`${count} objects in ${bucket}`, async () => {
      const versions = await s3.versions(bucket);
      return versions.length >= count && versions;
    });

  await t.test("in a bucket with Object Lock", async (t) => {
    await s3.put("locked", { headers: { "x-amz-bucket-object-lock-enabled": "true" } });
    const demo = await demoWith(t, `[archive]\nlock_for = "90d"\n${s3.settings("archive.s3", "locked")}`);
    const { length: had } = await receiptsOfTheDemo(demo.operator);
    const archived = await holding("locked", had);
    const [tenant] = archived[0].key.split("/");
    const redacted = (number) => demo.receipt(number, "?redacted=true");

    await t.test("keeps the redacted bundle and nothing else", async () => {
      const expected = (await Promise.all(archived.map((_, index) => redacted(index + 1)))).map(({ name, bytes }) => [`${tenant}/${name}`, bytes]);
      assert.deepEqual(archived.map(({ key, bytes }) => [key, bytes]), expected);
      assert.equal(archived.some(({ bytes }) => bytes.includes("disclosures/")), false);
      assert.equal(existsSync(join(demo.dataDir, "archive")), false);
    });

    await t.test("reads each bundle back by its version id", async () => {
      const reads = archived.map(({ key, id }) => new RegExp(`GET /locked/${key}\\?\\S*versionId=${id}`));
      await until("every read", () => reads.every((read) => read.test(s3.sent())));
    });

    await t.test("locks each bundle for the configured time from its issue", async () => {
      const [{ key, id, headers }, { path }] = [archived[1], await redacted(2)];
      const { manifest } = JSON.parse(await demo.cli("verify", path, "--trust", demo.trust_file, "--allow-clicks", "--json"));
      assert.equal(headers.get("x-amz-object-lock-mode"), "GOVERNANCE");
      const lockedUntil = Date.parse(headers.get("x-amz-object-lock-retain-until-date"));
      assert.equal(lockedUntil, manifest.issued_at - (manifest.issued_at % 1000) + 90 * DAY_MS);
      assert.equal((await s3.send("DELETE", `locked/${key}?versionId=${id}`)).status, 403);
    });

    await t.test("lets incidents and receipts go on in an outage, and catches up after it", async () => {
      s3.switchOff();
      await demo.closeNewIncident("Closed while S3 is down");
      const { path, bytes } = await redacted(had + 1);
      assert.deepEqual(await verifyWithBoth(path, demo.trust_file, "--allow-clicks"), VERIFIED);
      await demo.failing(new RegExp(`Archiving receipt ${had + 1}`));
      assert.equal((await s3.versions("locked")).length, had);

      s3.switchOn();
      await demo.retryUntil(0);
      assert.deepEqual((await s3.versions("locked")).slice(had).map((version) => version.bytes), [bytes]);
    });

    await t.test("accepts its own bundle if that is there already, and never overwrites another object", async () => {
      s3.switchOff();
      await demo.closeNewIncident("Its upload got through");
      await demo.closeNewIncident("Its name is taken");
      const [same, other] = [await redacted(had + 2), { ...(await redacted(had + 3)), bytes: Buffer.from("Something else") }];
      for (const { name, bytes } of [same, other]) await s3.put(`locked/${tenant}/${name}`, { body: bytes });
      await demo.failing(new RegExp(`Archiving receipt ${had + 2}`));
      await demo.failing(new RegExp(`Archiving receipt ${had + 3}`));

      s3.switchOn();
      await demo.retryUntil(1);
      await demo.failing(new RegExp(`${other.name} exists and holds something else`));
      assert.deepEqual((await s3.versions("locked")).slice(had + 1).map(({ bytes }) => bytes), [same.bytes, other.bytes]);
    });
  });

  await t.test("waits for a bucket to be versioned, and asks for no lock where there is none", async (t) => {
    await s3.put("plain");
    const demo = await demoWith(t, s3.settings("archive.s3", "plain"));
    await demo.failing(/The bucket plain is not versioned/);
    assert.deepEqual(await s3.versions("plain"), []);

    const body = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
    await s3.put("plain?versioning", { body });
    await demo.retryUntil(0);
    const locks = (await holding("plain", 2)).map(({ headers }) => headers.get("x-amz-object-lock-mode"));
    assert.deepEqual([...new Set(locks)], [null]);
  });
});
