// Words for the terms of a team's policy.

import { counted, printable } from "./text.mjs";

/** @import { EvidenceOf, LedgerEvent, Proposal, Risk, TeamPolicy, TeamRule } from "./schema.mjs" */
/** @import { Demand } from "./team.mjs" */

/** @type {Record<Risk, string>} */
const FROM_RISK = { low: "any risk", medium: "medium or high risk", high: "high risk" };

/**
 * @param {TeamRule} rule
 * @param {number} i
 */
function ruleInWords({ env, risk, approvers, proposer_may_approve: proposerMay, may_override: mayOverride }, i) {
  return (
    `Rule ${i + 1}: a fix of ${FROM_RISK[risk]} in ${env ? printable(env) : "any environment"} needs ${counted(approvers, "approval")}, ` +
    `the proposer ${proposerMay ? "may" : "may not"} approve, and ${mayOverride ? "an" : "no"} override is allowed.`
  );
}

/** @param {TeamPolicy} policy */
export function policyInWords({ rules, paired_device: from }) {
  return [
    ...(rules.length === 0 ? ["It has no rules for approvals."] : rules.map(ruleInWords)),
    ...(from === undefined ? [] : [`It asks for a paired device for ${from === "all" ? "every decision" : `fixes of ${FROM_RISK[from]}, and for sign-offs`}.`]),
  ].join(" ");
}

/** @param {EvidenceOf<"policy_adopted">} adoption */
export function termsInWords({ object, env }) {
  return `${policyInWords(object)} ${env === "" ? "The incident names no environment." : `The incident's environment is ${printable(env)}.`}`;
}

/**
 * The trust file's pins do not reach a policy.
 * @param {LedgerEvent} event the one that set it
 */
export function backingInWords({ signature }) {
  if (!signature) return "No passkey signed the policy, so it is the server's word.";
  return `The policy was signed at ${printable(signature.origin)} with a passkey that is this person's on the server's word only.`;
}

/**
 * What a policy asks beyond the proposal's own number of approvals, if anything.
 * @param {Demand} demand
 * @param {Proposal} proposal
 */
export function demandInWords({ approvers, excludesProposer }, proposal) {
  return (
    (approvers > proposal.approvers ? ` The team's policy asks for ${counted(approvers, "approval")}.` : "") +
    (excludesProposer ? " The team's policy does not let the proposer approve." : "")
  );
}
