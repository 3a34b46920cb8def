// The report on one bundle: what could mislead, then what is and is not proved, and the history last.

import { counted, moment } from "../text.mjs";
import { ADVICE } from "./advice.mjs";
import { withItems } from "./layout.mjs";
import { STANDINGS, warningsOf } from "./warnings.mjs";

/** @import { Result, Verified } from "../verify.mjs" */
/** @import { Report, Section } from "./layout.mjs" */

/** @param {Verified} result */
function aboutReceipt({ manifest, key, state, redacted, story }) {
  return [
    `Receipt ${manifest.number} of tenant ${manifest.tenant}, issued at ${moment(manifest.issued_at)}.`,
    state === null
      ? `It covers ${counted(story.length, "event")} of the tenant's own ledger, which records changes to people, tokens and policy.`
      : `It covers ${counted(story.length, "event")} of incident ${manifest.incident}. After the last, ${STANDINGS[state]} (${state}).`,
    ...(manifest.supersedes === null ? [] : ["It replaces an earlier receipt for this incident."]),
    `The server signed it with the key ${key}.`,
    redacted ? "Some or all text is withheld from this copy, so ids stand in for missing names." : "No text is withheld from this copy.",
  ];
}

/** @param {Verified["statements"]} statements */
export function aboutStatements({ passkey, pinned, paired, session, console: commandLine }) {
  /** @type {[number, string][]} */
  const kinds = [
    [pinned, "signed with a passkey that your trust file pins"],
    [passkey - pinned, "signed with a passkey whose owner is the server's word"],
    [session, "confirmed with a plain click, which is the server's word"],
    [commandLine, "confirmed on the server's command line, which is the server's word"],
  ];
  const items = kinds.filter(([count]) => count > 0).map(([count, how]) => `${counted(count, "decision")} ${how}.`);
  if (paired > 0) items.push(`Of these, ${paired} ${paired === 1 ? "was" : "were"} signed on a paired device.`);
  return items.length > 0 ? items : ["Nothing in this history needed a person's signature."];
}

/**
 * @param {Result} result
 * @param {number | undefined} successor
 * @returns {Section[]}
 */
function sectionsOf(result, successor) {
  if (result.code === "E_USAGE") return [];
  if (result.code !== "VERIFIED") {
    return [{ title: "What to do next", items: ["The receipt is not verified, so do not rely on anything in it.", ADVICE[result.code]] }];
  }
  return withItems([
    { title: "Take note", items: warningsOf(result, successor), stressed: true },
    { title: "What is proved", items: result.proven },
    { title: "What is not proved, or is only the server's word", items: result.not_proven },
    { title: "How people signed", items: aboutStatements(result.statements) },
    { title: "The receipt", items: aboutReceipt(result) },
    // A tenant's receipt begins in the middle of its ledger, and remarks name events by their numbers there.
    { title: "What happened", items: result.story, from: result.manifest.events - result.story.length + 1 },
  ]);
}

/**
 * @param {Result} result
 * @param {number} [successor] the number of the receipt among those given that replaces this one
 * @returns {Report}
 */
export function reportOf(result, successor) {
  return { code: result.code, headline: `${result.message}.`, sections: sectionsOf(result, successor) };
}
