// Starts an agent whenever Countersign wants one. Usage: node server.mjs COMMAND [ARGUMENT...]

import { spawn } from "node:child_process";
import console from "node:console";
import { once } from "node:events";
import { createServer } from "node:http";
import { argv, env, exit } from "node:process";
import { text } from "node:stream/consumers";
import { URL } from "node:url";
import { checkSender, demand } from "../action-target/checks.mjs";

/** @import { IncomingMessage } from "node:http" */

const MAX_BODY = 64 * 1024;
const MAX_REMEMBERED = 10_000;

const [command, ...args] = argv.slice(2);
// The agent reads text from outside, so it is not given the secret.
const { AGENT_WEBHOOK_SECRET: secret = "", ...inherited } = env;
const { AGENT_WEBHOOK_PORT: port = "8761", COUNTERSIGN_URL: site = "http://localhost:8750" } = env;
if (!command || !/^whsec_[A-Za-z0-9+/]{16,}=*$/.test(secret)) {
  console.error("Usage: AGENT_WEBHOOK_SECRET=whsec_BASE64 node server.mjs COMMAND [ARGUMENT...]");
  exit(2);
}
const { origin } = new URL(site);

/** The ids of the latest messages, oldest first. Countersign may deliver one more than once. */
const delivered = new Set();
/** @type {Map<string, { isWanted: boolean }>} the incidents that have an agent, and whether one more run is due */
const running = new Map();

/** @param {string} incident */
const addressOf = (incident) => `${origin}/mcp/incidents/${incident}`;

/**
 * Gives the incident that wants an agent, or nothing for a duplicate or another kind of message.
 * @param {IncomingMessage} request
 * @returns {Promise<string | undefined>}
 */
async function admit(request) {
  demand(Number(request.headers["content-length"]) <= MAX_BODY, "the body is too large, or its length is not given");
  const body = await text(request);
  checkSender(request.headers, body, secret);
  const [id, { type, data }] = [request.headers["webhook-id"], JSON.parse(body)];
  if (type !== "countersign.agent_wanted" || delivered.has(id)) return undefined;
  demand(/^inc_[0-9a-f]{20}$/.test(data.incident), "it names no incident");
  // The agent will send its token to this address.
  demand(data.link === addressOf(data.incident), `its link is not an incident's at ${origin}`);
  delivered.add(id);
  if (delivered.size > MAX_REMEMBERED) delivered.delete(delivered.values().next().value);
  return data.incident;
}

/**
 * Runs the command to its end, and says how that went.
 * @param {string} incident
 */
async function runAgent(incident) {
  const env = { ...inherited, COUNTERSIGN_INCIDENT: incident, COUNTERSIGN_MCP_URL: addressOf(incident) };
  try {
    const [status, signal] = await once(spawn(command, args, { env, stdio: ["ignore", "inherit", "inherit"] }), "exit");
    return `ended with ${signal ?? `status ${status}`}`;
  } catch (error) {
    return `could not start: ${error}`;
  }
}

/**
 * A running agent may have taken its last look already, so the wake-ups that come meanwhile earn one more run.
 * @param {string} incident
 */
async function wake(incident) {
  const turn = running.get(incident) ?? { isWanted: true };
  turn.isWanted = true;
  if (running.has(incident)) return;
  running.set(incident, turn);
  while (turn.isWanted) {
    turn.isWanted = false;
    console.log(`${incident}: starting the agent`);
    console.log(`${incident}: the agent ${await runAgent(incident)}`);
  }
  running.delete(incident);
  console.log(`${incident}: idle`);
}

const server = createServer((request, response) => {
  admit(request).then(
    (incident) => {
      if (incident) wake(incident);
      response.writeHead(incident ? 202 : 200).end();
    },
    (error) => {
      console.error(`Refused: ${error.message}.`);
      response.writeHead(403).end();
    },
  );
});
server.listen(Number(port), "127.0.0.1", () => console.log(`Waiting for wake-ups at http://127.0.0.1:${port}/`));
