// New alerts stored durably, against Alertmanager taking the same alerts into memory.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { freePort, scratch, start, which } from "./support/e2e.mjs";
import { median, range } from "./support/figures.mjs";
import { client } from "./support/http.mjs";
import { alertGroups, ALERTS_A_REQUEST, startAlerts, startLoad } from "./support/load.mjs";
import { setUp } from "./support/site.mjs";

/** @import { Scope } from "./support/scope.mjs" */

const SIGNATURES = 50;
/** It groups as Countersign does, and sends nothing while it is measured. JSON is also YAML. */
const CONFIG = {
  route: { receiver: "nobody", group_by: ["service", "alertname", "env"], group_wait: "1h" },
  receivers: [{ name: "nobody" }],
};

/**
 * Each round has an Alertmanager of its own, so that it starts empty and takes nothing from the next round.
 * @param {Scope} t closed at the end
 * @param {ReturnType<typeof alertGroups>} groups
 * @param {number} seconds
 */
async function alertmanagerRate(t, groups, seconds) {
  const [folder, host] = [await scratch(t), `127.0.0.1:${await freePort()}`];
  await writeFile(join(folder, "config.yml"), JSON.stringify(CONFIG));
  const program = which("prometheus-alertmanager", "alertmanager") ?? assert.fail("Alertmanager is not on the PATH.");
  const files = [`--config.file=${folder}/config.yml`, `--storage.path=${folder}/data`];
  const server = start(t, program, [...files, `--web.listen-address=${host}`, "--cluster.listen-address="]);
  const to = client(`http://${host}`);
  await server.waitFor("Alertmanager", () => to.get("/-/ready"));

  const received = /^alertmanager_alerts_received_total\{status="firing",version="v2"\} (\S+)/m;
  const stored = async () => Number((await to.get("/metrics")).match(received)?.[1] ?? 0);
  const posts = groups.map((body) => ({ path: "/api/v2/alerts", body }));
  const rate = await (await startLoad(t, { to, posts, seconds, each: ALERTS_A_REQUEST, stored })).rate();
  await server.stop("SIGKILL");
  await t.close();
  return rate;
}

/** @type {import("./support/figures.mjs").Measurement} */
export async function intake(t, isQuick) {
  const site = await setUp(t);

  /**
   * @param {number} rounds
   * @param {(round: number) => string[]} services
   */
  async function race(rounds, services) {
    const [seconds, ours, theirs] = [isQuick ? 2 : 3, /** @type {number[]} */ ([]), /** @type {number[]} */ ([])];
    for (const round of range(isQuick ? 1 : rounds)) {
      const groups = alertGroups(services(round));
      theirs.push(await alertmanagerRate(t.inner(), groups, seconds));
      ours.push(await (await startAlerts(t, site, groups, seconds)).rate());
    }
    return { value: median(ours), baseline: median(theirs), unit: "/s" };
  }

  const empty = await site.bytes();
  const grouped = await race(5, (round) => range(SIGNATURES).map((index) => `service-${round}-${index}`));
  const each = ((await site.bytes()) - empty) / (await site.count("alerts"));
  const opening = await race(1, (round) => [`new-${round}-#`]);
  assert.equal(await site.count("alerts where incident is null"), 0);
  const sizes = "select distinct count(*) from alerts where labels ->> 'service' like 'new-%' group by incident";
  assert.equal(await site.postgres.sql(sizes), String(ALERTS_A_REQUEST), "Not every request opened an incident.");
  return {
    against: "against Alertmanager",
    figures: [
      { what: `New alerts, over ${SIGNATURES} signatures`, ...grouped, atLeast: 0.5 },
      { what: "Stored for each", value: each, unit: "B" },
      { what: "New alerts, each request a new incident", ...opening },
    ],
  };
}
