// Severity, blast radius and team: what may be recorded, and what only an operator's overruling may change.

import { ensure } from "./refusal.mjs";
import { SEVERITIES } from "./schema.mjs";

/** @import { Triage } from "./schema.mjs" */

/** @typedef {{severityOverruled: boolean, hasBlastRadius: boolean, hasTeam: boolean}} Triaged */

/** @returns {Triaged} */
export function newTriage() {
  return { severityOverruled: false, hasBlastRadius: false, hasTeam: false };
}

/**
 * @param {Triaged} triaged
 * @param {Triage} triage
 */
function checkOverrulesNobody(triaged, { was, severity, blast_radius: radius, team }) {
  /** @type {(condition: boolean, what: string) => void} */
  const allowed = (condition, what) => ensure(condition, "E_ROLE_FORBIDDEN", `only an operator's overruling ${what}`);
  const rise = SEVERITIES.indexOf(severity ?? was) - SEVERITIES.indexOf(was);
  allowed(rise >= 0, "lowers the severity");
  allowed(rise === 0 || !triaged.severityOverruled, "changes a severity that a person set");
  allowed(radius === null || !triaged.hasBlastRadius, "changes the blast radius once it is set");
  allowed(team === null || !triaged.hasTeam, "changes the team once it is set");
}

/**
 * @param {Triaged} triaged
 * @param {Triage} triage
 */
export function applyTriage(triaged, triage) {
  if (triage.type === "triage_recorded") checkOverrulesNobody(triaged, triage);
  else triaged.severityOverruled ||= triage.severity !== null;
  triaged.hasBlastRadius ||= triage.blast_radius !== null;
  triaged.hasTeam ||= triage.team !== null;
}
