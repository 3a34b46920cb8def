// Made-up metrics with a past, written into a real Prometheus's storage.

import assert from "node:assert/strict";
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { run } from "./process.mjs";

const SCRAPE_SECONDS = 15;
const SCRAPES = 140;

/**
 * Each series has a `name`, `labels` and `at(secondsAgo)`: its value or, for a `_total`, `_sum` or `_count`, its rate.
 * With `isUp(secondsAgo)`, it has samples only while that holds.
 */
function* openMetrics(all, secondsAhead) {
  const now = Math.floor(Date.now() / 1000);
  for (const { name, labels, at, isUp = () => true } of all) {
    const braces = Object.entries(labels).map(([label, value]) => `${label}=${JSON.stringify(value)}`).join(",");
    const isCounter = /_(total|sum|count|bucket)$/.test(name);
    let [value, lines] = [0, ""];
    for (let ago = SCRAPES * SCRAPE_SECONDS; ago >= -secondsAhead; ago -= SCRAPE_SECONDS) {
      value = isCounter ? value + at(ago) * SCRAPE_SECONDS : at(ago);
      if (isUp(ago)) lines += `${name}{${braces}} ${Number(value.toPrecision(10))} ${now - ago}\n`;
    }
    yield lines;
  }
  yield "# EOF\n";
}

/** Writes these series, from 35 minutes ago until `secondsAhead` from now, into the folder `data`. */
export async function backfill(folder, series, secondsAhead) {
  const file = join(folder, "past.txt");
  await pipeline(openMetrics(series, secondsAhead), createWriteStream(file));
  const { status, stderr } = await run("promtool", ["tsdb", "create-blocks-from", "openmetrics", file, join(folder, "data")]);
  assert.equal(status, 0, stderr);
}

/**
 * What one instance of a web service exports: eight series, and `more` gauges. `slowSince` is how many seconds ago its
 * requests became ten times slower. Each value has up to 5% of noise, which is the same on every run.
 */
export function webService(labels, { slowSince = -Infinity, more = 0 } = {}) {
  let state = [...JSON.stringify(labels)].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 2147483646, 7) + 1;
  const about = (level) => level * (0.95 + (state = (state * 48271) % 2147483647) / 2147483647 / 10);
  const slowness = (ago) => (ago <= slowSince ? 10 : 1);
  const series = (name, at, own = {}) => ({ name, labels: { ...labels, ...own }, at });
  return [
    series("up", () => 1),
    series("http_requests_total", () => about(20), { code: "200" }),
    series("http_requests_total", () => about(1), { code: "404" }),
    series("http_duration_seconds_bucket", () => 20, { le: "+Inf" }),
    series("http_duration_seconds_count", () => 20),
    series("http_duration_seconds_sum", (ago) => about(1) * slowness(ago)),
    series("http_in_flight", (ago) => about(4) * slowness(ago)),
    series("process_resident_memory_bytes", () => about(2e8)),
    ...Array.from({ length: more }, (_, index) => series(`cache_${index % 24}_entries`, () => about(500), { shard: String(index) })),
  ];
}
