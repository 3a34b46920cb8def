// The offline page audits a folder, however it is given. The folders are vectors, so no server runs.

import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { pathToFileURL } from "node:url";
import { unpack, vectorFiles, vectorPath } from "../verifier/test/support.mjs";
import { collectErrors, newDevice, press, startBrowser } from "./support/browser.mjs";
import { examine } from "./support/examine.mjs";
import { ROOT, scratch } from "./support/process.mjs";

const PAGE = join(ROOT, "verifier/verify.html");
const ADDRESS = pathToFileURL(PAGE).href;
const TRUST = vectorPath("trust-witnessed.json");
const COMPLETE = /It is complete\. Until 2026-03-02 11:06:40 UTC/;

/** Drops paths from the disk on the page's heading. A script in the page could not make up a folder. */
async function drop(page, files) {
  const heading = page.getByRole("heading", { level: 1 });
  await heading.scrollIntoViewIfNeeded();
  const { x, y } = await heading.boundingBox();
  const session = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await session.send("Input.dispatchDragEvent", { type, x: x + 5, y: y + 5, data: { items: [], files, dragOperationsMask: 1 } });
  }
}

test("the offline page", async (t) => {
  const page = await newDevice(await startBrowser(t), { offline: true });
  const errors = collectErrors(page);
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(ADDRESS);

  const folderOf = async (vector) => unpack(vectorFiles(vector), await scratch(t));
  const says = (text) => page.getByRole("status").getByText(text).waitFor();
  const text = () => page.locator("#sections").innerText();
  const whole = await folderOf("audit-whole");

  async function startAgain() {
    await press(page, "Start again");
    await says("Waiting for a receipt or a folder, and a trust file.");
  }
  async function choose(folder) {
    await startAgain();
    await page.getByLabel("Trust file").setInputFiles(TRUST);
    await page.getByLabel("Folder of receipts").setInputFiles(folder);
  }

  await t.test("says until when a folder is complete, and folds each receipt away", async () => {
    await choose(whole);
    await says("receipts 1 to 6 verify");
    assert.match(await text(), COMPLETE);
    assert.equal(await page.locator("details.bundle:not([open])").count(), 6);
    assert.doesNotMatch(await text(), /What happened/);
  });

  await t.test("unfolds a receipt by keyboard, and its report leads with its successor", async () => {
    await page.getByRole("button", { name: "Start again" }).focus();
    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    const receipt = page.locator("details.bundle[open]");
    await receipt.getByRole("heading", { name: "What happened" }).waitFor();
    assert.match(await receipt.innerText(), /^Receipt 2: .*\n+VERIFIED: .*\n+Take note\n+This is not the last word .* Read receipt 5/);
  });
  await examine(t, page, "offline-folder");

  await t.test("refuses a folder whose end no witness confirms, once that is required", async () => {
    await choose(await folderOf("audit-dropped-and-checkpointed-afresh"));
    await says("VERIFIED");
    assert.doesNotMatch(await text(), /It is complete/);
    await page.getByLabel("Require witnessed").press("Space");
    await says("E_NOT_WITNESSED");
    assert.match(await text(), /^Findings\n+E_NOT_WITNESSED: .*\n+What to do next/);
  });
  await examine(t, page, "offline-findings");

  await t.test("compares a folder with a kept receipt and with the auditor's checkpoint", async () => {
    await page.getByText("Compare with what you already hold").press("Enter");
    for (const [vector, label, file, code] of [
      ["audit-rewritten-since-the-kept-one", "Kept receipt", "kept", "E_RECEIPT_REWRITTEN"],
      ["audit-another-auditors-history", "Your own checkpoint", "own", "E_LOG_FORKED"],
    ]) {
      const folder = await folderOf(vector);
      await choose(folder);
      await says("VERIFIED");
      await page.getByLabel(label).setInputFiles(join(folder, file));
      await says(code);
    }
  });

  await t.test("audits several files that are chosen at once, in place of the folder", async () => {
    await choose(await folderOf("audit-dropped-from-the-middle"));
    await says("E_RECEIPT_MISSING");
    await page.getByLabel("Receipt bundle").setInputFiles((await readdir(whole)).map((name) => join(whole, name)));
    await says("VERIFIED");
    assert.match(await text(), COMPLETE);
  });

  await t.test("audits a dropped folder with its subfolders, and takes no trust file from inside it", async () => {
    const files = vectorFiles("audit-whole").set("trust.json", "{}");
    files.set("march/3.zip", files.get("3.zip")).delete("3.zip");
    await startAgain();
    await drop(page, [unpack(files, await scratch(t))]);
    await says("Waiting for a trust file.");
    await drop(page, [TRUST]);
    await says("receipts 1 to 6 verify");
    assert.match(await text(), COMPLETE);
  });

  await t.test("verifies one receipt, dropped with its trust file or unpacked", async () => {
    await drop(page, [vectorPath("witnessed.zip"), TRUST]);
    await says("signed this receipt");
    assert.match(await text(), /It existed no later than 2026-03-02 11:00:20 UTC/);
    await choose(await folderOf("valid-open-and-sent"));
    await page.getByLabel("Allow clicks").check();
    await says("signed this receipt");
    assert.match(await text(), /^Take note\n+The incident was still open/);
  });
  await examine(t, page, "offline-receipt");

  await t.test("reads a dropped folder of over a hundred files in a browser that has no file handles", async (t) => {
    const other = await newDevice(page.context().browser(), { offline: true });
    await other.addInitScript(() => delete DataTransferItem.prototype.getAsFileSystemHandle);
    // Chromium gives a folder's entries only to a page with a web address. The route answers, so nothing listens there.
    await other.route("**/*", (route) => route.fulfill({ path: PAGE }));
    await other.goto("https://verifier.test/");
    const files = vectorFiles("audit-whole");
    for (let i = 0; i < 250; i += 1) files.set(`note-${i}.txt`, "");
    await drop(other, [unpack(files, await scratch(t)), TRUST]);
    await other.getByText(COMPLETE).waitFor();
  });

  await t.test("makes no request and logs no error", () => assert.deepEqual([requests, errors], [[ADDRESS], []]));
});
