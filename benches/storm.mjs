// Approvals while alerts arrive as fast as the server takes them, against approvals while it is idle.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { compare, range, time } from "./support/figures.mjs";
import { alertGroups, startAlerts } from "./support/load.mjs";
import { alert, setUp } from "./support/site.mjs";

const PAUSE_MS = 20;
const BUILD_UP_MS = 1_000;
const LONGEST_STORM_SECONDS = 60;

/** @type {import("./support/figures.mjs").Measurement} */
export async function storm(t, isQuick) {
  const [rounds, incidents] = isQuick ? [1, 5] : [3, 50];
  const site = await setUp(t);

  /**
   * Opens incidents with a proposal waiting in each. Gives their services, and a function that times their approvals.
   * @param {string} name
   */
  async function prepare(name) {
    const services = range(incidents).map((index) => `${name}-${index}`);
    const raised = await site.raise(services.map((service) => alert(service)));
    const approvals = await Promise.all(raised.map((incident) => site.propose(incident)));
    async function approveAll() {
      const times = [];
      for (const approve of approvals) times.push(await sleep(PAUSE_MS).then(() => time(approve)));
      return times;
    }
    return { services, approveAll };
  }

  await (await prepare("warm-up")).approveAll();
  /** @type {Record<string, number[]>} */
  const times = { idle: [], spared: [], hit: [] };
  const rates = [];
  for (const round of range(rounds)) {
    const idle = await prepare(`idle-${round}`);
    const [spared, hit] = [await prepare(`spared-${round}`), await prepare(`hit-${round}`)];
    times.idle.push(...(await idle.approveAll()));

    const load = await startAlerts(t, site, alertGroups(hit.services), LONGEST_STORM_SECONDS);
    const lasted = await time(async () => {
      await sleep(BUILD_UP_MS);
      times.hit.push(...(await hit.approveAll()));
      times.spared.push(...(await spared.approveAll()));
    });
    assert.ok(lasted < LONGEST_STORM_SECONDS * 1000, "The approvals outlasted the storm.");
    await load.stop();
    rates.push(await load.rate());
  }
  assert.equal(await site.count("incidents where state = 'APPROVED_AWAITING_EXECUTION'"), (3 * rounds + 1) * incidents);

  const hit = compare("Approval on a stormed incident", times.hit, times.idle);
  const spared = compare("Approval on another incident", times.spared, times.idle);
  return {
    against: "against an approval on the idle server",
    figures: [
      { ...hit.median, atMost: 5 },
      hit.p95,
      { ...spared.median, atMost: 5 },
      spared.p95,
      { what: "Alerts stored meanwhile, slowest round", value: Math.min(...rates), unit: "/s" },
    ],
  };
}
