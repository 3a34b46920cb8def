// Matches disclosure files to the commitments in a history.

import { digestOf } from "./bytes.mjs";
import { parseCanonical } from "./canonical.mjs";
import { ensure, Refusal } from "./refusal.mjs";
import { objectOf } from "./replay.mjs";
import { disclosureShape } from "./schema.mjs";
import { isSealed } from "./shape.mjs";

/** @import { Files } from "./bundle.mjs" */
/** @import { Bytes } from "./bytes.mjs" */
/** @import { Recorded } from "./ledger.mjs" */

/** @param {string} path */
export function isDisclosure(path) {
  return path.startsWith("disclosures/");
}

/**
 * @param {unknown} value
 * @param {Set<string>} found
 */
function collectSealed(value, found) {
  if (typeof value === "string" && isSealed(value)) found.add(value);
  if (typeof value !== "object" || value === null) return;
  for (const member of Object.values(value)) collectSealed(member, found);
}

/**
 * @param {Bytes} bytes
 * @param {string} path
 */
function readDisclosure(bytes, path) {
  try {
    return disclosureShape(parseCanonical(bytes, path), path).value;
  } catch (error) {
    throw error instanceof Refusal ? new Refusal("E_BAD_DISCLOSURE", error.message) : error;
  }
}

/**
 * @param {Files} files
 * @param {Recorded[]} history
 */
export async function openDisclosures(files, history) {
  /** @type {Set<string>} */
  const own = new Set();
  /** @type {Set<string>} */
  const cited = new Set();
  for (const entry of history) {
    const object = objectOf(entry);
    collectSealed(entry.event, own);
    if (object.type === "mitigation_proposed") {
      collectSealed({ ...object, memory: null }, own);
      collectSealed(object.memory, cited);
    } else {
      collectSealed(object, own);
    }
  }

  /** @type {Map<string, string>} sealed strings, and the text behind each */
  const texts = new Map();
  for (const [path, bytes] of files) {
    if (!isDisclosure(path)) continue;
    const digest = await digestOf("text", bytes);
    const sealed = `sealed:${digest}`;
    ensure(path === `disclosures/${digest}.json`, "E_BAD_DISCLOSURE", `${path} was changed after it was sealed`);
    // Anyone can add a well-named file, so it is not parsed until the history vouches for it.
    ensure(own.has(sealed) || cited.has(sealed), "E_BAD_DISCLOSURE", `${path} is not part of this history`);
    texts.set(sealed, readDisclosure(bytes, path));
  }
  return { texts, redacted: [...own].some((sealed) => !texts.has(sealed)) };
}
