// Writes tests/releases/VERSION: what a user of this release has stored, for every later one to open.
// Run it once for each release, with the debug program built. A fixture is never written again.

import { copyFile, cp, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { countersign, startDemo } from "../e2e/support/countersign.mjs";
import { signIn } from "../e2e/support/operator.mjs";
import { ROOT, scratch } from "../e2e/support/process.mjs";
import { receiptsOfTheDemo } from "../e2e/support/receipts.mjs";

/** @type {(() => unknown)[]} */
const cleanups = [];
const t = { after: (/** @type {() => unknown} */ cleanup) => cleanups.push(cleanup) };
const folder = join(ROOT, "tests/releases", (await countersign(["--version"])).stdout.trim().split(" ")[1]);
await mkdir(folder);

try {
  const demo = await startDemo(t);
  const [id, operator, reviewer] = [demo.incident_id, await signIn(demo.operator_url), await signIn(demo.reviewer_url)];
  const token = (await demo.cli("token", "list")).match(/(tok_\w+) +demo agent/)?.[1];
  const bounds = { "min.limit": 8, "max.limit": 16, uses: 3, days: 90 };
  await operator.post("/grants", { token, env: "simulated", action: "reduce_concurrency", target: "checkout", ...bounds });
  await operator.post("/mutes", { service: "search", hours: 1, reason: "A load test." });

  // Today's incident runs under the grant, and the harder one is left waiting for an operator.
  await operator.post(`/demo/incidents/${id}/agent`);
  await demo.agent.reach(id, "PENDING_REVIEW");
  const memory = (await demo.agent.call(id, "inspect_incident")).last_memory.id;
  await reviewer.post(`/review/${memory}`, { ruling: "memory_certified", revision: 1 });
  const harder = (await operator.post("/demo/harder")).next.split("/").at(-1);
  await operator.post(`/incidents/${harder}/evidence/note`, { note: "It began with the sale." });
  await operator.post(`/demo/incidents/${harder}/agent`);
  await demo.agent.reach(harder, "AWAITING_OPERATOR_APPROVAL");
  await receiptsOfTheDemo(operator);
  await demo.server.stop();

  await demo.cli("audit", "export", "--from", "2000-01-01", "--to", "9000-01-01", "--out", join(folder, "receipts"));
  await copyFile(demo.trust_file, join(folder, "trust.json"));
  await copyFile(join(ROOT, "examples/countersign.toml"), join(folder, "countersign.toml"));
  await cp(join(ROOT, "tests/vectors"), join(folder, "vectors"), { recursive: true });
  await demo.cli("backup", join(folder, "backup.tar.gz"));
  const restored = await countersign(["restore", join(folder, "backup.tar.gz"), "--data-dir", await scratch(t)]);
  await writeFile(join(folder, "recheck.txt"), restored.stdout.slice(restored.stdout.indexOf("VERIFIED")));
} finally {
  for (const cleanup of cleanups.reverse()) await cleanup();
}
