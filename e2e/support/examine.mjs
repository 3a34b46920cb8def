// Whether a page is accessible and fits a phone, light and dark. SCREENSHOTS may name a folder for pictures.

import assert from "node:assert/strict";
import { join } from "node:path";
import { AxeBuilder } from "@axe-core/playwright";
import { DESKTOP, PHONE } from "./browser.mjs";

async function violations(page) {
  // The size of touch targets is part of WCAG 2.2 AA, but off by default.
  const options = { resultTypes: ["violations"], rules: { "target-size": { enabled: true } } };
  const results = await new AxeBuilder({ page }).setLegacyMode().options(options).analyze();
  return results.violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ target }) => target).join(", ")}`);
}

const overflow = (page) =>
  page.evaluate(() => document.documentElement.scrollWidth - document.documentElement.clientWidth);

/** Examines the page in light on a desktop and in dark on a phone, with every folded section open. */
export function examine(t, page, name) {
  return t.test(`${name} is accessible and does not scroll sideways`, async () => {
    await page.waitForLoadState();
    const found = {};
    for (const [colorScheme, viewport] of [["light", DESKTOP], ["dark", PHONE]]) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize(viewport);
      if (process.env.SCREENSHOTS) {
        await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${viewport.width}.png`), fullPage: true });
      }
      const folded = await page.evaluateHandle(() => [...document.querySelectorAll("details:not([open])")]);
      await folded.evaluate((sections) => sections.forEach((section) => (section.open = true)));
      found[colorScheme] = { violations: await violations(page), overflow: await overflow(page) };
      await folded.evaluate((sections) => sections.forEach((section) => (section.open = false)));
    }
    assert.deepEqual(found, { light: { violations: [], overflow: 0 }, dark: { violations: [], overflow: 0 } });
  });
}
