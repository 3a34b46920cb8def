// Makes docs/room.png, the README's picture, from the built program. Run it with `node scripts/screenshots.mjs`.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { attachAgent } from "../e2e/support/browser-agent.mjs";
import { newDevice, shows, startBrowser } from "../e2e/support/browser.mjs";
import { startDemo } from "../e2e/support/countersign.mjs";
import { ROOT } from "../e2e/support/process.mjs";
import { PROPOSING } from "../e2e/support/tools.mjs";

const MAX_BYTES = 150_000;

// The test runner is here for its clean-up, which stops the demo and the browser whatever happens.
test("docs/room.png shows the room awaiting approval", async (t) => {
  const demo = await startDemo(t);
  const page = await newDevice(await startBrowser(t), { viewport: { width: 1280, height: 680 } });
  const agent = await attachAgent(page);
  await page.goto(demo.operator_url);
  await agent.sees(PROPOSING);

  const { epoch, candidates } = await agent.call("inspect_incident");
  const { id, action, params } = candidates.find(({ recommended }) => recommended);
  const rationale = "The closest past fix, a restart, is known to fail. This certified one cured a similar fault.";
  await agent.call("propose_mitigation", { epoch, action, params, memory_id: id, rationale });
  await shows(page, "AWAITING_OPERATOR_APPROVAL");

  const picture = await page.screenshot();
  assert.ok(picture.length < MAX_BYTES, `the picture takes ${picture.length} bytes`);
  await writeFile(join(ROOT, "docs/room.png"), picture);
});
