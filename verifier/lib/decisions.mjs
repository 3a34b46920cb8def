// What the auditor requires to stand behind each decision. It is the same in every format.

import { isPaired } from "./passkey.mjs";
import { ensure } from "./refusal.mjs";
import { checkListed } from "./trust.mjs";

/** @import { Recorded } from "./ledger.mjs" */
/** @import { LedgerEvent } from "./schema.mjs" */
/** @import { Trust } from "./trust.mjs" */

/**
 * @typedef {object} Requirements
 * @property {boolean} [allowClicks]
 * @property {boolean} [requirePasskey] wins over `allowClicks`
 * @property {boolean} [requirePairedDevice] wins over both
 * @property {boolean} [requireWitnessed] independent of the others
 */

/** @param {LedgerEvent} decision */
function checkNoClick({ type, assurance }) {
  ensure(
    assurance === "passkey" || assurance === "console",
    "E_PASSKEY_REQUIRED",
    `${type} was confirmed with a plain click, which an agent could have made. To allow clicks, as for a demo's receipts, ` +
      'use --allow-clicks without --require passkey, or tick only "Allow clicks" on the page',
  );
}

/**
 * No flag refuses the command line here, because someone must add the first person before there is a passkey to sign with.
 * @param {LedgerEvent} decision on the tenant's own ledger
 * @param {Requirements} requirements
 */
export function checkTenantDecision(decision, { allowClicks, requirePasskey, requirePairedDevice }) {
  if (!allowClicks || requirePasskey || requirePairedDevice) checkNoClick(decision);
}

/**
 * @param {LedgerEvent} decision
 * @param {Trust} trust
 * @param {Requirements} requirements
 */
export function checkDecision(decision, trust, { allowClicks, requirePasskey, requirePairedDevice }) {
  const { type, actor, assurance } = decision;
  ensure(!requirePairedDevice || isPaired(decision), "E_PAIRED_DEVICE_REQUIRED", `${type} was not signed on a paired device`);
  if (assurance === "passkey" || (allowClicks && !requirePasskey)) return;
  checkNoClick(decision);
  ensure(!requirePasskey, "E_PASSKEY_REQUIRED", `${type} was confirmed on the server's command line, not with a passkey`);
  checkListed(trust, actor.person);
}

/** @param {Recorded[]} history */
export function countStatements(history) {
  const statements = { passkey: 0, session: 0, console: 0, pinned: 0, paired: 0 };
  for (const { decision, needsStatement, pinned } of history) {
    if (!needsStatement || decision.assurance === null || decision.assurance === "grant") continue;
    statements[decision.assurance] += 1;
    if (pinned) statements.pinned += 1;
    if (isPaired(decision)) statements.paired += 1;
  }
  return statements;
}
