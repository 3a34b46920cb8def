// An agent on one of the two official TypeScript MCP clients.

import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import * as current from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { defer, until } from "./process.mjs";

/** Begins with `initialize`, and listens on a GET stream. */
export const OLDER = "2025-11-25";
/** Has no session, and listens with `subscriptions/listen`. */
export const NEWER = "2026-07-28";

const SDKS = { [OLDER]: { Client, StreamableHTTPClientTransport }, [NEWER]: current };
/** By default a client gives up after two tries, which a restart on a busy machine can outlast. */
const PATIENT = { initialReconnectionDelay: 100, maxReconnectionDelay: 100, reconnectionDelayGrowFactor: 1, maxRetries: 900 };

/** Reads a tool's result or refusal, and checks that its forms agree. */
export function readResult({ content, isError = false }) {
  assert.deepEqual(content.map(({ type }) => type), ["text"]);
  const body = JSON.parse(content[0].text);
  assert.equal(isError, "error" in body);
  return body;
}

/** It lists the tools once, and after that only when the server says that they have changed. */
export async function connectAgent(t, url, token, { protocol = OLDER, fetch } = {}) {
  const sdk = SDKS[protocol];
  let listing;
  const relist = () => (listing = Promise.allSettled([listing]).then(() => client.listTools()));
  const onChanged = () => relist().catch(() => {});
  const client = new sdk.Client(
    { name: "test", version: "1" },
    { listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged } }, versionNegotiation: { mode: "auto" } },
  );
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  const transport = new sdk.StreamableHTTPClientTransport(new URL(url), { requestInit, fetch, reconnectionOptions: PATIENT });
  defer(t, () => client.close());
  await client.connect(transport);
  assert.equal(transport.protocolVersion, protocol);
  await relist();

  const definitions = async () => (await listing).tools;
  const listed = async () => (await definitions()).map(({ name }) => name).sort();

  /** Waits until it has been told of exactly these tools, given in alphabetical order. */
  async function sees(expected) {
    const matches = async () => isDeepStrictEqual(await listed(), expected);
    await until("the tool list", matches).catch(async () => assert.deepEqual(await listed(), expected));
  }

  /** Gives the tool's result, or its refusal. */
  async function call(name, input = {}) {
    const result = await client.callTool({ name, arguments: input });
    assert.deepEqual(result.structuredContent, readResult(result));
    return result.structuredContent;
  }

  return { client, definitions, listed, sees, call };
}
