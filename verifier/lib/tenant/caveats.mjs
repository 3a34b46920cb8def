// What an auditor should not miss in a tenant's receipt, and what such a receipt does not show.

import { formatOf } from "../formats.mjs";
import { clockRemark } from "../remarks.mjs";
import { printable, quoted } from "../text.mjs";
import { changeOf } from "./replay.mjs";

/** @import { Head, Recorded } from "../ledger.mjs" */
/** @import { Remark } from "../remarks.mjs" */

/**
 * @param {Recorded[]} history
 * @param {Head} start
 * @param {Map<string, string>} texts the disclosed text behind sealed strings
 */
export function tenantRemarks(history, start, texts) {
  /** @type {Remark[]} */
  const remarks = [];
  for (const [i, entry] of history.entries()) {
    const { seq } = entry.event;
    const change = changeOf(entry);
    if (change.type === "clock_corrected") remarks.push(clockRemark(i === 0 ? start.at : history[i - 1].event.at, entry.event));
    if (change.type === "history_lost") {
      const text = "The server found that its database had lost recent records, as after a restore. What happened just before may be in no receipt.";
      remarks.push({ kind: "history_lost", seq, text });
    }
    if (change.type === "log_restarted") {
      const text =
        `The log of receipts was restarted as ${printable(change.origin)}, so witnesses cannot tell whether it agrees with the old one. ` +
        `Reason: ${quoted(texts.get(change.reason))}.`;
      remarks.push({ kind: "log_restarted", seq, text });
    }
  }
  return remarks;
}

/**
 * @param {Recorded[]} history
 * @param {Head} start
 */
export function tenantLimits(history, start) {
  const limits = [];
  if (start.seq > 0) {
    limits.push("Which people, passkeys and tokens there were when this receipt begins. That is the server's word until an audit compares it with the receipt before.");
  }
  if (history.some(({ event }) => !formatOf(event).knowsRosters)) {
    limits.push("That people held the roles in which they made the oldest changes. Those are in format 1, which leaves that to the server's word.");
  }
  if (history.some(({ event }) => event.type.startsWith("memory_"))) {
    limits.push("That a document was reviewed by someone other than its importer. The receipt holds no documents, so that is the server's word.");
  }
  return limits;
}
