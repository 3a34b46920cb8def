// Many open rooms: whether each is held and hears of a change, and what the server's memory is meanwhile.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { defer, until } from "./support/e2e.mjs";
import { median, p95, range } from "./support/figures.mjs";
import { resident } from "./support/memory.mjs";
import { alert, setUp } from "./support/site.mjs";

const PAGES_A_ROOM = 10;

/** @type {import("./support/figures.mjs").Measurement} */
export async function pages(t, isQuick) {
  // Long enough for every stream to have looked for lost wake-ups twice.
  const [rooms, holdMs] = isQuick ? [5, 500] : [100, 11_000];
  const site = await setUp(t);

  /**
   * Opens a room's stream, and notes when it first hears that the tools are gone.
   * @param {{ id: string, epoch: number }} incident
   */
  async function openPage({ id, epoch }) {
    const stream = await site.operator.open(`/incidents/${id}/live`);
    defer(t, () => stream.destroy());
    const page = { id, stream, hasBegun: false, heardAt: 0 };
    const lines = createInterface({ input: stream }).on("error", () => {});
    lines.on("line", (line) => {
      if (!line.startsWith("data:")) return;
      const standing = JSON.parse(line.slice("data:".length));
      page.hasBegun ||= standing.epoch === epoch;
      if (standing.epoch > epoch) page.heardAt ||= performance.now();
    });
    return page;
  }

  const incidents = await site.raise(range(rooms).map((index) => alert(`service-${index}`)));
  for (const { id } of incidents) await site.operator.get(`/incidents/${id}`);
  await sleep(1_000);
  const idle = await resident(site.server.pid);

  /** @type {Awaited<ReturnType<typeof openPage>>[]} */
  const open = [];
  for (const room of incidents) open.push(...(await Promise.all(range(PAGES_A_ROOM).map(() => openPage(room)))));
  await until("every stream to begin", () => open.every(({ hasBegun }) => hasBegun), 30);
  await sleep(holdMs);

  const askedAt = new Map();
  for (const { id } of incidents) {
    askedAt.set(id, performance.now());
    await site.command(id, "take-tools");
    await sleep(20);
  }
  await until("every page to hear", () => open.every(({ heardAt }) => heardAt > 0), 30);
  const holding = await resident(site.server.pid);
  assert.ok(open.every(({ stream }) => !stream.destroyed), "A stream was dropped.");
  assert.equal(await site.count("incidents where (aggregate ->> 'tools_taken')::boolean"), rooms);

  const delays = open.map(({ id, heardAt }) => heardAt - askedAt.get(id));
  return {
    against: `all ${open.length} pages of ${rooms} rooms were held, and each heard of its room's change`,
    figures: [
      { what: "Resident memory, idle", value: idle, unit: "MB", atMost: 60 },
      { what: `Resident memory, holding ${open.length} pages`, value: holding, unit: "MB" },
      { what: "From a request to a page hearing, median", value: median(delays), unit: "ms" },
      { what: "From a request to a page hearing, p95", value: p95(delays), unit: "ms" },
      { what: "From a request to a page hearing, slowest", value: Math.max(...delays), unit: "ms" },
    ],
  };
}
