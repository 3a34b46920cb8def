// Two servers on one Postgres, which they reach through the proxy, with a witness of their log and a load balancer for the browser.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { CREDENTIALS } from "../support/aws.mjs";
import { countersign, startServer } from "../support/countersign.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { scratch, until } from "../support/process.mjs";
import { startWitness } from "../support/witness.mjs";
import { startProxy } from "./proxy.mjs";
import { startRelay } from "./relay.mjs";
import { catalogue, settings } from "./settings.mjs";

/** @import { Outside } from "./outside.mjs" */
/** @import { Scope } from "./relay.mjs" */
/** @typedef {Awaited<ReturnType<typeof startCluster>>} Cluster */

/**
 * @param {Scope} t
 * @param {Outside} outside
 * @param {string[]} surprises gets a line for each server that ends by itself
 */
export async function startCluster(t, outside, surprises) {
  const [folder, postgres] = [await scratch(t), await startPostgres(t)];
  const proxy = await startProxy(t, postgres.port);
  /** @type {(Awaited<ReturnType<typeof startServer>> | undefined)[]} */
  const running = [undefined, undefined];
  /** @type {(() => string)[]} */
  const logs = [];

  let turn = 0;
  /** The servers that are up take turns. */
  function nextPort() {
    const ports = running.flatMap((each) => (each ? [each.port] : []));
    return ports[turn++ % ports.length];
  }
  const origin = `http://localhost:${await startRelay(t, nextPort, (client, server) => client.pipe(server).pipe(client))}`;

  const [keyFile, catalogFile, trustFile] = ["signing.key", "catalog.yaml", "trust.json"].map((name) => join(folder, name));
  const databaseUrl = `${postgres.url.replace(`:${postgres.port}/`, `:${proxy.port}/`)}?sslmode=disable`;
  const env = { ...CREDENTIALS, TEST_WEBHOOK_SECRET: outside.secret };
  const common = { origin, databaseUrl, keyFile, outside };

  const generated = await countersign(["keys", "generate", keyFile], { cwd: folder });
  assert.equal(generated.status, 0, generated.stderr);
  // A witness must be told the log's key, which only a server that has run can give.
  const first = await startServer(t, { settings: settings(common), env });
  await writeFile(trustFile, await first.cli("keys", "export"));
  await first.server.stop();
  const witness = await startWitness(t, "--trust", trustFile);
  const options = { settings: settings({ ...common, witness }), env };

  /** @param {number} index */
  async function start(index) {
    const site = await startServer(t, options);
    running[index] = site;
    logs.push(site.server.output);
    site.server.exited.then(([status, signal]) => {
      if (running[index] !== site) return;
      running[index] = undefined;
      surprises.push(`A server ended by itself (${signal ?? status}): ${site.server.output().slice(-500)}`);
    });
    return site;
  }

  /** @param {number} index */
  async function kill(index) {
    const site = running[index];
    running[index] = undefined;
    await site?.server.stop("SIGKILL");
  }

  /**
   * A server does not start while Postgres is down, so this tries again, as a supervisor would.
   * @param {number} index
   */
  const restart = (index) => until("a server to start again", () => start(index).catch((error) => {
    throw Object.assign(error, { fatal: false });
  }));

  const [{ cli, where }] = await Promise.all([start(0), start(1)]);
  await writeFile(catalogFile, catalogue(outside.target.url));
  await cli("catalog", "apply", catalogFile);

  /** @param {string[]} words a command that may fail */
  const tryCli = (...words) => countersign([...words, ...where], { env });
  const log = () => logs.map((output) => output()).join("\n");
  return { origin, postgres, proxy, witness, nextPort, kill, restart, cli, tryCli, log };
}
