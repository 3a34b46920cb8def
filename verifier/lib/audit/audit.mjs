// Audits a folder of receipts, in the steps and order of docs/receipt-format-log.md.

import { readTrust } from "../trust.mjs";
import { refused } from "../verify.mjs";
import { collect } from "./collect.mjs";
import { checkWitnessedComplete, compareWithLog } from "./completeness.mjs";
import { checkSequence, successions } from "./sequence.mjs";

/** @import { Bytes } from "../bytes.mjs" */
/** @import { Requirements } from "../decisions.mjs" */
/** @import { Code } from "../refusal.mjs" */
/** @import { Refused, Verified } from "../verify.mjs" */
/** @import { Outcome, Source } from "./collect.mjs" */
/** @import { Complete } from "./completeness.mjs" */

/**
 * @typedef {object} Folder
 * @property {Source[]} bundles in the order of their paths
 * @property {Bytes | null} closing the folder's checkpoint
 * @property {Source | null} kept a bundle from an earlier audit
 * @property {Bytes | null} own the auditor's checkpoint
 */

/**
 * @typedef {object} Summary what `--json` prints
 * @property {"VERIFIED" | Code} code
 * @property {Refused[]} findings
 * @property {number} verified
 * @property {[number, number] | null} numbers
 * @property {Complete | null} complete
 * @property {[number, number][]} succeeded
 */

/**
 * @typedef {object} Audit
 * @property {Summary} summary
 * @property {Outcome[]} outcomes one for each bundle
 * @property {Verified[]} receipts those that were not set aside, once each and by number
 */

/**
 * Throws only if the auditor's own input is at fault: an unusable trust file, or a file that cannot be read.
 * @param {Folder} folder
 * @param {string} trustText
 * @param {Requirements} [requirements]
 * @returns {Promise<Audit>}
 */
export async function auditFolder(folder, trustText, requirements = {}) {
  const trust = await readTrust(trustText);
  const { receipts, outcomes, last, keptNumber } = await collect(folder, trust, requirements);
  /** @type {Refused[]} */
  const findings = outcomes.flatMap(({ name, result }) => (result.code === "VERIFIED" ? [] : { code: result.code, message: `${name}: ${result.message}` }));
  if (keptNumber > last) {
    findings.push({ code: "E_RECEIPT_MISSING", message: `you kept receipt ${keptNumber}, and the folder does not reach that far` });
  }
  for (const finding of checkSequence(receipts)) findings.push(finding);

  let complete = null;
  if (receipts.length > 0) {
    try {
      const compared = await compareWithLog(receipts, last, folder, trust);
      if (requirements.requireWitnessed) checkWitnessedComplete(compared);
      complete = compared;
    } catch (error) {
      findings.push(refused(error));
    }
  }

  const numbers = receipts.map(({ manifest }) => manifest.number);
  return {
    summary: {
      code: findings[0]?.code ?? "VERIFIED",
      findings,
      verified: receipts.length,
      numbers: numbers.length === 0 ? null : [numbers[0], numbers[numbers.length - 1]],
      complete,
      succeeded: successions(receipts),
    },
    outcomes,
    receipts: receipts.map(({ result }) => result),
  };
}
