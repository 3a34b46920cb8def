// Runs the measurements one after another, and prints each beside its baseline and its goal.

import { constants, cpus, machine, release, totalmem, type } from "node:os";
import { growth } from "./growth.mjs";
import { insights } from "./insights.mjs";
import { intake } from "./intake.mjs";
import { lifecycle } from "./lifecycle.mjs";
import { log } from "./log.mjs";
import { logs } from "./logs.mjs";
import { look } from "./look.mjs";
import { pages } from "./pages.mjs";
import { ranking } from "./ranking.mjs";
import { scale } from "./scale.mjs";
import { storm } from "./storm.mjs";
import { PROGRAM } from "./support/e2e.mjs";
import { Scope } from "./support/scope.mjs";
import { withdrawal } from "./withdrawal.mjs";

/** @import { Figure, Measurement } from "./support/figures.mjs" */

/** @type {Record<string, Measurement>} */
const MEASUREMENTS = { lifecycle, intake, withdrawal, storm, scale, growth, insights, log, look, ranking, logs, pages };

const words = process.argv.slice(2);
const isQuick = words.includes("--quick");
const names = words.filter((word) => word !== "--quick");
if (!names.every((name) => Object.hasOwn(MEASUREMENTS, name))) {
  console.error(`Usage: scripts/bench [${Object.keys(MEASUREMENTS).join(" | ")}]... [--quick]`);
  process.exit(2);
}

/** @param {number} value */
const digits = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

/**
 * Prints one line, and says whether its goal was missed.
 * @param {Figure} figure
 */
function report({ what, value, unit, baseline, atLeast, atMost }) {
  const judged = baseline === undefined ? value : value / baseline;
  const isMet = judged >= (atLeast ?? -Infinity) && judged <= (atMost ?? Infinity);
  const goal = atLeast ? `at least ${atLeast}` : atMost && `at most ${atMost}`;
  const cells = [
    `  ${what}`.padEnd(46),
    `${digits(value)} ${unit}`.padEnd(12),
    (baseline === undefined ? "" : `against ${digits(baseline)} ${unit}`).padEnd(20),
    (baseline === undefined ? "" : `ratio ${digits(judged)}`).padEnd(13),
    goal ? `goal ${goal}: ${isMet ? "met" : "MISSED"}` : "",
  ];
  console.log(cells.join(" ").trimEnd());
  return !isMet;
}

const scope = new Scope();
let isInterrupted = false;
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM"])) {
  process.once(signal, () => {
    isInterrupted = true;
    scope.close().finally(() => process.exit(128 + constants.signals[signal]));
  });
}

console.log(PROGRAM);
const hardware = `${cpus().length} × ${cpus()[0].model}, ${digits(totalmem() / 2 ** 30)} GiB`;
console.log(`${hardware}, ${type()} ${release()} ${machine()}`);
console.log("Postgres, the servers and the load all share this machine.");
if (isQuick) console.log("This is a quick run: its figures mean little.");

for (const name of names.length > 0 ? names : Object.keys(MEASUREMENTS)) {
  const [t, began] = [scope.inner(), performance.now()];
  console.log(`\n${name}`);
  try {
    const { against, figures } = await MEASUREMENTS[name](t, isQuick);
    const missed = figures.filter(report);
    console.log(`  (${against}; took ${Math.round((performance.now() - began) / 1000)} s)`);
    if (missed.length > 0 && !isQuick) process.exitCode = 1;
  } catch (error) {
    if (!isInterrupted) console.error("  FAILED:", error);
    process.exitCode = 1;
  }
  await t.close();
  if (isInterrupted) break;
}
