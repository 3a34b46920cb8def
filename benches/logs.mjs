// `query_logs` on a gigabyte, from the request to the answer, against `grep -E` on the same file.

import assert from "node:assert/strict";
import { join } from "node:path";
import { run, scratch } from "./support/e2e.mjs";
import { median, range, time } from "./support/figures.mjs";
import { writeLog } from "./support/log.mjs";
import { mostResident } from "./support/memory.mjs";
import { alert, setUp } from "./support/site.mjs";

const MINUTE = 60_000;
/**
 * The least that any finder of patterns must do: find a line's time, and pass over each of its words to its end,
 * telling those with a digit from those without. grep only counts the lines, in the locale in which it is fastest.
 */
const COMPARABLE = "[0-9]{2}:[0-9]{2}:[0-9]{2}[^ ]*( +([^ ]*[0-9][^ ]*|[^ 0-9]+))*$";
/** What a person might try first. It skips most bytes, and finds nothing that is new at a lower level. */
const KEYWORDS = "ERROR|WARN|Exception|timed out";
const NEW = ["switched to the standby", "rotated the signing key", "took over the lease"];

/** @type {import("./support/figures.mjs").Measurement} */
export async function logs(t, isQuick) {
  const [rounds, bytes] = isQuick ? [1, 2e7] : [5, 1e9];
  const folder = await scratch(t);
  const site = await setUp(t, {}, { more: `logs.files.path = "${folder}/{{service}}.log"` });
  const onset = Date.now() - 5 * MINUTE;
  const [incident] = await site.raise([{ ...alert("quiet"), startsAt: new Date(onset).toISOString() }]);
  const ending = NEW.map((message) => `${new Date().toISOString()} INFO ${message}`);

  /**
   * Writes a service's log, and gives a function that asks for its patterns.
   * @param {string} service
   * @param {number} size
   */
  async function prepare(service, size) {
    const plan = { bytes: size, from: onset - 60 * MINUTE, to: onset + 5 * MINUTE, ending };
    const entries = await writeLog(join(folder, `${service}.log`), plan);
    return async () => {
      const { evidence, incomplete } = await site.call(incident.id, "query_logs", { service });
      const expected = [`patterns of ${entries} lines.`, ...NEW];
      assert.ok(!incomplete && expected.every((part) => evidence.untrusted.includes(part)), evidence.untrusted);
    };
  }

  /** @param {string} expression */
  async function grep(expression) {
    const { stdout } = await run("env", ["LC_ALL=C", "grep", "-cE", expression, join(folder, "large.log")]);
    assert.ok(Number(stdout) > 0, "grep found nothing.");
  }

  const [small, large] = [await prepare("small", bytes / 10), await prepare("large", bytes)];
  await small();
  const [smallMemory, largeMemory] = [await mostResident(site.server.pid, small()), await mostResident(site.server.pid, large())];
  /** @type {Record<string, number[]>} */
  const times = { patterns: [], comparable: [], keywords: [] };
  for (const round of range(rounds)) {
    times.patterns[round] = await time(large);
    times.comparable[round] = await time(() => grep(COMPARABLE));
    times.keywords[round] = await time(() => grep(KEYWORDS));
  }
  const value = median(times.patterns);
  return {
    against: "against grep -cE on the same file, and the memory for a tenth of it",
    figures: [
      { what: `Patterns of ${bytes / 1e6} MB, median`, value, baseline: median(times.comparable), unit: "ms", atMost: 2 },
      { what: "The same, against a search for four keywords", value, baseline: median(times.keywords), unit: "ms" },
      { what: "Resident memory meanwhile, at most", value: largeMemory, baseline: smallMemory, unit: "MB", atMost: 1.2 },
    ],
  };
}
