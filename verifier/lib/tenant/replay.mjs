// Replays a stretch of a tenant's own ledger, from the head and roster that came before it.

import { digestOf, fromUtf8 } from "../bytes.mjs";
import { parseCanonical } from "../canonical.mjs";
import { formatOf } from "../formats.mjs";
import { checkLink, headOf, linesOf, readEvidence } from "../ledger.mjs";
import { checkSignature } from "../passkey.mjs";
import { isPerson } from "../policy.mjs";
import { atEvent, legal } from "../refusal.mjs";
import { eventShape } from "../schema.mjs";
import { checkLimits } from "../team.mjs";
import { checkPins } from "../trust.mjs";
import { checkActor, checkDevice } from "./authority.mjs";
import { changeRoster, checkFits } from "./roster.mjs";
import { changeShape } from "./schema.mjs";

/** @import { Bytes } from "../bytes.mjs" */
/** @import { Head, Recorded, Setting } from "../ledger.mjs" */
/** @import { Change, Roster } from "./schema.mjs" */
/** @typedef {{head: Head, roster: Roster}} Standing */

const MAX_OBJECTIVE = 100;

/**
 * @param {Recorded} entry
 * @returns {Change}
 */
export function changeOf({ evidence }) {
  return JSON.parse(/** @type {string} */ (fromUtf8(evidence)));
}

/** @param {Change} change */
function checkValues(change) {
  if ("roles" in change) legal(!change.roles.includes("agent") && !change.roles.includes("application"), "a person cannot be an agent or the application");
  if (change.type === "approval_policy_set") checkLimits(change);
  if (change.type === "agent_policy_set") {
    legal(Object.values(change.budget).every((count) => count >= 1), "each part of a budget is at least 1");
    legal(Object.values(change.objectives).every((count) => count <= MAX_OBJECTIVE), `an objective is at most ${MAX_OBJECTIVE}`);
  }
}

/**
 * @param {Bytes} line
 * @param {Standing} standing whose roster the event changes
 * @param {Setting} setting
 * @returns {Promise<Recorded>}
 */
async function replayLine(line, { head, roster }, { manifest, indexed, trust }) {
  const event = eventShape(parseCanonical(line, "the line"), "event");
  const format = formatOf(event);
  checkLink(event, head, manifest);
  const { evidence, object: change } = await readEvidence(event, indexed, changeShape);
  legal(event.before === null && event.after === null, "only an incident has a state");
  checkActor(event, change);
  await checkSignature(event);
  checkValues(change);
  if (format.knowsRosters) {
    await checkFits(roster, event, change);
    checkDevice(roster, event, change);
  }
  await changeRoster(roster, event, change);
  const pinned = event.signature !== null && checkPins(trust, event.signature);
  return { event, evidence, digest: await digestOf("event", line), decision: event, needsStatement: isPerson(event.actor), pinned };
}

/**
 * @param {Standing} start
 * @param {Setting} setting
 */
export async function replayTenant(start, setting) {
  const standing = structuredClone(start);
  /** @type {Recorded[]} */
  const history = [];
  for (const line of linesOf(setting.indexed)) {
    const entry = await atEvent(standing.head.seq + 1, () => replayLine(line, standing, setting));
    history.push(entry);
    standing.head = headOf(entry);
  }
  return { history, end: standing };
}
