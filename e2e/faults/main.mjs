// The command behind scripts/faults.

import { randomInt } from "node:crypto";
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { CHECKS } from "./checks.mjs";
import { outcomes } from "./outcomes.mjs";
import { runFaults } from "./run.mjs";

const USAGE = "Usage: scripts/faults [--seed N] [--incidents N] [--faults N]";
const PROBLEMS_SHOWN = 10;

function readOptions() {
  const options = { seed: randomInt(1_000_000), incidents: 1_000, faults: 100 };
  try {
    const { values } = parseArgs({ options: { seed: { type: "string" }, incidents: { type: "string" }, faults: { type: "string" } } });
    for (const [name, value] of Object.entries(values)) {
      if (!/^\d+$/.test(value)) throw new Error(`--${name} takes a whole number.`);
      Object.assign(options, { [name]: Number(value) });
    }
    if (options.incidents === 0) throw new Error("--incidents must be at least 1.");
    return options;
  } catch (error) {
    console.error(`${/** @type {Error} */ (error).message}\n${USAGE}`);
    return process.exit(2);
  }
}

/** @type {(heading: string, counts: Map<string, number>) => void} */
function list(heading, counts) {
  console.log(heading);
  for (const [name, count] of counts) console.log(`${String(count).padStart(6)}  ${name}`);
}

const [options, began, stop] = [readOptions(), Date.now(), new AbortController()];
/** @type {(() => unknown)[]} */
const cleanups = [];
process.once("SIGTERM", () => stop.abort());
console.log(`Seed ${options.seed}: at least ${options.incidents} incidents, and ${options.faults} faults`);

try {
  const { struck, evidence, log } = await runFaults({ after: (cleanup) => cleanups.push(cleanup) }, { ...options, stop });
  list(`\n${evidence.incidents.length} incidents`, outcomes(evidence.ledger));
  list(`\n${[...struck.values()].reduce((sum, count) => sum + count)} faults`, struck);
  console.log();

  let hasFailed = stop.signal.aborted;
  for (const [name, check] of Object.entries(CHECKS)) {
    const { about, problems } = await check(evidence);
    console.log(`${problems.length === 0 ? "ok" : `FAILED ${problems.length} times:`} ${name} (${about})`);
    for (const problem of problems.slice(0, PROBLEMS_SHOWN)) console.log(`    ${problem}`);
    hasFailed ||= problems.length > 0;
  }
  console.log(`\nSeed ${options.seed} ${hasFailed ? "failed" : "passed"} in ${Math.round((Date.now() - began) / 1000)} seconds.`);
  if (hasFailed) {
    const file = join(await mkdtemp(join(tmpdir(), "countersign-faults-")), "servers.log");
    await writeFile(file, log());
    console.log(`The servers' logs are in ${file}`);
    process.exitCode = 1;
  }
} finally {
  for (const cleanup of cleanups) await cleanup();
}
