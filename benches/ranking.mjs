// How often the ranking of suspects is right on simulated systems, against naming whichever service shifted most.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PROGRAM, run, scratch } from "./support/e2e.mjs";
import { median, range } from "./support/figures.mjs";
import { FAULTS, HISTORY, simulate } from "./support/simulation.mjs";

/** Short and long faults, with and without earlier ones in the time before. */
const TIMINGS = [
  { apart: 11, lasting: 3 },
  { apart: 45, lasting: 3 },
  { apart: 24, lasting: 9 },
  { apart: 55, lasting: 9 },
];
/** The baseline is silent below this many robust standard deviations. */
const BASELINE_BAR = 6;

/**
 * @typedef {Map<string, number>[]} Rows
 * @typedef {{ cause?: string, kind?: string, ours: string[], baseline: string[] }} Outcome
 */

/**
 * Ranks services by the largest shift of a median, in robust standard deviations.
 * @param {string[]} columns
 * @param {Rows} before
 * @param {Rows} during
 */
function byLargestShift(columns, before, during) {
  const shifts = columns.flatMap((column) => {
    const [old, recent] = [before, during].map((rows) => rows.flatMap((row) => row.get(column) ?? []));
    if (old.length === 0 || recent.length === 0) return [];
    const usual = median(old);
    const spread = Math.max(1.4826 * median(old.map((value) => Math.abs(value - usual))), 0.03 * usual);
    return { service: column.split("|")[0], shift: Math.abs(median(recent) - usual) / spread };
  });
  const largest = shifts.filter(({ shift }) => shift >= BASELINE_BAR).sort((a, b) => b.shift - a.shift);
  return [...new Set(largest.map(({ service }) => service))];
}

/**
 * Ranks each fault of one system, and the healthy minutes just before it.
 * @param {string} folder
 * @param {number} seed
 * @returns {Promise<Outcome[]>}
 */
async function rankSystem(folder, seed) {
  const timing = TIMINGS[seed % TIMINGS.length];
  const { services, faults, rows } = simulate(seed, timing);
  const columns = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  const lines = rows.map((row, minute) => [minute * 60, ...columns.map((column) => row.get(column))]);
  await writeFile(join(folder, "series.csv"), [["time", ...columns], ...lines].join("\n"));

  const dependencies = Object.fromEntries(services.map(({ name, calls }) => [name, [...calls.keys()].map((callee) => callee.name)]));
  /** @type {{ start: number, cause?: string, kind?: string }[]} */
  const wanted = faults.flatMap(({ start, service, kind }) => [{ start, cause: service.name, kind }, { start: start - timing.lasting }]);
  const spans = wanted.map(({ start }) => [[Math.max(0, start - HISTORY), start - 1], [start, start + timing.lasting]]);
  const cases = spans.map((pair, id) => {
    const [before, during] = pair.map(([from, until]) => ({ file: "series.csv", from: from * 60, to: (until - 1) * 60 }));
    return JSON.stringify({ id: String(id), before, during, dependencies });
  });
  await writeFile(join(folder, "cases.jsonl"), cases.join("\n"));
  const { status, stdout, stderr } = await run(PROGRAM, ["eval", "suspects", "--cases", join(folder, "cases.jsonl"), "--json"]);
  assert.equal(status, 0, stderr);

  return stdout.trim().split("\n").map((line, id) => {
    const [before, during] = spans[id].map(([from, until]) => rows.slice(from, until));
    return { ...wanted[id], ours: JSON.parse(line).suspects, baseline: byLargestShift(columns, before, during) };
  });
}

/**
 * @param {string} what
 * @param {Outcome[]} outcomes
 * @param {(suspects: string[], cause?: string) => boolean} isRight
 * @returns {import("./support/figures.mjs").Figure}
 */
function figure(what, outcomes, isRight) {
  /** @param {"ours" | "baseline"} method */
  const percent = (method) => (100 * outcomes.filter((outcome) => isRight(outcome[method], outcome.cause)).length) / outcomes.length;
  return { what: `${what}, of ${outcomes.length}`, value: percent("ours"), baseline: percent("baseline"), unit: "%" };
}

/** @type {import("./support/figures.mjs").Measurement} */
export async function ranking(t, isQuick) {
  const folder = await scratch(t);
  const outcomes = [];
  for (const seed of range(isQuick ? 4 : 100)) outcomes.push(...(await rankSystem(folder, seed + 1)));

  const faults = outcomes.filter(({ cause }) => cause);
  /** @type {(places: number) => (suspects: string[], cause?: string) => boolean} */
  const within = (places) => (suspects, cause) => suspects.slice(0, places).some((suspect) => suspect === cause);
  return {
    against: "against the largest shift of a median",
    figures: [
      { ...figure("Cause first", faults, within(1)), atLeast: 1 },
      { ...figure("In the top three", faults, within(3)), atLeast: 1 },
      { ...figure("Silent when healthy", outcomes.filter(({ cause }) => !cause), (suspects) => suspects.length === 0), atLeast: 1 },
      ...FAULTS.map((kind) => figure(`In the top three for ${kind}`, faults.filter((fault) => fault.kind === kind), within(3))),
    ],
  };
}
