// The names that a bundle discloses for people.

import { objectOf } from "./replay.mjs";
import { printable } from "./text.mjs";

/** @import { Recorded } from "./ledger.mjs" */
/** @import { EvidenceOf } from "./schema.mjs" */

/** @param {Recorded} entry */
function sourceOf(entry) {
  return entry.event.type === "policy_adopted" ? /** @type {EvidenceOf<"policy_adopted">} */ (objectOf(entry)).event : entry.decision;
}

/**
 * @param {Recorded[]} history
 * @param {Map<string, string>} texts the disclosed text behind sealed strings
 */
export function namesOf(history, texts) {
  /** @type {Map<string | null, string>} */
  const names = new Map();
  // A grant or a policy is older than the event that carries it, so a name in the incident's own events wins.
  for (const { actor } of [...history.map((entry) => sourceOf(entry)), ...history.map((entry) => entry.event)]) {
    const name = texts.get(actor.name ?? "");
    // An agent's actor carries its host's id and name.
    if (name) names.set(actor.person, printable(name, 80));
  }
  return names;
}
