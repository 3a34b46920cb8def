// Makes docs/room.png, the README's picture, from the built program. Run it with `node scripts/screenshots.mjs`.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { attachAgent } from "../e2e/support/browser-agent.mjs";
import { newDevice, press, shows, startBrowser } from "../e2e/support/browser.mjs";
import { startDemo } from "../e2e/support/countersign.mjs";
import { ROOT } from "../e2e/support/process.mjs";
import { PROPOSING } from "../e2e/support/tools.mjs";

const MAX_BYTES = 300_000;
const WIDTH = 1280;

// The test runner is here for its clean-up, which stops the demo and the browser whatever happens.
test("docs/room.png shows the drill's proposal and first look", async (t) => {
  const demo = await startDemo(t);
  const page = await newDevice(await startBrowser(t), { viewport: { width: WIDTH, height: 680 } });
  const agent = await attachAgent(page);
  await page.goto(demo.operator_url);
  await page.goto(new URL("/incidents", page.url()).href);
  await press(page, "Start a drill");
  const firstSuspect = page.locator("#suspects li").first();
  await firstSuspect.waitFor();
  await agent.sees(PROPOSING);

  const { epoch } = await agent.call("inspect_incident");
  const { suspects } = await agent.call("inspect_incident", { section: "suspects" });
  const evidence = suspects[0].evidence.map((/** @type {{ id: string }} */ { id }) => id);
  const rationale = "Queries wait for a lock in stock-db. Its standby does not hold that lock.";
  await agent.call("propose_mitigation", { epoch, action: "use_standby_database", params: {}, evidence, rationale });
  await shows(page, "AWAITING_OPERATOR_APPROVAL");

  const { y, height } = (await firstSuspect.boundingBox()) ?? assert.fail("the first look is not shown");
  const picture = await page.screenshot({ fullPage: true, clip: { x: 0, y: 0, width: WIDTH, height: y + height } });
  assert.ok(picture.length < MAX_BYTES, `the picture takes ${picture.length} bytes`);
  await writeFile(join(ROOT, "docs/room.png"), picture);
});
