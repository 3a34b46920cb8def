// Stands between the servers and Postgres, and cuts a connection at COMMIT. It reads the protocol's messages,
// so it does not matter how they are spread over packets.

import { startRelay } from "./relay.mjs";

/** @import { Socket } from "node:net" */
/** @import { Scope } from "./relay.mjs" */
/** @typedef {{ when: "before" | "after", text: string, onCut(): void }} Aim */

const COMMIT = /(^|;)\s*(commit|end)\s*(;|$)/i;
const FRESH_START = /^\s*(begin|rollback)\b/i;

/**
 * Passes whole messages on, until `mayPass` refuses one. Then it hangs up on both sides.
 * @param {Socket} from
 * @param {Socket} to
 * @param {number} firstTypeLength 0 for a client, whose first message has no type
 * @param {(type: string, body: Buffer) => boolean} mayPass
 */
function passMessages(from, to, firstTypeLength, mayPass) {
  let [rest, typeLength] = [Buffer.alloc(0), firstTypeLength];
  from.on("data", (chunk) => {
    const bytes = Buffer.concat([rest, chunk]);
    let at = 0;
    while (at + typeLength + 4 <= bytes.length) {
      const end = at + typeLength + bytes.readUInt32BE(at + typeLength);
      if (end > bytes.length) break;
      if (!mayPass(bytes.toString("latin1", at, at + typeLength), bytes.subarray(at + typeLength + 4, end))) {
        to.end(bytes.subarray(0, at));
        return from.destroy();
      }
      [at, typeLength] = [end, 1];
    }
    if (to.writable) to.write(bytes.subarray(0, at));
    rest = bytes.subarray(at);
  });
}

/**
 * The strings that a message begins with.
 * @param {Buffer} body
 */
const stringsOf = (body) => body.toString("latin1").split("\0", 2);

/**
 * Clients must not ask for TLS.
 * @param {Scope} t
 * @param {number} postgresPort
 */
export async function startProxy(t, postgresPort) {
  /** @type {Aim | undefined} */
  let aim;

  function cut() {
    aim?.onCut();
    aim = undefined;
    return false;
  }

  const port = await startRelay(t, () => postgresPort, (client, postgres) => {
    /** @type {Map<string, string>} */
    const prepared = new Map();
    /** @type {Aim | undefined} The aim that the open transaction fits. */
    let fitted;
    /** @type {Aim | undefined} The same, once its COMMIT is on the way to Postgres. */
    let committing;

    passMessages(client, postgres, 0, (type, body) => {
      if (!["Q", "P", "B"].includes(type)) return true;
      const [first, second] = stringsOf(body);
      // Parse names a statement. Bind is about to run one, and Query carries its own text.
      if (type === "P") prepared.set(first, second);
      const sql = { Q: first, B: prepared.get(second) }[type] ?? "";
      if (FRESH_START.test(sql)) fitted = undefined;
      if (aim && body.includes(aim.text)) fitted = aim;
      if (!COMMIT.test(sql)) return true;
      [committing, fitted] = [fitted, undefined];
      return aim?.when === "before" && committing === aim ? cut() : true;
    });

    passMessages(postgres, client, 1, (type, body) => {
      const hasCommitted = aim && committing === aim && type === "C" && stringsOf(body)[0] === "COMMIT";
      return hasCommitted ? cut() : true;
    });
  });

  /**
   * Cuts the next transaction that sends `text`: before its COMMIT reaches Postgres, or after Postgres has
   * committed and before the server hears so. With no aim, it cuts nothing.
   * @param {Aim} [next]
   */
  const aimAt = (next) => void (aim = next);
  return { port, aimAt };
}
