// Words for a ruling on a memory, on an incident's ledger or on the tenant's.

import { moment, printable } from "./text.mjs";

/** @import { MemoryEvidence } from "./schema.mjs" */

/**
 * @param {MemoryEvidence} ruling
 * @returns {string} the rest of a sentence that begins with the actor
 */
export function rulingInWords(ruling) {
  switch (ruling.type) {
    case "memory_certified": {
      const versions = ruling.versions === null ? "" : ` for versions ${printable(ruling.versions)}`;
      const until = ruling.expires_at === null ? "" : ` until ${moment(ruling.expires_at)}`;
      const vouching = ruling.vouches ? ", and vouched for the fix although its recovery was in doubt" : "";
      return `certified the memory ${ruling.memory}${versions}${until}${vouching}`;
    }
    case "memory_quarantined":
      return `quarantined the memory ${ruling.memory}`;
    case "memory_rejected":
      return `rejected the memory ${ruling.memory}`;
    case "memory_revoked":
      return `revoked the memory ${ruling.memory}`;
    case "memory_superseded":
      return `replaced the memory ${ruling.memory} with ${ruling.by}`;
    case "memory_expired":
      return `marked the memory ${ruling.memory} as expired`;
    case "memory_reopened":
      return `sent the memory ${ruling.memory} back for review`;
  }
}
