// Two things that must not grow with what is stored: the time of an incident's summary, and the memory of `audit ledger`.

import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PROGRAM, scratch, start } from "./support/e2e.mjs";
import { compare, interleave, range, time } from "./support/figures.mjs";
import { mostResident } from "./support/memory.mjs";
import { alert, setUp } from "./support/site.mjs";

/** @import { Site } from "./support/site.mjs" */

/**
 * Opens an incident with this many events, of proposals and their rejections. Gives the function that times its summary.
 * @param {Site} site
 * @param {number} events
 */
async function longIncident(site, events) {
  const [{ id }] = await site.raise([alert(`with-${events}`)]);
  const inspect = () => site.call(id, "inspect_incident", {});
  for (const round of range((events - 1) / 2)) {
    const fix = { action: "manual_steps", params: { steps: `Try the remedy number ${round}.` }, rationale: "It may help." };
    const { epoch, proposal } = await site.call(id, "propose_mitigation", { epoch: (await inspect()).epoch, ...fix });
    await site.command(id, "reject", { epoch, digest: proposal.digest });
  }
  assert.equal(await site.count(`events where chain = '${id}'`), events);
  return () => time(inspect);
}

/**
 * Imports documents until the site has this many. Gives the most memory that `audit ledger` then holds, in MB.
 * @param {import("./support/scope.mjs").Scope} t
 * @param {Site} site
 * @param {number} documents
 */
async function auditWith(t, site, documents) {
  const [folder, stored] = [join(await scratch(t), "documents"), await site.count("memories")];
  await mkdir(folder);
  for (const number of range(documents).slice(stored)) {
    const steps = range(40).map((step) => `Step ${step} of runbook ${number}: look at the queue, and restart the worker if it grows.`);
    await writeFile(join(folder, `${number}.md`), `# Runbook ${number}\n\n${steps.join("\n\n")}\n`);
  }
  await site.cli("memory", "import", "--as", "Operator", folder);
  assert.equal(await site.count("memories"), documents);
  const where = ["--config", join(site.dataDir, "countersign.toml"), "--data-dir", site.dataDir];
  const audit = start(t, PROGRAM, ["audit", "ledger", ...where]);
  const most = await mostResident(audit.pid, audit.exited);
  assert.deepEqual(await audit.exited, [0, null], audit.output());
  return most;
}

/** @type {import("./support/figures.mjs").Measurement} */
export async function growth(t, isQuick) {
  const [[fewEvents, events], documents, samples] = isQuick ? [[11, 41], 100, 20] : [[181, 601], 6_000, 110];
  const site = await setUp(t);
  await site.cli("agents", "policy", "--calls", "10000", "--proposals", "1000", "--bytes", "100000000");
  const [long, short] = [await longIncident(site, events), await longIncident(site, fewEvents)];
  const times = await interleave(samples, long, short);
  const [baseline, value] = [await auditWith(t, site, documents / 10), await auditWith(t, site, documents)];
  return {
    against: `${events} events against ${fewEvents}, and ${documents} documents against ${documents / 10}`,
    figures: [
      { ...compare("An incident's summary", ...times).median, atMost: 1.2 },
      { what: "Memory of audit ledger", value, baseline, unit: "MB", atMost: 1.1 },
    ],
  };
}
