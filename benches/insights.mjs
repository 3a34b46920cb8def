// The insights of one month, against the same month with a tenth of the history before it.

import assert from "node:assert/strict";
import { compare, interleave, time } from "./support/figures.mjs";
import { addHistory } from "./support/history.mjs";
import { setUp } from "./support/site.mjs";

/**
 * @param {import("./support/scope.mjs").Scope} t
 * @param {number} inTheMonth
 * @param {number} before
 */
async function prepare(t, inTheMonth, before) {
  const site = await setUp(t, { max_wal_size: "8GB" });
  await addHistory(site, inTheMonth + before, 100);
  await site.postgres.sql(`
    update incidents i set opened_at = now() - case when age <= ${inTheMonth} then interval '29 days' * age / ${inTheMonth}
                                                    else interval '31 days' + interval '1 hour' * age end
    from (select id, row_number() over (order by position desc) as age from incidents) ranked where ranked.id = i.id`);
  await site.postgres.sql("vacuum analyze");
  return () => time(async () => assert.ok((await site.operator.get("/insights")).includes(`>${inTheMonth} incidents<`)));
}

/** @type {import("./support/figures.mjs").Measurement} */
export async function insights(t, isQuick) {
  const [inTheMonth, before, samples] = isQuick ? [100, 2_000, 20] : [1_000, 50_000, 110];
  const [large, small] = [await prepare(t, inTheMonth, before), await prepare(t, inTheMonth, before / 10)];
  const times = await interleave(samples, large, small);
  return {
    against: `${inTheMonth} incidents in the month, with ${before} before it against ${before / 10}`,
    figures: [{ ...compare("The insights page", ...times).median, atMost: 1.5 }],
  };
}
