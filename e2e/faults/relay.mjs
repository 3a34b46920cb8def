// A TCP relay on loopback, of which the database proxy and the load balancer are made.

import { once } from "node:events";
import { connect, createServer } from "node:net";
import { defer } from "../support/process.mjs";

/** @import { AddressInfo, Socket } from "node:net" */
/** @typedef {{ after(cleanup: () => unknown): void }} Scope */

/**
 * Gives its port.
 * @param {Scope} t
 * @param {() => number | undefined} choosePort where the next connection goes, if anywhere
 * @param {(client: Socket, upstream: Socket) => void} join passes the bytes on
 */
export async function startRelay(t, choosePort, join) {
  /** @type {Set<Socket>} */
  const clients = new Set();
  const server = createServer({ noDelay: true }, (client) => {
    const port = choosePort();
    if (!port) return client.destroy();
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
    clients.add(client.on("close", () => clients.delete(client)));
    client.on("error", () => {}).on("close", () => upstream.destroySoon());
    upstream.on("error", () => {}).on("close", () => client.destroySoon());
    join(client, upstream);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(t, () => {
    server.close();
    for (const client of clients) client.destroy();
  });
  return /** @type {AddressInfo} */ (server.address()).port;
}
