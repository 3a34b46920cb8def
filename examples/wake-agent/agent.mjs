// A scripted stand-in for a model. It takes the agent's turn on one incident and exits; the next turn wakes it again.

import console from "node:console";
import { env, exit } from "node:process";
import { URL } from "node:url";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

/**
 * @typedef {{ id: string, action: string, params?: object, recommended?: boolean }} Candidate
 * @typedef {object} Result the members that this script reads
 * @property {string} state
 * @property {number} epoch
 * @property {string[]} available_tools
 * @property {Candidate[]} [candidates]
 * @property {object} [last_attempt]
 * @property {{ id: string }} [observation]
 * @property {string} [verdict]
 */

const { COUNTERSIGN_MCP_URL: url, COUNTERSIGN_TOKEN: token } = env;
if (!url || !token) {
  console.error("Set COUNTERSIGN_MCP_URL and COUNTERSIGN_TOKEN.");
  exit(2);
}
const client = new Client({ name: "scripted-agent", version: "1.0.0" }, { versionNegotiation: { mode: "auto" } });
const requestInit = { headers: { authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));

/**
 * @param {string} name
 * @param {Record<string, unknown>} [input]
 */
async function call(name, input = {}) {
  const { isError, structuredContent } = await client.callTool({ name, arguments: input });
  if (isError) throw new Error(`${name} was refused: ${JSON.stringify(structuredContent)}`);
  const result = /** @type {Result} */ (structuredContent);
  console.log(`${name}: ${result.state}`);
  return result;
}

try {
  const { epoch, available_tools: tools, candidates, last_attempt, observation, verdict } = await call("inspect_incident");
  const fix = candidates?.find(({ recommended }) => recommended);
  if (tools.includes("record_postcheck_assessment")) {
    const rationale = "A script can only repeat the verdict.";
    await call("record_postcheck_assessment", { epoch, observation_id: observation?.id, classification: verdict, rationale });
  } else if (tools.includes("propose_mitigation") && fix && !last_attempt) {
    // It has one idea. Once that has been rejected or has failed, the incident is left to people.
    const { id, action, params = {} } = fix;
    await call("propose_mitigation", { epoch, action, params, memory_id: id, rationale: "Certified memory recommends it." });
  }
} finally {
  await client.close();
}
