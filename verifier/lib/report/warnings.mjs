// What could mislead the reader of a receipt that verifies, most misleading first.

/** @import { State } from "../policy.mjs" */
/** @import { Verified } from "../verify.mjs" */

/** @type {Record<State, string>} */
export const STANDINGS = {
  INVESTIGATING: "it was being investigated",
  AWAITING_OPERATOR_APPROVAL: "a fix was waiting for approval",
  APPROVED_AWAITING_EXECUTION: "an approved fix was waiting to be carried out by hand",
  EXECUTING: "a fix or its undo was under way",
  EXECUTION_UNKNOWN: "nobody knew whether a fix had been carried out",
  OBSERVING_POSTCHECK: "the result of a fix was being measured",
  POSTCHECK_UNAVAILABLE: "the result of a fix could not be measured",
  POSTCHECK_READY: "the result of a fix was waiting to be assessed",
  PENDING_REVIEW: "the service had recovered, and no reviewer had ruled on the fix",
  REVIEWED: "the service had recovered, and a reviewer had ruled on the fix",
  CLOSED: "it had been closed with no fix shown to have ended it",
};

/** @param {number} successor */
export function successorWarning(successor) {
  return `This is not the last word on its incident. Read receipt ${successor}, which is among these files and replaces it.`;
}

/**
 * @param {Verified} result
 * @param {number} [successor] the number of the receipt among those given that replaces this one
 */
export function warningsOf({ manifest, state, remarks }, successor) {
  const withdrawals = remarks.filter(({ kind }) => kind === "memory_withdrawn");
  const others = remarks.filter(({ kind }) => kind !== "memory_withdrawn");
  return [
    ...(successor === undefined ? [] : [successorWarning(successor)]),
    ...(manifest.open && state ? [`The incident was still open when this receipt was issued: ${STANDINGS[state]}. The receipt does not say how it ended.`] : []),
    ...[...withdrawals, ...others].map(({ seq, text }) => `Event ${seq}: ${text}`),
  ];
}
