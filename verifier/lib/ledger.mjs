// What an incident's ledger and the tenant's have in common: lines that link up, each with its evidence.

import { fileOf } from "./bundle.mjs";
import { digestOf } from "./bytes.mjs";
import { parseCanonical } from "./canonical.mjs";
import { formatOf } from "./formats.mjs";
import { ensure } from "./refusal.mjs";

/** @import { Files } from "./bundle.mjs" */
/** @import { Bytes } from "./bytes.mjs" */
/** @import { LedgerEvent, Manifest } from "./schema.mjs" */
/** @import { Shape } from "./shape.mjs" */
/** @import { Trust } from "./trust.mjs" */

/**
 * @typedef {object} Setting
 * @property {Manifest} manifest
 * @property {Files} indexed the files that the signed index vouches for
 * @property {Trust} trust
 */

/**
 * @typedef {object} Recorded an event that passed every check
 * @property {LedgerEvent} event
 * @property {Bytes} evidence kept unparsed, as a whole history of parsed objects could exhaust memory
 * @property {string} digest
 * @property {LedgerEvent} decision the event itself or, for the use of a grant, the one that made the grant
 * @property {boolean} needsStatement whether the decision does
 * @property {boolean} pinned whether the decision's passkey is
 */

/** @typedef {{seq: number, hash: string | null, at: number, format?: number}} Head what the next event must follow */

/** @type {Head} */
export const NO_HEAD = { seq: 0, hash: null, at: 0 };

const LINE_FEED = 0x0a;

/**
 * @param {Recorded} entry
 * @returns {Head}
 */
export function headOf({ event: { seq, at, format }, digest }) {
  return { seq, hash: digest, at, ...(format === undefined ? {} : { format }) };
}

/** @param {LedgerEvent} event */
export function evidencePath({ seq, type }) {
  return `evidence/${String(seq).padStart(4, "0")}-${type}.json`;
}

/** @param {Files} indexed */
export function* linesOf(indexed) {
  const ledger = fileOf(indexed, "events.ndjson");
  ensure(ledger.at(-1) === LINE_FEED, "E_MALFORMED", "events.ndjson does not end in a line feed");
  for (let start = 0; start < ledger.length; ) {
    const end = ledger.indexOf(LINE_FEED, start);
    yield ledger.subarray(start, end);
    start = end + 1;
  }
}

/**
 * @param {LedgerEvent} event
 * @param {Head} head
 * @param {Manifest} manifest
 */
export function checkLink(event, head, { tenant, incident }) {
  ensure(event.tenant === tenant && event.chain === (incident ?? tenant), "E_BROKEN_CHAIN", "it belongs to another ledger");
  ensure(event.seq === head.seq + 1, "E_BROKEN_CHAIN", `it carries the number ${event.seq}`);
  ensure(event.previous === head.hash, "E_BROKEN_CHAIN", "it does not follow the event before it");
  ensure(event.at >= head.at || event.type === "clock_corrected", "E_BROKEN_CHAIN", "it is dated earlier than the event before it");
  ensure(formatOf(event).number >= (head.format ?? 1), "E_BROKEN_CHAIN", "it is in an older format than the event before it");
}

/**
 * @template {{type: string}} T
 * @param {LedgerEvent} event
 * @param {Files} indexed
 * @param {Shape<T>} shape of the objects of this kind of ledger
 */
export async function readEvidence(event, indexed, shape) {
  const path = evidencePath(event);
  const bytes = fileOf(indexed, path);
  ensure((await digestOf("object", bytes)) === event.object, "E_BINDING_MISMATCH", `${path} is not its evidence`);
  const object = shape(parseCanonical(bytes, path), "object");
  ensure(object.type === event.type, "E_BINDING_MISMATCH", `${path} is evidence of another type of event`);
  return { evidence: bytes, object };
}

/**
 * The history must end where the manifest says.
 * @param {Recorded[]} history
 * @param {Manifest} manifest
 */
export function checkLast(history, manifest) {
  const { event, digest } = history[history.length - 1];
  ensure(event.seq === manifest.events && digest === manifest.head, "E_INCOMPLETE", "the history is not the one that the manifest describes");
  ensure(manifest.issued_at >= event.at, "E_INCOMPLETE", "the receipt is dated before its last event");
  ensure(manifest.format >= formatOf(event).number, "E_INCOMPLETE", "the receipt is in an older format than its last event");
}
