// Steps 5 to 11 of verification, for the receipt of an incident.

import { fileOf } from "./bundle.mjs";
import { parseCanonical, parseLoose } from "./canonical.mjs";
import { checkNothingElseIndexed } from "./contents.mjs";
import { checkDecision } from "./decisions.mjs";
import { openDisclosures } from "./disclosures.mjs";
import { envOf } from "./environment.mjs";
import { formatNumbered } from "./formats.mjs";
import { checkHolds } from "./grants.mjs";
import { checkLast } from "./ledger.mjs";
import { checkPolicy } from "./policy.mjs";
import { atEvent, ensure } from "./refusal.mjs";
import { remarksOf } from "./remarks.mjs";
import { objectOf, replay } from "./replay.mjs";
import { stepsOf } from "./runs.mjs";
import { policyShape } from "./schema.mjs";
import { tellStory } from "./story.mjs";
import { incidentLimits } from "./unproven.mjs";

/** @import { Files } from "./bundle.mjs" */
/** @import { Requirements } from "./decisions.mjs" */
/** @import { Setting } from "./ledger.mjs" */
/** @import { Entry } from "./replay.mjs" */
/** @import { EvidenceOf } from "./schema.mjs" */
/** @import { Replayed } from "./verify.mjs" */

/** @param {Entry[]} history */
function* grantUses(history) {
  let steps = 0;
  for (const entry of history) {
    const { type, seq } = entry.event;
    const object = type === "mitigation_proposed" || type === "grant_used" ? objectOf(entry) : null;
    if (object?.type === "mitigation_proposed") steps = stepsOf(object).length;
    if (object?.type !== "grant_used") continue;
    // Each step takes a use, and the event names the last.
    for (let number = object.number - steps + 1; number <= object.number; number += 1) yield { grant: object.object, number, seq };
  }
}

/**
 * @param {Entry[]} history
 * @param {string | undefined} text the incident's scope, if that is disclosed
 * @returns {Promise<boolean>} whether a grant is limited to a scope, and the incident's is withheld
 */
async function checkScopes(history, text) {
  const scope = parseLoose(text ?? null);
  for (const { grant, seq } of grantUses(history)) {
    if (text !== undefined) await atEvent(seq, () => checkHolds(grant, scope));
    else if (Object.keys(grant.scope ?? {}).length > 0) return true;
  }
  return false;
}

/**
 * @param {Entry[]} history
 * @param {string | undefined} text the incident's scope, if that is disclosed
 * @returns {Promise<boolean>} whether a policy was adopted, and the scope is withheld
 */
async function checkEnvironments(history, text) {
  const adoptions = history.filter(({ event }) => event.type === "policy_adopted");
  if (text === undefined) return adoptions.length > 0;
  const actual = envOf(parseLoose(text));
  for (const entry of adoptions) {
    const { env } = /** @type {EvidenceOf<"policy_adopted">} */ (objectOf(entry));
    await atEvent(entry.event.seq, () => ensure(env === "" || env === actual, "E_BINDING_MISMATCH", "it names another environment than the incident's"));
  }
  return false;
}

/**
 * @param {Files} files
 * @param {Setting} setting
 * @param {Requirements} requirements
 * @returns {Promise<Replayed>}
 */
export async function verifyIncident(files, setting, requirements) {
  const { manifest, indexed, trust } = setting;
  const policy = policyShape(parseCanonical(fileOf(indexed, "policy.json"), "policy.json"), "policy");
  checkPolicy(policy, formatNumbered(manifest.format));
  const { history, state } = await replay(setting);
  checkLast(history, manifest);
  const ended = state === "REVIEWED" || state === "CLOSED";
  if (manifest.open) ensure(!ended, "E_INCOMPLETE", `the receipt calls the incident open, but it ended in ${state}`);
  else ensure(ended, "E_INCOMPLETE", `the history stops in ${state}`);
  checkNothingElseIndexed(indexed, history, "policy.json");
  const { texts, redacted } = await openDisclosures(files, history);
  const scope = texts.get(/** @type {EvidenceOf<"incident_opened">} */ (objectOf(history[0])).scope);
  const scopeUnchecked = await checkScopes(history, scope);
  const envUnchecked = await checkEnvironments(history, scope);
  for (const { event, decision, needsStatement } of history) {
    if (needsStatement) await atEvent(event.seq, () => checkDecision(decision, trust, requirements));
  }
  return {
    history,
    state,
    redacted,
    remarks: remarksOf(history, texts),
    grantUses: Array.from(grantUses(history), (use) => ({ ...use, grant: use.grant.id })),
    story: tellStory(history, texts),
    limits: incidentLimits(history, { scopeUnchecked, envUnchecked }),
    span: null,
  };
}
