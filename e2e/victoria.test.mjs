// A real VictoriaMetrics scrapes the demo's service, and judges its fix.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { startRoom } from "./support/monitoring.mjs";
import { freePort, scratch, start, until, which } from "./support/process.mjs";

test("a good fix is recovered on VictoriaMetrics, whose newest samples are not real yet", async (t) => {
  const [folder, port] = [await scratch(t), await freePort()];
  const url = `http://127.0.0.1:${port}`;
  const room = await startRoom(t, { settings: `[prometheus]\nurl = "${url}"` });

  const target = { targets: [`127.0.0.1:${new URL(room.url).port}`] };
  const job = { job_name: "demo", metrics_path: "/demo/checkout/metrics", static_configs: [target] };
  await writeFile(join(folder, "scrape.yml"), JSON.stringify({ global: { scrape_interval: "1s" }, scrape_configs: [job] }));
  const program = which("victoria-metrics");
  assert.ok(program, "victoria-metrics is not on the PATH. scripts/test installs it.");
  const files = [`-storageDataPath=${folder}/data`, `-promscrape.config=${folder}/scrape.yml`];
  // A scrape that times out on a busy machine would otherwise leave a gap.
  start(t, program, [`-httpListenAddr=127.0.0.1:${port}`, ...files, "-promscrape.noStaleMarkers"]);
  await until("a few samples", async () => {
    const exported = await (await fetch(`${url}/api/v1/export?match[]=up`)).json();
    return exported.values.length >= 3;
  });

  await room.act(room.incident_id, "reduce_concurrency", { limit: 16 });
  const measured = async () => (await room.agent.call(room.incident_id, "inspect_incident")).verdict;
  assert.equal(await until("the verdict", measured, 120), "recovered");
});
