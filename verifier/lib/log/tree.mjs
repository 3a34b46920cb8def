// The Merkle tree of RFC 6962. Sizes reach 2^53, so nothing here uses 32-bit operators.

import { concat, sameBytes, sha256 } from "../bytes.mjs";

/** @import { Bytes } from "../bytes.mjs" */
/** @typedef {{index: number, path: Bytes[]}} Place a leaf's position, and the hashes beside the way up from it */
/** @typedef {{size: number, root: Bytes}} Tree */
/** @typedef {{size: number, peaks: Bytes[]}} Frontier a tree as the hashes of its complete subtrees, smallest first */

/** @param {Bytes} leaf */
function leafHash(leaf) {
  return sha256(concat(Uint8Array.of(0), leaf));
}

/**
 * @param {Bytes} left
 * @param {Bytes} right
 */
function nodeHash(left, right) {
  return sha256(concat(Uint8Array.of(1), left, right));
}

/**
 * @param {number} index
 * @param {number} size
 * @returns {("left" | "right")[]} where the other half lies at each split on the way to a leaf, lowest first
 */
function otherHalves(index, size) {
  if (size <= 1) return [];
  let half = 1;
  while (half * 2 < size) half *= 2;
  return index < half ? [...otherHalves(index, half), "right"] : [...otherHalves(index - half, size - half), "left"];
}

/**
 * @param {Place} place
 * @param {Bytes} leaf
 * @param {Tree} tree
 */
export async function proves({ index, path }, leaf, { size, root }) {
  if (index >= size) return false;
  const sides = otherHalves(index, size);
  if (path.length !== sides.length) return false;
  let hash = await leafHash(leaf);
  for (const [i, other] of path.entries()) hash = await (sides[i] === "left" ? nodeHash(other, hash) : nodeHash(hash, other));
  return sameBytes(hash, root);
}

/**
 * The tree as it stood before a leaf was added. The hashes to the left of that leaf are exactly its complete subtrees.
 * @param {Place} place one that proves its leaf
 * @param {number} size of the tree in which it does
 * @returns {Frontier}
 */
export function frontierBefore({ index, path }, size) {
  const sides = otherHalves(index, size);
  return { size: index, peaks: path.filter((_, i) => sides[i] === "left") };
}

/**
 * @param {Frontier} frontier
 * @param {Bytes} leaf
 * @returns {Promise<Frontier>}
 */
export async function appended({ size, peaks }, leaf) {
  let hash = await leafHash(leaf);
  let merged = 0;
  // Two subtrees of one size become one, as a carry does when 1 is added in binary.
  for (let rest = size; rest % 2 === 1; rest = (rest - 1) / 2) {
    hash = await nodeHash(peaks[merged], hash);
    merged += 1;
  }
  return { size: size + 1, peaks: [hash, ...peaks.slice(merged)] };
}

/** @param {Frontier} frontier */
export async function rootOf({ peaks }) {
  if (peaks.length === 0) return sha256(new Uint8Array(0));
  let root = peaks[0];
  for (const peak of peaks.slice(1)) root = await nodeHash(peak, root);
  return root;
}
