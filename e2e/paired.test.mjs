// The approval card, the team's policy and a paired phone, with a desk that a hostile script drives.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { addAuthenticator, enrol, signIn } from "./support/browser-passkeys.mjs";
import { startSite } from "./support/browser-site.mjs";
import { button, collectErrors, download, newDevice, PHONE, press, shows, startBrowser, takeIssued, unfold } from "./support/browser.mjs";
import { verifyWithBoth } from "./support/countersign.mjs";
import { examine } from "./support/examine.mjs";
import { scratch, until } from "./support/process.mjs";
import { startPushService } from "./support/push.mjs";

const WAITING = "AWAITING_OPERATOR_APPROVAL";
const SERVICES = ["checkout", "cart", "search", "billing", "mail"];
const LONG = "The pool is saturated, and it began with the last deployment. ".repeat(12);

const newPhone = (browser) => newDevice(browser, { viewport: PHONE, isMobile: true, hasTouch: true });

/** Opens the link of a QR code, and gives the fingerprint that the device then shows. */
async function openPairingLink(device, link) {
  await device.goto(link);
  await press(device, "Create its passkey");
  return device.locator("#fingerprint").textContent();
}

async function pairingLink(desk, site) {
  await desk.goto(`${site.url}/account`);
  await press(desk, "Pair a phone");
  await desk.getByRole("img", { name: /QR code/ }).waitFor();
  return takeIssued(desk);
}

/** What a script in the page can do: post a form as that session, and answer with any passkey that the browser will use. */
const forge = (page, path, fields) =>
  page.evaluate(
    async ([url, body]) => {
      const [{ post }, passkeys] = await Promise.all([import("/static/http.js"), import("/static/passkeys.js")]);
      const reply = await post(url, new URLSearchParams(body));
      return reply.statement ? post(`/statements/${reply.statement.nonce}`, await passkeys.get(reply.statement)) : reply;
    },
    [path, fields],
  );

const seen = (page) => page.locator("#approve").evaluate((form) => ({ epoch: form.epoch.value, digest: form.digest.value }));

async function assertFirstScreen(page, action) {
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    await page.evaluate(() => scrollTo(0, 0));
    const [chart, words, answer] = await Promise.all(
      [page.locator("#fault svg"), page.locator(".said").first(), button(page, action)].map((part) => part.boundingBox()),
    );
    assert.ok(chart.y > 0 && chart.y + chart.height <= words.y, "the chart comes before the agent's words");
    assert.ok(chart.y + chart.height <= answer.y && answer.y + answer.height <= PHONE.height, `${action} is on the first screen`);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `first-screen-${action}-${colorScheme}.png`) });
  }
}

test("a decision worth signing", async (t) => {
  const push = await startPushService(t);
  const settling = Object.fromEntries(SERVICES.map((service) => [service, "1s"]));
  const site = await startSite(t, { settling, settings: `push.allow = ["${push.url}"]` });
  const browser = await startBrowser(t);
  const [desk, phone] = [await newDevice(browser), await newPhone(browser)];
  const errors = collectErrors(phone);
  const desksPasskey = await enrol(desk, await site.invite("Night shift", "operator", "administrator"));
  const phonesPasskey = await addAuthenticator(phone);
  const stateOf = async (id) => (await site.agent.capabilities(id)).state;
  const propose = async (service, action = "throttle", params = { limit: 16 }) => {
    const id = await site.raise(service);
    await site.propose(id, action, { params, rationale: LONG });
    return id;
  };

  await t.test("on a phone the chart and Approve are on the first screen, and a parameter is changed in one step", async (t) => {
    await desk.setViewportSize(PHONE);
    await desk.goto(site.room(await propose("checkout")));
    await desk.locator("#fault figcaption").getByText("2.4").waitFor();
    await assertFirstScreen(desk, "Approve");
    await examine(t, desk, "card");
    await (await unfold(desk, "amend")).getByLabel(/New limit/).fill("32");
    await press(desk, "Change and approve");
    await shows(desk, "POSTCHECK_READY");
    assert.match(await desk.locator("#rail").textContent(), /proposed throttle \(limit 32\) on checkout, as their own change/);
    assert.equal(await desk.locator("#rail :is(.attempt, .asking)").count(), 0);
    await desk.setViewportSize({ width: 1440, height: 900 });
  });

  await t.test("a script at the desk cannot pair a browser of its own, even with each touch swapped", async () => {
    const own = await newDevice(browser);
    await addAuthenticator(own);
    await desk.goto(`${site.url}/people`);
    const { issued } = await forge(desk, "/account/devices", {});
    await openPairingLink(own, issued.value);

    await desk.reload();
    const activation = await button(desk, "Activate passkey").evaluate(({ form }) => [form.getAttribute("action"), form.fingerprint.value]);
    const { error } = await forge(desk, activation[0], { fingerprint: activation[1] });
    assert.match(error.message, /must be signed on a paired device/);
    await own.goto(`${site.url}/paired`);
    await own.getByRole("heading", { name: "One more step" }).waitFor();
    await press(desk, "Not theirs");
    await signIn(desk);
  });

  await t.test("the person pairs their phone, which is confirmed on the command line", async (t) => {
    await desk.goto(`${site.url}/account`);
    await press(desk, "Pair a phone");
    await desk.getByRole("img", { name: /QR code/ }).waitFor();
    await examine(t, desk, "pairing-code");
    const fingerprint = await openPairingLink(phone, await takeIssued(desk));
    await examine(t, phone, "pairing-fingerprint");
    await site.cli("user", "activate", "Night shift", fingerprint);
    await phone.getByRole("heading", { name: "Nothing waits for you" }).waitFor();
    assert.equal(await phone.evaluate(() => document.modelContext.registerTool({ name: "x", description: "x", execute() {} }).then(() => "registered", (error) => error.name)), "NotAllowedError");
    const { errors: faults, url } = await (await phone.context().newCDPSession(phone)).send("Page.getAppManifest");
    assert.deepEqual([faults, new URL(url).pathname], [[], "/static/paired.webmanifest"]);
    assert.equal(await phone.evaluate(async () => (await navigator.serviceWorker.ready).scope), `${site.url}/paired`);
  });

  await t.test("Web Push tells the phone of a proposal, and a link from outside opens it", async (t) => {
    assert.deepEqual(await phone.evaluate(async (subscription) => (await import("/static/http.js")).post("/paired/push", subscription), push.subscription), {});
    const id = await propose("cart");
    const { text, path, key, contact, headers } = await until("a push", () => push.messages[0]);
    assert.deepEqual([path, key, contact], [`/paired/incidents/${id}`, await phone.locator("#push").getAttribute("data-key"), site.url]);
    assert.match(text, /^Approval wanted: cart: /);
    assert.ok(headers["content-encoding"] === "aes128gcm" && headers.ttl > 0 && headers.ttl <= 1800);
    await phone.locator(`#${id}`).waitFor();
    await examine(t, phone, "paired-home");

    await phone.goto(`${site.room(id)}#now`);
    assert.equal(new URL(phone.url()).pathname, path);
    await examine(t, phone, "paired-card");
    await press(phone, "Approve");
    await site.agent.reach(id, "POSTCHECK_READY");
  });

  await t.test("Approve at the desk goes to the phone, and the desk follows", async (t) => {
    const id = await propose("search");
    await desk.goto(site.room(id));
    await desk.locator("#fault svg").waitFor();
    await press(desk, "Approve");
    await desk.getByRole("heading", { name: "Sent to your paired device" }).waitFor();
    await examine(t, desk, "sent");
    const { path } = await until("a push", () => push.messages.find(({ path }) => path.includes("/decisions/")));
    await phone.goto(site.url + path);
    await assertFirstScreen(phone, "Sign");
    await examine(t, phone, "paired-decision");
    await press(phone, "Sign");
    await desk.getByRole("dialog").waitFor({ state: "hidden" });
    await shows(desk, "POSTCHECK_READY");
  });

  await t.test("the administrator requires a paired device, on that device", async () => {
    await desk.goto(`${site.url}/policy`);
    await desk.getByLabel("Require a paired device").selectOption("all");
    await press(desk, "Sign the policy");
    await phone.getByRole("link", { name: "Sent from your desk" }).click();
    await phone.getByText("Every decision is signed on a paired device.").waitFor();
    await press(phone, "Sign");
    await desk.locator("#in-force").getByText("Every decision is signed").waitFor();
    await phone.getByRole("heading", { name: "Decisions", exact: true }).waitFor();
  });

  const [harmless, harmful] = [await propose("billing"), await propose("mail", "flush_cache", {})];
  await desk.goto(site.room(harmful));
  const swapped = [`/incidents/${harmful}/commands/approve`, await seen(desk)];

  await t.test("with the policy on, the script cannot approve, even with the phone's passkey synced to the desk", async () => {
    await desksPasskey.receive((await phonesPasskey.credentials())[0]);
    const { sent, statement } = await forge(desk, swapped[0], { ...swapped[1], here: "on" });
    assert.deepEqual([statement, sent.may_sign_here], [undefined, false]);
    assert.equal((await forge(desk, `/paired/statements/${sent.nonce}/challenge`, {})).error.code, "UNAUTHENTICATED");

    // It is even given the challenge, which the desk is never told.
    const options = await phone.evaluate(async (url) => (await import("/static/http.js")).post(url, {}), `/paired/statements/${sent.nonce}/challenge`);
    const refused = await desk.evaluate(async (challenge) => {
      const [{ post }, passkeys] = await Promise.all([import("/static/http.js"), import("/static/passkeys.js")]);
      return post(`/statements/${challenge.nonce}`, await passkeys.get(challenge));
    }, options);
    assert.equal(refused.error.code, "BAD_ASSERTION");
    const lifting = await forge(desk, "/policy", {});
    assert.ok(lifting.sent, "nor can it lift the policy");
    // Until it next polls, the phone may still list the spent approval.
    await phone.locator(`[id="sent-${lifting.sent.nonce}"]`).getByRole("link", { name: "Sent from your desk" }).click();
    await press(phone, "Decline");
    assert.equal(await stateOf(harmful), WAITING);
  });

  await t.test("a command that it swaps behind Approve is what the phone shows", async () => {
    await desk.goto(site.room(harmless));
    await desk.locator("#approve").evaluate((form, [action, { epoch, digest }]) => {
      form.addEventListener("click", () => {
        form.setAttribute("action", action);
        [form.epoch.value, form.digest.value] = [epoch, digest];
      });
    }, swapped);
    await press(desk, "Approve");
    await phone.getByRole("link", { name: "Sent from your desk" }).click();
    assert.match(await phone.locator(".fix").textContent(), /flush_cache\s+on\s+mail/);
    await press(phone, "Decline");
    await desk.getByText("It was declined, so nothing was done.").waitFor();
    assert.deepEqual([await stateOf(harmless), await stateOf(harmful)], [WAITING, WAITING]);
  });

  await t.test("someone who is alone overrides the policy, and both verifiers find every decision paired", async (t) => {
    await desk.goto(`${site.url}/policy`);
    await desk.getByLabel("Approvers").selectOption("2");
    await desk.getByLabel("Someone who is alone may override it").check();
    await press(desk, "Sign the policy");
    await phone.getByRole("link", { name: "Sent from your desk" }).click();
    await press(phone, "Sign");
    await desk.locator("#in-force").getByText("2 approvers").waitFor();
    await examine(t, desk, "policy");

    await phone.goto(site.room(harmless));
    await (await unfold(phone, "alone")).getByLabel("Why this cannot wait").fill("Nobody else answers.");
    await press(phone, "Override the policy");
    const { epoch } = await site.agent.reach(harmless, "POSTCHECK_READY");
    const { observation } = await site.agent.call(harmless, "inspect_incident");
    const assessment = { epoch, observation_id: observation.id, classification: "recovered", rationale: "It fell." };
    const { memory } = await site.agent.call(harmless, "record_postcheck_assessment", assessment);
    await desk.goto(site.room(harmless));
    await desk.locator("[id^=override-] p", { hasText: "Nobody has signed that off yet." }).waitFor();
    await examine(t, desk, "overridden");

    const [reviewer, reviewersPhone] = [await newDevice(browser), await newPhone(browser)];
    await enrol(reviewer, await site.invite("Day shift", "reviewer", "auditor"));
    await addAuthenticator(reviewersPhone);
    await site.cli("user", "activate", "Day shift", await openPairingLink(reviewersPhone, await pairingLink(reviewer, site)));
    await reviewer.goto(`${site.url}/review/${memory.id}`);
    await signIn(reviewer);
    await examine(t, reviewer, "review-with-an-override");
    await press(reviewer, "Certify");
    await reviewersPhone.getByRole("link", { name: "Sent from your desk" }).click();
    await examine(t, reviewersPhone, "paired-ruling");
    await press(reviewersPhone, "Sign");

    const [receipt, trust] = [await download(t, desk, "Download the receipt"), join(await scratch(t), "trust.json")];
    await writeFile(trust, await site.cli("keys", "export"));
    assert.deepEqual(await verifyWithBoth(receipt, trust, "--require", "paired-device"), ["VERIFIED", "VERIFIED"]);
  });

  await t.test("an address that the push service has dropped is not used again", async () => {
    push.status = 410;
    await phone.goto("about:blank");
    const before = push.messages.length;
    const proposeAgain = async () => {
      await desk.goto(site.room(harmful));
      await press(desk, "Reject");
      await shows(desk, "INVESTIGATING");
      await site.propose(harmful, "restart");
      await shows(desk, WAITING);
    };
    await proposeAgain();
    await until("a push", () => push.messages.length > before);
    await proposeAgain();
    await desk.locator("#fault svg").waitFor();
    assert.equal(push.messages.length, before + 1);
  });

  await t.test("with the phone lost, the command line lets the team back in", async () => {
    await desk.goto(`${site.url}/account`);
    await press(desk.getByRole("listitem").filter({ hasText: "Paired device" }), "Revoke");
    await desk.getByRole("heading", { name: "Sign in" }).waitFor();
    await phone.goto(`${site.url}/paired`);
    await phone.getByRole("heading", { name: "This device is not paired" }).waitFor();
    assert.equal(await site.cli("policy", "lift", "paired-device", "rules"), "It asks for nothing beyond the catalogue.");
    assert.deepEqual(errors.filter((error) => !error.includes("tools")), []);
  });
});
