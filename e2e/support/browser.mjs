// Chromium, and the few things that every test does in it.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { defer, scratch, which } from "./process.mjs";

export const DESKTOP = { width: 1440, height: 900 };
export const PHONE = { width: 390, height: 844 };

const MACOS_APP = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";
/** There to end a hang, not to measure speed. */
const LIMIT_MS = 60_000;

function executable() {
  const found = process.env.CHROMIUM ?? which("chromium", "google-chrome") ?? [MACOS_APP].find(existsSync);
  if (!found) throw new Error("Chromium is not on the PATH. Install it, or name it in CHROMIUM.");
  return found;
}

/** A browser that lasts as long as the test. */
export async function startBrowser(t, { webmcp = true } = {}) {
  const browser = await chromium.launch({
    executablePath: executable(),
    // Chromium refuses to run as root inside its sandbox.
    chromiumSandbox: process.getuid() !== 0,
    args: ["--disable-background-networking", `--${webmcp ? "enable" : "disable"}-features=WebMCP`],
    // Playwright turns this cache off, and with it what Back really does.
    ignoreDefaultArgs: ["--disable-back-forward-cache"],
  });
  defer(t, () => browser.close());
  return browser;
}

/** A page with cookies of its own, as on another person's device. */
export async function newDevice(browser, options = {}) {
  const context = await browser.newContext({ viewport: DESKTOP, ...options });
  context.setDefaultTimeout(LIMIT_MS);
  return context.newPage();
}

/** Gives a list that grows with each console error and uncaught exception, in any tab of this device. */
export function collectErrors(page) {
  const errors = [];
  page.context().on("console", (message) => {
    if (message.type() === "error") errors.push(`${message.text()} (${message.location().url})`);
  });
  page.context().on("weberror", (error) => errors.push(error.error().message));
  return errors;
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });

/** A page ignores a second press of one spot that comes sooner than this. */
const DOUBLE_TAP_MS = 700;
const lastPresses = new WeakMap();

/** Presses a button once the page's scripts are ready for it, which may be some time after it shows. */
export async function press(scope, name) {
  const target = button(scope, name);
  await target.waitFor();
  const page = target.page();
  await page.waitForLoadState();
  await sleep(Math.max((lastPresses.get(page) ?? -Infinity) + DOUBLE_TAP_MS - performance.now(), 0));
  await target.click();
  lastPresses.set(page, performance.now());
}

/** Waits until the room shows this state. */
export const shows = (page, state) => page.locator(`#now[data-state="${state}"]`).waitFor();

/** Opens a section if it is folded, and gives it. */
export async function unfold(page, id) {
  const section = page.locator(`#${id}`);
  if ((await section.getAttribute("open")) === null) await section.locator("> summary").click();
  return section;
}

/** Presses a button, and gives the refusal that the page then shows. */
export async function refusalOf(scope, name) {
  await press(scope, name);
  return scope.getByRole("alert").textContent();
}

/** Reads the secret that a page shows once, and puts it away. */
export async function takeIssued(page) {
  const dialog = page.getByRole("dialog");
  const value = await dialog.locator("pre").textContent();
  await press(dialog, "Done");
  return value;
}

/** Follows a link to a file, and gives the file's path. */
export async function download(t, page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name }).click()]);
  const path = join(await scratch(t), file.suggestedFilename());
  await file.saveAs(path);
  return path;
}
