// Everyday requests with a long history, against the same requests with a tenth of it. The services are the same
// in both, so each has ten times the past.

import assert from "node:assert/strict";
import { compare, range, time } from "./support/figures.mjs";
import { addHistory } from "./support/history.mjs";
import { alert, setUp } from "./support/site.mjs";

const WARM_UP = 10;

/**
 * A server with this much history, and on it a new incident for each sample.
 * @param {import("./support/scope.mjs").Scope} t
 * @param {{ incidents: number, services: number, samples: number }} size
 */
async function prepare(t, { incidents, services, samples }) {
  // Seeding would otherwise set off one checkpoint after another.
  const site = await setUp(t, { max_wal_size: "8GB" });
  await addHistory(site, incidents, services);
  assert.ok((await site.count("incidents")) >= incidents && (await site.count("events")) >= 10 * incidents);

  const past = await site.postgres.sql(`select id from incidents where state = 'REVIEWED' order by 1 limit ${samples}`);
  const reviewed = past.split("\n");
  const fresh = await site.raise(range(samples).map((index) => alert(`service-${index}`)));

  /** @type {(path: string, expected: string) => Promise<number>} */
  const page = (path, expected) =>
    time(async () => assert.ok((await site.operator.get(path)).includes(expected), `${path} lacks "${expected}".`));

  /** @param {number} index */
  async function sample(index) {
    const incident = fresh[index];
    let approve = async () => /** @type {unknown} */ (undefined);
    return {
      "List of open incidents": await page("/incidents", "/incidents/inc_"),
      "List of all incidents": await page("/incidents?show=all", "/incidents/inc_"),
      "List by API": await time(() => site.agent.get("/api/v1/incidents")),
      // A recommendation shows that the room has weighed its service's memories.
      "Room of a new incident": await page(`/incidents/${incident.id}`, ">Recommended<"),
      "Room of a past incident": await page(`/incidents/${reviewed[index]}`, "receipt.zip"),
      Proposal: await time(async () => (approve = await site.propose(incident))),
      Approval: await time(approve),
    };
  }
  return { sample, approved: () => site.count("incidents where state = 'APPROVED_AWAITING_EXECUTION'") };
}

/** @type {import("./support/figures.mjs").Measurement} */
export async function scale(t, isQuick) {
  const [incidents, services, samples] = isQuick ? [2_000, 20, 20] : [100_000, 1_000, 200];
  const sizes = [incidents, incidents / 10];
  const sites = [];
  for (const size of sizes) sites.push(await prepare(t, { incidents: size, services, samples }));

  /** @type {Record<string, number>[][]} */
  const [large, small] = [[], []];
  for (const index of range(samples)) {
    large.push(await sites[0].sample(index));
    small.push(await sites[1].sample(index));
  }
  for (const { approved } of sites) assert.equal(await approved(), samples);

  /** @param {string} what */
  function figure(what) {
    const [ours, baseline] = [large, small].map((all) => all.slice(WARM_UP).map((times) => times[what]));
    return { ...compare(what, ours, baseline).median, atMost: 1.2 };
  }
  return {
    against: `${sizes[0]} incidents against ${sizes[1]}, with ten events each, over ${services} services`,
    figures: Object.keys(large[0]).map(figure),
  };
}
