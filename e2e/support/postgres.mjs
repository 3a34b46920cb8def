// A Postgres of one's own on loopback, with the usual durable commits, that can be stopped and started again.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { chown, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { defer, freePort, run, scratch, start as startProcess, which } from "./process.mjs";

const SHUTDOWN_SIGNALS = { smart: "SIGTERM", fast: "SIGINT", immediate: "SIGQUIT" };
const PACKAGED = ["/usr/lib/postgresql/", "/usr/pgsql-", "/opt/homebrew/opt/postgresql@", "/usr/local/opt/postgresql@"];

/** The folder with `initdb`, looked for where Countersign looks. */
function findPrograms() {
  if (process.env.COUNTERSIGN_POSTGRES_BIN) return process.env.COUNTERSIGN_POSTGRES_BIN;
  const majors = Array.from({ length: 17 }, (_, index) => 30 - index);
  const packaged = majors.flatMap((major) => PACKAGED.map((prefix) => `${prefix}${major}/bin/initdb`));
  const initdb = packaged.find(existsSync) ?? which("initdb");
  assert.ok(initdb, "Postgres is not installed. Install it, or name its folder in COUNTERSIGN_POSTGRES_BIN.");
  return dirname(realpathSync(initdb));
}

/** Postgres and OpenSearch refuse to run as root, which therefore runs them as `postgres`, or `nobody`. */
export function otherUser() {
  if (process.getuid?.() !== 0) return undefined;
  const users = readFileSync("/etc/passwd", "utf8").split("\n").map((line) => line.split(":"));
  const user = users.find(([name]) => name === "postgres") ?? users.find(([name]) => name === "nobody");
  assert.ok(user, "Postgres does not run as root, and there is no user postgres or nobody.");
  return { uid: Number(user[2]), gid: Number(user[3]) };
}

/**
 * Starts a new cluster, which is removed when `t` ends. `url` holds the superuser's password.
 * @param {{ after(cleanup: () => unknown): void }} t
 * @param {{ settings?: Record<string, string | number | boolean> }} [options] as in postgresql.conf
 */
export async function startPostgres(t, { settings = {} } = {}) {
  const [bin, user, folder, port] = [findPrograms(), otherUser(), await scratch(t), await freePort()];
  const [data, passwordFile, password] = [join(folder, "data"), join(folder, "password"), randomBytes(16).toString("hex")];
  const url = `postgres://postgres:${password}@127.0.0.1:${port}/postgres`;
  const env = { PATH: process.env.PATH, LC_ALL: "C" };

  await writeFile(passwordFile, password);
  if (user) await Promise.all([folder, passwordFile].map((path) => chown(path, user.uid, user.gid)));
  const setup = ["-D", data, "-U", "postgres", "--pwfile", passwordFile, "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"];
  const made = await run(join(bin, "initdb"), setup, { ...user, cwd: folder, env });
  assert.equal(made.status, 0, made.stderr);

  /**
   * Runs statements, and gives a line for each row, with `|` between its columns.
   * @param {string} text
   * @returns {Promise<string>}
   */
  async function sql(text) {
    const args = ["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--dbname", url, "--command", text];
    const { status, stdout, stderr } = await run(join(bin, "psql"), args, { env });
    assert.equal(status, 0, stderr);
    return stdout.trim();
  }

  /** @type {ReturnType<typeof startProcess> | undefined} */
  let server;

  /** Returns once it answers queries. */
  async function start() {
    const all = { listen_addresses: "127.0.0.1", port, unix_socket_directories: "", ...settings };
    const args = Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
    // The clean-up below stops whichever process is current, so that it keeps its place among the others.
    server = startProcess({ after() {} }, join(bin, "postgres"), ["-D", data, ...args], { ...user, cwd: folder, env });
    await server.waitFor("Postgres", () => sql("select 1"));
  }

  /** @param {"smart" | "fast" | "immediate"} [mode] as for `pg_ctl stop`. After `immediate`, it recovers as from a crash */
  async function stop(mode = "fast") {
    assert.ok(mode in SHUTDOWN_SIGNALS, `Postgres has no shutdown mode ${mode}.`);
    await server?.stop(SHUTDOWN_SIGNALS[mode]);
  }

  /** What a failover leaves: the same cluster, as a standby that has been promoted. */
  async function promote() {
    await stop();
    await writeFile(join(data, "standby.signal"), "");
    await start();
    await sql("select pg_promote()");
  }

  /**
   * Halts each of its processes for as long as `meanwhile` takes, so that connections stay open and nothing answers.
   * @param {() => Promise<unknown>} meanwhile
   */
  async function frozen(meanwhile) {
    const children = (await sql("select pid from pg_stat_activity where pid <> pg_backend_pid()")).split("\n");
    /** @param {string} signal A child may have ended since, which `kill` passes over. */
    const tell = (signal) => run("sh", ["-c", 'kill -s "$0" "$@"', signal, String(server?.pid), ...children]);
    await tell("STOP");
    await meanwhile().finally(() => tell("CONT"));
  }

  defer(t, () => stop("immediate"));
  await start();
  return { url, port, bin, sql, stop, start, promote, frozen };
}
