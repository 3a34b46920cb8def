// An HTTP server on loopback whose answers can be held back.

import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { defer } from "../support/process.mjs";

/** @import { IncomingMessage } from "node:http" */
/** @import { AddressInfo } from "node:net" */
/** @import { Scope } from "./relay.mjs" */
/** @typedef {{ status?: number, headers?: Record<string, string>, body?: string | Buffer, onSent?(): void }} Answer */
/** @typedef {Awaited<ReturnType<typeof startStandIn>>} StandIn */

/**
 * A request takes effect as it arrives, even if its sender never hears so.
 * @param {Scope} t
 * @param {(request: IncomingMessage, body: Buffer) => Answer} handle
 */
export async function startStandIn(t, handle) {
  /** @type {{ onHeld(): void, path?: string, ended: Promise<boolean>, hasBegun: boolean } | undefined} */
  let stall;

  const server = createServer(async (request, response) => {
    const received = await buffer(request).catch(() => undefined);
    if (!received) return;
    const { status = 200, headers, body, onSent } = handle(request, received);
    if (stall && (stall.hasBegun || (request.method !== "GET" && request.url === (stall.path ?? request.url)))) {
      stall.hasBegun = true;
      stall.onHeld();
      if (!(await stall.ended)) response.destroy();
    }
    if (response.destroyed) return;
    response.writeHead(status, headers).end(body);
    onSent?.();
  });
  // Closing an idle connection just as it is reused would be a fault that nobody planned.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(t, () => server.close().closeAllConnections());

  /**
   * Holds every answer from the next request that is not a GET, and goes to `path` if that is given. The function that it gives ends the stall, by
   * sending the answers late or by hanging up.
   * @param {() => void} onHeld
   * @param {string} [path]
   * @returns {(answersLate: boolean) => void}
   */
  function hold(onHeld, path) {
    /** @type {(answersLate: boolean) => void} */
    let end;
    stall = { onHeld, path, ended: new Promise((resolve) => (end = resolve)), hasBegun: false };
    return (answersLate) => {
      stall = undefined;
      end(answersLate);
    };
  }
  return { url: `http://127.0.0.1:${/** @type {AddressInfo} */ (server.address()).port}`, hold };
}
