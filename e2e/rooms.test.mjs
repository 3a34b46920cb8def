// Many rooms in one browser over HTTP/1.1, which gives it six connections, and a room whose refresh fails.

import assert from "node:assert/strict";
import test from "node:test";
import { attachAgent } from "./support/browser-agent.mjs";
import { enrol } from "./support/browser-passkeys.mjs";
import { startSite } from "./support/browser-site.mjs";
import { newDevice, press, shows, startBrowser, takeIssued } from "./support/browser.mjs";
import { until } from "./support/process.mjs";

const ROOMS = 30;

test("one browser", async (t) => {
  const services = Array.from({ length: ROOMS + 1 }, (_, index) => `service-${index}`);
  const site = await startSite(t, { settling: Object.fromEntries(services.map((name) => [name, "1s"])) });
  const first = await newDevice(await startBrowser(t), { permissions: ["clipboard-read", "clipboard-write"] });
  await enrol(first, await site.invite("Night shift", "operator", "administrator"));

  await t.test("never says that a second secret is copied while the clipboard holds the first", async () => {
    await first.goto(`${site.url}/tokens`);
    for (const name of ["one", "two"]) {
      await first.getByLabel("What it is for").fill(name);
      await press(first, "Make token");
      const copy = first.getByRole("dialog").locator("[data-copy]");
      await copy.waitFor();
      assert.equal(await copy.textContent(), "Copy");
      // The word shows only for a moment, which polling can miss.
      await copy.evaluate((button) => {
        globalThis.said = undefined;
        new globalThis.MutationObserver(() => (globalThis.said ??= button.textContent)).observe(button, { childList: true });
      });
      await copy.click();
      assert.equal(await until("the button's answer", () => first.evaluate(() => globalThis.said)), "Copied");
      assert.equal(await first.evaluate(() => navigator.clipboard.readText()), await takeIssued(first));
      await first.getByRole("button", { name: `Revoke ${name}` }).waitFor();
    }
  });

  await t.test("catches up after a refresh has failed, with nothing further happening", async () => {
    const id = await site.raise(services[ROOMS]);
    const reported = first.waitForResponse("**/registrations");
    await first.goto(site.room(id));
    await reported;
    await first.route(site.room(id), (route) => route.fulfill({ status: 502 }));
    const reportedAgain = first.waitForResponse("**/registrations");
    await site.propose(id, "roll_back");
    await reportedAgain;
    await first.locator("#offline").waitFor();
    // Long enough for the changes that follow a proposal to have been told, and to have failed too.
    await first.waitForTimeout(1_500);
    await first.unrouteAll();
    await shows(first, "AWAITING_OPERATOR_APPROVAL");
    await first.locator("#offline").waitFor({ state: "hidden" });
  });

  await t.test("holds thirty rooms, withdraws the tools of each, and still approves", async () => {
    const rooms = [];
    for (const service of services.slice(0, ROOMS)) {
      const page = rooms.length === 0 ? first : await first.context().newPage();
      const [id, agent] = [await site.raise(service), await attachAgent(page)];
      await page.goto(site.room(id));
      await until("its tools", () => agent.listed().includes("propose_mitigation"));
      rooms.push({ id, page, agent });
    }

    // The tab that holds the stream goes, and eight agents wait for news.
    await rooms.pop().page.close();
    for (const { id, agent } of rooms) {
      await site.propose(id, "roll_back");
      await until("the withdrawal", () => !agent.listed().includes("propose_mitigation"));
    }
    const waits = rooms.slice(1, 9).map(({ agent }) => agent.call("inspect_incident", { wait_seconds: 55 }));
    const anyWaitEnded = Promise.any(waits);
    await first.bringToFront();
    await press(first, "Approve");
    await shows(first, "POSTCHECK_READY");
    await until("the next tool", () => rooms[0].agent.listed().includes("record_postcheck_assessment"));
    assert.equal((await anyWaitEnded).state, "AWAITING_OPERATOR_APPROVAL");

    for (const { page } of rooms.slice(1, 9)) await press(page, "Reject");
    await Promise.all(waits);
    await shows(rooms.at(-1).page, "AWAITING_OPERATOR_APPROVAL");
  });
});
