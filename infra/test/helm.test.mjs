// The chart on a real API server, and its two replicas as processes on this machine.

import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { PROGRAM } from "../../e2e/support/countersign.mjs";
import { scratch } from "../../e2e/support/process.mjs";
import { CHART, clusterEnvironment, launch, startPostgres, succeed } from "./support.mjs";

/** @param {string[]} values */
const set = (...values) => ["--set", ["image.repository=countersign", "host=countersign.example.com", ...values].join()];
const CLAIM = "archiveClaim=receipts";
const BUCKET = "settings.archive.s3.name=receipts,settings.archive.s3.region=us-east-1";
const KMS = "settings.signing.kms.name=alias/countersign,settings.signing.kms.region=us-east-1";
const INGRESS = "ingress.enabled=true,ingress.className=traefik,ingress.tlsSecretName=certificate";

test("the chart lints, and is of the program's version", async () => {
  for (const values of [set(CLAIM), set(BUCKET, KMS, INGRESS)]) await succeed(["helm", "lint", "--strict", CHART, ...values]);
  const [, version] = (await succeed([PROGRAM, "--version"])).split(" ");
  assert.ok((await succeed(["helm", "show", "chart", CHART])).includes(`appVersion: ${version}`));
});

test("the chart refuses values that would lose receipts, expose a secret or do nothing", async () => {
  for (const [values, complaint] of [
    [set(), /shared and lasting/],
    [set(CLAIM, BUCKET), /shared and lasting/],
    [set(CLAIM, "settings.archive.folder=/tmp"), /archive\/folder/],
    [set(CLAIM, "settings.database_url=postgres://"), /database_url/],
    [set(CLAIM, "host=https://example.com"), /host/],
    [set(CLAIM, "replicaCount=3"), /replicaCount/],
  ]) {
    await assert.rejects(succeed(["helm", "template", CHART, ...values]), complaint);
  }
});

test("in a namespace that enforces the restricted level", async (t) => {
  const [env, postgres, cwd] = [await clusterEnvironment(t), await startPostgres(t), await scratch(t)];
  /** @param {string[]} args */
  const kubectl = (...args) => succeed(["kubectl", ...args], { env, cwd });
  /** @param {string} kind */
  const get = async (kind) => JSON.parse(await kubectl("get", kind, "countersign", "--output=json"));
  /** @param {string[]} values */
  const install = (...values) =>
    succeed(["helm", "upgrade", "--install", "countersign", CHART, ...set("settings.memory.embeddings=false", ...values)], { env });

  await kubectl("create", "namespace", "countersign");
  await kubectl("label", "namespace", "countersign", "pod-security.kubernetes.io/enforce=restricted");
  await postgres.sql("create role countersign login password 'server'");
  await succeed([PROGRAM, "keys", "generate", "signing.key"], { cwd });
  const secret = {
    "database-url": `postgres://countersign:server@127.0.0.1:${postgres.port}/countersign`,
    "migration-database-url": `postgres://countersign_owner:owner@127.0.0.1:${postgres.port}/countersign`,
    "action-secret": "whsec_dGVzdA==",
    "metrics-token": "scraper",
  };
  const literals = Object.entries(secret).map(([key, value]) => `--from-literal=${key}=${value}`);
  await kubectl("create", "secret", "generic", "countersign", "--from-file=signing.key", ...literals);

  /** Does a kubelet's part: lays out the pod's volumes under a new folder, and gives its container's environment. */
  async function startPod() {
    const [root, pod] = [await scratch(t), (await get("deployment")).spec.template.spec];
    const [container] = pod.containers;
    const mounts = new RegExp(`(?<=^|")(${container.volumeMounts.map(({ mountPath }) => mountPath).join("|")})`, "g");
    const rooted = (/** @type {string} */ text) => text.replace(mounts, `${root}$1`);
    const secrets = Object.entries((await get("secret")).data).map(([key, value]) => [key, globalThis.atob(value)]);
    const settings = Object.entries((await get("configmap")).data).map(([key, text]) => [key, rooted(text)]);
    assert.ok(settings[0][1].match(/(?<=")\/[^"]*/g).every((path) => path.startsWith(root)), "A path is on no volume.");

    for (const { name, mountPath } of container.volumeMounts) {
      const volume = pod.volumes.find((volume) => volume.name === name);
      await mkdir(rooted(mountPath), { recursive: true });
      for (const [file, text] of volume.secret ? secrets : volume.configMap ? settings : []) {
        await writeFile(join(rooted(mountPath), file), text);
      }
    }
    const variables = container.env.map(({ name, value, valueFrom }) => [name, value ? rooted(value) : secret[valueFrom.secretKeyRef.key]]);
    const options = { cwd: root, env: Object.fromEntries(variables) };
    return { ...(await launch(t, container.args, options)), container, cli: (...args) => succeed([PROGRAM, ...args], options) };
  }

  await t.test("the chart installs, and its pod is admitted, but not with a capability", async () => {
    await install(CLAIM, INGRESS);
    await Promise.all(["ingress", "poddisruptionbudget", "service"].map(get));
    const { replicas, template } = (await get("deployment")).spec;
    assert.equal(replicas, 2);
    assert.ok(template.spec.terminationGracePeriodSeconds > 25 + template.spec.containers[0].lifecycle.preStop.sleep.seconds);

    // Only pods are refused, and no controller runs here to make them.
    async function admit() {
      await writeFile(join(cwd, "pod.json"), JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "pod" }, spec: template.spec }));
      await kubectl("create", "--dry-run=server", "--filename=pod.json");
    }
    await admit();
    template.spec.containers[0].securityContext.capabilities.add = ["NET_ADMIN"];
    await assert.rejects(admit(), /violates PodSecurity "restricted/);
  });

  await t.test("two replicas start together, pass their probes, share one key and guard their metrics", async () => {
    const pods = await Promise.all([startPod(), startPod()]);
    for (const { container, status } of pods) {
      for (const probe of [container.startupProbe, container.livenessProbe, container.readinessProbe]) {
        assert.equal(await status(probe.httpGet.path), 200);
      }
      assert.deepEqual([await status("/metrics"), await status("/metrics", "scraper")], [401, 200]);
    }
    const { cli } = pods[0];
    assert.equal((await cli("keys", "list")).match(/current/g).length, 1);
    assert.match(await cli("user", "invite", "First", "--role=administrator"), /https:\/\/countersign\.example\.com\//);
    await cli("token", "create", "alerts", "--scope=intake", "--owner=First", "--expires=1y");
    await cli("doctor");
    for (const pod of pods) assert.deepEqual(await pod.stop(), [0, null]);
  });

  await t.test("a replica starts with KMS and a bucket", async () => {
    await install(BUCKET, KMS);
    await startPod();
  });

  await t.test("a misspelt setting stops a replica", async () => {
    await install(CLAIM, "settings.retension=90d");
    await assert.rejects(startPod(), /unknown field `retension`/);
  });
});
