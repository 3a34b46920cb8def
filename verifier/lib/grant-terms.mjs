// Words for what a standing approval allows.

import { isSealed } from "./shape.mjs";
import { firstFew, LONG_TEXT, moment, printable, quoted } from "./text.mjs";

/** @import { Bound, Fix, Grant } from "./schema.mjs" */

/**
 * @param {Fix["params"][string]} value
 * @param {Map<string, string>} texts the disclosed text behind sealed strings
 */
export function valueInWords(value, texts) {
  return typeof value === "string" && isSealed(value) ? quoted(texts.get(value), 100) : String(value);
}

/**
 * @param {Bound} bound
 * @param {Map<string, string>} texts
 */
function boundInWords(bound, texts) {
  if (!("values" in bound)) return `from ${bound.min} to ${bound.max}`;
  return `= ${firstFew(bound.values, (value) => valueInWords(value, texts)).join(" or ")}`;
}

/** @param {Grant["scope"]} scope */
function whereItHolds(scope = {}) {
  const labels = firstFew(Object.entries(scope), ([name, value]) => (value === "" ? `no ${name}` : `${name} = ${value}`));
  if (labels.length === 0) return "It holds in every scope.";
  return `It holds only where the incident has ${printable(labels.join(" and "), LONG_TEXT)}.`;
}

/**
 * The end of a sentence that has named the grant.
 * @param {Grant} grant
 * @param {Map<string, string>} texts
 */
export function grantInWords({ token, action, target, scope, run, params, expires_at: expiresAt }, texts) {
  const bounds = firstFew(Object.keys(params), (name) => `${name} ${boundInWords(params[name], texts)}`);
  return (
    `letting the token ${token} run ${printable(action)} on ${printable(target)}` +
    (bounds.length === 0 ? "" : ` (${printable(bounds.join(", "), LONG_TEXT)})`) +
    (run ? ` as the script ${printable(run.script)} on the runner ${printable(run.runner)}` : "") +
    ` until ${moment(expiresAt)}. ${whereItHolds(scope)}`
  );
}
