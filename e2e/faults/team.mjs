// The people and tokens of a run. People enrol in Chromium, and their clients then use its cookies.

import { connect } from "node:net";
import { enrol } from "../support/browser-passkeys.mjs";
import { invitationIn } from "../support/browser-site.mjs";
import { newDevice, startBrowser } from "../support/browser.mjs";
import { client } from "./client.mjs";

/** @import { Cluster } from "./cluster.mjs" */
/** @import { Scope } from "./relay.mjs" */
/** @typedef {Awaited<ReturnType<typeof enrolTeam>>} Team */

/**
 * @param {Scope} t
 * @param {Cluster} cluster
 * @param {string[]} surprises
 */
export async function enrolTeam(t, cluster, surprises) {
  const browser = await startBrowser(t);

  /** @param {string} name @param {string} role */
  async function person(name, role) {
    const page = await newDevice(browser);
    await enrol(page, invitationIn(await cluster.cli("user", "invite", name, "--role", role)));
    /** @type {import("playwright-core").BrowserContext} */
    const device = page.context();
    const cookie = (await device.cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");
    const token = await page.locator('meta[name="csrf-token"]').getAttribute("content");
    await page.close();
    return { device, send: client(cluster, surprises, { cookie, origin: cluster.origin, "x-csrf-token": token }) };
  }

  /** @param {string} scope */
  const bearer = async (scope) => `Bearer ${await cluster.cli("token", "create", scope, "--scope", scope, "--owner", "Day shift")}`;

  const operators = [await person("Day shift", "operator"), await person("Night shift", "operator")];
  const [intake, agent] = [await bearer("intake"), await bearer("agent")];

  /** Begins an alert and stops in the middle of its body. */
  function stalledSender() {
    const socket = connect(cluster.nextPort(), "127.0.0.1").on("error", () => {});
    const headers = `host: localhost\r\nauthorization: ${intake}\r\ncontent-type: application/json\r\ncontent-length: 1000`;
    socket.write(`POST /api/v1/intake/alertmanager HTTP/1.1\r\n${headers}\r\n\r\n{"alerts": [`);
    return socket;
  }
  return {
    operators,
    reviewer: await person("Review desk", "reviewer"),
    intake: client(cluster, surprises, { authorization: intake }),
    agent: client(cluster, surprises, { authorization: agent }),
    stalledSender,
  };
}
