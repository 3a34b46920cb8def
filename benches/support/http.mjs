// A client that adds less time of its own than `fetch` does, and that takes nothing but success.

import assert from "node:assert/strict";
import { createHash, generateKeyPairSync, randomBytes, sign } from "node:crypto";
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
   * @param {number} [status] the one that is expected
   */
  async function open(path, content, status = 200) {
    const isForm = content instanceof URLSearchParams;
    const kind = content && { "content-type": `application/${isForm ? "x-www-form-urlencoded" : "json"}` };
    const options = { method: content ? "POST" : "GET", family: 4, headers: { ...headers, ...kind }, timeout: 60_000 };
    /** @type {import("node:http").IncomingMessage} */
    const response = await new Promise((resolve, reject) => {
      const sent = request(origin + path, options, resolve).on("error", reject);
      sent.on("timeout", () => sent.destroy(new Error(`${path} fell silent.`)));
      sent.end(isForm ? String(content) : JSON.stringify(content));
    });
    if (response.statusCode !== status) assert.fail(`${path} answered ${response.statusCode}: ${await text(response)}`);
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

/** @param {string | Buffer} data */
const sha256 = (data) => createHash("sha256").update(data).digest();

/** @param {string | Buffer} data */
const encoded = (data) => Buffer.from(data).toString("base64url");

/**
 * An Ed25519 passkey in software. It answers a challenge as an authenticator and a browser would.
 * @param {string} origin
 */
function newPasskey(origin) {
  const [{ publicKey, privateKey }, id] = [generateKeyPairSync("ed25519"), randomBytes(16)];
  const site = sha256(new URL(origin).hostname);
  return {
    /** @param {string} challenge */
    create(challenge) {
      const key = publicKey.export({ type: "spki", format: "der" }).subarray(-32);
      const [flags, counterAndModel, coseHeader] = [Buffer.of(0b0100_0101), Buffer.alloc(20), Buffer.from("a4010103272006215820", "hex")];
      return {
        client_data: encoded(JSON.stringify({ type: "webauthn.create", challenge, origin })),
        authenticator_data: encoded(Buffer.concat([site, flags, counterAndModel, Buffer.of(0, 16), id, coseHeader, key])),
      };
    },
    /** @param {string} challenge */
    get(challenge) {
      const client = JSON.stringify({ type: "webauthn.get", challenge, origin });
      const data = Buffer.concat([site, Buffer.of(0b0101, 0, 0, 0, 0)]);
      const value = encoded(sign(null, Buffer.concat([data, sha256(client)]), privateKey));
      return { credential: encoded(id), client_data: encoded(client), authenticator_data: encoded(data), value };
    },
  };
}

/**
 * Invites a person and takes up the invitation, which signs them in. Gives their session, whose `order` posts a form and
 * signs it with their passkey.
 * @param {import("./e2e.mjs").Server} server
 * @param {string} name
 * @param {"operator" | "reviewer"} role
 */
export async function signIn({ url: origin, cli }, name, role) {
  const home = role === "reviewer" ? "/review" : "/incidents";
  const invitation = new URL(await cli("user", "invite", name, "--role", role)).pathname;
  const session = client(origin, { origin });
  const { challenge } = await session.post(`${invitation}/challenge`, {});
  const passkey = newPasskey(origin);
  await session.post(invitation, passkey.create(challenge));
  const token = (await session.get(home)).match(/<meta name="csrf-token" content="([^"]+)"/)?.[1];
  assert.ok(token, `${name} was not signed in.`);
  session.headers["x-csrf-token"] = token;

  /** @type {(path: string, form: Record<string, string>) => Promise<any>} */
  async function order(path, form) {
    // The server asks for the signature by refusing the form.
    const { statement } = JSON.parse(await text(await session.open(path, new URLSearchParams(form), 403)));
    return session.post(`${role === "reviewer" ? home : ""}/statements/${statement.nonce}`, passkey.get(statement.challenge));
  }
  return { ...session, order, passkey };
}
