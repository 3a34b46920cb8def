// Child processes, ports and folders that last as long as one test.

import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const cleanups = new WeakMap();

/** Like `t.after`, but in reverse order, so that a server stops before its folder is removed. */
export function defer(t, cleanup) {
  if (!cleanups.has(t)) {
    cleanups.set(t, []);
    t.after(async () => {
      for (const step of cleanups.get(t).reverse()) await step();
    });
  }
  cleanups.get(t).push(cleanup);
}

export async function scratch(t) {
  const folder = await mkdtemp(join(tmpdir(), "countersign-"));
  defer(t, () => rm(folder, { recursive: true, force: true, maxRetries: 10 }));
  return folder;
}

/** Below the ports that the system hands to outgoing connections, and to servers that ask for any. */
const OWN_PORTS = [20_000, 32_768];

const binds = (socket) => once(socket, "listening").then(() => true, () => false);

/**
 * A port that stays free until the caller uses it, and between the restarts of its server. The UDP port of the same
 * number is held until this process ends, which tells every other call, in any process, that the port is spoken for.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(...OWN_PORTS);
    const [claim, trial] = [createSocket("udp4").unref(), createServer()];
    const isFree = (await binds(claim.bind(port, "127.0.0.1"))) && (await binds(trial.listen(port, "127.0.0.1")));
    if (isFree) return once(trial.close(), "close").then(() => port);
    claim.close();
  }
}

/** The first of these programs that is on the PATH. */
export function which(...names) {
  const paths = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  return paths.find(existsSync);
}

/** Polls until `probe` gives something truthy. The limit is there to end a hang, not to measure speed. */
export async function until(what, probe, limitSeconds = 90) {
  let last;
  for (const deadline = Date.now() + limitSeconds * 1000; Date.now() < deadline; await sleep(50)) {
    try {
      const found = await probe();
      if (found) return found;
    } catch (error) {
      if (error.fatal) throw error;
      last = error;
    }
  }
  // A test's report leaves out the cause.
  throw new Error(`Gave up waiting for ${what}${last ? `: ${last.message}` : ""}`, { cause: last });
}

/** Starts a server, which is stopped when the test ends. */
export function start(t, program, args, options = {}) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  const exited = once(child, "exit");
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  const stop = (signal = "SIGTERM") => {
    if (isRunning()) child.kill(signal);
    return exited;
  };
  defer(t, stop);

  /** As `until`, but fails at once, with the output, if the process has ended. */
  const waitFor = (what, probe) =>
    until(what, () => {
      if (!isRunning()) throw Object.assign(new Error(`${program} ended early:\n${output}`), { fatal: true });
      return probe();
    });
  return { pid: child.pid, exited, stop, waitFor, output: () => output };
}

/** Runs a command to its end. */
export async function run(program, args, options = {}) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
  const result = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (chunk) => (result[name] += chunk));
  [result.status] = await once(child, "close");
  return result;
}
