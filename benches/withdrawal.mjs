// From an operator taking the tools away on one server to Chromium withdrawing them from a room on another,
// against a bare page that aborts its one tool on a server-sent event.
//
// Countersign's clock starts at the commit time that Postgres records, which is before the commit is flushed. The bare
// page's starts as its server writes the event. Both stop when this process hears the last `toolsRemoved`.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { defer, freePort, startBrowser, startServer, until } from "./support/e2e.mjs";
import { compare, range } from "./support/figures.mjs";
import { client, signIn } from "./support/http.mjs";
import { alert, setUp } from "./support/site.mjs";

/** @import { Scope } from "./support/scope.mjs" */

/** Lets a page finish with one change before the next is timed. */
const PAUSE_MS = 60;

const BARE_PAGE = `<!doctype html><title>Bare</title><script>
  let withdraw;
  const tool = { name: "propose_mitigation", description: "Does nothing.", execute() {} };
  new EventSource("/live").onmessage = ({ data }) => {
    if (data === "take") return withdraw.abort();
    withdraw = new AbortController();
    document.modelContext.registerTool(tool, { signal: withdraw.signal });
  };
</script>`;

/** From `performance.now()` to the system's time, which Postgres reads. `Date.now()` is exact just as it ticks. */
function clockOffset() {
  const readings = range(3).map(() => {
    const tick = Date.now() + 1;
    while (Date.now() < tick);
    return tick - performance.now();
  });
  // Being interrupted can only lower a reading.
  return Math.max(...readings);
}

/**
 * Serves the bare page. A post to `/take` or `/return` sends it that event.
 * @param {Scope} t
 */
async function startBare(t) {
  /** @type {import("node:http").ServerResponse | undefined} */
  let stream;
  let sentAt = NaN;
  const server = createServer(({ method, url = "" }, response) => {
    if (url === "/live") {
      stream = response.writeHead(200, { "content-type": "text/event-stream" });
      return stream.write("data: return\n\n");
    }
    if (method === "GET") return response.writeHead(200, { "content-type": "text/html" }).end(BARE_PAGE);
    sentAt = performance.now();
    stream?.write(`data: ${url.slice(1)}\n\n`);
    response.end("{}");
  });
  const port = await freePort();
  await once(server.listen(port, "127.0.0.1"), "listening");
  defer(t, () => server.close().closeAllConnections());
  return { ...client(`http://localhost:${port}`), sentAt: () => sentAt };
}

/**
 * Opens a page, and waits for its tools.
 * @param {import("playwright-core").BrowserContext} context
 * @param {string} url
 */
async function watch(context, url) {
  const page = await context.newPage();
  const cdp = await context.newCDPSession(page);
  const tools = new Set();
  let removedAt = NaN;
  cdp.on("WebMCP.toolsAdded", (event) => event.tools.forEach(({ name }) => tools.add(name)));
  cdp.on("WebMCP.toolsRemoved", (event) => {
    removedAt = performance.now();
    event.tools.forEach(({ name }) => tools.delete(name));
  });
  await cdp.send("WebMCP.enable");
  await page.goto(url);

  /** @param {boolean} isOffered */
  async function settlesOn(isOffered) {
    await sleep(PAUSE_MS);
    await until("the tools to change", () => tools.has("propose_mitigation") === isOffered, 30);
  }
  await settlesOn(true);

  /**
   * Has the tools taken and given back. Gives when taking was asked for, and when they had gone.
   * @param {() => Promise<unknown>} take
   * @param {() => Promise<unknown>} giveBack
   */
  async function cycle(take, giveBack) {
    const askedAt = performance.now();
    await take();
    await settlesOn(false);
    await giveBack();
    await settlesOn(true);
    return { askedAt, removedAt };
  }
  return { cycle, close: () => page.close() };
}

/** @type {import("./support/figures.mjs").Measurement} */
export async function withdrawal(t, isQuick) {
  const [rooms, cycles] = isQuick ? [1, 5] : [5, 25];
  const site = await setUp(t, { track_commit_timestamp: "on" });
  const other = await startServer(t, { settings: site.settings, dataDir: site.dataDir });
  const [bare, browser] = [await startBare(t), await startBrowser(t)];
  const context = await browser.newContext();
  const [name, value] = (await signIn(other, "Host", "operator")).headers.cookie.split("=");
  await context.addCookies([{ name, value, url: other.url }]);

  /** @type {Record<string, number[]>} */
  const times = { committed: [], asked: [], bareSent: [], bareAsked: [] };
  for (const { id, epoch } of await site.raise(range(rooms).map((index) => alert(`service-${index}`)))) {
    const [room, barePage] = [await watch(context, `${other.url}/incidents/${id}`), await watch(context, bare.origin)];
    const samples = [];
    for (const cycle of range(cycles)) {
      let sentAt = NaN;
      const theirs = await barePage.cycle(
        () => bare.post("/take", {}).then(() => (sentAt = bare.sentAt())),
        () => bare.post("/return", {}),
      );
      times.bareSent.push(theirs.removedAt - sentAt);
      times.bareAsked.push(theirs.removedAt - theirs.askedAt);
      const ours = await room.cycle(
        () => site.command(id, "take-tools"),
        () => site.command(id, "return-tools", { epoch: epoch + 2 * cycle + 1 }),
      );
      samples.push({ ...ours, offset: clockOffset() });
    }
    await Promise.all([room.close(), barePage.close()]);

    const commits = await site.postgres.sql(`
      select extract(epoch from pg_xact_commit_timestamp(xmin)) * 1000 from events
      where incident = '${id}' and convert_from(event, 'utf8')::json ->> 'type' = 'tools_taken' order by seq`);
    assert.equal(commits.split("\n").length, cycles, "Not every withdrawal is in the ledger.");
    for (const [index, commit] of commits.split("\n").entries()) {
      const { askedAt, removedAt, offset } = samples[index];
      const committedAt = Number(commit) - offset;
      assert.ok(askedAt < committedAt && committedAt < removedAt, "A commit is not between request and effect.");
      times.committed.push(removedAt - committedAt);
      times.asked.push(removedAt - askedAt);
    }
  }

  const fromCommit = compare("From the commit", times.committed, times.bareSent);
  const fromRequest = compare("From the operator's request", times.asked, times.bareAsked);
  return {
    against: `against a bare page in Chromium ${browser.version()}`,
    figures: [{ ...fromCommit.p95, atMost: 3 }, fromCommit.median, fromRequest.p95, fromRequest.median],
  };
}
