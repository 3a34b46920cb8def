// Who may record each change on a tenant's own ledger, and which changes take a paired device.

import { isPaired } from "../passkey.mjs";
import { isCoherent, isPerson, isServer, POLICY } from "../policy.mjs";
import { ensure } from "../refusal.mjs";

/** @import { Role } from "../policy.mjs" */
/** @import { LedgerEvent } from "../schema.mjs" */
/** @import { Change, Roster } from "./schema.mjs" */

/** @type {Record<Change["type"], readonly (Role | "themselves" | "any person")[]>} */
const WHO_MAY = {
  person_added: ["administrator", "application"],
  roles_set: ["administrator", "application"],
  sign_on_waived: ["administrator", "application"],
  person_invited: ["administrator"],
  email_set: ["administrator"],
  person_disabled: ["administrator"],
  person_enabled: ["administrator"],
  sign_on_linked: ["themselves"],
  passkey_enrolled: ["application"],
  passkey_added: ["themselves"],
  pairing_begun: ["themselves"],
  device_paired: ["application"],
  passkey_activated: ["administrator"],
  passkey_revoked: ["administrator", "themselves"],
  token_issued: ["administrator"],
  token_handed_over: ["administrator"],
  token_revoked: ["administrator"],
  responder_appointed: ["application"],
  catalog_applied: ["administrator"],
  definitions_applied: ["administrator"],
  agent_policy_set: ["administrator"],
  approval_policy_set: ["administrator"],
  budget_renewed: ["operator"],
  grant_signed: ["operator"],
  grant_suspended: ["application"],
  grant_revoked: ["operator", "administrator"],
  alerts_muted: ["operator"],
  history_lost: ["application"],
  clock_corrected: ["application"],
  credentials_checked: ["administrator"],
  log_restarted: ["administrator"],
  document_imported: ["any person"],
  memory_certified: POLICY.memory_certified.roles,
  memory_quarantined: POLICY.memory_quarantined.roles,
  memory_rejected: POLICY.memory_rejected.roles,
  memory_revoked: POLICY.memory_revoked.roles,
  memory_superseded: POLICY.memory_superseded.roles,
  memory_expired: POLICY.memory_expired.roles,
  memory_reopened: POLICY.memory_reopened.roles,
};

/** Besides rulings on memories, these take a paired device only where every decision does. */
const EVERYDAY = ["alerts_muted", "budget_renewed", "document_imported", "grant_revoked", "token_revoked"];

/**
 * @param {LedgerEvent} event
 * @param {Change} change
 */
function isOwn({ actor }, change) {
  return "person" in change && change.person === actor.person;
}

/**
 * @param {LedgerEvent} event
 * @param {Change} change
 */
export function checkActor(event, change) {
  const { actor, assurance } = event;
  // Whoever is at the server's command line need not have an account.
  const coherent = assurance === "console" || isCoherent(event) || (isServer(actor) && assurance === "grant");
  ensure(coherent, "E_ROLE_FORBIDDEN", `the actor's details do not fit the role ${actor.role}`);
  const allowed = WHO_MAY[change.type].some((who) => {
    if (who === "themselves") return isPerson(actor) && isOwn(event, change);
    if (who === "any person") return isPerson(actor) && actor.person !== null;
    return who === actor.role;
  });
  ensure(allowed, "E_ROLE_FORBIDDEN", `this ${actor.role} may not record ${change.type}`);
}

/**
 * @param {Roster} roster
 * @param {LedgerEvent} event
 * @param {Change} change
 */
function takesPairedDevice({ paired_device: asked }, event, change) {
  const { type } = change;
  if (type === "pairing_begun" || (type === "passkey_revoked" && isOwn(event, change))) return false;
  if (type === "passkey_activated" && isOwn(event, change)) return true;
  if (type === "approval_policy_set") return asked !== undefined || change.paired_device !== undefined;
  if (EVERYDAY.includes(type) || type.startsWith("memory_")) return asked === "all";
  return asked !== undefined;
}

/**
 * @param {Roster} roster as it stood before the event
 * @param {LedgerEvent} event
 * @param {Change} change
 */
export function checkDevice(roster, event, change) {
  if (!isPerson(event.actor) || !takesPairedDevice(roster, event, change)) return;
  const backed = isPaired(event) || event.assurance === "console";
  ensure(backed, "E_PAIRED_DEVICE_REQUIRED", `${change.type} takes a paired device, and was not signed on one`);
}
