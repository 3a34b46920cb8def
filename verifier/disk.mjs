// Reads bundles, checkpoints and a trust file from disk for the command, checking sizes before contents.

import { closeSync, lstatSync, opendirSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { chooseFiles, CLOSING_CHECKPOINT, isHidden } from "./lib/audit/folder.mjs";
import { checkEntryCount, checkName, checkSize } from "./lib/bundle.mjs";
import { MAX_NOTE_BYTES } from "./lib/log/notes.mjs";
import { ensure, Refusal } from "./lib/refusal.mjs";
import { checkTrustSize, MAX_TRUST_BYTES } from "./lib/trust.mjs";

/** @import { Folder } from "./lib/audit/audit.mjs" */

/**
 * Stops at `most` bytes even if the file has grown since it was measured, or has no end.
 * @param {string} path
 * @param {number} most
 */
function readAtMost(path, most) {
  const file = openSync(path, "r");
  try {
    const bytes = new Uint8Array(most);
    let filled = 0;
    while (filled < most) {
      const read = readSync(file, bytes, filled, most - filled, null);
      if (read === 0) break;
      filled += read;
    }
    return bytes.subarray(0, filled);
  } finally {
    closeSync(file);
  }
}

/**
 * Lists lazily, so that the caller can stop in a huge or endlessly deep folder.
 * @param {string} root
 * @param {string} prefix
 * @returns {Generator<{name: string, stats: import("node:fs").Stats}>}
 */
function* walk(root, prefix = "") {
  const folder = opendirSync(join(root, prefix));
  try {
    for (let entry = folder.readSync(); entry; entry = folder.readSync()) {
      const name = prefix + entry.name;
      checkName(name);
      const stats = lstatSync(join(root, name));
      ensure(stats.isFile() || stats.isDirectory(), "E_BAD_ARCHIVE", `${name} is a link or a special file`);
      yield { name, stats };
      if (stats.isDirectory()) yield* walk(root, `${name}/`);
    }
  } finally {
    folder.closeSync();
  }
}

/** @param {string} root */
function readFolder(root) {
  const files = [];
  let entries = 0;
  let total = 0;
  for (const { name, stats } of walk(root)) {
    entries += 1;
    checkEntryCount(entries);
    if (stats.isDirectory()) continue;
    total += stats.size;
    checkSize(total);
    files.push({ name, size: stats.size });
  }
  return new Map(files.map(({ name, size }) => [name, readAtMost(join(root, name), size)]));
}

/**
 * @param {unknown} error
 * @param {string} what
 */
function unreadable(error, what) {
  if (error instanceof Refusal) return error;
  return new Refusal("E_USAGE", `cannot read ${what} (${error instanceof Error ? error.message : error})`);
}

/** @param {string} path of a ZIP file or a folder */
export function loadBundle(path) {
  try {
    const stats = statSync(path);
    if (stats.isDirectory()) return readFolder(path);
    ensure(stats.isFile(), "E_USAGE", `${path} is neither a file nor a folder`);
    checkSize(stats.size);
    return readAtMost(path, stats.size);
  } catch (error) {
    throw unreadable(error, "the bundle");
  }
}

/** @param {string} path which may be a pipe, and so have no size to check first */
export function loadTrustText(path) {
  try {
    const bytes = readAtMost(path, MAX_TRUST_BYTES + 1);
    checkTrustSize(bytes.length);
    return new TextDecoder().decode(bytes);
  } catch (error) {
    throw unreadable(error, "the trust file");
  }
}

/**
 * Whether the path is a folder to audit, and not a bundle, packed or unpacked.
 * @param {string} path
 */
export function isFolderOfReceipts(path) {
  try {
    return statSync(path).isDirectory() && !lstatSync(join(path, "receipt.jws"), { throwIfNoEntry: false });
  } catch (error) {
    throw unreadable(error, "the bundle or folder");
  }
}

/**
 * A link to a folder is not followed, so that the listing ends.
 * @param {string} root
 * @param {string} prefix
 * @returns {string[]}
 */
function listFiles(root, prefix = "") {
  return readdirSync(join(root, prefix), { withFileTypes: true })
    .filter(({ name }) => !isHidden(name))
    .flatMap((entry) => (entry.isDirectory() ? listFiles(root, `${prefix}${entry.name}/`) : prefix + entry.name));
}

/**
 * Reads one byte more than a checkpoint may have, so that the audit can tell that it is too long.
 * @param {string} path
 */
function loadCheckpoint(path) {
  return readAtMost(path, MAX_NOTE_BYTES + 1);
}

/**
 * @param {string} root
 * @param {{since?: string, checkpoint?: string}} auditors the paths of what the auditor adds
 * @returns {Folder}
 */
export function loadFolder(root, { since, checkpoint }) {
  try {
    const { bundles, hasCheckpoint } = chooseFiles(listFiles(root));
    const closing = join(root, CLOSING_CHECKPOINT);
    // The auditor's own checkpoint may be a pipe, but one in the folder would leave the audit waiting for ever.
    ensure(!hasCheckpoint || statSync(closing).isFile(), "E_USAGE", `${closing} is not a file`);
    return {
      bundles: bundles.map((name) => ({ name, load: () => loadBundle(join(root, name)) })),
      closing: hasCheckpoint ? loadCheckpoint(closing) : null,
      kept: since === undefined ? null : { name: since, load: () => loadBundle(since) },
      own: checkpoint === undefined ? null : loadCheckpoint(checkpoint),
    };
  } catch (error) {
    throw unreadable(error, "the folder or a checkpoint");
  }
}
