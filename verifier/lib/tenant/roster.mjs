// The roster is who and what a tenant knows: its people with their roles and passkeys, and its tokens.
// Each event must fit the roster, and may then change it.

import { digestOf } from "../bytes.mjs";
import { canonicalBytes } from "../canonical.mjs";
import { isPaired } from "../passkey.mjs";
import { isPerson } from "../policy.mjs";
import { ensure, legal } from "../refusal.mjs";
import { AGENT_SCOPES } from "./schema.mjs";

/** @import { Role } from "../policy.mjs" */
/** @import { LedgerEvent, Signature } from "../schema.mjs" */
/** @import { Change, Member, Roster, Scope } from "./schema.mjs" */

/** @param {Signature["key"]} key */
function fingerprintOf(key) {
  return digestOf("passkey", canonicalBytes(key));
}

/**
 * @param {Roster} roster
 * @param {string | null} person
 * @returns {Member | undefined}
 */
function memberOf({ people }, person) {
  return person === null ? undefined : people[person];
}

/**
 * @param {Member | undefined} member
 * @param {Role} role
 * @returns {member is Member}
 */
function holdsRole(member, role) {
  return member !== undefined && !member.disabled && member.roles.includes(role);
}

/**
 * @param {Roster} roster
 * @param {LedgerEvent} event
 */
async function checkDecider(roster, event) {
  const { actor, assurance, signature } = event;
  if (!isPerson(actor) || assurance === "console") return;
  const member = memberOf(roster, actor.person);
  ensure(holdsRole(member, actor.role), "E_ROLE_FORBIDDEN", `${actor.person} did not hold the role ${actor.role}`);
  if (signature === null) return;
  const passkey = member.passkeys[await fingerprintOf(signature.key)];
  ensure(passkey?.active, "E_BAD_ASSERTION", `the passkey was not an active one of ${actor.person}`);
  ensure(passkey.paired === isPaired(event), "E_BAD_ASSERTION", "the statement and the roster disagree on whether the passkey is a paired device's");
}

/**
 * @param {Roster} roster
 * @param {Scope} scope
 * @param {string | null} owner
 */
function checkHost(roster, scope, owner) {
  const isAgents = AGENT_SCOPES.some((agents) => agents === scope);
  legal(!isAgents || holdsRole(memberOf(roster, owner), "operator"), "an agent's token must belong to an operator");
}

/**
 * @param {Member | undefined} member
 * @param {Extract<Change, {person: string}>} change
 */
function checkSubject(member, change) {
  if (change.type === "person_added") return legal(!member, `${change.person} had already been added`);
  legal(member, `${change.person} had not been added`);
  if (change.type === "passkey_enrolled") {
    legal(member.invited, `${change.person} had no invitation`);
    legal(!change.active || member.invited === "console", "only an invitation from the command line gives a passkey that is active at once");
  }
  if (change.type === "device_paired") legal(member.pairing, `${change.person} had not begun to pair a device`);
  if (change.type === "passkey_activated") legal(member.passkeys[change.fingerprint], `${change.person} had no such passkey`);
}

/**
 * @param {Roster} roster
 * @param {LedgerEvent} event
 * @param {Change} change
 */
export async function checkFits(roster, event, change) {
  await checkDecider(roster, event);
  if ("person" in change) checkSubject(memberOf(roster, change.person), change);
  if (change.type === "token_issued" || change.type === "responder_appointed") checkHost(roster, change.scope, change.owner);
  if (change.type === "token_handed_over") {
    legal(roster.tokens[change.token], `there was no token ${change.token}`);
    checkHost(roster, roster.tokens[change.token], change.owner);
  }
  if (change.type === "grant_signed") {
    legal(["agent", "remediate"].includes(roster.tokens[change.token]), `there was no token ${change.token} that could propose a fix`);
  }
}

/**
 * What is cleared is deleted, because the roster is compared as canonical JSON.
 * @param {Member} member
 * @param {LedgerEvent} event
 * @param {Change} change
 */
async function changeMember(member, event, change) {
  switch (change.type) {
    case "person_added":
    case "roles_set":
      member.roles = change.roles;
      break;
    case "person_disabled":
      member.disabled = true;
      delete member.invited;
      delete member.pairing;
      break;
    case "person_enabled":
      delete member.disabled;
      break;
    case "person_invited":
      member.invited = event.assurance === "console" ? "console" : "browser";
      if (change.replacing) member.passkeys = {};
      break;
    case "passkey_enrolled":
      delete member.invited;
      member.passkeys[await fingerprintOf(change.key)] = { active: change.active, paired: false };
      break;
    case "passkey_added":
      member.passkeys[await fingerprintOf(change.key)] = { active: true, paired: false };
      break;
    case "pairing_begun":
      member.pairing = true;
      break;
    case "device_paired":
      delete member.pairing;
      member.passkeys[await fingerprintOf(change.key)] = { active: false, paired: true };
      break;
    case "passkey_activated":
      if (member.passkeys[change.fingerprint]) member.passkeys[change.fingerprint].active = true;
      break;
    case "passkey_revoked":
      delete member.passkeys[change.fingerprint];
      break;
  }
}

/**
 * @param {Roster} roster
 * @param {LedgerEvent} event
 * @param {Change} change
 */
export async function changeRoster(roster, event, change) {
  if (change.type === "person_added") roster.people[change.person] ??= /** @type {Member} */ ({ roles: change.roles, passkeys: {} });
  const member = "person" in change ? memberOf(roster, change.person) : undefined;
  if (member) await changeMember(member, event, change);
  if (change.type === "token_issued" || change.type === "responder_appointed") roster.tokens[change.token] = change.scope;
  if (change.type === "token_revoked") delete roster.tokens[change.token];
  if (change.type === "approval_policy_set") {
    if (change.paired_device === undefined) delete roster.paired_device;
    else roster.paired_device = change.paired_device;
  }
}
