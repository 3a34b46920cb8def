// Which files of a folder an audit reads. The command and the page list folders differently, and share this choice.

import { byUtf8 } from "../bytes.mjs";
import { ensure } from "../refusal.mjs";

export const CLOSING_CHECKPOINT = "checkpoint";

/** @param {string} path with `/` between its segments */
export function isHidden(path) {
  return path.split("/").some((segment) => segment.startsWith("."));
}

/** @param {string[]} paths of every file in the folder */
export function chooseFiles(paths) {
  const bundles = paths.filter((path) => path.endsWith(".zip") && !isHidden(path)).sort(byUtf8);
  const hasCheckpoint = paths.includes(CLOSING_CHECKPOINT);
  // Otherwise the wrong folder, or an unpacked bundle that has lost its signature, would pass for want of findings.
  ensure(bundles.length > 0, "E_USAGE", "the folder has no receipt.jws and no ZIP files, so there is nothing to check");
  return { bundles, hasCheckpoint };
}
