// The shapes of `start.json` and of the objects on a tenant's own ledger.

import { byUtf8 } from "../bytes.mjs";
import { ROLES } from "../policy.mjs";
import { grantMembers, laterFormat, memoryObjects, passkey, responder, teamPolicyMembers } from "../schema.mjs";
import { ascending, boolean, bytes, count, dictionary, digest, id, nullable, oneOf, optional } from "../shape.mjs";
import { record, sealed, string, tagged, time, unlessEmpty } from "../shape.mjs";

/** @import { Shape } from "../shape.mjs" */

export const AGENT_SCOPES = /** @type {const} */ (["agent", "triage", "investigate", "remediate", "communicate"]);

const person = id("per");
const token = id("tok");
const scope = oneOf(...AGENT_SCOPES, "intake", "auditor", "runner", "catalog");
const roles = ascending(oneOf(...ROLES), (left, right) => ROLES.indexOf(left) - ROLES.indexOf(right));
const budget = record({ calls: count, proposals: count, bytes: count });
const objectives = dictionary(count, oneOf("rejections", "fixes", "disagreements", "reversals", "edits", "causes"));
const enrolment = { person, key: passkey, credential: bytes, model: optional(string) };

/** @type {Shape<string>} */
const tokenOrPerson = (value, path) => (string(value, path).startsWith("tok_") ? token : person)(value, path);

const member = record({
  roles,
  passkeys: dictionary(record({ active: boolean, paired: boolean }), digest),
  disabled: unlessEmpty(boolean),
  pairing: unlessEmpty(boolean),
  invited: optional(oneOf("console", "browser")),
});

const roster = record({
  people: dictionary(member, person),
  tokens: dictionary(scope, token),
  paired_device: teamPolicyMembers.paired_device,
});

export const startShape = record({
  head: record({ seq: count, hash: nullable(digest), at: time, format: optional(laterFormat) }),
  roster,
});

export const changeShape = tagged("type", {
  person_added: { person, name: sealed, roles },
  roles_set: { person, roles },
  sign_on_waived: { person, until: time },
  person_invited: { person, replacing: boolean, expires_at: time },
  email_set: { person, email: sealed },
  person_disabled: { person },
  person_enabled: { person },
  sign_on_linked: { person, subject: sealed },
  passkey_enrolled: { ...enrolment, active: boolean },
  passkey_added: enrolment,
  pairing_begun: { person, expires_at: time },
  device_paired: enrolment,
  passkey_activated: { person, fingerprint: digest },
  passkey_revoked: { person, fingerprint: digest },
  token_issued: {
    token,
    name: sealed,
    scope,
    services: ascending(string, byUtf8),
    budget,
    owner: nullable(person),
    expires_at: nullable(time),
  },
  token_handed_over: { token, owner: person },
  token_revoked: { token },
  responder_appointed: { token, responder, scope, owner: person },
  catalog_applied: { digest },
  definitions_applied: { digest },
  agent_policy_set: { budget, objectives },
  approval_policy_set: teamPolicyMembers,
  budget_renewed: { incident: id("inc"), agent: tokenOrPerson },
  grant_signed: grantMembers,
  grant_suspended: {
    grant: id("grt"),
    incident: nullable(id("inc")),
    because: oneOf("use_failed", "fix_rate", "catalog_changed", "restored", "signer_stopped", "no_scope", "responder_changed"),
  },
  grant_revoked: { grant: id("grt") },
  alerts_muted: { service: string, alert: sealed, scope: optional(sealed), reason: sealed, until: time },
  history_lost: {},
  clock_corrected: {},
  credentials_checked: { noticed_at: time },
  log_restarted: { origin: string, reason: sealed },
  document_imported: { memory: id("mem"), digest },
  ...memoryObjects,
});

/** @typedef {ReturnType<typeof roster>} Roster */
/** @typedef {ReturnType<typeof member>} Member */
/** @typedef {ReturnType<typeof scope>} Scope */
/** @typedef {ReturnType<typeof changeShape>} Change an event's object */
/**
 * @template {Change["type"]} T
 * @typedef {Extract<Change, {type: T}>} ChangeOf
 */
