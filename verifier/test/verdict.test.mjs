// A verdict follows from the measurements, and doubt never counts as recovery.

import assert from "node:assert/strict";
import test from "node:test";
import { grader, isSound, readingsFit, verdictOfAlerts, verdictOfReadings } from "../lib/verdict.mjs";

const check = { name: "errors", passes: "below", threshold: "1" };
const cured = { baseline: ["0", "5"], window: ["0.5", "0"] };
const healthy = { baseline: ["5", "0"], window: ["0", "0"] };
const reading = (...series) => ({ check: "errors", partial: false, series });
const verdict = (...readings) => verdictOfReadings(readings.map(() => check), readings);

test("one cured series is a recovery if every window passes", () => {
  assert.equal(verdict(reading(healthy), reading(healthy, cured)), "recovered");
});

test("one failing sample outweighs any missing data", () => {
  const failing = { baseline: [null, null], window: [null, "1"] };
  assert.equal(verdict(reading(), { ...reading(cured, failing), partial: true }), "not_recovered");
});

test("missing data is inconclusive", () => {
  assert.equal(verdict({ ...reading(cured), partial: true }), "inconclusive");
  assert.equal(verdict(reading(cured), reading()), "inconclusive");
  assert.equal(verdict(reading({ ...cured, window: ["0", null] })), "inconclusive");
  assert.equal(verdict(reading(cured, { ...cured, baseline: ["5", "NaN"] })), "inconclusive");
});

test("only the last sample of a baseline counts", () => {
  assert.equal(verdict(reading(healthy)), "inconclusive");
  assert.equal(verdict(reading({ ...cured, baseline: [null, "5"] })), "recovered");
});

test("a sample that is not a finite decimal is missing", () => {
  for (const sample of [null, "", "NaN", "+Inf", "-1e999", "0x0", " 0", "0\n", ".5", "0.", "+0"]) {
    assert.equal(grader(check)(sample), "missing", JSON.stringify(sample));
  }
});

test("each comparison treats its threshold as its name says", () => {
  const grades = (passes) => ["-2", "10e-1", "1.5"].map(grader({ passes, threshold: "1.0" }));
  assert.deepEqual(grades("below"), ["passes", "fails", "fails"]);
  assert.deepEqual(grades("at_most"), ["passes", "passes", "fails"]);
  assert.deepEqual(grades("above"), ["fails", "fails", "passes"]);
  assert.deepEqual(grades("at_least"), ["fails", "passes", "passes"]);
});

test("without checks, alerts must resolve after the baseline and by the window's start", () => {
  const of = (alerts) => verdictOfAlerts({ firing: 0, stale: 0, resolved: 1, last_resolved_at: 150, ...alerts }, 100, 200);
  assert.equal(of({ last_resolved_at: null }), "inconclusive");
  assert.equal(of({ last_resolved_at: 100 }), "inconclusive");
  assert.equal(of({ last_resolved_at: 101 }), "recovered");
  assert.equal(of({ last_resolved_at: 200 }), "recovered");
  assert.equal(of({ last_resolved_at: 201 }), "not_recovered");
  assert.equal(of({ stale: 1 }), "inconclusive");
  assert.equal(of({ stale: 1, firing: 1 }), "not_recovered");
});

test("readings name the checks in order, with at most 8 series of the planned length", () => {
  const fit = (...readings) => readingsFit({ window_seconds: 10, step_seconds: 10, checks: [check] }, readings);
  assert.equal(fit(reading(...Array(8).fill(cured))), true);
  assert.equal(fit(reading(...Array(9).fill(cured))), false);
  assert.equal(fit(), false);
  assert.equal(fit(reading(cured), reading(cured)), false);
  assert.equal(fit({ ...reading(cured), check: "latency" }), false);
  assert.equal(fit(reading({ ...cured, window: ["0"] })), false);
  assert.equal(fit(reading({ ...cured, baseline: ["5", "5", "5"] })), false);
});

test("a sound plan has 1 to 120 whole steps, lasts at most a day and has at most 8 checks", () => {
  const sound = (settle_seconds, window_seconds, step_seconds, checks = 0) =>
    isSound({ settle_seconds, window_seconds, step_seconds, checks: Array(checks).fill(check) });
  assert.equal(sound(0, 1, 1), true);
  assert.equal(sound(86_400, 86_400, 720, 8), true);
  for (const plan of [[0, 0, 0], [0, 0, 1], [0, 10, 3], [0, 121, 1], [86_401, 1, 1], [0, 86_401, 86_401], [0, 1, 1, 9]]) {
    assert.equal(sound(...plan), false, String(plan));
  }
});
