// Step 7 of an audit: compares the receipts with the log, to show that none was dropped from the end or swapped.

import { sameBytes } from "../bytes.mjs";
import { checkCheckpoint } from "../log/checkpoints.mjs";
import { readCheckpoint } from "../log/notes.mjs";
import { appended, frontierBefore, rootOf } from "../log/tree.mjs";
import { quorumTime } from "../log/witnesses.mjs";
import { about, ensure } from "../refusal.mjs";
import { counted } from "../text.mjs";
import { missingInWords } from "./sequence.mjs";

/** @import { Bytes } from "../bytes.mjs" */
/** @import { Checkpoint } from "../log/checkpoints.mjs" */
/** @import { Trust } from "../trust.mjs" */
/** @import { Receipt } from "../verify.mjs" */

/** @typedef {Checkpoint & {source: string}} Sourced a checkpoint, with words for where it came from */
/** @typedef {{size: number, witnessed_at: number | null}} Complete */

/**
 * @param {Receipt[]} receipts in the order of their numbers
 * @returns {Promise<Map<number, Bytes>>} the root of the log at each size for which the receipts give one
 */
async function knownRoots(receipts) {
  const first = receipts.findIndex(({ manifest, logging }) => manifest.number === 1 || logging.proofs.length > 0);
  if (first < 0) return new Map();
  const [proof] = receipts[first].logging.proofs;
  let frontier = proof ? frontierBefore(proof.place, proof.checkpoint.size) : { size: 0, peaks: [] };
  const roots = new Map([[frontier.size, await rootOf(frontier)]]);
  for (const { manifest, jws } of receipts.slice(first)) {
    if (manifest.number !== frontier.size + 1) break;
    frontier = await appended(frontier, jws);
    roots.set(frontier.size, await rootOf(frontier));
  }
  return roots;
}

/**
 * @param {Bytes | null} bytes
 * @param {string} source
 * @param {string} tenant
 * @param {Trust} trust
 * @returns {Promise<Sourced[]>} the checkpoint, if there is one
 */
async function openCheckpoint(bytes, source, tenant, trust) {
  if (bytes === null) return [];
  return [{ ...(await about(source, () => checkCheckpoint(readCheckpoint(bytes), tenant, trust))), source }];
}

/**
 * @param {Receipt[]} receipts at least one, in the order of their numbers
 * @param {number} last the highest number among the folder's own
 * @param {{closing: Bytes | null, own: Bytes | null}} files
 * @param {Trust} trust
 * @returns {Promise<Complete | null>}
 */
export async function compareWithLog(receipts, last, files, trust) {
  const { tenant } = receipts[0].manifest;
  const closing = await openCheckpoint(files.closing, "the folder's checkpoint", tenant, trust);
  const own = await openCheckpoint(files.own, "your own checkpoint", tenant, trust);
  const given = [...closing, ...own];
  const inProofs = receipts.flatMap(({ manifest, logging }) =>
    logging.proofs.map(({ checkpoint }) => ({ ...checkpoint, source: `the proof of receipt ${manifest.number}` })),
  );

  // A closing checkpoint says where the folder was meant to end, so a proof may then come from a later log.
  for (const { size, source } of closing.length > 0 ? given : [...given, ...inProofs]) {
    ensure(size <= last, "E_RECEIPT_MISSING", `${source} shows a log of ${counted(size, "receipt")}, so ${missingInWords(last + 1, size)}`);
  }
  const roots = await knownRoots(receipts);
  for (const { size, root, source } of [...given, ...inProofs]) {
    const known = roots.get(size);
    ensure(!known || sameBytes(known, root), "E_LOG_FORKED", `${source} is of another history than these receipts, at or before receipt ${size}`);
  }
  for (const { size } of own) {
    ensure(roots.has(size), "E_RECEIPT_MISSING", `your own checkpoint ends at receipt ${size}, and the receipts that would link it to these are not here`);
  }

  const atEnd = given.filter(({ size }) => size === last);
  if (!roots.has(last) || atEnd.length === 0) return null;
  const times = atEnd.flatMap(({ cosignatures }) => quorumTime(cosignatures, trust.log, "latest") ?? []);
  return { size: last, witnessed_at: times.length === 0 ? null : Math.max(...times) };
}

/** @param {Complete | null} complete */
export function checkWitnessedComplete(complete) {
  ensure(complete, "E_NOT_WITNESSED", "no checkpoint shows that the log ends with these receipts, so later ones may have been left out");
  ensure(complete.witnessed_at !== null, "E_NOT_WITNESSED", "too few of your witnesses signed the last checkpoint, so later receipts may have been left out");
}
