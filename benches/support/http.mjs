// A client that adds less time of its own than `fetch` does, and that takes nothing but success.

import assert from "node:assert/strict";
import { createHash, generateKeyPairSync, randomBytes } from "node:crypto";
import { request } from "node:http";
import { text } from "node:stream/consumers";

/** @typedef {ReturnType<typeof client>} Client */

/**
 * @param {string} origin
 * @param {Record<string, string>} [headers] sent with every request. Cookies that are set join them
 */
export function client(origin, headers = {}) {
  /**
   * Gives the response as soon as it begins.
   * @param {string} path
   * @param {object} [content] to be posted, as a form or else as JSON
   */
  async function open(path, content) {
    const isForm = content instanceof URLSearchParams;
    const kind = content && { "content-type": `application/${isForm ? "x-www-form-urlencoded" : "json"}` };
    const options = { method: content ? "POST" : "GET", family: 4, headers: { ...headers, ...kind }, timeout: 60_000 };
    /** @type {import("node:http").IncomingMessage} */
    const response = await new Promise((resolve, reject) => {
      const sent = request(origin + path, options, resolve).on("error", reject);
      sent.on("timeout", () => sent.destroy(new Error(`${path} fell silent.`)));
      sent.end(isForm ? String(content) : JSON.stringify(content));
    });
    if (response.statusCode !== 200) assert.fail(`${path} answered ${response.statusCode}: ${await text(response)}`);
    for (const line of response.headers["set-cookie"] ?? []) [headers.cookie] = line.split(";");
    return response;
  }

  return {
    origin,
    headers,
    open,
    /** @param {string} path */
    get: async (path) => text(await open(path)),
    /** @type {(path: string, content: object) => Promise<any>} */
    post: async (path, content) => JSON.parse(await text(await open(path, content))),
  };
}

/** What an authenticator answers when it has created an Ed25519 passkey. */
function newPasskey() {
  const key = generateKeyPairSync("ed25519").publicKey.export({ type: "spki", format: "der" }).subarray(-32);
  const [site, flags] = [createHash("sha256").update("localhost").digest(), Buffer.of(0b0100_0101)];
  const [counterAndModel, credential] = [Buffer.alloc(20), Buffer.concat([Buffer.of(0, 16), randomBytes(16)])];
  const coseHeader = Buffer.from("a4010103272006215820", "hex");
  return Buffer.concat([site, flags, counterAndModel, credential, coseHeader, key]);
}

/**
 * Invites a person and takes up the invitation, which signs them in. Gives their session.
 * @param {import("./e2e.mjs").Server} server
 * @param {string} name
 * @param {"operator" | "reviewer"} role
 */
export async function signIn({ url: origin, cli }, name, role) {
  const home = role === "reviewer" ? "/review" : "/incidents";
  const invitation = new URL(await cli("user", "invite", name, "--role", role)).pathname;
  const session = client(origin, { origin });
  const { challenge } = await session.post(`${invitation}/challenge`, {});
  const clientData = JSON.stringify({ type: "webauthn.create", challenge, origin });
  await session.post(invitation, {
    client_data: Buffer.from(clientData).toString("base64url"),
    authenticator_data: newPasskey().toString("base64url"),
  });
  const token = (await session.get(home)).match(/<meta name="csrf-token" content="([^"]+)"/)?.[1];
  assert.ok(token, `${name} was not signed in.`);
  session.headers["x-csrf-token"] = token;
  return session;
}
