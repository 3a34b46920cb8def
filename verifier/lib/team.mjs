// The team's approval policy: how an incident adopts one, and what it then asks of a proposal.

import { digestOf } from "./bytes.mjs";
import { canonicalBytes } from "./canonical.mjs";
import { wordsOf } from "./environment.mjs";
import { checkSignature } from "./passkey.mjs";
import { ensure, legal } from "./refusal.mjs";
import { RISKS } from "./schema.mjs";

/** @import { Attempt, Incident } from "./incident.mjs" */
/** @import { EvidenceOf, Proposal, Risk, TeamPolicy, TeamRule } from "./schema.mjs" */

/**
 * @typedef {object} Adopted
 * @property {number} seq its place on the tenant's own chain
 * @property {TeamRule[]} rules only those for the incident's environment
 * @property {TeamPolicy["paired_device"]} pairedDevice
 */

/** @typedef {{approvers: number, excludesProposer: boolean}} Demand */

const MAX_RULES = 20;
const MAX_APPROVERS = 3;

/** @param {TeamPolicy} policy */
export function checkLimits(policy) {
  legal(policy.rules.length <= MAX_RULES, `a policy has at most ${MAX_RULES} rules`);
  legal(policy.rules.every(({ approvers }) => approvers >= 1 && approvers <= MAX_APPROVERS), `a rule asks for 1 to ${MAX_APPROVERS} approvers`);
}

/**
 * @param {Incident} incident
 * @param {string} tenant
 * @param {EvidenceOf<"policy_adopted">} adoption
 */
export async function adoptPolicy(incident, tenant, { event, object: policy, env }) {
  const genuine =
    event.tenant === tenant &&
    event.chain === tenant &&
    event.type === "approval_policy_set" &&
    event.object === (await digestOf("object", canonicalBytes(policy))) &&
    event.actor.role === "administrator";
  ensure(genuine, "E_BINDING_MISMATCH", "the policy is not one that an administrator of this tenant set");
  ensure(!incident.team || event.seq >= incident.team.seq, "E_BINDING_MISMATCH", "the policy is older than the one that it replaces");
  await checkSignature(event);
  checkLimits(policy);

  const words = wordsOf(env);
  // An incident that names no environment could be in any.
  const rules = policy.rules.filter((rule) => words.size === 0 || [...wordsOf(rule.env ?? "")].every((word) => words.has(word)));
  incident.team = { seq: event.seq, rules, pairedDevice: policy.paired_device };
}

/**
 * @param {Proposal | null | undefined} proposal
 * @param {Risk} risk
 */
export function reaches(proposal, risk) {
  return proposal ? RISKS.indexOf(proposal.risk) >= RISKS.indexOf(risk) : false;
}

/**
 * @param {Adopted | null} team
 * @param {Attempt} attempt
 */
function rulesFor(team, { proposal }) {
  return team?.rules.filter(({ risk }) => reaches(proposal, risk)) ?? [];
}

/**
 * @param {Adopted | null} team
 * @param {Attempt} attempt
 */
export function mayOverride(team, attempt) {
  const rules = rulesFor(team, attempt);
  return rules.length > 0 && rules.every((rule) => rule.may_override);
}

/**
 * @param {Adopted | null} team
 * @param {Attempt} attempt one that was proposed
 * @returns {Demand}
 */
export function demandOf(team, attempt) {
  const binding = attempt.overridden && mayOverride(team, attempt) ? [] : rulesFor(team, attempt);
  return {
    approvers: Math.max(/** @type {Proposal} */ (attempt.proposal).approvers, ...binding.map((rule) => rule.approvers)),
    excludesProposer: attempt.proposer !== null && binding.some((rule) => !rule.proposer_may_approve),
  };
}

/**
 * @param {Adopted | null} team
 * @param {Attempt} attempt one that was proposed
 * @param {string | null} person
 */
export function excludes(team, attempt, person) {
  return person === attempt.proposer && demandOf(team, attempt).excludesProposer;
}
