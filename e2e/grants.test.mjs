// Standing approvals, signed with a passkey in a real browser.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { enrol } from "./support/browser-passkeys.mjs";
import { collectErrors, download, newDevice, press, shows, startBrowser, unfold } from "./support/browser.mjs";
import { verifyWithBoth } from "./support/countersign.mjs";
import { startRoom } from "./support/monitoring.mjs";
import { freePort, ROOT, scratch, start } from "./support/process.mjs";

test("a grant on a server that requires passkeys", async (t) => {
  const browser = await startBrowser(t);
  const page = await newDevice(browser);
  const errors = collectErrors(page);
  const room = await startRoom(t, { args: ["--require-passkey"], operatorFrom: (invitation) => enrol(page, invitation) });
  const [id, passkey] = [room.incident_id, room.operator];
  const signatures = async () => (await passkey.credentials())[0].signCount;
  const pinned = join(await scratch(t), "pinned.json");

  const row = (action) => page.getByRole("main").getByRole("listitem").filter({ hasText: action });
  const stands = (action, standing) => row(action).getByText(standing, { exact: true }).waitFor();
  const openGrants = () => page.goto(`${room.url}/grants`);
  const openRoom = () => page.goto(`${room.url}/incidents/${id}`);

  /** Presses a button that takes exactly one signature, and leaves the grant active. */
  async function sign(scope, name, action) {
    const before = await signatures();
    await press(scope, name);
    await stands(action, "Active");
    assert.equal(await signatures(), before + 1);
  }

  /** The proposal runs with nobody asked. Gives the result of the agent's assessment. */
  async function runsUnasked(limit) {
    const before = await signatures();
    assert.equal((await room.propose(id, "reduce_concurrency", { limit })).state, "EXECUTING");
    const { epoch, observation, verdict } = await room.outcome(id);
    assert.equal(await signatures(), before);
    const assessment = { epoch, observation_id: observation.id, classification: verdict, rationale: "As measured." };
    return room.agent.call(id, "record_postcheck_assessment", assessment);
  }

  async function waitsForAPerson(action, params) {
    assert.equal((await room.propose(id, action, params)).state, "AWAITING_OPERATOR_APPROVAL");
    await openRoom();
    await press(page, "Reject");
    await shows(page, "INVESTIGATING");
  }

  await t.test("is signed on the page, and covers nothing outside its bounds", async () => {
    await openGrants();
    const form = await unfold(page, "grant-reduce_concurrency");
    await form.getByLabel("Agent").selectOption(await form.getByRole("option", { name: "demo agent (" }).getAttribute("value"));
    await form.getByLabel("Environment").fill("simulated");
    await form.getByLabel("Lowest limit").fill("8");
    await form.getByLabel("Highest limit").fill("64");
    await sign(form, "Sign the grant", "reduce_concurrency");
    await waitsForAPerson("reduce_concurrency", { limit: 65 });
    await waitsForAPerson("restart_workers");
  });

  await t.test("is suspended by a fix that fails", async () => {
    assert.equal((await runsUnasked(64)).verdict, "not_recovered");
    await waitsForAPerson("reduce_concurrency", { limit: 16 });
    await openGrants();
    await stands("reduce_concurrency", "Suspended");
    assert.match(await row("reduce_concurrency").textContent(), /1 of 5 used.*This fix did not end in recovery/s);
  });

  await t.test("runs the cure once it is restored, and both verifiers find a passkey behind it", async (t) => {
    await sign(row("reduce_concurrency"), "Restore", "reduce_concurrency");
    const { verdict, memory } = await runsUnasked(16);
    assert.equal(verdict, "recovered");

    const reviewer = await newDevice(browser);
    await enrol(reviewer, room.reviewer_url);
    await reviewer.goto(`${room.url}/review/${memory.id}`);
    await press(reviewer, "Certify");
    await openRoom();
    const receipt = await download(t, page, "Download the receipt");
    const exported = async (...flags) => JSON.parse(await room.cli("keys", "export", ...flags));
    const [usual, bare] = [await exported(), await exported("--pin-passkeys=false")];
    assert.deepEqual([usual.passkeys.length, bare.passkeys ?? [], await exported("--pin-passkeys")], [2, [], usual]);
    for (const trust of [bare, usual]) {
      await writeFile(pinned, JSON.stringify(trust));
      assert.deepEqual(await verifyWithBoth(receipt, pinned, "--require", "passkey"), ["VERIFIED", "VERIFIED"]);
    }
  });

  await t.test("is accepted by the example action target, which checks the passkey itself", async (t) => {
    const port = String(await freePort());
    await room.apply({
      services: { checkout: {} },
      actions: {
        flush_cache: {
          description: "Empty one of the service's caches.",
          targets: ["checkout"],
          risk: "low",
          params: { cache: { type: "choice", values: ["prices", "sessions"] } },
          request: { method: "POST", url: `http://127.0.0.1:${port}/{{scope.env}}` },
        },
      },
    });
    await writeFile(pinned, await room.cli("keys", "export"));
    const args = [join(room.dataDir, "action.secret"), pinned, "production", port];
    const target = start(t, process.execPath, [join(ROOT, "examples/action-target/server.mjs"), ...args]);
    await target.waitFor("the target", () => target.output().includes("Taking actions"));

    await openGrants();
    const form = await unfold(page, "grant-flush_cache");
    await form.getByLabel("prices").check();
    await form.getByLabel("Environment").fill("production");
    await sign(form, "Sign the grant", "flush_cache");
    const stale = await room.raise({ alertname: "Stale", service: "checkout", env: "production" });
    assert.equal((await room.propose(stale, "flush_cache", { cache: "prices" })).state, "EXECUTING");
    assert.equal(await room.afterSending(stale), "OBSERVING_POSTCHECK");
    await target.waitFor("its line", () => target.output().includes('Ran flush_cache on checkout with {"cache":"prices"}'));
  });

  assert.deepEqual(errors, []);
});
