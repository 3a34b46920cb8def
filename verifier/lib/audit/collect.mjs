// Step 1 of an audit: verifies each bundle, and keeps one receipt for each number.

import { sameBytes } from "../bytes.mjs";
import { checkWitnessed } from "../log/proofs.mjs";
import { ensure } from "../refusal.mjs";
import { printable } from "../text.mjs";
import { openReceipt, refused } from "../verify.mjs";

/** @import { Files } from "../bundle.mjs" */
/** @import { Bytes } from "../bytes.mjs" */
/** @import { Requirements } from "../decisions.mjs" */
/** @import { Trust } from "../trust.mjs" */
/** @import { Receipt, Result } from "../verify.mjs" */

/** @typedef {{name: string, load: () => Bytes | Files | Promise<Bytes | Files>}} Source a bundle that is read only when its turn comes */
/** @typedef {{name: string, kept: boolean, result: Result}} Outcome */

/**
 * @param {Receipt} receipt
 * @param {Map<number, Receipt>} earlier by number
 * @param {Trust} trust
 * @param {boolean} mustBeWitnessed
 */
function checkBelongs({ manifest, logging, jws }, earlier, trust, mustBeWitnessed) {
  const [first] = earlier.values();
  const tenant = first?.manifest.tenant ?? manifest.tenant;
  ensure(manifest.tenant === tenant, "E_OTHER_TENANT", `it is a receipt of the tenant ${manifest.tenant}, and those before it are of ${tenant}`);
  if (mustBeWitnessed) checkWitnessed(logging, trust);
  const twin = earlier.get(manifest.number);
  ensure(!twin || sameBytes(twin.jws, jws), "E_RECEIPT_REWRITTEN", `there are two different receipts numbered ${manifest.number}`);
}

/**
 * @param {{kept: Source | null, bundles: Source[]}} folder
 * @param {Trust} trust
 * @param {Requirements} requirements
 */
export async function collect({ kept, bundles }, trust, requirements) {
  /** @type {Map<number, Receipt>} */
  const byNumber = new Map();
  /** @type {Outcome[]} */
  const outcomes = [];
  let last = 0;
  let keptNumber = 0;
  for (const source of kept ? [kept, ...bundles] : bundles) {
    const isKept = source === kept;
    const outcome = { name: printable(source.name), kept: isKept };
    try {
      const receipt = await openReceipt(await source.load(), trust, requirements);
      checkBelongs(receipt, byNumber, trust, !isKept && requirements.requireWitnessed === true);
      const { number } = receipt.manifest;
      byNumber.set(number, receipt);
      if (isKept) keptNumber = number;
      else last = Math.max(last, number);
      outcomes.push({ ...outcome, result: receipt.result });
    } catch (error) {
      const result = refused(error);
      // A file that cannot be read says nothing about the server, so it is no finding.
      if (result.code === "E_USAGE") throw error;
      outcomes.push({ ...outcome, result });
    }
  }
  const receipts = [...byNumber.values()].sort((left, right) => left.manifest.number - right.manifest.number);
  return { receipts, outcomes, last, keptNumber };
}
