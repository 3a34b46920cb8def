// What a measurement gives, and the arithmetic behind it.

import assert from "node:assert/strict";

/**
 * @typedef {object} Figure
 * @property {string} what
 * @property {number} value
 * @property {string} unit
 * @property {number} [baseline] With one, the goal is for the ratio to it.
 * @property {number} [atLeast]
 * @property {number} [atMost]
 *
 * @typedef {{ against: string, figures: Figure[] }} Result
 * @typedef {(t: import("./scope.mjs").Scope, isQuick: boolean) => Promise<Result>} Measurement
 */

/** @param {number} length */
export const range = (length) => Array.from({ length }, (_, index) => index);

/**
 * By nearest rank.
 * @param {number[]} samples
 * @param {number} share
 */
function quantile(samples, share) {
  assert.ok(samples.length > 0 && samples.every(Number.isFinite), `Unusable samples: ${samples}`);
  return samples.toSorted((a, b) => a - b)[Math.ceil(share * samples.length) - 1];
}

/** @param {number[]} samples */
export const median = (samples) => quantile(samples, 0.5);

/** @param {number[]} samples */
export const p95 = (samples) => quantile(samples, 0.95);

/**
 * The median and the 95th percentile of two sets of times, to be given a goal or not.
 * @param {string} what
 * @param {number[]} times
 * @param {number[]} baseline
 * @returns {Record<"median" | "p95", Figure>}
 */
export const compare = (what, times, baseline) => ({
  median: { what: `${what}, median`, value: median(times), baseline: median(baseline), unit: "ms" },
  p95: { what: `${what}, p95`, value: p95(times), baseline: p95(baseline), unit: "ms" },
});

/**
 * How many milliseconds it takes.
 * @param {() => Promise<unknown>} work
 */
export async function time(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/**
 * Takes a time from each in turn, so that whatever else the machine does slows both alike. The first ten only warm up.
 * @param {number} rounds
 * @param {() => Promise<number>} measure
 * @param {() => Promise<number>} measureBaseline
 * @returns {Promise<[times: number[], baseline: number[]]>}
 */
export async function interleave(rounds, measure, measureBaseline) {
  const pairs = [];
  while (pairs.length < rounds) pairs.push([await measure(), await measureBaseline()]);
  const warm = pairs.slice(10);
  return [warm.map(([ours]) => ours), warm.map(([, baseline]) => baseline)];
}
