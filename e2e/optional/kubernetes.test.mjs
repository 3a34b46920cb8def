// The Kubernetes examples against a real kube-apiserver and etcd on loopback. scripts/test-kubernetes runs it.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { startCluster } from "../support/cluster.mjs";
import { exampleCatalog, startRoom } from "../support/monitoring.mjs";
import { ROOT } from "../support/process.mjs";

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
  await call(deployments("shop"), { metadata: { name: "inventory" }, spec: { ...CHECKOUT.spec, paused: true } });

  const [role, binding, policy, policyBinding] = (await readFile(join(ROOT, "examples/kubernetes/rbac.yaml"), "utf8")).split("---\n");
  await call("/api/v1/namespaces/countersign/serviceaccounts", { metadata: { name: "countersign" } });
  await call("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies", policy);
  await call("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings", policyBinding);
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

  await t.test("restart_deployment stamps the pod template and keeps the rest", async () => {
    const id = await act("Stuck", "shop", "restart_deployment");
    assert.equal(await room.afterSending(id), "OBSERVING_POSTCHECK");
    const { metadata, spec } = (await checkout("shop")).template;
    assert.match(metadata.annotations["kubectl.kubernetes.io/restartedAt"], /^\d{4}-\d\d-\d\dT[\d:.]+Z$/);
    assert.deepEqual([metadata.labels, spec.containers[0].image], [{ app: "checkout" }, "checkout"]);
  });

  await t.test("restart_deployment is refused for a paused Deployment, where it would replace no pod", async () => {
    const id = await room.raise({ alertname: "Paused", service: "inventory", namespace: "shop" });
    await room.act(id, "restart_deployment");
    assert.equal(await room.afterSending(id), "INVESTIGATING");
    assert.match(await room.operator.get(`/incidents/${id}`), /The Deployment is paused/);
    assert.equal((await call(`${deployments("shop")}/inventory`)).spec.template.metadata.annotations, undefined);
  });

  // The restart holds checkout until its verdict, so this fix needs another target.
  await t.test("scale_deployment sets the replicas", async () => {
    const id = await room.raise({ alertname: "Busy", service: "inventory", namespace: "shop" });
    await room.act(id, "scale_deployment", { replicas: 5 });
    assert.equal(await room.afterSending(id), "OBSERVING_POSTCHECK");
    assert.equal((await call(`${deployments("shop")}/inventory`)).spec.replicas, 5);
  });

  await t.test("a namespace outside the role is refused, and the room says why", async () => {
    const id = await act("Elsewhere", "other", "scale_deployment", { replicas: 5 });
    assert.equal(await room.afterSending(id), "INVESTIGATING");
    assert.match(await room.operator.get(`/incidents/${id}`), /403 Forbidden.*cannot patch resource/);
    assert.equal((await checkout("other")).replicas, 2);
  });
});
