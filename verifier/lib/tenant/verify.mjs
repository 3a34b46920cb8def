// Steps 5 to 10 of verification for a tenant's receipt, in the order of docs/receipt-format-tenant.md.

import { fileOf } from "../bundle.mjs";
import { digestOf } from "../bytes.mjs";
import { canonicalBytes, canonicalText, parseCanonical } from "../canonical.mjs";
import { checkNothingElseIndexed } from "../contents.mjs";
import { checkTenantDecision } from "../decisions.mjs";
import { openDisclosures } from "../disclosures.mjs";
import { checkLast, NO_HEAD } from "../ledger.mjs";
import { atEvent, ensure } from "../refusal.mjs";
import { tenantLimits, tenantRemarks } from "./caveats.mjs";
import { replayTenant } from "./replay.mjs";
import { startShape } from "./schema.mjs";
import { tellChanges } from "./story.mjs";

/** @import { Files } from "../bundle.mjs" */
/** @import { Requirements } from "../decisions.mjs" */
/** @import { Setting } from "../ledger.mjs" */
/** @import { Replayed } from "../verify.mjs" */

/**
 * @typedef {object} Span the stretch of the tenant's ledger that a receipt covers
 * @property {number} startSeq that of the event before its first
 * @property {string} start a digest of the head and roster before its first event
 * @property {string} end the same after its last
 */

const BEGINNING = canonicalText({ head: NO_HEAD, roster: { people: {}, tokens: {} } });

/**
 * @param {Files} files
 * @param {Setting} setting
 * @param {Requirements} requirements
 * @returns {Promise<Replayed>}
 */
export async function verifyTenant(files, setting, requirements) {
  const { manifest, indexed } = setting;
  const startFile = fileOf(indexed, "start.json");
  const start = startShape(parseCanonical(startFile, "start.json"), "start");
  ensure(start.head.seq > 0 || canonicalText(start) === BEGINNING, "E_BROKEN_CHAIN", "start.json is not empty, though no event came before it");
  const { history, end } = await replayTenant(start, setting);
  ensure(!manifest.open && manifest.supersedes === null, "E_INCOMPLETE", "a tenant's receipt is never open, and replaces no other");
  checkLast(history, manifest);
  checkNothingElseIndexed(indexed, history, "start.json");
  const { texts, redacted } = await openDisclosures(files, history);
  for (const { event, needsStatement } of history) {
    if (needsStatement) await atEvent(event.seq, () => checkTenantDecision(event, requirements));
  }
  return {
    history,
    state: null,
    redacted,
    remarks: tenantRemarks(history, start.head, texts),
    grantUses: [],
    story: tellChanges(history, texts),
    limits: tenantLimits(history, start.head),
    span: { startSeq: start.head.seq, start: await digestOf("file", startFile), end: await digestOf("file", canonicalBytes(end)) },
  };
}
