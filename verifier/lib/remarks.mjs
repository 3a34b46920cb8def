// What an auditor should not miss in a history that follows the rules.

import { namesOf } from "./names.mjs";
import { objectOf } from "./replay.mjs";
import { moment } from "./text.mjs";

/** @import { Entry } from "./replay.mjs" */
/** @import { EvidenceOf, LedgerEvent, MemoryEvidence } from "./schema.mjs" */

/**
 * @typedef {object} Remark
 * @property {"one_person" | "override_open" | "override_signed_off" | "clock_corrected" | "memory_withdrawn" | "history_lost" | "log_restarted"} kind
 * @property {number} seq
 * @property {string} text
 */

/** @type {Record<string, string | undefined>} */
const WITHDRAWALS = {
  memory_revoked: "revoked",
  memory_superseded: "replaced by another",
  memory_expired: "marked as expired",
  memory_reopened: "sent back for review",
  memory_quarantined: "quarantined",
};

/**
 * @param {number} from the time of the event before
 * @param {LedgerEvent} event
 * @returns {Remark}
 */
export function clockRemark(from, { seq, at }) {
  // Only an incident's ledger demands that a correction is dated before the event that it follows.
  const how = at < from ? `set its clock back from ${moment(from)} to` : "corrected its clock to";
  const text = `The server ${how} ${moment(at)}. Earlier events may be dated too late.`;
  return { kind: "clock_corrected", seq, text };
}

/**
 * @param {Entry[]} history
 * @returns {Map<Entry, string>} the last event about each memory, and that memory's id
 */
function lastRulingsOf(history) {
  const rulings = history.filter(({ event }) => event.type.startsWith("memory_"));
  const last = new Map(rulings.map((entry) => [/** @type {MemoryEvidence} */ (objectOf(entry)).memory, entry]));
  return new Map(Array.from(last, ([memory, entry]) => [entry, memory]));
}

/**
 * @param {Entry[]} history
 * @returns {Map<Entry, LedgerEvent>} for an override, the next sign-off of its attempt
 */
function signOffsOf(history) {
  /** @type {Map<string, LedgerEvent>} */
  const next = new Map();
  const signOffs = new Map();
  for (const entry of [...history].reverse()) {
    const { type } = entry.event;
    if (type !== "policy_overridden" && type !== "override_signed_off") continue;
    const { attempt } = /** @type {EvidenceOf<typeof type>} */ (objectOf(entry));
    if (type === "override_signed_off") next.set(attempt, entry.event);
    else signOffs.set(entry, next.get(attempt));
  }
  return signOffs;
}

/**
 * @param {Entry[]} history
 * @param {Map<string, string>} texts the disclosed text behind sealed strings
 */
export function remarksOf(history, texts) {
  const names = namesOf(history, texts);
  const named = (/** @type {string | null} */ person) => (names.has(person) ? `${names.get(person)} (${person})` : person);
  const signOffs = signOffsOf(history);
  const lastRulings = lastRulingsOf(history);
  /** @type {Remark[]} */
  const remarks = [];
  for (const [i, entry] of history.entries()) {
    const { seq, type, actor } = entry.event;
    if (type === "policy_overridden") {
      const signOff = signOffs.get(entry);
      const deed = `${named(actor.person)} overrode the team's policy.`;
      if (signOff) remarks.push({ kind: "override_signed_off", seq, text: `${deed} ${named(signOff.actor.person)} signed that off in event ${signOff.seq}.` });
      else remarks.push({ kind: "override_open", seq, text: `${deed} Nobody had signed that off when this receipt was issued.` });
    }
    if (entry.soleDecider !== null) {
      const how = type === "grant_used" ? "made the standing approval that let it through" : "was its only approver";
      remarks.push({ kind: "one_person", seq, text: `One person decided on a fix. ${named(entry.soleDecider)} proposed it, or hosted the agent that did, and ${how}.` });
    }
    if (type === "clock_corrected") remarks.push(clockRemark(history[i - 1].event.at, entry.event));
    if (lastRulings.has(entry) && WITHDRAWALS[type]) {
      const text = `The memory ${lastRulings.get(entry)}, a lesson kept from this incident, was ${WITHDRAWALS[type]}. Do not rely on it.`;
      remarks.push({ kind: "memory_withdrawn", seq, text });
    }
  }
  return remarks;
}
