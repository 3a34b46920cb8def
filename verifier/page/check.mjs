// Verifies or audits the files that were chosen, checking sizes before contents.

import { auditFolder } from "../lib/audit/audit.mjs";
import { chooseFiles, CLOSING_CHECKPOINT } from "../lib/audit/folder.mjs";
import { checkEntryCount, checkSize } from "../lib/bundle.mjs";
import { MAX_NOTE_BYTES } from "../lib/log/notes.mjs";
import { ensure, Refusal } from "../lib/refusal.mjs";
import { auditReportOf } from "../lib/report/audit.mjs";
import { reportOf } from "../lib/report/receipt.mjs";
import { checkTrustSize } from "../lib/trust.mjs";
import { verifyBundle } from "../lib/verify.mjs";

/** @import { Files } from "../lib/bundle.mjs" */
/** @import { Requirements } from "../lib/decisions.mjs" */
/** @import { Chosen } from "./files.mjs" */

/** @returns {never} */
export function unreadable() {
  throw new Refusal("E_USAGE", "a file cannot be read, so choose it again");
}

/** @param {Blob} file */
async function bytesOf(file) {
  return new Uint8Array(await file.arrayBuffer().catch(unreadable));
}

/** @param {File} file */
function readBundle(file) {
  checkSize(file.size);
  return bytesOf(file);
}

/** @param {Map<string, File>} files */
async function readUnpacked(files) {
  checkEntryCount(files.size);
  checkSize([...files.values()].reduce((sum, { size }) => sum + size, 0));
  /** @type {Files} */
  const read = new Map();
  for (const [path, file] of files) read.set(path, await bytesOf(file));
  return read;
}

/**
 * Reads one byte more than a checkpoint may have, so that the audit can tell that it is too long.
 * @param {File | undefined} file
 */
function readCheckpointFile(file) {
  return file ? bytesOf(file.slice(0, MAX_NOTE_BYTES + 1)) : null;
}

/**
 * @param {Chosen} receipts
 * @param {{trust: File, kept: File | undefined, own: File | undefined}} auditors what the auditor brings
 * @param {Requirements} requirements
 */
export async function check({ files, isFolder }, { trust, kept, own }, requirements) {
  ensure(crypto.subtle, "E_USAGE", "the browser withholds its cryptography here, so open this page from disk or over HTTPS");
  checkTrustSize(trust.size);
  const trustText = await trust.text().catch(unreadable);
  if (isFolder && files.has("receipt.jws")) {
    ensure(!kept && !own, "E_USAGE", "this folder is one unpacked receipt, and a kept receipt or a checkpoint goes with ZIP files");
    return reportOf(await verifyBundle(await readUnpacked(files), trustText, requirements));
  }
  if (!isFolder && files.size === 1 && !kept && !own) {
    const [bundle] = files.values();
    return reportOf(await verifyBundle(await readBundle(bundle), trustText, requirements));
  }
  const { bundles } = chooseFiles([...files.keys()]);
  const folder = {
    bundles: bundles.map((name) => ({ name, load: () => readBundle(/** @type {File} */ (files.get(name))) })),
    closing: await readCheckpointFile(files.get(CLOSING_CHECKPOINT)),
    kept: kept ? { name: kept.name, load: () => readBundle(kept) } : null,
    own: await readCheckpointFile(own),
  };
  return auditReportOf(await auditFolder(folder, trustText, requirements));
}
