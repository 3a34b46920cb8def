// Approvals that an agent cannot fake, and how a team's people come by their passkeys.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { attachAgent } from "./support/browser-agent.mjs";
import { addAuthenticator, enrol, signIn, supportOnly } from "./support/browser-passkeys.mjs";
import { invitationIn } from "./support/browser-site.mjs";
import {
  button,
  download,
  newDevice,
  PHONE,
  press,
  refusalOf,
  shows,
  startBrowser,
  takeIssued,
  unfold,
} from "./support/browser.mjs";
import { api, startDemo, startServer, verifyWithBoth } from "./support/countersign.mjs";
import { scratch } from "./support/process.mjs";
import { ASSESSING, PROPOSING, READING, withoutSources } from "./support/tools.mjs";

const NO_ANSWER = /^Your passkey did not answer, so nothing was done\./;

/** Makes the page sign with whichever passkey it holds, whatever the server asks for. */
const signWithAnyPasskey = (page) =>
  page.evaluate(() => {
    const get = navigator.credentials.get.bind(navigator.credentials);
    navigator.credentials.get = ({ publicKey }) => get({ publicKey: { ...publicKey, allowCredentials: [] } });
  });

for (const [algorithm, keyType, otherAlgorithm] of [["ES256", "ec", "EdDSA"], ["RS256", "rsa", "ES256"]]) {
  test(`with an ${algorithm} passkey enrolled`, async (t) => {
    const demo = await startDemo(t, { args: ["--require-passkey"] });
    const browser = await startBrowser(t);
    const room = `${demo.url}/incidents/${demo.incident_id}`;

    // The passkey is on the phone. The laptop is signed in with it, and then left to the agent.
    const phone = await newDevice(browser, { viewport: PHONE, isMobile: true, hasTouch: true });
    await supportOnly(phone, algorithm);
    const passkey = await enrol(phone, demo.operator_url);
    assert.deepEqual(await passkey.keyTypes(), [keyType]);
    const laptop = await newDevice(browser);
    const lent = await addAuthenticator(laptop);
    await lent.receive((await passkey.credentials())[0]);
    const agent = await attachAgent(laptop);
    await laptop.goto(room);
    await signIn(laptop);
    await lent.remove();

    await agent.sees(PROPOSING);
    await agent.propose("reduce_concurrency", { limit: 16 });
    await shows(laptop, "AWAITING_OPERATOR_APPROVAL");

    await t.test("a script that controls the operator's page cannot approve", async () => {
      const page = await laptop.context().newPage();
      const rail = (text) => laptop.locator("#rail li").filter({ hasText: text }).first().waitFor();
      const own = await addAuthenticator(page);
      await page.goto(room);
      assert.match(await refusalOf(page, "Approve"), NO_ANSWER);
      await rail(/asked for this without a signature/);

      // It posts the form itself, past the page's code.
      await Promise.all([
        page.waitForURL(/commands\/approve$/),
        button(page, "Approve").evaluate(({ form }) => HTMLFormElement.prototype.submit.call(form)),
      ]);
      assert.match(await page.getByRole("main").textContent(), /passkey/);

      // It makes a passkey of its own, and has that one vouch for itself and then approve.
      await page.goto(`${demo.url}/account`);
      await signWithAnyPasskey(page);
      assert.match(await refusalOf(page, "Add a passkey"), /passkey/);
      assert.equal((await own.credentials()).length, 1);
      await page.reload();
      assert.equal(await page.getByRole("main").getByRole("listitem").count(), 1);
      await page.goto(room);
      await signWithAnyPasskey(page);
      await refusalOf(page, "Approve");
      await rail(/sent a signature and was refused/);

      // The invitation is spent.
      assert.equal((await page.goto(demo.operator_url)).status(), 404);
      await page.close();

      const { state, epoch } = await demo.agent.capabilities(demo.incident_id);
      assert.deepEqual({ state, epoch }, { state: "AWAITING_OPERATOR_APPROVAL", epoch: 2 });
      await agent.sees(READING);
    });

    await t.test("one touch on the phone approves, and the agent on the laptop carries on", async () => {
      await shows(phone, "AWAITING_OPERATOR_APPROVAL");
      const { y, height } = await button(phone, "Approve").boundingBox();
      assert.ok(y + height <= PHONE.height, "Approve is on the first screen");
      await button(phone, "Approve").tap();
      await agent.sees(ASSESSING);
      assert.equal((await agent.assess()).verdict, "recovered");
    });

    await t.test("the receipt passes --require passkey, also with its passkeys pinned", async (t) => {
      const reviewer = await newDevice(browser);
      await supportOnly(reviewer, otherAlgorithm);
      await enrol(reviewer, demo.reviewer_url);
      await reviewer.goto(await laptop.locator("#review-link").textContent());
      await press(reviewer, "Certify");

      const receipt = await download(t, laptop, "Download the receipt");
      const pinned = join(await scratch(t), "pinned.json");
      await writeFile(pinned, await demo.cli("keys", "export", "--pin-passkeys"));
      for (const trust of [demo.trust_file, pinned]) {
        assert.deepEqual(await verifyWithBoth(receipt, trust, "--require", "passkey"), ["VERIFIED", "VERIFIED"]);
      }
    });
  });
}

test("a receipt with only a click behind it is refused by default", async (t) => {
  const demo = await startDemo(t);
  const page = await newDevice(await startBrowser(t));
  await page.goto(demo.operator_url);
  await (await unfold(page, "close")).getByLabel("Why it can be closed").fill("It was a drill.");
  await press(page, "Close the incident");

  const receipt = await download(t, page, "Download the receipt");
  assert.deepEqual(await verifyWithBoth(receipt, demo.trust_file, "--allow-clicks"), ["VERIFIED", "VERIFIED"]);
  assert.deepEqual(await verifyWithBoth(receipt, demo.trust_file), ["E_PASSKEY_REQUIRED", "E_PASSKEY_REQUIRED"]);
});

test("on a new server", async (t) => {
  const { url, server, cli } = await startServer(t);
  const browser = await startBrowser(t);
  const [administrator, colleague] = [await newDevice(browser), await newDevice(browser)];
  let passkey;

  await t.test("the first invitation survives a link preview, and works once", async () => {
    const invitation = await server.waitFor("the invitation", () => invitationIn(server.output()));
    assert.equal((await fetch(invitation)).status, 200);
    passkey = await enrol(administrator, invitation);
    assert.equal((await fetch(invitation)).status, 404);
  });

  await t.test("a passkey from the People page works only once the administrator signs its fingerprint", async () => {
    await administrator.goto(`${url}/people`);
    const form = administrator.locator("#invite");
    await form.getByLabel("Name").fill("Night shift");
    await form.getByLabel("operator").check();
    await press(form, "Invite");

    await addAuthenticator(colleague);
    await colleague.goto(await takeIssued(administrator));
    await press(colleague, "Create passkey");
    const fingerprint = await takeIssued(colleague);
    assert.match(await refusalOf(colleague, "Sign in with a passkey"), /^Your passkey is not active yet\./);

    await administrator.reload();
    const waiting = administrator.locator("form").filter({ has: button(administrator, "Activate passkey") });
    assert.equal(await waiting.locator("code").textContent(), fingerprint);
    await press(waiting, "Activate passkey");
    await waiting.waitFor({ state: "detached" });
    await signIn(colleague);
    assert.equal(await colleague.locator(".who").textContent(), "Night shift");
  });

  await t.test("a token is shown once, and works until it is revoked", async () => {
    await administrator.goto(`${url}/tokens`);
    await administrator.getByLabel("What it is for").fill("Triage agent");
    await administrator.getByLabel("Scope").selectOption("agent");
    await press(administrator, "Make token");
    const token = await takeIssued(administrator);
    assert.equal((await api(url, token).get("/api/v1/incidents")).status, 200);

    const revoke = /^Revoke Triage agent \(…\w{4}\)$/;
    await button(administrator, revoke).waitFor();
    assert.equal((await administrator.content()).includes(token), false);
    await press(administrator, revoke);
    await administrator.getByText("It is revoked", { exact: true }).waitFor();
    assert.equal((await api(url, token).get("/api/v1/incidents")).status, 401);
  });

  await t.test("uploaded documents are certified as a batch, under one signature", async () => {
    const files = ["Disk full", "Expired certificate", "Queue backlog"].map((title) => ({
      name: `${title}.md`,
      mimeType: "text/markdown",
      buffer: Buffer.from(`# ${title}\n\n${title} took the service down for an hour, until it was rolled back.\n`),
    }));
    await colleague.goto(`${url}/memory`);
    await colleague.getByLabel("Postmortems and runbooks").setInputFiles(files);
    await press(colleague, "Import");
    await colleague.getByRole("link", { name: "Queue backlog" }).waitFor();

    await cli("user", "roles", "Administrator", "administrator", "reviewer");
    await administrator.goto(`${url}/review`);
    await signIn(administrator);
    const signatures = async () => (await passkey.credentials())[0].signCount;
    const before = await signatures();
    await press(administrator, "Choose all");
    await press(administrator, "Certify the chosen");
    await administrator.getByRole("heading", { name: "Nothing here" }).waitFor();
    assert.equal((await signatures()) - before, 1);

    await colleague.goto(`${url}/memory?state=CERTIFIED`);
    const titles = await colleague.locator("a.title").allTextContents();
    assert.deepEqual(titles.sort(), ["Disk full", "Expired certificate", "Queue backlog"]);
  });

  await t.test("a further passkey is vouched for by the first, and then stands alone", async () => {
    await administrator.goto(`${url}/account`);
    // The person makes the new passkey on one device, and reaches for the old one when asked to sign.
    const [first] = await passkey.credentials();
    let further;
    await passkey.forget();
    await administrator.exposeFunction("changeDevice", async () => {
      [further] = await passkey.credentials();
      await passkey.forget();
      await passkey.receive(first);
    });
    await administrator.evaluate(() => {
      const get = navigator.credentials.get.bind(navigator.credentials);
      navigator.credentials.get = (options) => window.changeDevice().then(() => get(options));
    });
    await press(administrator, "Add a passkey");
    await button(administrator, "Revoke").nth(1).waitFor();

    await passkey.forget();
    await passkey.receive(further);
    await press(administrator, "Sign out");
    await signIn(administrator);
  });

  await t.test("disabling a person ends their open room, and its tools", async () => {
    const agent = await attachAgent(colleague);
    await colleague.goto(`${url}/incidents`);
    const form = await unfold(colleague, "declare");
    await form.getByLabel("What is wrong").fill("Orders are not being confirmed");
    await form.getByLabel("Service").fill("orders");
    await press(form, "Declare");
    await agent.sees(withoutSources(PROPOSING));

    await administrator.goto(`${url}/people`);
    await administrator.getByText("Manage Night shift").click();
    await press(administrator, "Disable");
    await colleague.getByRole("heading", { name: "Sign in" }).waitFor();
    await agent.sees([]);
    const refusal = await refusalOf(colleague, "Sign in with a passkey");
    assert.equal(refusal, "Your account is disabled. Ask an administrator.");
  });
});
