// A bundle's files, and the limits that hold however they were packed.

import { ensure } from "./refusal.mjs";

/** @import { Bytes } from "./bytes.mjs" */
/** @typedef {Map<string, Bytes>} Files */

const MAX_BYTES = 128 * 1024 * 1024;
const MAX_ENTRIES = 60_000;

/** @param {number} size of an archive, or of its contents so far */
export function checkSize(size) {
  ensure(size <= MAX_BYTES, "E_TOO_LARGE", "the bundle is larger than 128 MiB");
}

/** @param {number} entries */
export function checkEntryCount(entries) {
  ensure(entries <= MAX_ENTRIES, "E_TOO_LARGE", "the bundle has more than 60,000 entries");
}

/** @param {string} name */
export function checkName(name) {
  const segments = name.split("/");
  const safe = segments.length <= 2 && segments.every((segment) => /^[A-Za-z0-9_][A-Za-z0-9._-]*$/.test(segment));
  ensure(safe, "E_BAD_ARCHIVE", `the bundle holds the unsafe name "${name}"`);
}

/** @param {Files} files */
export function checkFiles(files) {
  checkEntryCount(files.size);
  let size = 0;
  for (const [name, bytes] of files) {
    checkName(name);
    size += bytes.length;
    checkSize(size);
  }
  return files;
}

/**
 * @param {Files} files
 * @param {string} name
 */
export function fileOf(files, name) {
  const bytes = files.get(name);
  ensure(bytes, "E_MISSING_FILE", `${name} is missing`);
  return bytes;
}
