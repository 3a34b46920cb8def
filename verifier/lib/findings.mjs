// Words for what an investigation found. A claim is never told without its confidence and its falsifying test.

import { counted, printable } from "./text.mjs";

/** @import { Claim, Triage } from "./schema.mjs" */

/** @typedef {(sealed: string) => string} Quote */

/**
 * @param {Triage} triage
 * @param {Quote} quote
 */
export function triageInWords({ type, was, severity, blast_radius: radius, team }, quote) {
  return (
    `${type === "triage_recorded" ? "recorded" : "overruled"} the triage.` +
    (severity === null ? "" : ` Severity: from ${was} to ${severity}.`) +
    (radius === null ? "" : ` Affected services: ${printable(radius.join(", ")) || "none"}.`) +
    (team === null ? "" : ` Owning team: ${quote(team)}.`)
  );
}

/**
 * @param {Claim} claim
 * @param {Quote} quote
 */
export function claimInWords(claim, quote) {
  const { id, revision, confidence, evidence, against, deciding, third_party: party } = claim;
  return (
    `the ${claim.claim_type} claim ${id} (revision ${revision}), rated ${confidence}: ${quote(claim.statement)}. ` +
    `What would prove it wrong: ${quote(claim.falsifying_test)}. ` +
    `It cites ${counted(evidence.length, "piece")} of evidence for it and ${against.length} against.` +
    (deciding.length === 0 ? "" : ` Still needed to decide it: ${deciding.map((item) => quote(item)).join(", ")}.`) +
    (party === null ? "" : ` It names the third party ${quote(party)}.`)
  );
}
