// The report on an audit: its findings, what could mislead, how far the folder is complete, and each bundle.

import { counted, moment } from "../text.mjs";
import { ADVICE } from "./advice.mjs";
import { withItems } from "./layout.mjs";
import { aboutStatements, reportOf } from "./receipt.mjs";
import { successorWarning, warningsOf } from "./warnings.mjs";

/** @import { Audit, Summary } from "../audit/audit.mjs" */
/** @import { Outcome } from "../audit/collect.mjs" */
/** @import { Verified } from "../verify.mjs" */
/** @import { Report } from "./layout.mjs" */

/** @param {Summary} summary */
function headlineOf({ findings, verified, numbers }) {
  if (findings.length > 0 || numbers === null) return `the audit failed, with ${counted(findings.length, "finding")}.`;
  if (verified === 1) return `receipt ${numbers[0]} verifies, and the audit found nothing wrong.`;
  return `receipts ${numbers[0]} to ${numbers[1]} verify, and the audit found nothing wrong.`;
}

/**
 * What a replaced receipt says may since have been settled, so it is only pointed to its successor.
 * @param {Verified[]} receipts
 * @param {Map<number, number>} successors
 */
function auditWarnings(receipts, successors) {
  const replaced = Array.from(successors, ([number, successor]) => `Receipt ${number}: ${successorWarning(successor)}`);
  const current = receipts.filter(({ manifest }) => !successors.has(manifest.number));
  return [...replaced, ...current.flatMap((receipt) => warningsOf(receipt).map((warning) => `Receipt ${receipt.manifest.number}: ${warning}`))];
}

/** @param {Audit} audit */
function completenessOf({ summary: { findings, numbers, complete }, outcomes }) {
  if (numbers === null) return ["No receipt here verifies, so this audit shows nothing about the log."];
  const link = outcomes.some(({ kept }) => kept) ? "" : " To link this audit to the one before, add a receipt that you kept from it.";
  const earlier = numbers[0] > 1 ? [`Receipts before number ${numbers[0]} were not checked.${link}`] : [];
  if (complete === null) {
    const how = "Ask for an export with its proofs and a checkpoint, which is the server's signed count of its receipts, that ends there.";
    return [`It is not shown to be complete: there may be receipts after number ${numbers[1]}.${findings.length > 0 ? "" : ` ${how}`}`, ...earlier];
  }
  const end =
    complete.witnessed_at === null
      ? `The server has signed that its log ended with receipt ${complete.size}. Too few witnesses that you trust confirm that, so it is the server's word, and has no date.`
      : `Until ${moment(complete.witnessed_at)}, the witnesses that you trust had seen no receipt after number ${complete.size}.`;
  if (findings.length > 0 || numbers === null) return [`${end} The findings stand all the same.`, ...earlier];
  return [complete.witnessed_at === null ? end : `It is complete. ${end}`, ...earlier];
}

/** @param {Audit} audit */
function provenOf({ summary, receipts }) {
  if (summary.findings.length > 0 || receipts.length === 0) return [];
  const witnessed = receipts.filter((receipt) => receipt.witnessed_at !== null).length;
  return [
    "A key that you trust signed each receipt, nothing in them has changed, and each history follows the rules.",
    "The receipts follow one another with no gap, and none contradicts another.",
    ...(witnessed === 0 ? [] : [`Witnesses that you trust have dated ${witnessed} of the ${counted(receipts.length, "receipt")}.`]),
  ];
}

/** @param {Audit} audit */
function notProvenOf({ summary, receipts }) {
  if (summary.findings.length > 0 || receipts.length === 0) return [];
  const unwitnessed = receipts.filter((receipt) => receipt.witnessed_at === null).length;
  return [
    ...(unwitnessed === 0 ? [] : [`That the times are right in the ${counted(unwitnessed, "receipt")} that witnesses have not dated.`]),
    "That the measurements were true, that two accounts are two people, or that a screen showed what a passkey signed.",
    "That nothing was revoked after the last receipt. Each receipt's own report lists what else is only the server's word.",
  ];
}

/** @param {Verified[]} receipts */
function totalStatements(receipts) {
  const total = (/** @type {keyof Verified["statements"]} */ kind) => receipts.reduce((sum, { statements }) => sum + statements[kind], 0);
  return { passkey: total("passkey"), session: total("session"), console: total("console"), pinned: total("pinned"), paired: total("paired") };
}

/**
 * @param {Outcome} outcome
 * @param {Map<number, number>} successors
 */
function bundleOf({ name, kept, result }, successors) {
  const file = kept ? `${name}, which you kept` : name;
  if (result.code !== "VERIFIED") return { label: `Set aside with ${result.code} (${file})`, report: reportOf(result) };
  const { number, incident, open } = result.manifest;
  const successor = successors.get(number);
  const traits = [
    incident === undefined ? "people, tokens and policy" : `incident ${incident}`,
    ...(open ? ["still open"] : []),
    ...(successor === undefined ? [] : [`replaced by receipt ${successor}`]),
  ];
  return { label: `Receipt ${number}: ${traits.join(", ")} (${file})`, report: reportOf(result, successor) };
}

/**
 * @param {Audit} audit
 * @returns {Report}
 */
export function auditReportOf(audit) {
  const { summary, receipts, outcomes } = audit;
  const successors = new Map(summary.succeeded);
  // A successor repeats its predecessor's decisions.
  const current = receipts.filter(({ manifest }) => !successors.has(manifest.number));
  const codes = new Set(summary.findings.map(({ code }) => code));
  const sections = withItems([
    { title: "Findings", items: summary.findings.map(({ code, message }) => `${code}: ${message}.`), stressed: true },
    { title: "What to do next", items: [...codes].flatMap((code) => (code === "E_USAGE" ? [] : `For ${code}: ${ADVICE[code]}`)) },
    { title: "Take note", items: auditWarnings(receipts, successors), stressed: true },
    { title: "Whether the folder is complete", items: completenessOf(audit) },
    { title: "What is proved", items: provenOf(audit) },
    { title: "What is not proved, or is only the server's word", items: notProvenOf(audit) },
    { title: "How people signed", items: current.length === 0 ? [] : aboutStatements(totalStatements(current)) },
  ]);
  return { code: summary.code, headline: headlineOf(summary), sections, bundles: outcomes.map((outcome) => bundleOf(outcome, successors)) };
}
