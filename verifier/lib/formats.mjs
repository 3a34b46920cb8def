// What differs between the formats. Every other rule is the same in all of them.

import { ensure, legal } from "./refusal.mjs";

/** @import { EventType, Evidence, LedgerEvent, Recovery } from "./schema.mjs" */

/**
 * @typedef {object} Format
 * @property {number} number
 * @property {EventType[]} lacks the rows of the policy table that came later
 * @property {boolean} scopedGrants whether a grant needs a scope to be used
 * @property {boolean} countsDismissed whether dismissed claims take up room on the board
 * @property {string[]} lacksSources the sources of evidence that came later
 * @property {boolean} knowsFaults whether an attested fix names its fault, and a reading may be `mixed`
 * @property {boolean} knowsPlans whether an object may have what came with scripts, plans, undos, subjects, late recoveries, shared credit, objections and amendments
 * @property {boolean} knowsResponders whether an agent may be a built-in responder
 * @property {boolean} knowsDevices whether a passkey may be an RSA key, and a statement `paired`
 * @property {boolean} knowsTeams whether a team may have a policy, and so a proposal a proposer for it to exclude
 * @property {boolean} knowsBatches whether a statement may have a `batch`
 * @property {boolean} knowsUnended whether a receipt may cover a ledger that has not ended: an open incident's, or the tenant's own
 * @property {boolean} knowsRosters whether an event of the tenant's own ledger must fit the roster
 */

/** @type {Format[]} */
const FORMATS = [
  {
    number: 1,
    lacks: [
      "incident_reopened",
      "approval_withdrawn",
      "dispatch_held",
      "note_signed",
      "dispatch_reported",
      "undo_approved",
      "waiting_stopped",
      "late_recovery_observed",
      "incident_refired",
      "incident_regrouped",
      "turn_overridden",
      "proposal_replaced",
      "policy_adopted",
      "policy_overridden",
      "override_signed_off",
      "clock_corrected",
    ],
    scopedGrants: false,
    countsDismissed: true,
    lacksSources: ["browser_note", "fetched", "reference"],
    knowsFaults: false,
    knowsPlans: false,
    knowsResponders: false,
    knowsDevices: false,
    knowsTeams: false,
    knowsBatches: false,
    knowsUnended: false,
    knowsRosters: false,
  },
  {
    number: 2,
    lacks: [],
    scopedGrants: true,
    countsDismissed: false,
    lacksSources: [],
    knowsFaults: true,
    knowsPlans: true,
    knowsResponders: true,
    knowsDevices: true,
    knowsTeams: true,
    knowsBatches: true,
    knowsUnended: true,
    knowsRosters: true,
  },
];

/** @param {unknown} number */
export function formatNumbered(number) {
  const format = FORMATS.find((known) => known.number === number);
  ensure(format, "E_UNSUPPORTED_FORMAT", "this verifier does not know the format, so a newer one may be needed");
  return format;
}

/** @param {LedgerEvent} event */
export function formatOf({ format = 1 }) {
  return formatNumbered(format);
}

/** @param {Recovery} recovery */
function laterInRecovery({ within_seconds, late_seconds, subject }) {
  return { within_seconds, late_seconds, subject };
}

/**
 * @param {Evidence} object
 * @returns {Record<string, unknown>} what format 1 lacks, each `undefined` unless the object has it
 */
function laterIn(object) {
  switch (object.type) {
    case "mitigation_proposed": {
      const { then, current, dry_run, undo, objection, amends, execution, recovery } = object;
      return { then, current, dry_run, undo, objection, amends, script: execution.kind === "script" || undefined, ...laterInRecovery(recovery) };
    }
    case "fix_attested":
      return { output: object.output, ...laterInRecovery(object.recovery) };
    case "proposal_voided":
      return { reason: object.reason };
    case "action_attested":
      return { output: object.output };
    case "dispatch_finished":
      return { output: object.output, exit_code: object.exit_code, failed: object.outcome === "failed" || undefined };
    case "postcheck_observed":
      return { shared_with: object.shared_with };
    default:
      return {};
  }
}

/**
 * @param {Evidence} object
 * @param {Format} format
 */
export function checkMembers(object, { number, knowsPlans }) {
  if (knowsPlans) return;
  for (const [name, value] of Object.entries(laterIn(object))) legal(value === undefined, `format ${number} has no ${name} in ${object.type}`);
}
