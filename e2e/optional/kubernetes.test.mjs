// The Kubernetes examples against a real kube-apiserver and etcd on loopback. scripts/test-kubernetes runs it.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import test from "node:test";
import { exampleCatalog, startRoom } from "../support/monitoring.mjs";
import { freePort, ROOT, run, scratch, start, which } from "../support/process.mjs";

/** A certificate authority, and a server certificate for 127.0.0.1 that it signed. */
async function makeCertificates(cwd) {
  const common = "req -x509 -newkey rsa:2048 -nodes -days 1";
  for (const args of [
    `${common} -subj /CN=authority -keyout ca.key -out ca.crt`,
    `${common} -subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key ` +
      "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
  ]) {
    const { status, stderr } = await run("openssl", args.split(" "), { cwd });
    assert.equal(status, 0, stderr);
  }
}

/** Gives the cluster's address, a folder that holds its `ca.crt`, and `call`, which acts as its administrator. */
async function startCluster(t) {
  assert.ok(which("etcd") && which("kube-apiserver"), "Run scripts/test-kubernetes, which finds the servers.");
  const [cwd, token] = [await scratch(t), randomBytes(16).toString("hex")];
  await makeCertificates(cwd);
  await writeFile(join(cwd, "tokens.csv"), `${token},administrator,1,system:masters\n`);

  const [clients, peers] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const launch = (program, flags) =>
    start(t, program, Object.entries(flags).map(([name, value]) => `--${name}=${value}`), { cwd });
  const etcd = launch("etcd", {
    "listen-client-urls": clients,
    "advertise-client-urls": clients,
    "listen-peer-urls": peers,
    "initial-advertise-peer-urls": peers,
    "initial-cluster": `default=${peers}`,
  });
  await etcd.waitFor("etcd", async () => (await fetch(`${clients}/health`)).ok);

  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;
  const server = launch("kube-apiserver", {
    "etcd-servers": clients,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "endpoint-reconciler-type": "none",
    "secure-port": port,
    "tls-cert-file": "server.crt",
    "tls-private-key-file": "server.key",
    "token-auth-file": "tokens.csv",
    "authorization-mode": "RBAC",
    "service-account-issuer": url,
    "service-account-key-file": "server.key",
    "service-account-signing-key-file": "server.key",
    "service-cluster-ip-range": "10.0.0.0/24",
  });

  const ca = await readFile(join(cwd, "ca.crt"));
  async function call(path, body) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/yaml" };
    const sent = request(url + path, { method: body ? "POST" : "GET", headers, ca });
    const [response] = await once(sent.end(typeof body === "object" ? JSON.stringify(body) : body), "response");
    const answer = await text(response);
    assert.ok(response.statusCode < 300, `${path}: ${answer}`);
    return answer.startsWith("{") ? JSON.parse(answer) : answer;
  }
  await server.waitFor("kube-apiserver", () => call("/readyz"));
  return { url, folder: cwd, call };
}

const deployments = (namespace) => `/apis/apps/v1/namespaces/${namespace}/deployments`;
const CHECKOUT = {
  metadata: { name: "checkout" },
  spec: {
    replicas: 2,
    selector: { matchLabels: { app: "checkout" } },
    template: { metadata: { labels: { app: "checkout" } }, spec: { containers: [{ name: "app", image: "checkout" }] } },
  },
};

test("on a real API server, under the example's role", async (t) => {
  const { url, folder, call } = await startCluster(t);
  for (const name of ["countersign", "shop", "other"]) await call("/api/v1/namespaces", { metadata: { name } });
  for (const namespace of ["shop", "other"]) await call(deployments(namespace), CHECKOUT);

  const [account, role, binding] = (await readFile(join(ROOT, "examples/kubernetes/rbac.yaml"), "utf8")).split("---\n");
  await call("/api/v1/namespaces/countersign/serviceaccounts", account);
  await call("/apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles", role);
  await call("/apis/rbac.authorization.k8s.io/v1/namespaces/shop/rolebindings", binding);
  const { status } = await call("/api/v1/namespaces/countersign/serviceaccounts/countersign/token", { spec: {} });
  await writeFile(join(folder, "token"), status.token);

  const room = await startRoom(t);
  const here = { "https://kubernetes.default.svc": url, "/var/run/secrets/kubernetes.io/serviceaccount": folder };
  await room.cli("catalog", "apply", await exampleCatalog(t, here));
  const checkout = async (namespace) => (await call(`${deployments(namespace)}/checkout`)).spec;
  async function act(alertname, namespace, action, params) {
    const id = await room.raise({ alertname, service: "checkout", namespace });
    await room.act(id, action, params);
    return id;
  }

  await t.test("scale_deployment sets the replicas", async () => {
    const id = await act("Busy", "shop", "scale_deployment", { replicas: 5 });
    assert.equal(await room.afterSending(id), "OBSERVING_POSTCHECK");
    assert.equal((await checkout("shop")).replicas, 5);
  });

  await t.test("restart_deployment stamps the pod template and keeps the rest", async () => {
    const id = await act("Stuck", "shop", "restart_deployment");
    assert.equal(await room.afterSending(id), "OBSERVING_POSTCHECK");
    const { metadata, spec } = (await checkout("shop")).template;
    assert.match(metadata.annotations["kubectl.kubernetes.io/restartedAt"], /^\d{4}-\d\d-\d\dT[\d:.]+Z$/);
    assert.deepEqual([metadata.labels, spec.containers[0].image], [{ app: "checkout" }, "checkout"]);
  });

  await t.test("a namespace outside the role is refused, and the room says why", async () => {
    const id = await act("Elsewhere", "other", "scale_deployment", { replicas: 5 });
    assert.equal(await room.afterSending(id), "INVESTIGATING");
    assert.match(await room.operator.get(`/incidents/${id}`), /403 Forbidden.*cannot patch resource/);
    assert.equal((await checkout("other")).replicas, 2);
  });
});
