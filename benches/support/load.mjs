// Load from wrk, which leaves more of the machine to the server than a client in Node would.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { scratch, start, until } from "./e2e.mjs";
import { range } from "./figures.mjs";
import { alert, INTAKE } from "./site.mjs";

/** @import { Client } from "./http.mjs" */
/** @import { Scope } from "./scope.mjs" */
/** @import { Site } from "./site.mjs" */
/** @typedef {{ path: string, body: object }} Post Every `#` in the body becomes the number of the request. */

export const CONNECTIONS = 16;
export const ALERTS_A_REQUEST = 100;
const SCRIPT = fileURLToPath(new URL("load.lua", import.meta.url));

/**
 * Sends these posts in turn, over and over, for `seconds` or until `stop`. Each request must leave `each`
 * more of whatever `stored` counts. `rate` waits for the end, checks that, and gives how many of those a second.
 * @param {Scope} t
 * @param {{ to: Client, posts: Post[], seconds: number, each: number, stored: () => Promise<number> }} load
 */
export async function startLoad(t, { to, posts, seconds, each, stored }) {
  const file = join(await scratch(t), "posts");
  await writeFile(file, posts.map(({ path, body }) => `${path} ${JSON.stringify(body)}\n`).join(""));
  const headers = Object.entries({ ...to.headers, "content-type": "application/json" });
  const before = await stored();
  const wrk = start(t, "wrk", [
    ...["--threads=1", `--connections=${CONNECTIONS}`, `--duration=${seconds}s`, "--timeout=30s", `--script=${SCRIPT}`],
    ...headers.map(([name, value]) => `--header=${name}: ${value}`),
    ...[`http://127.0.0.1:${new URL(to.origin).port}`, "--", file],
  ]);

  async function rate() {
    await wrk.exited;
    const summary = await until("wrk's summary", () => wrk.output().match(/^\{"succeeded".*\}$/m), 2).catch(() => {});
    const { succeeded, failed, seconds } = JSON.parse(summary?.[0] ?? "{}");
    assert.ok(succeeded > 0 && failed === 0, `Not every request succeeded:\n${wrk.output()}`);
    // Requests that were under way at the end may be stored too. They are not counted.
    const added = (await stored()) - before;
    const isStored = added >= succeeded * each && added <= (succeeded + CONNECTIONS) * each;
    assert.ok(isStored, `${succeeded * each} were acknowledged, but ${added} were stored.`);
    return (succeeded * each) / seconds;
  }
  return { rate, stop: () => wrk.stop("SIGINT") };
}

/**
 * For each service, a group of alerts that is new each time that it is sent.
 * @param {string[]} services
 */
export const alertGroups = (services) =>
  services.map((service) => range(ALERTS_A_REQUEST).map((index) => alert(service, { instance: `pod-#-${index}` })));

/**
 * Sends the groups to Countersign as Alertmanager would.
 * @param {Scope} t
 * @param {Site} site
 * @param {ReturnType<typeof alertGroups>} groups
 * @param {number} seconds
 */
export function startAlerts(t, site, groups, seconds) {
  const posts = groups.map((alerts) => ({ path: INTAKE, body: { version: "4", status: "firing", alerts } }));
  const stored = () => settled(site, "alerts");
  return startLoad(t, { to: site.source, posts, seconds, each: ALERTS_A_REQUEST, stored });
}

/**
 * Counts rows once they have stopped coming, and leaves no dirty pages for the next round to pay for.
 * @param {Site} site
 * @param {string} table
 */
export async function settled(site, table) {
  let last = -1;
  await until(`${table} to settle`, async () => last === (last = await site.count(table)));
  await site.postgres.sql("checkpoint");
  return last;
}
