// Rooms that stay open in Chromium from before the first fault until after the last, and are never reloaded.

import { attachAgent } from "../support/browser-agent.mjs";
import { until } from "../support/process.mjs";

/** @import { BrowserContext } from "playwright-core" */
/** @import { Client } from "./client.mjs" */
/** @typedef {{ incident: string, state: string, listed: string[], offered: string[] }} Comparison */

/**
 * Gives a function that compares the browser's own tool list with the server's, once the page has had time to catch up.
 * @param {BrowserContext} device
 * @param {string} origin
 * @param {Client} agent
 * @param {string} incident
 */
export async function openRoom(device, origin, agent, incident) {
  const page = await device.newPage();
  const { listed } = await attachAgent(page);
  await page.goto(`${origin}/incidents/${incident}`);

  /** @returns {Promise<Comparison>} */
  async function look() {
    const { state, available_tools } = JSON.parse((await agent(`/api/v1/incidents/${incident}/capabilities`)).text);
    return { incident, state, listed: listed(), offered: available_tools.sort() };
  }
  const agreement = () => look().then((now) => String(now.listed) === String(now.offered) && now);
  let hasFailed = false;
  /** @returns {Promise<Comparison>} */
  return async () => {
    const agreed = !hasFailed && (await until("the page's tools", agreement).catch(() => false));
    // A page that has failed is not waited for again.
    hasFailed = !agreed;
    return agreed || look();
  };
}
