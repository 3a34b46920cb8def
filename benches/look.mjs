// From an alert to its first look, for 30 related services of 200 series each, against only downloading those series.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { freePort, startPrometheus, until, webService } from "./support/e2e.mjs";
import { median, range, time } from "./support/figures.mjs";
import { alert, setUp } from "./support/site.mjs";

const SERIES = 200;
/** What `webService` exports that a look reads, before any is added. */
const USUAL_SERIES = 7;

/** @type {import("./support/figures.mjs").Measurement} */
export async function look(t, isQuick) {
  const [rounds, count] = isQuick ? [1, 7] : [5, 30];
  const names = range(count).map((index) => `service-${index}`);
  // The services form a binary tree. The fault is in a leaf, and reaches its callers up to the root.
  const path = [count - 1];
  while (path[0] > 0) path.unshift(Math.floor((path[0] - 1) / 2));
  const past = names.flatMap((service, index) =>
    webService({ service, env: "production" }, { slowSince: path.includes(index) ? 120 : -Infinity, more: SERIES - USUAL_SERIES }),
  );
  const port = await freePort();
  await startPrometheus(t, { port, rules: [], past });
  const site = await setUp(t, {}, { metricsUrl: `http://127.0.0.1:${port}` });
  const services = names.map((name, index) => [name, { dependencies: names.slice(2 * index + 1, 2 * index + 3) }]);
  const catalog = join(site.dataDir, "tree.yaml");
  await writeFile(catalog, JSON.stringify({ services: Object.fromEntries(services) }));
  await site.cli("catalog", "apply", catalog);

  async function readAll() {
    const end = Date.now() / 1000;
    // Countersign asks for no compression either, which costs more than it saves over loopback.
    const headers = { "accept-encoding": "identity" };
    for (const service of names) {
      const body = new URLSearchParams({ query: `{service="${service}"}`, start: `${end - 1800}`, end: `${end}`, step: "15" });
      const response = await fetch(`http://127.0.0.1:${port}/api/v1/query_range`, { method: "POST", headers, body });
      assert.ok(response.ok && (await response.arrayBuffer()).byteLength > SERIES * 1000);
    }
  }

  /** @param {number} round */
  async function openAndWait(round) {
    const [{ id }] = await site.raise([alert(names[0], { alertname: `Slow${round}` })]);
    const section = await until("the first look", async () => {
      const section = await site.call(id, "inspect_incident", { section: "suspects" });
      return section.pending ? undefined : section;
    });
    assert.deepEqual([section.suspects[0]?.untrusted.service, section.untrusted], [names.at(-1), undefined]);
    assert.match(section.about, new RegExp(`comparing ${count} services`));
  }

  const [looks, readings] = /** @type {number[][]} */ ([[], []]);
  for (const round of range(rounds)) {
    looks.push(await time(() => openAndWait(round)));
    readings.push(await time(readAll));
  }
  return {
    against: "against only downloading the same series",
    figures: [
      { what: "From the alert to the look, median", value: median(looks), baseline: median(readings), unit: "ms" },
      { what: "From the alert to the look, slowest", value: Math.max(...looks), unit: "ms", atMost: 5000 },
    ],
  };
}
