// The people and tokens of a run. People sign with passkeys in software, and Chromium is given their sessions.

import { connect } from "node:net";
import { signIn } from "../../benches/support/http.mjs";
import { newDevice, startBrowser } from "../support/browser.mjs";
import { client, signing } from "./client.mjs";
import { OWNER } from "./settings.mjs";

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

  /** @param {string} name @param {"operator" | "reviewer"} role */
  async function person(name, role) {
    const { headers, passkey } = await signIn({ url: cluster.origin, cli: cluster.cli }, name, role);
    /** @type {import("playwright-core").BrowserContext} */
    const device = (await newDevice(browser)).context();
    const [cookie, value] = headers.cookie.split("=");
    await device.addCookies([{ name: cookie, value, domain: "localhost", path: "/", secure: cookie.startsWith("__") }]);
    return { device, send: signing(client(cluster, surprises, headers), passkey, role === "reviewer" ? "/review" : "") };
  }

  /** @param {string} scope */
  const bearer = async (scope) => `Bearer ${await cluster.cli("token", "create", scope, "--scope", scope, "--owner", OWNER)}`;

  const operators = [await person(OWNER, "operator"), await person("Night shift", "operator")];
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
