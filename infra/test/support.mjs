// What the tests of the deployment files share: programs that see nothing of the developer's set-up, and real servers.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import process from "node:process";
import { certificates, startCluster } from "../../e2e/support/cluster.mjs";
import { PROGRAM } from "../../e2e/support/countersign.mjs";
import { freePort, ROOT, run, start } from "../../e2e/support/process.mjs";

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

/** Starts a cluster, and gives the environment in which kubectl and helm reach it. @param {Test} t */
export async function clusterEnvironment(t) {
  const { url, folder: cwd, token } = await startCluster(t);
  const env = { HOME: cwd, KUBECONFIG: join(cwd, "kubeconfig") };
  const config = {
    clusters: [{ name: "test", cluster: { server: url, "certificate-authority": "ca.crt" } }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace: "countersign" } }],
    "current-context": "test",
  };
  await writeFile(env.KUBECONFIG, JSON.stringify(config), { mode: 0o600 });
  return env;
}
