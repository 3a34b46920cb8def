// Tool calls that write to the ledger, against the least that Postgres must do for such a write.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run, scratch } from "./support/e2e.mjs";
import { median, range } from "./support/figures.mjs";
import { CONNECTIONS, settled, startLoad } from "./support/load.mjs";
import { alert, hypothesis, setUp } from "./support/site.mjs";

/** The calls go round this many incidents, and then move on to the next as many. */
const INCIDENTS_AT_ONCE = 200;
/** A third of what a board holds, so that a round still passes at three times the pace that was provided for. */
const CLAIMS_EACH = 10;

const BARE_TABLES = `
  create table bare_incidents (id integer primary key, head integer not null) with (fillfactor = 70);
  create table bare_events (incident integer, seq integer, event bytea not null, primary key (incident, seq));
  insert into bare_incidents select generate_series(1, ${INCIDENTS_AT_ONCE}), 0`;

const BARE_WRITE = `
  \\set id random(1, ${INCIDENTS_AT_ONCE})
  begin;
  select head + 1 as seq from bare_incidents where id = :id for no key update \\gset
  insert into bare_events values (:id, :seq, '${"e".repeat(900)}');
  update bare_incidents set head = :seq where id = :id;
  commit;`;

/** @type {import("./support/figures.mjs").Measurement} */
export async function calls(t, isQuick) {
  const [rounds, seconds] = isQuick ? [1, 1] : [5, 3];
  const site = await setUp(t);
  const script = join(await scratch(t), "write.sql");
  await writeFile(script, BARE_WRITE);
  await site.postgres.sql(BARE_TABLES);

  async function bareRate() {
    const before = await settled(site, "bare_events");
    const options = ["--no-vacuum", "--protocol=prepared", `--client=${CONNECTIONS}`, `--time=${seconds}`];
    const pgbench = await run(join(site.postgres.bin, "pgbench"), [...options, `--file=${script}`, site.postgres.url]);
    assert.equal(pgbench.status, 0, pgbench.stderr);
    const committed = Number(pgbench.stdout.match(/actually processed: (\d+)/)?.[1]);
    assert.equal((await site.count("bare_events")) - before, committed);
    return Number(pgbench.stdout.match(/tps = ([\d.]+)/)?.[1]);
  }

  /** @param {number} pace how many calls a second to provide incidents for */
  async function callRate(pace) {
    const posts = [];
    while (posts.length < pace * seconds) {
      const incidents = await site.raise(range(INCIDENTS_AT_ONCE).map(() => alert(crypto.randomUUID())));
      const lap = incidents.map(({ id, epoch }) => ({
        path: `/api/v1/incidents/${id}/tools/record_hypothesis`,
        body: hypothesis(epoch, "#"),
      }));
      posts.push(...range(CLAIMS_EACH).flatMap(() => lap));
    }
    const stored = () => settled(site, "events");
    return (await startLoad(t, { to: site.agent, posts, seconds, each: 1, stored })).rate();
  }

  const [bare, ours] = [/** @type {number[]} */ ([]), /** @type {number[]} */ ([])];
  while (ours.length < rounds) {
    bare.push(await bareRate());
    ours.push(await callRate(Math.max(...bare) / 2));
  }
  return {
    against: `against pgbench on Postgres ${await site.postgres.sql("show server_version")}`,
    figures: [{ what: "Writing tool calls", value: median(ours), baseline: median(bare), unit: "/s", atLeast: 0.4 }],
  };
}
