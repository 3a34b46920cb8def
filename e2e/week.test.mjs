// The list under a storm, the room under updates, and the pages for the rest of the week, empty and crowded.

import assert from "node:assert/strict";
import test from "node:test";
import { enrol } from "./support/browser-passkeys.mjs";
import { startSite } from "./support/browser-site.mjs";
import { button, collectErrors, newDevice, PHONE, press, shows, startBrowser, unfold } from "./support/browser.mjs";
import { api } from "./support/countersign.mjs";
import { examine } from "./support/examine.mjs";
import { until } from "./support/process.mjs";

const LONG = "Unbroken".repeat(10);
const range = (length, from = 0) => Array.from({ length }, (_, index) => from + index);
const refresh = (page) => page.evaluate(async () => (await import("/static/refresh.js")).refresh());

async function arrive(t) {
  const site = await startSite(t, { settling: { checkout: "1s", search: "1s", billing: "1s" } });
  const page = await newDevice(await startBrowser(t));
  
  await enrol(page, await site.invite("On call", "operator", "administrator"));
  const noise = (numbers) =>
    site.intake.send("/api/v1/intake/alertmanager", {
      method: "POST",
      body: JSON.stringify({
        alerts: numbers.map((number) => ({
          status: "firing",
          labels: { alertname: `Noise${number % 7}`, service: `batch-${number}`, severity: ["warning", "info", "error"][number % 3] },
          annotations: { summary: `Job ${number} ran late` },
        })),
      }),
    });
  return { site, page, noise, errors: collectErrors(page) };
}

/** Presses Tab until this has the focus. */
async function tabTo(page, target) {
  for (let left = 400; left > 0; left--) {
    if (await target.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`${target} cannot be reached by keyboard`);
}

test("a noisy night", async (t) => {
  const { site, page, noise, errors } = await arrive(t);
  const PAGES = { handover: "/handover", "follow-ups": "/follow-ups", insights: "/insights", catalog: "/catalog" };
  const examineAll = async (state) => {
    for (const [name, path] of Object.entries(PAGES)) {
      await page.goto(site.url + path);
      await examine(t, page, `${name}-${state}`);
    }
  };
  await examineAll("empty");

  await noise(range(60));
  const waiting = await site.raise("checkout");
  await site.propose(waiting, "roll_back");
  await noise(range(60, 60));
  await page.goto(`${site.url}/incidents`);
  const rows = page.locator("#incidents > [data-steady] > li");
  const ticked = () => page.locator("input[name=incident]:checked").evaluateAll((boxes) => boxes.map((box) => box.value));

  await t.test("the one that waits is on the first screen of a phone, and says what it needs", async () => {
    await page.setViewportSize(PHONE);
    assert.equal(await rows.first().getAttribute("id"), waiting);
    const { y, height } = await page.getByText("Approve or reject the proposed fix").boundingBox();
    assert.ok(y + height < PHONE.height / 2, `It ends at ${y + height}.`);
  });
  await examine(t, page, "list-crowded");
  await page.setViewportSize({ width: 1280, height: 800 });

  await t.test("an update moves nothing under the pointer, and still shows what is new", async () => {
    const box = rows.nth(3).getByRole("checkbox");
    const [value, place] = [await box.getAttribute("value"), await box.boundingBox()];
    await box.hover();
    const urgent = await site.raise("billing");
    await site.propose(urgent, "restart");
    await refresh(page);
    assert.deepEqual([await box.getAttribute("value"), await box.boundingBox()], [value, place]);
    assert.match(await page.locator("#held").textContent(), /^2 need a person/);
    assert.equal(await page.locator(`#arrived #${urgent}`).count(), 1);

    await page.getByRole("heading", { name: "Incidents" }).hover();
    await refresh(page);
    assert.equal(await rows.nth(1).getAttribute("id"), urgent);
    assert.ok(await page.locator("#held").isHidden());
  });

  await t.test("three are merged by keyboard while more arrive", async (t) => {
    for (const place of [2, 3, 4]) {
      await tabTo(page, rows.nth(place).getByRole("checkbox"));
      await page.keyboard.press("Space");
    }
    const chosen = await ticked();
    await noise(range(40, 120));
    await refresh(page);
    assert.deepEqual(await ticked(), chosen);
    await tabTo(page, button(page, "Merge…"));
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "Merge 3 incidents" }).waitFor();
    await examine(t, page, "merge");

    await tabTo(page, page.getByRole("radio").first());
    await page.keyboard.press("Space");
    const survivor = await page.getByRole("radio").first().getAttribute("value");
    await tabTo(page, page.getByLabel("Reason"));
    await page.keyboard.type("One slow scheduler.\n");
    await page.waitForURL(site.room(survivor));
    await page.getByText("2 incidents merged.").waitFor();
    assert.equal(await page.locator("#took-in li").count(), 2);
  });

  await t.test("fifty are closed while more arrive, and no other", async (t) => {
    await page.goto(`${site.url}/incidents`);
    await page.getByRole("checkbox", { name: /^Choose Job/ }).evaluateAll((boxes) => boxes.slice(1, 51).forEach((box) => box.click()));
    const chosen = await ticked();
    await noise(range(40, 160));
    await refresh(page);
    assert.deepEqual([await ticked(), await page.locator("#chosen").textContent()], [chosen, "chosen: 50"]);
    await press(page, "Close…");
    await page.getByText("These 50 incidents close with no fix.").waitFor();
    await examine(t, page, "close");
    await page.getByLabel("Reason").fill("Noise.");
    await press(page, "Close 50 incidents");
    await page.getByText("50 incidents closed.").waitFor();
    const { incidents } = await site.agent.get("/api/v1/incidents?state=CLOSED&limit=200");
    const closed = incidents.filter(({ merged_into }) => !merged_into).map(({ id }) => id);
    assert.deepEqual(closed.sort(), chosen.map((value) => value.split(":")[0]).sort());
  });

  await t.test("the filters are in the address", async () => {
    await page.setViewportSize({ width: 1280, height: 800 });
    await tabTo(page, page.getByText("Search and filter"));
    await page.keyboard.press("Enter");
    await page.getByLabel("Severity").first().selectOption("critical");
    await press(page, "Filter");
    await page.waitForURL(/severity=critical/);
    assert.equal(await rows.count(), 2);
  });

  await t.test("a postmortem is edited and signed off, and gets follow-ups", async (t) => {
    await page.goto(site.room(waiting));
    await press(page, "Approve");
    await shows(page, "POSTCHECK_READY");
    await page.getByRole("link", { name: "Postmortem and follow-ups" }).click();
    const text = page.getByLabel("Its text, in Markdown");
    assert.match(await text.inputValue(), /^# Postmortem: p99 latency of checkout/);
    await examine(t, page, "postmortem-empty");
    await text.fill("# Checkout was slow\n\nA bad release.");
    for (const number of range(6)) {
      await tabTo(page, page.getByLabel("A further thing to do"));
      await page.keyboard.type(`Add canary ${number} ${number ? "" : LONG}`);
      await page.getByLabel("By when").fill(number % 2 ? "2020-01-31" : "2099-01-31");
      await tabTo(page, button(page, "Add the follow-up"));
      await page.keyboard.press("Enter");
      await page.locator("#follow-ups").getByText(`Add canary ${number}`).waitFor();
    }
    assert.equal(await text.inputValue(), "# Checkout was slow\n\nA bad release.");
    await tabTo(page, button(page, "Sign off"));
    await page.keyboard.press("Enter");
    await page.locator("#standing").getByText("Awaiting review").waitFor();
    assert.equal(await text.inputValue(), "# Checkout was slow\n\nA bad release.");
    await examine(t, page, "postmortem-crowded");
    await page.goto(`${site.room(await site.raise("batch-7"))}/postmortem`);
    await examine(t, page, "postmortem-findings");
    await page.goto(site.room(await site.raise("checkout")));
    await page.getByRole("link", { name: "6 follow-ups still open from last time" }).waitFor();
  });

  const pipeline = await site.cli("token", "create", "pipeline", "--scope", "catalog", "--owner", "On call");
  const body = new FormData();
  body.append("file", new Blob([`services:\n  checkout: { owners: [${LONG}] }\n  ledger: {}\n`]), "catalog.yaml");
  const headers = { authorization: `Bearer ${pipeline.trim()}` };
  assert.equal((await fetch(`${site.url}/api/v1/catalog`, { method: "POST", headers, body })).status, 202);
  await examineAll("crowded");

  await t.test("the catalogue is signed, a follow-up done and a figure followed, by keyboard", async () => {
    const activate = (target) => tabTo(page, target).then(() => page.keyboard.press("Enter"));
    await activate(button(page, "Sign it into force"));
    await page.getByText("Nothing waits to be signed").waitFor();
    assert.equal((await api(site.url, pipeline).get("/api/v1/catalog")).waiting, null);

    await page.goto(`${site.url}/follow-ups?state=open`);
    await activate(page.getByRole("button", { name: "Mark as done: Add canary 1" }));
    await page.getByText("Add canary 1").waitFor({ state: "detached" });

    await page.goto(`${site.url}/insights`);
    await activate(page.locator("#time-to-recover").getByRole("link"));
    await page.getByText("1 incident found.").waitFor();
    assert.equal(await rows.first().getAttribute("id"), waiting);

    await page.goto(`${site.url}/handover`);
    await activate(page.locator("#part-3 a.title").first());
    await shows(page, "INVESTIGATING");
  });
  assert.deepEqual(errors, []);
});

test("the room keeps what a person is doing", async (t) => {
  const { site, page, errors } = await arrive(t);
  const id = await site.raise("checkout");
  const call = async (tool, input) => {
    const { error, ...result } = await site.agent.call(id, tool, input);
    assert.equal(error, undefined);
    return result;
  };
  await page.goto(site.room(id));

  await t.test("a new draft leaves the operator's edits, and shows beside them", async () => {
    const updates = await unfold(page, "updates");
    await updates.getByLabel("A fact that updates may state").fill("Checkout is slow.");
    await press(updates, "Release the fact");
    await updates.getByText("Released").waitFor();
    const draft = (text) => call("draft_update", { audience: "customers", status: "investigating", text, facts: [2] });
    await draft("We are looking into it.");
    const text = page.locator("#draft-customers textarea");
    await text.fill("My own words.");
    await draft("We are still looking into it.");
    await page.locator("#draft-customers .if-edited").getByText("We are still looking into it.").waitFor();
    assert.equal(await text.inputValue(), "My own words.");
  });

  await t.test("running a query leaves a claim that is being revised", async () => {
    const claim = { epoch: 1, statement: "The pool is small.", claim_type: "causal", confidence: "plausible", falsifying_test: "It is large." };
    await page.goto(`${site.room(id)}?revise=${(await call("record_hypothesis", claim)).claim.id}`);
    await page.locator("#claim-form").getByLabel("Claim", { exact: true }).fill("The pool is too small.");
    await page.locator('form[action$="/evidence/query"]').evaluate((form) => form.requestSubmit());
    await page.locator("#claim-form fieldset").waitFor();
    assert.equal(await page.locator("#claim-form").getByLabel("Claim", { exact: true }).inputValue(), "The pool is too small.");
    await press(page, "Record the claim");
    await page.waitForURL(site.room(id));
    assert.deepEqual(await page.locator("#board .statement").allTextContents(), ["The pool is too small."]);
  });

  await t.test("a new change shows with no reload", async () => {
    const change = { routing_key: await site.cli("token", "create", "deploys", "--scope", "intake"), payload: { summary: "Deployed 4.3.0", source: "checkout" } };
    await site.intake.send("/v2/change/enqueue", { method: "POST", body: JSON.stringify(change) });
    await page.getByText("Deployed 4.3.0").first().waitFor({ state: "attached" });
  });

  await t.test("a command's late answer leaves the focus where the person has put it since", async () => {
    const form = await page.getByRole("region", { name: "Waiting for a proposal" }).locator('form[action$="/commands/claim"]').elementHandle();
    let moveOn;
    const movedOn = new Promise((resolve) => (moveOn = resolve));
    await page.route("**/commands/claim", async (route) => {
      const response = await route.fetch();
      await movedOn;
      await route.fulfill({ response });
    });
    await form.evaluate((it) => it.requestSubmit());
    await form.waitForElementState("hidden");
    const text = (await unfold(page, "updates")).locator("#draft-customers textarea");
    await text.focus();
    moveOn();
    await until("the answer", () => form.evaluate((it) => !it.hasAttribute("aria-busy")));
    await page.evaluate(async () => (await import("/static/refresh.js")).refresh());
    assert.ok(await text.evaluate((it) => it === document.activeElement));
  });

  await t.test("the second tap of a double tap presses nothing", async () => {
    const take = page.locator('form[action$="/take-tools"] button').first();
    await take.scrollIntoViewIfNeeded();
    const { x, y, width, height } = await take.boundingBox();
    // The page's clock stands still, so the two taps are a double tap however slow this machine is.
    await page.clock.setFixedTime(Date.now());
    await page.mouse.click(x + width / 2, y + height / 2);
    const giveBack = page.locator('form[action$="/return-tools"] button').first();
    await giveBack.waitFor();
    // The stream can bring that button before the first tap has its own answer.
    const isNoted = () => JSON.parse(sessionStorage.getItem("press"))?.at === Date.now();
    await until("the first tap's answer", () => page.evaluate(isNoted));
    const clicked = (detail) =>
      giveBack.evaluate(
        (target, init) => target.dispatchEvent(new PointerEvent("click", init)),
        { bubbles: true, cancelable: true, clientX: x + width / 2, clientY: y + height / 2, detail },
      );
    assert.equal(await clicked(1), false);
    assert.equal(await clicked(0), true);
  });
  assert.deepEqual(errors, []);
});
