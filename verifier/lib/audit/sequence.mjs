// Steps 3 to 6 of an audit: receipts that each verify must also tell one history.
// Every function here takes the receipts in the order of their numbers.

/** @import { Receipt, Refused } from "../verify.mjs" */

/**
 * @param {string} message
 * @returns {Refused}
 */
function rewritten(message) {
  return { code: "E_RECEIPT_REWRITTEN", message };
}

/**
 * @param {number} from
 * @param {number} to
 */
export function missingInWords(from, to) {
  return from === to ? `receipt ${from} is missing` : `receipts ${from} to ${to} are missing`;
}

/**
 * Pairs each receipt with the one before it on the same ledger, which is an incident's or the tenant's.
 * @param {Receipt[]} receipts
 * @returns {Generator<{earlier: Receipt | null, later: Receipt, unbroken: boolean}>} `unbroken` if no number
 *   is missing between the two or, where there is no earlier one, from 1 onwards
 */
function* ledgerPairs(receipts) {
  /** @type {Map<string | undefined, number>} */
  const positions = new Map();
  for (const [position, later] of receipts.entries()) {
    const { incident, number } = later.manifest;
    const before = positions.get(incident) ?? -1;
    const earlier = receipts[before] ?? null;
    yield { earlier, later, unbroken: number - (earlier?.manifest.number ?? 0) === position - before };
    positions.set(incident, position);
  }
}

/**
 * @param {Receipt[]} receipts
 * @returns {Generator<Refused>}
 */
function* checkNeighbours(receipts) {
  for (const [i, { manifest }] of receipts.slice(1).entries()) {
    const earlier = receipts[i];
    const expected = earlier.manifest.number + 1;
    if (manifest.number > expected) {
      yield { code: "E_RECEIPT_MISSING", message: missingInWords(expected, manifest.number - 1) };
    } else if (manifest.previous !== earlier.digest) {
      yield rewritten(`receipt ${manifest.number} follows another receipt ${earlier.manifest.number} than the one here`);
    }
  }
}

/** @param {Receipt[]} receipts */
function* checkSuccessors(receipts) {
  for (const { earlier, later, unbroken } of ledgerPairs(receipts)) {
    const { incident, number, supersedes } = later.manifest;
    if (!earlier || incident === undefined) continue;
    if (!earlier.eventDigests.every((digest, i) => digest === later.eventDigests[i])) {
      yield rewritten(`receipt ${number} tells another history of the incident ${incident} than receipt ${earlier.manifest.number}`);
    } else if (supersedes === null || (unbroken && supersedes !== earlier.digest)) {
      yield rewritten(`receipt ${number} does not say that it replaces receipt ${earlier.manifest.number}, which is of the same incident`);
    }
  }
}

/** @param {Receipt[]} receipts */
function* checkTenantReceipts(receipts) {
  for (const { earlier, later, unbroken } of ledgerPairs(receipts)) {
    const { span, manifest } = later;
    if (!span || !unbroken) continue;
    if (earlier && span.start !== earlier.span?.end) {
      yield rewritten(`receipt ${manifest.number} does not begin with the people, tokens and history with which receipt ${earlier.manifest.number} ended`);
    }
    if (!earlier && span.startSeq !== 0) {
      yield rewritten(`receipt ${manifest.number} is the first about people and tokens, but leaves out the changes before number ${span.startSeq + 1}`);
    }
  }
}

/**
 * @param {Receipt[]} receipts
 * @returns {Generator<Refused>}
 */
function* checkGrantUses(receipts) {
  /** @type {Map<string, Set<string>>} A successor repeats its predecessor's events, and a set counts those once. */
  const spenders = new Map();
  for (const { manifest, result } of receipts) {
    for (const { grant, number, seq } of result.grant_uses) {
      const use = `use ${number} of the standing approval ${grant}`;
      spenders.set(use, (spenders.get(use) ?? new Set()).add(`event ${seq} of ${manifest.incident}`));
    }
  }
  for (const [use, events] of spenders) {
    if (events.size > 1) yield { code: "E_GRANT_OVERDRAWN", message: `${use} was spent more than once: in ${[...events].join(" and in ")}` };
  }
}

/**
 * @param {Receipt[]} receipts
 * @returns {Refused[]}
 */
export function checkSequence(receipts) {
  return [...checkNeighbours(receipts), ...checkSuccessors(receipts), ...checkTenantReceipts(receipts), ...checkGrantUses(receipts)];
}

/**
 * @param {Receipt[]} receipts
 * @returns {[number, number][]} the number of each receipt that has a successor, and the successor's
 */
export function successions(receipts) {
  /** @type {[number, number][]} */
  const pairs = [];
  for (const { earlier, later } of ledgerPairs(receipts)) {
    if (earlier && later.manifest.incident !== undefined) pairs.push([earlier.manifest.number, later.manifest.number]);
  }
  return pairs.sort(([left], [right]) => left - right);
}
