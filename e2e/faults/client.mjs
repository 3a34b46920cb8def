// Requests that are sent again, to whichever server is next, until one gives a real answer.

import { setTimeout as sleep } from "node:timers/promises";

/** @import { Cluster } from "./cluster.mjs" */
/** @typedef {{ status: number, text: string, wasRepeated: boolean }} Reply */
/** @typedef {(path: string, body?: object) => Promise<Reply>} Client */

/** There to end a hang, not to measure speed. */
export const PATIENCE_MS = 120_000;

/**
 * With a body it posts: a form if that is `URLSearchParams`, and otherwise JSON.
 * @param {Cluster} cluster
 * @param {string[]} surprises gets a line for each server error but 503, which asks for another try
 * @param {Record<string, string>} credentials headers
 * @returns {Client}
 */
export function client(cluster, surprises, credentials) {
  /** @type {(port: number, path: string, body?: object) => Promise<{ status: number, text: string }>} */
  async function send(port, path, body) {
    const isJson = body && !(body instanceof URLSearchParams);
    const response = await fetch(`http://127.0.0.1:${port}${path}`, {
      method: body ? "POST" : "GET",
      headers: { ...credentials, accept: "application/json", ...(isJson && { "content-type": "application/json" }) },
      body: isJson ? JSON.stringify(body) : body,
      redirect: "manual",
      signal: AbortSignal.timeout(PATIENCE_MS / 2),
    });
    return { status: response.status, text: await response.text() };
  }

  return async (path, body) => {
    const deadline = Date.now() + PATIENCE_MS;
    for (let tries = 0; Date.now() < deadline; await sleep(Math.min(50 * 2 ** tries++, 1_000))) {
      const port = cluster.nextPort();
      const reply = port && (await send(port, path, body).catch(() => undefined));
      if (!reply || reply.status === 503) continue;
      if (reply.status < 500) return { ...reply, wasRepeated: tries > 0 };
      surprises.push(`${path} was answered with ${reply.status} ${reply.text}`);
    }
    throw new Error(`No server answered ${path}`);
  };
}

/**
 * Signs whatever needs a passkey. A statement gets one try, so if that was lost the form is sent anew, as a person would.
 * @param {Client} send
 * @param {{ get(challenge: string): object }} passkey
 * @param {string} area where this person's statements are posted
 * @returns {Client}
 */
export const signing = (send, passkey, area) => async (path, body) => {
  for (let wasRepeated = false; ; wasRepeated = true) {
    const asked = await send(path, body);
    const statement = asked.status === 403 && JSON.parse(asked.text).statement;
    const reply = statement ? await send(`${area}/statements/${statement.nonce}`, passkey.get(statement.challenge)) : asked;
    const isSpent = reply.wasRepeated && reply.text.includes("BAD_ASSERTION");
    if (!isSpent) return { ...reply, wasRepeated: wasRepeated || reply.wasRepeated };
  }
};
