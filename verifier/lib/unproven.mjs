// What a verified receipt still does not show.

import { formatOf } from "./formats.mjs";
import { isPaired } from "./passkey.mjs";
import { counted } from "./text.mjs";

/** @import { Recorded } from "./ledger.mjs" */
/** @import { Logging } from "./log/proofs.mjs" */
/** @import { Trust } from "./trust.mjs" */

/**
 * @param {Recorded[]} history
 * @param {{scopeUnchecked: boolean, envUnchecked: boolean}} withheld
 */
export function incidentLimits(history, { scopeUnchecked, envUnchecked }) {
  const limits = ["That the measurements were true. They are what the server says it read."];
  if (history.some(({ event }) => event.type === "mitigation_proposed" && event.signature === null)) {
    limits.push("Who proposed a fix. No passkey covers the proposer, so that is the server's word.");
  }
  if (history.some(({ event }) => event.type === "grant_used")) {
    limits.push("That a standing approval had not been suspended, or that the same use of it was not also spent elsewhere.");
  }
  if (scopeUnchecked) {
    limits.push("That a standing approval held in this incident's scope. This copy withholds the scope, so that is the server's word.");
  }
  // Also where no policy was adopted, as that is how one that was left out would look.
  if (history.some(({ event }) => formatOf(event).knowsTeams)) {
    limits.push("That each of the team's policies, if it had any, was adopted as soon as it was signed. That is the server's word.");
  }
  if (history.some(({ event }) => event.type === "policy_adopted")) {
    limits.push("Who set the team's policy. Your trust file's pins are not checked for a policy, so that is the server's word.");
  }
  if (envUnchecked) {
    limits.push("That the team's policy was applied to the right environment. This copy withholds the scope, so that is the server's word.");
  }
  return limits;
}

/**
 * @param {Logging} logging
 * @param {Trust} trust
 */
function whyUnwitnessed({ proofs, witnesses }, { log }) {
  if (proofs.length === 0) return "This copy has no proof that it is in the server's log of receipts.";
  if (log.witnesses.length === 0) return "Your trust file lists no witnesses, which are outside services that watch the server's log of receipts.";
  return `Your trust file asks for ${counted(log.quorum, "signature")} of witnesses, and this copy has ${witnesses.length}.`;
}

/**
 * @param {Logging} logging
 * @param {Trust} trust
 */
function timeLimits(logging, trust) {
  if (logging.witnessedAt !== null) return ["That each event happened when it says. The witnesses show only by when the whole receipt existed."];
  return [
    "That the times are right. They come from the server's clock.",
    `That the server has shown nobody another history. ${whyUnwitnessed(logging, trust)}`,
  ];
}

/**
 * The limits of any receipt, an incident's or a tenant's.
 * @param {Recorded[]} history
 * @param {Logging} logging
 * @param {Trust} trust
 */
export function commonLimits(history, logging, trust) {
  const signed = history.filter(({ decision }) => decision.signature !== null);
  const limits = [
    ...timeLimits(logging, trust),
    "That two accounts are two different people.",
    "That the screen showed a person the same thing that their passkey signed.",
    "That nothing was revoked after this receipt was issued.",
  ];
  if (signed.some(({ decision }) => isPaired(decision))) {
    limits.push("That a paired device was a separate one, or free of agents. A paired decision shows only that the key which was paired signed.");
  }
  if (signed.some(({ decision, pinned }) => isPaired(decision) && !pinned)) {
    limits.push("That a key was paired at all. Your trust file lists no passkeys, so that is the server's word.");
  }
  if (history.some(({ decision, needsStatement }) => needsStatement && decision.signature === null)) {
    limits.push("That people made the decisions that carry no passkey signature. Those are the server's word.");
  }
  if (signed.some(({ pinned }) => !pinned)) {
    limits.push("That the passkeys your trust file does not pin belong to the people named. That is the server's word.");
  }
  if (signed.length > 0 && trust.origins.length === 0) {
    limits.push("That the passkeys were used on your own site. Your trust file lists no origins, so that is the server's word.");
  }
  return limits;
}
