// What a verified receipt has shown.

import { counted, moment, printable } from "./text.mjs";

/** @import { Recorded } from "./ledger.mjs" */
/** @import { Logging } from "./log/proofs.mjs" */
/** @import { Manifest } from "./schema.mjs" */
/** @import { TrustedKey } from "./trust.mjs" */

/**
 * @param {{manifest: Manifest, listings: TrustedKey[], logging: Logging, history: Recorded[], pinned: number}} facts
 * @returns {string[]}
 */
export function provenBy({ manifest, listings, logging, history, pinned }) {
  const proven = [
    "A key that you trust signed this receipt, and nothing in it has changed since.",
    manifest.incident === undefined
      ? "Each change follows the one before it with none left out, and was made in a role that may make it."
      : "Each event follows the one before it with none left out, and the rules allowed it at that point.",
  ];
  if (history.some(({ event }) => event.type === "postcheck_observed" || event.type === "late_recovery_observed")) {
    proven.push("Each verdict on whether a fix worked follows from the measurements in the receipt.");
  }
  if (pinned > 0) {
    proven.push(`For ${counted(pinned, "decision")}, a passkey that your trust file lists for the person signed exactly what was decided.`);
  }
  if (logging.proofs.length > 0) proven.push(`It is entry ${manifest.number} in the server's signed log of receipts.`);
  if (logging.witnessedAt !== null) {
    const names = logging.witnesses.map((name) => printable(name)).join(", ");
    proven.push(`It existed no later than ${moment(logging.witnessedAt)}. Witnesses that you trust signed a log that holds it: ${names}.`);
  }
  const leaks = listings.flatMap(({ leakedAt }) => leakedAt ?? []);
  if (leaks.length > 0) proven.push(`It was witnessed before its signing key leaked at ${moment(Math.min(...leaks))}, so the leak does not put it in doubt.`);
  return proven;
}
