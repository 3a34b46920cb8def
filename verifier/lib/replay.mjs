// Replays an incident's ledger line by line, and refuses any history that the rules would not have allowed.

import { soleDeciderOf } from "./approvals.mjs";
import { digestOf, fromUtf8 } from "./bytes.mjs";
import { parseCanonical } from "./canonical.mjs";
import { checkMembers, formatOf } from "./formats.mjs";
import { dropStaleWatch, hasRoomFor, newIncident, noteAction } from "./incident.mjs";
import { checkLink, headOf, linesOf, NO_HEAD, readEvidence } from "./ledger.mjs";
import { checkPairing } from "./pairing.mjs";
import { checkSignature } from "./passkey.mjs";
import { isCoherent, isPerson, offeredTools, rowOf } from "./policy.mjs";
import { atEvent, ensure } from "./refusal.mjs";
import { applyRule } from "./rules.mjs";
import { eventShape, objectShape } from "./schema.mjs";
import { demandOf } from "./team.mjs";
import { checkPins } from "./trust.mjs";

/** @import { Bytes } from "./bytes.mjs" */
/** @import { Incident } from "./incident.mjs" */
/** @import { Recorded, Setting } from "./ledger.mjs" */
/** @import { Row } from "./policy.mjs" */
/** @import { Evidence, LedgerEvent } from "./schema.mjs" */
/** @import { Demand } from "./team.mjs" */

/**
 * @typedef {object} Progress where an event left the incident's attempt
 * @property {number} position that of the attempt among its runs, before the event
 * @property {Demand | null} demand what is asked of the proposal that waits for approval after the event
 * @property {string | null} soleDecider the author of a proposal that the event let through on their word alone
 */
/** @typedef {Recorded & Progress} Entry */

/**
 * @param {Recorded} entry
 * @returns {Evidence}
 */
export function objectOf({ evidence }) {
  return JSON.parse(/** @type {string} */ (fromUtf8(evidence)));
}

/**
 * @param {LedgerEvent} event
 * @param {Row} row
 * @param {Incident} incident
 * @returns {boolean} whether the event needs a statement
 */
function checkAuthority(event, row, incident) {
  const { actor, type, seq } = event;
  ensure(row.roles.includes(actor.role), "E_ROLE_FORBIDDEN", `the role ${actor.role} may not record ${type}`);
  ensure(isCoherent(event), "E_ROLE_FORBIDDEN", `the actor's details do not fit the role ${actor.role}`);
  ensure(row.states.includes(incident.state), "E_ILLEGAL_TRANSITION", `${type} is not allowed in ${incident.state}`);
  ensure((type === "incident_opened") === (seq === 1), "E_ILLEGAL_TRANSITION", "an incident opens once, in its first event");
  const offered = row.tool !== null && offeredTools(incident).includes(row.tool);
  ensure(actor.role !== "agent" || offered, "E_ILLEGAL_TRANSITION", "the agent used a tool that was not on offer");
  ensure(hasRoomFor(incident, event), "E_ILLEGAL_TRANSITION", `the ledger is too full for ${type}`);
  return isPerson(actor) && (row.statement === "always" || (row.statement === "unless_tool_offered" && !offered));
}

/**
 * @param {LedgerEvent} event
 * @param {Incident} before
 * @param {Incident} after
 */
function checkStandings(event, before, after) {
  /** @type {(claimed: LedgerEvent["after"], replayed: Incident) => boolean} */
  const agrees = (claimed, replayed) => claimed?.state === replayed.state && claimed.epoch === replayed.epoch;
  ensure(
    (event.seq === 1 ? event.before === null : agrees(event.before, before)) && agrees(event.after, after),
    "E_ILLEGAL_TRANSITION",
    `it misstates the incident's standing, which the rules put at ${after.state}, epoch ${after.epoch}`,
  );
  /** @type {(claimed: LedgerEvent["after"], replayed: Incident) => boolean} */
  const onOffer = (claimed, replayed) => {
    const offered = offeredTools(replayed);
    return claimed === null || claimed.tools.every((tool) => offered.includes(tool));
  };
  ensure(
    onOffer(event.before, before) && onOffer(event.after, after),
    "E_WRONG_TOOLS",
    "agents were offered a tool that the rules withhold at that point",
  );
}

/**
 * @param {Bytes} line
 * @param {Entry | undefined} last
 * @param {Incident} incident
 * @param {Setting} setting
 * @returns {Promise<Entry>}
 */
async function replayLine(line, last, incident, { manifest, indexed, trust }) {
  const event = eventShape(parseCanonical(line, "the line"), "event");
  const row = rowOf(event.type, formatOf(event));
  checkLink(event, last ? headOf(last) : NO_HEAD, manifest);
  const { evidence, object } = await readEvidence(event, indexed, objectShape);
  const needsStatement = checkAuthority(event, row, incident) || object.type === "grant_used";
  await checkSignature(event);

  const before = { ...incident };
  const position = incident.attempt?.position ?? 0;
  checkMembers(object, formatOf(event));
  await applyRule(incident, event, object);
  dropStaleWatch(incident);
  noteAction(incident, event, object);
  incident.lastEventAt = event.at;
  if (!last || incident.state !== before.state || incident.toolsTaken !== before.toolsTaken) incident.epoch += 1;
  if (isPerson(event.actor)) incident.attended = true;
  checkStandings(event, before, incident);

  const decision = object.type === "grant_used" ? object.event : event;
  checkPairing(before, { event, decision, needsStatement });
  const pinned = decision.signature !== null && checkPins(trust, decision.signature);
  const { state, team, attempt } = incident;
  const demand = attempt && state === "AWAITING_OPERATOR_APPROVAL" ? demandOf(team, attempt) : null;
  const soleDecider = soleDeciderOf(before, incident);
  return { event, evidence, digest: await digestOf("event", line), decision, needsStatement, pinned, position, demand, soleDecider };
}

/** @param {Setting} setting */
export async function replay(setting) {
  const incident = newIncident();
  /** @type {Entry[]} */
  const history = [];
  for (const line of linesOf(setting.indexed)) {
    history.push(await atEvent(history.length + 1, () => replayLine(line, history.at(-1), incident, setting)));
  }
  return { history, state: incident.state };
}
