// Checks that a bundle holds the files that were signed, and no others.

import { fileOf } from "./bundle.mjs";
import { digestOf } from "./bytes.mjs";
import { parseCanonical } from "./canonical.mjs";
import { isDisclosure } from "./disclosures.mjs";
import { evidencePath } from "./ledger.mjs";
import { isProof } from "./log/proofs.mjs";
import { ensure } from "./refusal.mjs";
import { indexShape } from "./schema.mjs";

/** @import { Files } from "./bundle.mjs" */
/** @import { Bytes } from "./bytes.mjs" */
/** @import { Recorded } from "./ledger.mjs" */
/** @import { Manifest } from "./schema.mjs" */

/**
 * @param {Files} files
 * @param {Manifest} manifest
 * @returns {Promise<Files>} the files that the index vouches for
 */
export async function checkIndex(files, manifest) {
  /** @type {(path: string, digest: string) => Promise<Bytes>} */
  const matching = async (path, digest) => {
    const bytes = fileOf(files, path);
    ensure((await digestOf("file", bytes)) === digest, "E_FILE_MISMATCH", `${path} was changed after it was signed`);
    return bytes;
  };
  const index = indexShape(parseCanonical(await matching("index.json", manifest.index), "index.json"), "index");
  /** @type {Files} */
  const indexed = new Map();
  for (const path of Object.keys(index.files).sort()) indexed.set(path, await matching(path, index.files[path]));
  for (const path of files.keys()) {
    const expected = indexed.has(path) || path === "receipt.jws" || path === "index.json" || isProof(path) || isDisclosure(path);
    ensure(expected, "E_SURPLUS_FILE", `${path} is not covered by the signature`);
  }
  return indexed;
}

/**
 * @param {Files} indexed
 * @param {Recorded[]} history
 * @param {"policy.json" | "start.json"} companion the file that this kind of receipt has beside its ledger
 */
export function checkNothingElseIndexed(indexed, history, companion) {
  const used = new Set(["events.ndjson", companion, ...history.map(({ event }) => evidencePath(event))]);
  for (const path of indexed.keys()) ensure(used.has(path), "E_SURPLUS_FILE", `${path} belongs to no event`);
}
