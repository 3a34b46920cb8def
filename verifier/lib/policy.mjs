// The built-in policy table: who may record which event in which state.

import { formatOf } from "./formats.mjs";
import { ensure } from "./refusal.mjs";

/** @import { Format } from "./formats.mjs" */
/** @import { Incident } from "./incident.mjs" */
/** @import { EventType, LedgerEvent, Policy, Recovery } from "./schema.mjs" */

export const STATES = /** @type {const} */ ([
  "INVESTIGATING",
  "AWAITING_OPERATOR_APPROVAL",
  "APPROVED_AWAITING_EXECUTION",
  "EXECUTING",
  "EXECUTION_UNKNOWN",
  "OBSERVING_POSTCHECK",
  "POSTCHECK_UNAVAILABLE",
  "POSTCHECK_READY",
  "PENDING_REVIEW",
  "REVIEWED",
  "CLOSED",
]);

export const ROLES = /** @type {const} */ (["agent", "operator", "reviewer", "auditor", "administrator", "application"]);

/** @typedef {typeof STATES[number]} State */
/** @typedef {typeof ROLES[number]} Role */
/** @typedef {"never" | "always" | "unless_tool_offered"} Need */
/** @typedef {{states: readonly State[], roles: readonly Role[], statement: Need, tool: string | null}} Row */

/**
 * @param {readonly State[]} states
 * @param {readonly Role[]} roles
 * @param {Need} statement
 * @param {string | null} tool
 * @returns {Row}
 */
function row(states, roles, statement, tool = null) {
  return { states, roles, statement, tool };
}

const UNSETTLED = STATES.filter((state) => !["PENDING_REVIEW", "REVIEWED", "CLOSED"].includes(state));

/** @type {Record<EventType, Row>} */
export const POLICY = {
  incident_opened: row(["INVESTIGATING"], ["application", "operator"], "never"),
  incident_claimed: row(UNSETTLED, ["operator"], "never"),
  mitigation_proposed: row(["INVESTIGATING"], ["agent", "operator"], "unless_tool_offered", "propose_mitigation"),
  proposal_approved: row(["AWAITING_OPERATOR_APPROVAL"], ["operator"], "always"),
  grant_used: row(["AWAITING_OPERATOR_APPROVAL"], ["application"], "never"),
  proposal_rejected: row(["AWAITING_OPERATOR_APPROVAL"], ["operator"], "never"),
  proposal_expired: row(["AWAITING_OPERATOR_APPROVAL"], ["application"], "never"),
  proposal_voided: row(["AWAITING_OPERATOR_APPROVAL", "EXECUTING"], ["application"], "never"),
  dispatch_started: row(["EXECUTING"], ["application"], "never"),
  dispatch_finished: row(["EXECUTING"], ["application"], "never"),
  action_attested: row(["APPROVED_AWAITING_EXECUTION", "EXECUTION_UNKNOWN"], ["operator"], "always"),
  fix_attested: row(["INVESTIGATING", "CLOSED"], ["operator"], "always"),
  attempt_abandoned: row(
    ["APPROVED_AWAITING_EXECUTION", "EXECUTION_UNKNOWN", "OBSERVING_POSTCHECK", "POSTCHECK_UNAVAILABLE"],
    ["operator"],
    "always",
  ),
  postcheck_observed: row(["OBSERVING_POSTCHECK"], ["application"], "never"),
  postcheck_unavailable: row(["OBSERVING_POSTCHECK"], ["application"], "never"),
  postcheck_retried: row(["POSTCHECK_UNAVAILABLE"], ["operator"], "never"),
  postcheck_rescheduled: row(["OBSERVING_POSTCHECK"], ["application"], "never"),
  postcheck_assessed: row(["POSTCHECK_READY"], ["agent", "operator"], "unless_tool_offered", "record_postcheck_assessment"),
  assessment_timed_out: row(["POSTCHECK_READY"], ["application"], "never"),
  incident_closed: row(["INVESTIGATING"], ["operator"], "always"),
  incident_self_resolved: row(["INVESTIGATING"], ["application"], "never"),
  tools_taken: row(STATES, ["operator"], "never"),
  tools_returned: row(STATES, ["operator"], "always"),
  triage_recorded: row(["INVESTIGATING"], ["agent", "operator"], "unless_tool_offered", "record_triage"),
  triage_overruled: row(UNSETTLED, ["operator"], "always"),
  hypothesis_recorded: row(STATES, ["agent", "operator"], "unless_tool_offered", "record_hypothesis"),
  hypothesis_dismissed: row(STATES, ["operator"], "always"),
  cause_settled: row(STATES, ["operator"], "always"),
  fact_released: row(STATES, ["operator"], "always"),
  update_sent: row(STATES, ["operator"], "always"),
  memory_certified: row(STATES, ["reviewer"], "always"),
  memory_quarantined: row(STATES, ["reviewer"], "always"),
  memory_rejected: row(STATES, ["reviewer"], "always"),
  memory_revoked: row(STATES, ["reviewer"], "always"),
  memory_superseded: row(STATES, ["reviewer"], "always"),
  memory_expired: row(STATES, ["reviewer", "application"], "always"),
  memory_reopened: row(STATES, ["application"], "never"),
  incident_reopened: row(["CLOSED"], ["operator"], "always"),
  approval_withdrawn: row(["AWAITING_OPERATOR_APPROVAL"], ["application"], "never"),
  dispatch_held: row(["EXECUTING"], ["application"], "never"),
  note_signed: row(STATES, ["operator"], "always"),
  dispatch_reported: row(["EXECUTION_UNKNOWN"], ["application"], "never"),
  undo_approved: row(["AWAITING_OPERATOR_APPROVAL"], ["operator"], "always"),
  waiting_stopped: row(["OBSERVING_POSTCHECK"], ["operator"], "always"),
  late_recovery_observed: row(
    ["INVESTIGATING", "AWAITING_OPERATOR_APPROVAL", "OBSERVING_POSTCHECK", "POSTCHECK_READY"],
    ["application"],
    "never",
  ),
  incident_refired: row(["CLOSED"], ["application"], "never"),
  incident_regrouped: row(UNSETTLED, ["operator"], "always"),
  turn_overridden: row(["AWAITING_OPERATOR_APPROVAL"], ["operator"], "always"),
  proposal_replaced: row(["AWAITING_OPERATOR_APPROVAL"], ["operator"], "always"),
  policy_adopted: row(STATES, ["application"], "never"),
  policy_overridden: row(["AWAITING_OPERATOR_APPROVAL"], ["operator"], "always"),
  override_signed_off: row(STATES, ["operator"], "always"),
  clock_corrected: row(STATES, ["application"], "never"),
};

const BRIEF_SETTLE_SECONDS = 300;

/** @type {Partial<Record<State, string[]>>} */
const WRITING_TOOLS = {
  INVESTIGATING: ["record_triage", "record_hypothesis", "propose_mitigation"],
  POSTCHECK_READY: ["record_postcheck_assessment"],
};

/**
 * @param {string} type
 * @param {Format} format
 */
export function rowOf(type, { number, lacks }) {
  const known = Object.hasOwn(POLICY, type) && !lacks.some((later) => later === type);
  ensure(known, "E_UNSUPPORTED_EVENT", `format ${number} has no event ${type}`);
  return POLICY[/** @type {EventType} */ (type)];
}

/** @param {Recovery} recovery */
function isSlow({ late_seconds: late, within_seconds: within, settle_seconds: settle }) {
  return late !== undefined && (within !== undefined || settle > BRIEF_SETTLE_SECONDS);
}

/** @param {Pick<Incident, "state" | "toolsTaken" | "attempt">} incident */
export function offeredTools({ state, toolsTaken, attempt }) {
  if (toolsTaken) return [];
  if (state === "OBSERVING_POSTCHECK" && attempt && isSlow(attempt.recovery)) return ["record_hypothesis"];
  return WRITING_TOOLS[state] ?? [];
}

/** @param {LedgerEvent["actor"]} actor */
export function isPerson({ role }) {
  return role !== "agent" && role !== "application";
}

/** @param {LedgerEvent["actor"]} actor */
export function isServer({ role, channel, person, token, responder }) {
  return role === "application" && channel === "system" && person === null && token === null && responder === undefined;
}

/** @param {LedgerEvent} event */
export function isCoherent(event) {
  const { type, actor, assurance } = event;
  const { role, channel, person, token, responder } = actor;
  if (channel === "responder" || responder !== undefined) {
    const isBoth = channel === "responder" && responder !== undefined;
    return isBoth && formatOf(event).knowsResponders && role === "agent" && person !== null && token !== null && assurance === null;
  }
  if (role === "application") return isServer(actor) && assurance === (type === "grant_used" ? "grant" : null);
  if (role === "agent") return ["webmcp", "http", "mcp"].includes(channel) && person !== null && assurance === null;
  return ["browser", "console"].includes(channel) && person !== null && token === null && assurance !== null && assurance !== "grant";
}

/**
 * The server may have run a stricter table than this one, but not a laxer one.
 * @param {Policy} policy
 * @param {Format} format
 */
export function checkPolicy(policy, format) {
  for (const rule of policy.rules) {
    const { states, roles, statement, tool } = rowOf(rule.event, format);
    ensure(
      rule.states.every((state) => states.some((allowed) => allowed === state)) &&
        rule.roles.every((role) => roles.some((allowed) => allowed === role)) &&
        rule.statement === statement &&
        rule.tool === tool,
      "E_LAX_POLICY",
      `the server's rule for ${rule.event} departs from the built-in one`,
    );
  }
}
