// The shape of every JSON document in an incident's bundle. tenant/schema.mjs adds those of a tenant's.

import { isObject } from "./canonical.mjs";
import { ROLES, STATES } from "./policy.mjs";
import { ensure } from "./refusal.mjs";
import { boolean, bytes, count, decimal, dictionary, digest, exitCode, id, integer, list } from "./shape.mjs";
import { nullable, oneOf, optional, record, scalar, sealed, string, tagged, time, unlessEmpty } from "./shape.mjs";

/** @import { Shape } from "./shape.mjs" */

export const headerShape = record({ alg: string, kid: string, typ: oneOf("countersign-receipt") });

export const manifestShape = record({
  format: count,
  tenant: id("ten"),
  incident: optional(id("inc")),
  open: unlessEmpty(boolean),
  number: count,
  previous: nullable(digest),
  supersedes: nullable(digest),
  issued_at: time,
  events: count,
  head: digest,
  index: digest,
});

export const indexShape = record({ files: dictionary(digest) });

export const policyShape = record({
  rules: list(
    record({ event: string, states: list(string), roles: list(string), statement: string, tool: nullable(string) }),
  ),
});

export const disclosureShape = record({ salt: bytes, value: string });

export const passkey = tagged("kty", {
  EC: { crv: oneOf("P-256"), x: bytes, y: bytes },
  OKP: { crv: oneOf("Ed25519"), x: bytes },
  RSA: { n: bytes, e: bytes },
});

export const responder = record({ role: string, model: string, definition: digest });

const signature = record({
  statement: record({
    tenant: id("ten"),
    person: id("per"),
    nonce: string,
    expires_at: time,
    acts: list(record({ chain: string, type: string, object: digest, epoch: nullable(count) })),
    paired: unlessEmpty(boolean),
    batch: optional(record({ size: count, root: digest })),
  }),
  key: passkey,
  rp_id: string,
  origin: string,
  authenticator_data: bytes,
  client_data: bytes,
  value: bytes,
  place: optional(record({ index: count, path: list(digest) })),
});

const standing = record({ state: oneOf(...STATES), epoch: count, tools: list(string) });

/** @type {Shape<number>} */
export const laterFormat = (value, path) => {
  ensure(value !== 1, "E_MALFORMED", `${path} must be left out in format 1`);
  return count(value, path);
};

export const eventShape = record({
  format: optional(laterFormat),
  tenant: id("ten"),
  chain: string,
  seq: count,
  at: time,
  previous: nullable(digest),
  type: string,
  object: digest,
  actor: record({
    role: oneOf(...ROLES),
    channel: oneOf("webmcp", "http", "mcp", "responder", "browser", "console", "system"),
    person: nullable(id("per")),
    token: nullable(id("tok")),
    name: nullable(sealed),
    responder: optional(responder),
  }),
  assurance: nullable(oneOf("passkey", "session", "console", "grant")),
  signature: nullable(signature),
  before: nullable(standing),
  after: nullable(standing),
});

const alerts = record({ firing: count, stale: count, resolved: count, last_resolved_at: nullable(time) });

const fix = record({ target: string, version: nullable(string), action: string, params: dictionary(scalar) });

const check = record({
  name: string,
  title: sealed,
  query: sealed,
  passes: oneOf("below", "at_most", "above", "at_least"),
  threshold: decimal,
});

const recovery = record({
  settle_seconds: count,
  window_seconds: count,
  step_seconds: count,
  within_seconds: unlessEmpty(count),
  late_seconds: unlessEmpty(count),
  subject: optional(sealed),
  checks: list(check),
});

const run = {
  fix,
  definition: nullable(digest),
  snapshot: sealed,
  execution: tagged("kind", {
    request: { request: sealed, timeout_seconds: count },
    script: { runner: string, script: string },
    manual: { steps: sealed },
  }),
  current: optional(sealed),
  dry_run: optional(sealed),
};

/** @type {Shape<Step>} */
const step = (value, path) => record({ ...run, undo: optional(step) })(value, path);

const series = record({ labels: sealed, other: unlessEmpty(boolean), baseline: list(nullable(string)), window: list(nullable(string)) });

const reading = record({
  check: string,
  partial: boolean,
  mixed: unlessEmpty(boolean),
  series: list(series),
});

const verdict = oneOf("recovered", "not_recovered", "inconclusive");

/** @type {Shape<{unresolved: number, new: number}>} */
const otherAlerts = (value, path) => {
  const counts = record({ unresolved: count, new: count })(value, path);
  ensure(counts.unresolved + counts.new > 0, "E_MALFORMED", `${path} must be left out when both counts are 0`);
  return counts;
};

const share = record({
  kind: oneOf("fix", "change", "head_start"),
  service: string,
  incident: nullable(id("inc")),
  at: time,
  summary: sealed,
});

const observation = {
  id: id("obs"),
  attempt: digest,
  window_start: time,
  readings: list(reading),
  alerts,
  other_alerts: optional(otherAlerts),
  shared_with: unlessEmpty(list(share)),
  verdict,
  assess_by: time,
};

/** From least to most severe. */
export const SEVERITIES = /** @type {const} */ (["info", "warning", "error", "critical"]);

const severity = oneOf(...SEVERITIES);

const triage = {
  was: severity,
  severity: nullable(severity),
  blast_radius: nullable(list(string)),
  team: nullable(sealed),
};

const cited = record({
  id: string,
  source: oneOf("telemetry", "change", "note", "browser_note", "excerpt", "precedent", "fetched", "reference"),
  origin: optional(string),
  content: sealed,
});

const dispatchResult = {
  attempt: digest,
  outcome: oneOf("done", "refused", "failed", "unknown"),
  detail: sealed,
  output: optional(sealed),
  exit_code: optional(exitCode),
};

const review = { memory: id("mem"), digest, revision: count, reason: sealed };

export const memoryObjects = {
  memory_certified: {
    ...review,
    versions: nullable(string),
    expires_at: nullable(time),
    tie: nullable(sealed),
    vouches: unlessEmpty(boolean),
  },
  memory_quarantined: review,
  memory_rejected: review,
  memory_revoked: review,
  memory_superseded: { ...review, by: id("mem") },
  memory_expired: review,
  memory_reopened: review,
};

const range = record({ min: integer, max: integer });
const choice = record({ values: list(scalar) });

/** @type {Shape<Bound>} */
const bound = (value, path) => (isObject(value) && Object.hasOwn(value, "values") ? choice : range)(value, path);

export const grantMembers = {
  id: id("grt"),
  revision: count,
  token: id("tok"),
  target: string,
  action: string,
  scope: optional(dictionary(string)),
  run: optional(record({ runner: string, script: string })),
  definitions: list(digest),
  params: dictionary(bound),
  uses: count,
  expires_at: time,
};

const grant = record({ type: oneOf("grant_signed"), ...grantMembers });

/** From lowest to highest. */
export const RISKS = /** @type {const} */ (["low", "medium", "high"]);

const risk = oneOf(...RISKS);

const teamRule = record({ env: optional(string), risk, approvers: count, proposer_may_approve: boolean, may_override: boolean });

export const teamPolicyMembers = {
  rules: list(teamRule),
  paired_device: optional(oneOf("all", ...RISKS)),
  refuses_lax_passkeys: unlessEmpty(boolean),
};

const teamPolicy = record({ type: oneOf("approval_policy_set"), ...teamPolicyMembers });

export const objectShape = tagged("type", {
  incident_opened: {
    service: string,
    alert: sealed,
    scope: sealed,
    title: sealed,
    severity,
    alerts,
    recurrence_of: nullable(id("inc")),
  },
  incident_claimed: {},
  mitigation_proposed: {
    tenant: id("ten"),
    incident: id("inc"),
    epoch: count,
    ...run,
    undo: optional(step),
    then: unlessEmpty(list(step)),
    risk,
    approvers: count,
    rationale: sealed,
    objection: optional(sealed),
    amends: optional(digest),
    evidence: list(string),
    memory: nullable(record({ event: eventShape, object: tagged("type", memoryObjects) })),
    recovery,
    alerts,
    expires_at: time,
  },
  proposal_approved: { attempt: digest },
  undo_approved: { attempt: digest },
  turn_overridden: { attempt: digest, incidents: list(id("inc")) },
  proposal_replaced: { attempt: digest },
  policy_adopted: { event: eventShape, object: teamPolicy, env: string },
  policy_overridden: { attempt: digest, reason: sealed },
  override_signed_off: { attempt: digest },
  grant_used: { attempt: digest, number: count, event: eventShape, object: grant },
  approval_withdrawn: { attempt: digest, person: id("per") },
  proposal_rejected: { attempt: digest, reason: sealed },
  proposal_expired: { attempt: digest },
  proposal_voided: { attempt: digest, reason: optional(sealed) },
  dispatch_held: { attempt: digest },
  dispatch_started: { attempt: digest, position: unlessEmpty(count), request: optional(sealed) },
  dispatch_finished: dispatchResult,
  dispatch_reported: dispatchResult,
  action_attested: { attempt: digest, output: optional(sealed) },
  fix_attested: {
    fix,
    steps: sealed,
    acted_at: time,
    recovery,
    fault: optional(record({ began_at: time, seen_until: time })),
    output: optional(sealed),
  },
  attempt_abandoned: { attempt: digest, reason: sealed },
  waiting_stopped: { attempt: digest },
  postcheck_observed: observation,
  late_recovery_observed: observation,
  postcheck_unavailable: { attempt: digest, reason: sealed },
  postcheck_retried: { attempt: digest },
  postcheck_rescheduled: { attempt: digest, window_start: time },
  postcheck_assessed: { observation: id("obs"), classification: verdict, rationale: sealed, memory: id("mem") },
  assessment_timed_out: { observation: id("obs"), memory: id("mem") },
  incident_closed: { reason: sealed, alerts, merged_into: nullable(id("inc")) },
  incident_reopened: {},
  incident_self_resolved: { alerts },
  incident_refired: { alerts },
  incident_regrouped: { with: nullable(id("inc")) },
  tools_taken: {},
  tools_returned: {},
  clock_corrected: {},
  triage_recorded: triage,
  triage_overruled: triage,
  hypothesis_recorded: {
    id: id("clm"),
    revision: count,
    claim_type: oneOf("observation", "causal"),
    confidence: oneOf("speculative", "plausible", "likely", "supported", "confirmed"),
    statement: sealed,
    falsifying_test: sealed,
    evidence: list(cited),
    against: list(cited),
    deciding: list(sealed),
    third_party: nullable(sealed),
  },
  hypothesis_dismissed: { claim: id("clm"), revision: count, reason: sealed },
  cause_settled: { claim: id("clm"), revision: count },
  fact_released: { fact: sealed },
  note_signed: { text: sealed },
  update_sent: {
    audience: oneOf("internal", "leadership", "customers"),
    status: oneOf("investigating", "identified", "monitoring", "resolved"),
    text: sealed,
  },
  ...memoryObjects,
});

/** @typedef {ReturnType<typeof manifestShape>} Manifest */
/** @typedef {ReturnType<typeof policyShape>} Policy */
/** @typedef {ReturnType<typeof eventShape>} LedgerEvent */
/** @typedef {ReturnType<typeof signature>} Signature */
/** @typedef {ReturnType<typeof alerts>} Alerts */
/** @typedef {ReturnType<typeof fix>} Fix */
/** @typedef {ReturnType<typeof grant>} Grant */
/** @typedef {ReturnType<typeof risk>} Risk */
/** @typedef {ReturnType<typeof teamRule>} TeamRule */
/** @typedef {ReturnType<typeof teamPolicy>} TeamPolicy */
/** @typedef {ReturnType<typeof range> | ReturnType<typeof choice>} Bound */
/** @typedef {ReturnType<typeof check>} Check */
/** @typedef {ReturnType<typeof recovery>} Recovery */
/** @typedef {{[K in keyof typeof run]: ReturnType<(typeof run)[K]>} & {undo: Step | undefined}} Step */
/** @typedef {ReturnType<typeof series>} Series */
/** @typedef {ReturnType<typeof reading>} Reading */
/** @typedef {ReturnType<typeof share>} Share */
/** @typedef {ReturnType<typeof verdict>} Verdict */
/** @typedef {ReturnType<typeof objectShape>} Evidence an event's object */
/** @typedef {Evidence["type"]} EventType */
/** @typedef {Extract<Evidence, {type: keyof typeof memoryObjects}>} MemoryEvidence */
/** @typedef {EvidenceOf<"triage_recorded" | "triage_overruled">} Triage */
/** @typedef {EvidenceOf<"hypothesis_recorded">} Claim */
/** @typedef {EvidenceOf<"mitigation_proposed">} Proposal */
/** @typedef {EvidenceOf<"postcheck_observed" | "late_recovery_observed">} Observation */
/**
 * @template {EventType} T
 * @typedef {Extract<Evidence, {type: T}>} EvidenceOf
 */
