// A person's browser session without the browser: the cookie, the Origin and the CSRF token.

import assert from "node:assert/strict";

const hidden = (html, name) => html.match(new RegExp(`name="${name}" value="([^"]*)"`))?.[1];

/**
 * Follows one of the demo's sign-in links. `get` gives a page's HTML. `post` and `command` send a form,
 * and give the JSON answer with `status` added. A field whose value is an array is sent once for each item.
 */
export async function signIn(link) {
  const { origin } = new URL(link);
  const cookies = new Map();

  async function send(path, { headers, ...init } = {}) {
    const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
    const response = await fetch(new URL(path, origin), {
      ...init,
      redirect: "manual",
      headers: { cookie, ...headers },
    });
    for (const line of response.headers.getSetCookie()) cookies.set(...line.match(/^([^=]+)=([^;]*)/).slice(1));
    return response;
  }

  async function get(path) {
    const response = await send(path, { headers: { accept: "text/html" } });
    const html = await response.text();
    if (response.headers.has("location")) return get(response.headers.get("location"));
    assert.equal(response.status, 200, `GET ${path}\n${html}`);
    return html;
  }

  const token = (await get(link)).match(/<meta name="csrf-token" content="([^"]+)"/)?.[1];
  assert.ok(token, "The link did not sign anybody in.");

  async function post(path, fields = {}) {
    const pairs = Object.entries(fields).flatMap(([name, value]) => [value].flat().map((item) => [name, item]));
    const response = await send(path, {
      method: "POST",
      headers: { origin, accept: "application/json", "x-csrf-token": token },
      body: new URLSearchParams(pairs.filter(([, value]) => value !== undefined)),
    });
    const text = await response.text();
    return { ...(text ? JSON.parse(text) : {}), status: response.status };
  }

  /** Gives a command about what the room shows now. `fields` can override the epoch and the digest. */
  async function command(incidentId, name, fields = {}) {
    const room = await get(`/incidents/${incidentId}`);
    const seen = { epoch: hidden(room, "epoch"), digest: hidden(room, "digest") };
    return post(`/incidents/${incidentId}/commands/${name}`, { ...seen, ...fields });
  }

  return { get, post, command, send };
}
