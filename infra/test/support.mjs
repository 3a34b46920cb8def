// What the tests of the deployment files share: programs that see nothing of the developer's set-up, and real servers.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { chown, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import process from "node:process";
import { PROGRAM } from "../../e2e/support/countersign.mjs";
import { freePort, ROOT, run, scratch, start } from "../../e2e/support/process.mjs";

/** @typedef {import("node:test").TestContext} Test */
/** @typedef {import("node:child_process").SpawnOptions} Options */

export const CHART = "infra/helm/countersign";
export const CFN_LINT = join(ROOT, "target/python/cfn-lint/bin");

/** @param {Options} options @returns {Options} */
const isolated = ({ env, ...options }) => ({
  cwd: ROOT,
  ...options,
  env: {
    PATH: `${dirname(PROGRAM)}:${process.env.PATH}`,
    HOME: "/nonexistent",
    KUBECONFIG: "/dev/null",
    DOCKER_HOST: "unix:///nonexistent",
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
    AWS_ENDPOINT_URL: "http://127.0.0.1:1",
    AWS_EC2_METADATA_DISABLED: "true",
    COUNTERSIGN_POSTGRES_BIN: process.env.COUNTERSIGN_POSTGRES_BIN,
    ...env,
  },
});

/** Gives a command's output, or rejects with it. @param {string[]} command @param {Options} options */
export async function succeed([program, ...args], options = {}) {
  const { status, stdout, stderr } = await run(program, args, isolated(options));
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

/** @param {string} path From the top of the checkout. */
export const read = (path) => readFile(join(ROOT, path), "utf8");

/** Starts the program on loopback, and waits until it is ready. @param {Test} t @param {string[]} args @param {Options} options */
export async function launch(t, args, options) {
  const port = await freePort();
  const server = start(t, PROGRAM, [...args, "--listen=127.0.0.1", `--port=${port}`], isolated(options));
  /** @param {string} path @param {string} [token] */
  const status = async (path, token) =>
    (await globalThis.fetch(`http://127.0.0.1:${port}${path}`, { headers: token && { authorization: `Bearer ${token}` } })).status;
  await server.waitFor("the server", async () => (await status("/readyz")) === 200);
  return { ...server, status };
}

/** A folder with an authority, `ca.crt`, and a certificate for 127.0.0.1. @param {Test} t @param {Options} user */
async function certificates(t, user = {}) {
  const cwd = await scratch(t);
  await chown(cwd, user.uid ?? -1, user.gid ?? -1);
  const request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1";
  for (const command of [
    `${request} -subj /CN=authority -keyout ca.key -out ca.crt`,
    `${request} -subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key ` +
      "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
  ]) {
    await succeed(command.split(" "), { cwd, ...user });
  }
  return cwd;
}

/** A Postgres with TLS, and an empty database whose owner, as on RDS, is no superuser. @param {Test} t */
export async function startPostgres(t) {
  const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
  const [cwd, port] = [await certificates(t, user), String(await freePort())];
  const programs = process.env.COUNTERSIGN_POSTGRES_BIN ?? (await succeed(["pg_config", "--bindir"])).trim();
  await succeed([join(programs, "initdb"), "-Ddata", "-Upostgres", "--auth-host=scram-sha-256", "--no-sync"], { cwd, ...user });
  const flags = ["-Ddata", "-h127.0.0.1", `-p${port}`, `-k${cwd}`, "--ssl=on", "--ssl-cert-file=../server.crt", "--ssl-key-file=../server.key"];
  const server = start(t, join(programs, "postgres"), flags, isolated({ cwd, ...user }));

  /** @param {string} statement */
  const sql = (statement) => succeed(["psql", "-h", cwd, "-p", port, "-Upostgres", "-Atc", statement]);
  await server.waitFor("Postgres", () => sql("select 1"));
  await sql("create role countersign_owner login createrole password 'owner'");
  await sql("create database countersign owner countersign_owner");
  return { port, sql, authority: join(cwd, "ca.crt") };
}

/** A kube-apiserver with no nodes. Gives the environment in which kubectl and helm reach it. @param {Test} t */
export async function startCluster(t) {
  const [cwd, token] = [await certificates(t), randomBytes(16).toString("hex")];
  await writeFile(join(cwd, "tokens.csv"), `${token},administrator,1,system:masters\n`);
  const [clients, peers, port] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`, await freePort()];
  const url = `https://127.0.0.1:${port}`;

  /** @param {string} program @param {Record<string, string | number>} flags */
  const serve = (program, flags) =>
    start(t, program, Object.entries(flags).map(([name, value]) => `--${name}=${value}`), isolated({ cwd }));
  serve("etcd", { "listen-client-urls": clients, "advertise-client-urls": clients, "listen-peer-urls": peers });
  const server = serve("kube-apiserver", {
    "etcd-servers": clients,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "endpoint-reconciler-type": "none",
    "secure-port": port,
    "tls-cert-file": "server.crt",
    "tls-private-key-file": "server.key",
    "token-auth-file": "tokens.csv",
    "service-account-issuer": url,
    "service-account-key-file": "server.key",
    "service-account-signing-key-file": "server.key",
    "service-cluster-ip-range": "10.0.0.0/24",
  });

  const env = { HOME: cwd, KUBECONFIG: join(cwd, "kubeconfig") };
  const config = {
    clusters: [{ name: "test", cluster: { server: url, "certificate-authority": "ca.crt" } }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace: "countersign" } }],
    "current-context": "test",
  };
  await writeFile(env.KUBECONFIG, JSON.stringify(config), { mode: 0o600 });
  await server.waitFor("kube-apiserver", () => succeed(["kubectl", "get", "--raw=/readyz"], { env }));
  return env;
}
