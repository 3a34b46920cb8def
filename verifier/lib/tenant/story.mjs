// Tells a verified stretch of a tenant's own ledger in sentences, one paragraph an event.

import { assuranceOf } from "../assurance.mjs";
import { grantInWords } from "../grant-terms.mjs";
import { namesOf } from "../names.mjs";
import { rulingInWords } from "../rulings.mjs";
import { policyInWords } from "../terms.mjs";
import { counted, LONG_TEXT, moment, printable, quoted } from "../text.mjs";
import { changeOf } from "./replay.mjs";

/** @import { Recorded } from "../ledger.mjs" */
/** @import { LedgerEvent } from "../schema.mjs" */
/** @import { Change, ChangeOf } from "./schema.mjs" */
/** @typedef {(person: string) => string} Namer */

const SUSPENSIONS = {
  use_failed: "a fix under it failed",
  fix_rate: "too few of the agent's fixes worked",
  catalog_changed: "the catalogue of actions changed",
  restored: "the database was restored",
  signer_stopped: "its signer may no longer approve",
  no_scope: "it has no scope",
  responder_changed: "its responder changed",
};

/** @param {string[]} roles */
function rolesInWords(roles) {
  return roles.length === 0 ? "no role" : `the ${roles.length === 1 ? "role" : "roles"} ${roles.join(", ")}`;
}

/** @param {ChangeOf<"agent_policy_set">["budget"]} budget */
function budgetInWords({ calls, proposals, bytes }) {
  return `${counted(calls, "call")}, ${counted(proposals, "proposal")} and ${counted(bytes, "byte")}`;
}

/**
 * @param {Change} change
 * @param {Namer} named
 * @param {Map<string, string>} texts
 * @returns {string} the rest of a sentence that begins with the actor
 */
function deedOf(change, named, texts) {
  const quote = (/** @type {string} */ sealed) => quoted(texts.get(sealed));
  switch (change.type) {
    case "person_added":
      return `added ${named(change.person)}, with ${rolesInWords(change.roles)}.`;
    case "roles_set":
      return `changed the roles of ${named(change.person)}, who now has ${rolesInWords(change.roles)}.`;
    case "sign_on_waived":
      return `let ${named(change.person)} do without single sign-on until ${moment(change.until)}.`;
    case "person_invited":
      return `invited ${named(change.person)} to enrol a passkey by ${moment(change.expires_at)}${change.replacing ? ", and removed all their passkeys" : ""}.`;
    case "email_set":
      return `set the email address of ${named(change.person)} to ${quote(change.email)}.`;
    case "person_disabled":
      return `disabled the account of ${named(change.person)}.`;
    case "person_enabled":
      return `enabled the account of ${named(change.person)}.`;
    case "sign_on_linked":
      return `linked their account to the single sign-on identity ${quote(change.subject)}.`;
    case "passkey_enrolled":
      return `enrolled a passkey for ${named(change.person)}, which ${change.active ? "was active at once" : "an administrator had yet to activate"}.`;
    case "passkey_added":
      return "added a passkey to their own account.";
    case "pairing_begun":
      return "began to pair a device.";
    case "device_paired":
      return `paired a device for ${named(change.person)}, which an administrator had yet to activate.`;
    case "passkey_activated":
      return `activated the passkey ${change.fingerprint} of ${named(change.person)}.`;
    case "passkey_revoked":
      return `revoked the passkey ${change.fingerprint} of ${named(change.person)}.`;
    case "token_issued":
      return (
        `issued the token ${quote(change.name)} (${change.token}) with the scope ${change.scope}` +
        (change.services.length === 0 ? "" : `, for the services ${printable(change.services.join(", "), LONG_TEXT)}`) +
        (change.owner === null ? "" : `, owned by ${named(change.owner)}`) +
        (change.expires_at === null ? ". It never expires." : `. It expires at ${moment(change.expires_at)}.`)
      );
    case "token_handed_over":
      return `handed the token ${change.token} over to ${named(change.owner)}.`;
    case "token_revoked":
      return `revoked the token ${change.token}.`;
    case "responder_appointed":
      return (
        `appointed the ${printable(change.responder.role)} responder (${printable(change.responder.model)}), ` +
        `hosted by ${named(change.owner)}, as the token ${change.token} with the scope ${change.scope}.`
      );
    case "catalog_applied":
      return `applied the catalogue of actions that has the digest ${change.digest}.`;
    case "definitions_applied":
      return `applied the definitions that have the digest ${change.digest}.`;
    case "agent_policy_set": {
      const objectives = Object.entries(change.objectives).map(([name, value]) => `${name} ${value}`);
      return `set the agents' budget to ${budgetInWords(change.budget)}. Objectives: ${objectives.join(", ") || "none"}.`;
    }
    case "approval_policy_set":
      return `set the team's policy. ${policyInWords(change)}`;
    case "budget_renewed":
      return `renewed the budget of the agent ${change.agent} in the incident ${change.incident}.`;
    case "grant_signed":
      return `gave the standing approval ${change.id} (revision ${change.revision}) for ${counted(change.uses, "use")}, ${grantInWords(change, texts)}`;
    case "grant_suspended":
      return `suspended the standing approval ${change.grant}, because ${SUSPENSIONS[change.because]}${change.incident ? ` (incident ${change.incident})` : ""}.`;
    case "grant_revoked":
      return `revoked the standing approval ${change.grant}.`;
    case "alerts_muted": {
      const where = change.scope === undefined ? "" : ` in the scope ${quote(change.scope)}`;
      return `muted the alert ${quote(change.alert)} of ${printable(change.service)}${where} until ${moment(change.until)}. Reason: ${quote(change.reason)}.`;
    }
    case "history_lost":
      return "found that its database had lost recent records.";
    case "clock_corrected":
      return "found that its clock had been ahead, and set it back. Earlier events may be dated too late.";
    case "credentials_checked":
      return `confirmed that the credentials were checked after the loss that was noticed at ${moment(change.noticed_at)}.`;
    case "log_restarted":
      return `restarted the log of receipts as ${printable(change.origin)}. Reason: ${quote(change.reason)}.`;
    case "document_imported":
      return `imported a document for review as the memory ${change.memory}.`;
    case "memory_certified":
    case "memory_quarantined":
    case "memory_rejected":
    case "memory_revoked":
    case "memory_superseded":
    case "memory_expired":
    case "memory_reopened":
      return `${rulingInWords(change)}. Reason: ${quote(change.reason)}.`;
  }
}

/**
 * @param {LedgerEvent["actor"]} actor
 * @param {Namer} named
 */
function actorInWords({ role, person }, named) {
  if (role === "application") return "The server";
  return person === null ? `An unnamed ${role}` : `The ${role} ${named(person)}`;
}

/**
 * @param {Recorded[]} history
 * @param {Map<string, string>} texts the disclosed text behind sealed strings
 */
export function tellChanges(history, texts) {
  const names = namesOf(history, texts);
  // Two accounts can share a name, and here it matters which of them was given what, so each mention has the id.
  /** @type {Namer} */
  const named = (person) => (names.has(person) ? `${names.get(person)} (${person})` : person);
  return history.map((entry) => {
    const change = changeOf(entry);
    if (change.type === "person_added") {
      const name = texts.get(change.name);
      if (name) names.set(change.person, printable(name, 80));
    }
    return `${moment(entry.event.at)}: ${actorInWords(entry.event.actor, named)} ${deedOf(change, named, texts)}${assuranceOf(entry)}`;
  });
}
