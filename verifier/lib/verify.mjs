// Verifies a bundle against a trust file, in the steps and order of docs/receipt-format.md.

import { checkFiles, fileOf } from "./bundle.mjs";
import { checkIndex } from "./contents.mjs";
import { countStatements } from "./decisions.mjs";
import { checkProofs, checkWitnessed } from "./log/proofs.mjs";
import { checkKeyValid, openManifest } from "./manifest.mjs";
import { provenBy } from "./proven.mjs";
import { Refusal } from "./refusal.mjs";
import { verifyTenant } from "./tenant/verify.mjs";
import { printable } from "./text.mjs";
import { readTrust } from "./trust.mjs";
import { commonLimits } from "./unproven.mjs";
import { verifyIncident } from "./verify-incident.mjs";
import { readZip } from "./zip.mjs";

/** @import { Files } from "./bundle.mjs" */
/** @import { Bytes } from "./bytes.mjs" */
/** @import { Requirements } from "./decisions.mjs" */
/** @import { Recorded } from "./ledger.mjs" */
/** @import { Logging } from "./log/proofs.mjs" */
/** @import { State } from "./policy.mjs" */
/** @import { Code } from "./refusal.mjs" */
/** @import { Remark } from "./remarks.mjs" */
/** @import { Manifest } from "./schema.mjs" */
/** @import { Span } from "./tenant/verify.mjs" */
/** @import { Trust } from "./trust.mjs" */

/** @typedef {{grant: string, number: number, seq: number}} GrantUse */

/**
 * @typedef {object} Replayed what the steps for one kind of receipt have found
 * @property {Recorded[]} history
 * @property {State | null} state
 * @property {boolean} redacted
 * @property {Remark[]} remarks
 * @property {GrantUse[]} grantUses
 * @property {string[]} story
 * @property {string[]} limits what a receipt of this kind does not prove
 * @property {Span | null} span only a tenant's receipt has one
 */

/**
 * @typedef {object} Verified
 * @property {"VERIFIED"} code
 * @property {string} message
 * @property {Manifest} manifest
 * @property {string} key
 * @property {State | null} state
 * @property {boolean} logged
 * @property {string[]} witnesses
 * @property {number | null} witnessed_at
 * @property {boolean} redacted
 * @property {{passkey: number, session: number, console: number, pinned: number, paired: number}} statements
 * @property {Remark[]} remarks
 * @property {GrantUse[]} grant_uses
 * @property {boolean} origins_pinned
 * @property {string[]} story
 * @property {string[]} proven
 * @property {string[]} not_proven
 */
/** @typedef {{code: Code, message: string}} Refused */
/** @typedef {Verified | Refused} Result */

/**
 * @typedef {object} Receipt a verified bundle, with what an audit compares between receipts
 * @property {Verified} result
 * @property {Manifest} manifest
 * @property {string} digest `H(manifest)`
 * @property {Bytes} jws
 * @property {Logging} logging
 * @property {string[]} eventDigests
 * @property {Span | null} span
 */

/**
 * Takes every step but the last, `--require witnessed`, which an audit takes after a check of its own.
 * @param {Bytes | Files} bundle a ZIP file, or its files by path
 * @param {Trust} trust
 * @param {Requirements} requirements
 * @returns {Promise<Receipt>}
 */
export async function openReceipt(bundle, trust, requirements) {
  const files = bundle instanceof Map ? checkFiles(bundle) : readZip(bundle);
  const jws = fileOf(files, "receipt.jws");
  const { manifest, key, listings, digest } = await openManifest(jws, trust);
  const logging = await checkProofs(files, manifest, trust);
  checkKeyValid(listings, manifest, logging.witnessedAt);
  const indexed = await checkIndex(files, manifest);
  const verifyLedger = manifest.incident === undefined ? verifyTenant : verifyIncident;
  const replayed = await verifyLedger(files, { manifest, indexed, trust }, requirements);
  const { history } = replayed;
  const statements = countStatements(history);
  /** @type {Verified} */
  const result = {
    code: "VERIFIED",
    message: "a key that you trust signed this receipt, nothing in it has changed, and its history follows the rules",
    manifest,
    key,
    state: replayed.state,
    logged: logging.proofs.length > 0,
    witnesses: logging.witnesses,
    witnessed_at: logging.witnessedAt,
    redacted: replayed.redacted,
    statements,
    remarks: replayed.remarks,
    grant_uses: replayed.grantUses,
    origins_pinned: trust.origins.length > 0,
    story: replayed.story,
    proven: provenBy({ manifest, listings, logging, history, pinned: statements.pinned }),
    not_proven: [...replayed.limits, ...commonLimits(history, logging, trust)],
  };
  const eventDigests = history.map((entry) => entry.digest);
  // The file is a view of the archive, so an audit that kept it would keep every archive in memory.
  return { result, manifest, digest, jws: Uint8Array.from(jws), logging, eventDigests, span: replayed.span };
}

/**
 * Turns any failure into a result, so that an error nobody foresaw still ends in a refusal.
 * @param {unknown} error
 * @returns {Refused}
 */
export function refused(error) {
  const { code, message } =
    error instanceof Refusal ? error : new Refusal("E_MALFORMED", `the verifier failed unexpectedly: ${error}`);
  // A message can quote names from the bundle.
  return { code, message: printable(message, 500) };
}

/**
 * Never throws. The result is what `--json` prints.
 * @param {Bytes | Files} bundle a ZIP file, or its files by path
 * @param {string} trustText
 * @param {Requirements} [requirements]
 * @returns {Promise<Result>}
 */
export async function verifyBundle(bundle, trustText, requirements = {}) {
  try {
    const trust = await readTrust(trustText);
    const { result, logging } = await openReceipt(bundle, trust, requirements);
    if (requirements.requireWitnessed) checkWitnessed(logging, trust);
    return result;
  } catch (error) {
    return refused(error);
  }
}
