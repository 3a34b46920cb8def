// Appending to a long log of receipts and proving things about it, against a log of a tenth the length.

import assert from "node:assert/strict";
import { until } from "./support/e2e.mjs";
import { compare, range, time } from "./support/figures.mjs";
import { setUp } from "./support/site.mjs";

const APPENDED_A_ROUND = 500;

/**
 * A server whose log has this many receipts. They are copies of its first, each with other bytes, and the server logs
 * them itself.
 * @param {import("./support/scope.mjs").Scope} t
 * @param {number} size
 */
async function prepare(t, size) {
  const site = await setUp(t);
  const auditor = await site.bearer("auditor");
  await until("the first receipt", async () => (await site.count("jobs where lane = 'signing'")) === 0);
  const logged = async () => Number(await site.postgres.sql("select size from checkpoints order by id desc limit 1"));

  /** @param {number} count */
  async function append(count) {
    const had = await logged();
    await site.postgres.sql(`
      insert into receipts (tenant, number, events, digest, jws, preface, issued_at)
      select tenant, n, events, digest, jws || n, preface, issued_at from receipts, generate_series(${had + 1}, ${had + count}) n where number = 1`);
    return time(async () => {
      await site.postgres.sql(`insert into jobs (tenant, lane, job, due_at) select id, 'signing', '{"type": "extend_log"}', now() from tenants`);
      await until("the log", async () => (await logged()) === had + count, 900);
    });
  }
  await append(size - (await logged()));
  await site.postgres.sql("vacuum analyze");

  /** @type {(path: string, start: string) => Promise<number>} */
  const fetched = (path, start) => time(async () => assert.ok((await auditor.get(`/api/v1/${path}`)).startsWith(start)));
  /** @param {number} share how far into the log */
  const prove = async (share) => ({
    "Proof of a receipt": await fetched(`receipts/${Math.ceil(share * size)}/receipt.tlog-proof`, "c2sp.org/"),
    "Proof of consistency": await fetched(`log/consistency?old=${Math.ceil(share * size)}`, "old "),
  });
  return { append, prove };
}

/** @type {import("./support/figures.mjs").Measurement} */
export async function log(t, isQuick) {
  const [size, samples, rounds] = isQuick ? [2_000, 20, 1] : [100_000, 300, 5];
  const sites = [await prepare(t, size), await prepare(t, size / 10)];
  /** @type {Record<string, number[][]>} */
  const times = {};
  /** @type {(what: string, side: number, took: number) => void} */
  const note = (what, side, took) => void (times[what] ??= [[], []])[side].push(took);

  for (const index of range(samples)) {
    for (const [side, { prove }] of sites.entries()) {
      Object.entries(await prove((index + 1) / samples)).forEach(([what, took]) => note(what, side, took));
    }
  }
  for (let left = rounds; left > 0; left--) {
    for (const [side, { append }] of sites.entries()) note(`Appending ${APPENDED_A_ROUND}`, side, await append(APPENDED_A_ROUND));
  }
  return {
    against: `${size} receipts against ${size / 10}`,
    figures: Object.entries(times).map(([what, [large, small]]) => ({ ...compare(what, large, small).median, atMost: 1.5 })),
  };
}
