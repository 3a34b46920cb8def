// Seeded choices. Each user has a stream of its own, so what it chooses does not depend on timing.

import { createHash } from "node:crypto";

/** @typedef {ReturnType<typeof seeded>} Random */

/** @param {(string | number)[]} name the seed, and who is choosing */
export function seeded(...name) {
  let draws = 0;
  const fraction = () => createHash("sha256").update(`${name} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    /** @param {number} probability */
    chance: (probability) => fraction() < probability,
    /** @type {(least: number, below: number) => number} */
    between: (least, below) => least + Math.floor(fraction() * (below - least)),
    /** @type {<T>(items: T[]) => T[]} */
    shuffle: (items) =>
      items.map((item) => ({ item, rank: fraction() })).sort((a, b) => a.rank - b.rank).map(({ item }) => item),
  };
}

/**
 * Card number `index` from a deck that is shuffled anew each time it runs out, so that even a short run gets every card.
 * @type {<T>(deck: T[], index: number, ...name: (string | number)[]) => T}
 */
export const deal = (deck, index, ...name) =>
  seeded(...name, Math.floor(index / deck.length)).shuffle(deck)[index % deck.length];
