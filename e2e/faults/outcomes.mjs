// Counts the ways in which a run's attempts and incidents went.

/** @import { Entry } from "./evidence.mjs" */

/** @type {Record<string, (object: any) => boolean>} */
const OUTCOMES = {
  recovered: ({ verdict }) => verdict === "recovered",
  "not recovered": ({ verdict }) => verdict === "not_recovered",
  "later steps of plans": ({ type, position }) => type === "dispatch_started" && position > 0,
  "scripts that ended": ({ exit_code }) => exit_code === 0,
  rejected: ({ type }) => type === "proposal_rejected",
  refused: ({ outcome }) => outcome === "refused",
  unknown: ({ outcome }) => outcome === "unknown",
  abandoned: ({ type }) => type === "attempt_abandoned",
  "measured again": ({ type }) => type === "postcheck_retried",
  closed: ({ type }) => type === "incident_closed",
};

/** @param {Entry[]} ledger */
export const outcomes = (ledger) =>
  new Map(Object.entries(OUTCOMES).map(([name, fits]) => [name, ledger.filter(({ object }) => fits(object)).length]));
