// What must hold after a run. Each check gives what it looked at, and a line for everything that is wrong.

import { isDeepStrictEqual } from "node:util";
import { verifyBundle } from "../../verifier/lib/verify.mjs";
import { readZip } from "../../verifier/lib/zip.mjs";
import { FORBIDDEN } from "./outside.mjs";

/** @import { Entry, gather } from "./evidence.mjs" */
/** @import { Journal } from "./incident.mjs" */
/** @import { Comparison } from "./pages.mjs" */
/** @typedef {Awaited<ReturnType<typeof gather>> & Journal & { comparisons: Comparison[], surprises: string[], failovers: number }} Evidence */
/** @typedef {{ about: string, problems: string[] }} Finding */

/** The notices that are owed for entering a state. */
const NOTICES = {
  EXECUTION_UNKNOWN: "operator_wanted",
  POSTCHECK_UNAVAILABLE: "operator_wanted",
  POSTCHECK_READY: "verdict",
  PENDING_REVIEW: "review_wanted",
  CLOSED: "settled",
};

/** @type {<T>(items: T[], keyOf: (item: T) => string) => (key: string) => T[]} */
function indexBy(items, keyOf) {
  const index = new Map();
  for (const item of items) index.set(keyOf(item), [...(index.get(keyOf(item)) ?? []), item]);
  return (key) => index.get(key) ?? [];
}

/**
 * A line for each key that the two lists hold a different number of times.
 * @type {(expected: string[], found: string[]) => string[]}
 */
function differences(expected, found) {
  const [wanted, got] = [indexBy(expected, String), indexBy(found, String)];
  const differing = [...new Set([...expected, ...found])].filter((key) => wanted(key).length !== got(key).length);
  return differing.map((key) => `${key}: expected ${wanted(key).length}, found ${got(key).length}`);
}

/**
 * The proposal, memory or claim that an event is about.
 * @param {Entry} entry
 */
const subjectOf = ({ event, object }) =>
  event.type === "mitigation_proposed" ? event.object : (object.attempt ?? object.memory ?? object.id);

/** @param {Evidence} evidence */
function writesAreStored({ alerts, writes, incidents, ledger }) {
  const sent = writes.map(({ incident, type, epoch, subject }) => `${incident} ${type} at epoch ${epoch} on ${subject}`);
  const stored = ledger
    .filter(({ event }) => event.actor.role !== "application" && !event.actor.responder)
    .map((entry) => `${entry.event.chain} ${entry.event.type} at epoch ${entry.event.before.epoch} on ${subjectOf(entry)}`);
  const unheard = writes.filter(({ isAcknowledged }) => !isAcknowledged).length;
  return {
    about: `${alerts.length + writes.length - unheard} acknowledged, and ${unheard} whose answer was lost`,
    problems: [...differences(alerts, incidents.map(({ namespace }) => namespace)), ...differences(sent, stored)],
  };
}

/** @param {Evidence} evidence */
function actionsRanOnce({ runs, incidents, ledger }) {
  const runsOf = indexBy(runs, ({ digest, position }) => `${digest} ${position}`);
  const entriesOf = indexBy(ledger, (entry) => `${entry.event.type} ${subjectOf(entry)}`);
  const namespaces = new Map(incidents.map(({ id, namespace }) => [id, namespace]));
  const problems = [];
  for (const { digest, position, action, namespace, approvals, isAuthentic } of runs) {
    const [proposal] = entriesOf(`mitigation_proposed ${digest}`);
    const approvers = new Set(entriesOf(`proposal_approved ${digest}`).map(({ event }) => event.actor.person));
    const step = [proposal?.object, ...(proposal?.object.then ?? [])][position];
    const wrongs = {
      "ran more than once": runsOf(`${digest} ${position}`).length > 1,
      "ran before its turn": position > 0 && runsOf(`${digest} ${position - 1}`).length === 0,
      "is not what was proposed": step?.fix.action !== action || namespaces.get(proposal.event.chain) !== namespace,
      "ran unapproved": !(Math.min(approvals, approvers.size) >= proposal?.object.approvers),
      "ran with no dispatch on the ledger": entriesOf(`dispatch_started ${digest}`).filter(({ object }) => (object.position ?? 0) === position).length !== 1,
      "was not signed": !isAuthentic,
    };
    for (const [wrong, applies] of Object.entries(wrongs)) if (applies) problems.push(`${action} ${digest} ${wrong}`);
  }
  let lastStarted = 0;
  for (const { event, object } of ledger) {
    if (event.type === "dispatch_started") lastStarted = object.position ?? 0;
    if (!["dispatch_finished", "dispatch_reported"].includes(event.type)) continue;
    const status = runsOf(`${object.attempt} ${lastStarted}`)[0]?.status;
    const truth = status === 200 ? "done" : !status || status === FORBIDDEN ? "refused" : "unknown";
    if (![truth, "unknown"].includes(object.outcome)) problems.push(`${object.attempt} is recorded as ${object.outcome}, not ${truth}`);
  }
  return { about: `${runs.length} requests and scripts`, problems };
}

/** @param {Evidence} evidence */
function respondersFinished({ ledger, unfinishedTasks }) {
  const written = ledger.filter(({ event }) => event.actor.responder).map(({ event }) => `${event.chain} ${event.type} at epoch ${event.before.epoch}`);
  return {
    about: `${written.length} writes`,
    problems: [...differences([...new Set(written)], written), ...unfinishedTasks.map((task) => JSON.stringify(task))],
  };
}

/** @param {Evidence} evidence */
function faultsAreGrouped({ incidents }) {
  const groups = [...new Map(incidents.map(({ group, namespace }) => [group, namespace])).values()];
  return {
    about: `${incidents.length} incidents in ${groups.length} groups`,
    problems: differences([...new Set(incidents.map(({ namespace }) => namespace))], groups),
  };
}

/** @param {Evidence} evidence */
function nothingIsStuck({ incidents, owedJobs }) {
  const unfinished = incidents.filter(({ state }) => !["REVIEWED", "CLOSED"].includes(state));
  return {
    about: `${incidents.length} incidents`,
    problems: [...unfinished.map(({ id, state }) => `${id} is ${state}`), ...owedJobs.map((job) => `Left in the outbox: ${JSON.stringify(job)}`)],
  };
}

/** @param {Evidence} evidence */
async function receiptsVerify({ receipts, trust, auditVerify, incidents, ledger }) {
  const { status, stdout, stderr } = await auditVerify();
  const [problems, covered] = [status === 0 ? [] : [`audit verify: ${stdout}${stderr}`], new Set()];
  for (const [name, bundle] of receipts) {
    const result = await verifyBundle(bundle, trust, { requireWitnessed: true });
    if (result.code === "VERIFIED") covered.add(`${result.manifest.incident} ${result.manifest.events}`);
    else problems.push(`${name}: ${result.code}, ${result.message}`);
  }
  const lengths = new Map(ledger.map(({ event }) => [event.chain, event.seq]));
  for (const { id } of incidents) if (!covered.has(`${id} ${lengths.get(id)}`)) problems.push(`No receipt covers all of ${id}`);
  return { about: `${receipts.size} receipts, by both verifiers`, problems };
}

/** @param {Evidence} evidence */
function receiptsAreArchived({ redacted, archived }) {
  const versions = [...archived].flatMap(([name, each]) => each.map(() => name));
  /** @type {(zip: Buffer<ArrayBuffer>) => [string, unknown][]} An export adds proofs, which an archived copy lacks. */
  const signedPart = (zip) => [...readZip(zip)].filter(([path]) => !path.endsWith(".tlog-proof"));
  const altered = [...redacted].filter(([name, bundle]) =>
    archived.get(name)?.some((version) => !isDeepStrictEqual(signedPart(version), signedPart(bundle))));
  return {
    about: `${archived.size} objects`,
    problems: [...differences([...redacted.keys()], versions), ...altered.map(([name]) => `${name} differs from the export`)],
  };
}

/** @param {Evidence} evidence */
function noticesArrived({ incidents, ledger, notices, failovers }) {
  const namespaces = new Map(incidents.map(({ id, namespace }) => [id, namespace]));
  /** @type {(incident: string, occasion: string) => string} A group is told of once, as any of its members. */
  const keyOf = (incident, occasion) => `${occasion === "opened" ? namespaces.get(incident) : incident} ${occasion}`;
  const openings = [...new Set(incidents.map(({ id }) => keyOf(id, "opened")))];
  const owed = ledger.flatMap(({ event: { chain, type, before, after }, object }) => {
    const occasions = [
      after.state === "AWAITING_OPERATOR_APPROVAL" && type !== "history_lost" && "approval_wanted",
      after.state !== before?.state && NOTICES[/** @type {keyof NOTICES} */ (after.state)],
      object.verdict === "recovered" && "settled",
    ];
    return occasions.filter(Boolean).map((occasion) => keyOf(chain, occasion));
  }).concat(openings);
  const ofIncidents = notices.filter(({ occasion }) => occasion !== "history_lost");
  const problems = differences(owed, ofIncidents.map(({ incident, occasion }) => keyOf(incident, occasion)));
  // Two failovers in quick succession look like one.
  const losses = notices.length - ofIncidents.length;
  if (losses < Math.min(failovers, 1) || losses > failovers) problems.push(`${losses} notices of ${failovers} failovers`);
  return { about: `${owed.length} notices`, problems };
}

/** @param {Evidence} evidence */
function pagesAgree({ comparisons }) {
  const wrong = comparisons.filter(({ listed, offered }) => String(listed) !== String(offered));
  return {
    about: `${new Set(comparisons.map(({ incident }) => incident)).size} pages, compared ${comparisons.length} times`,
    problems: wrong.map(({ incident, state, listed, offered }) => `${incident} in ${state} lists [${listed}], not [${offered}]`),
  };
}

/** @type {Record<string, (evidence: Evidence) => Finding | Promise<Finding>>} */
export const CHECKS = {
  "every acknowledged write is stored, once": writesAreStored,
  "no action ran twice or unapproved": actionsRanOnce,
  "the responders finished, and repeated no write": respondersFinished,
  "each fault has one group": faultsAreGrouped,
  "no incident or job is stuck": nothingIsStuck,
  "every stored chain rechecks": ({ auditLedger: { status, stdout, stderr } }) =>
    ({ about: "audit ledger", problems: status === 0 ? [] : [stdout + stderr] }),
  "every receipt verifies, and is witnessed": receiptsVerify,
  "every receipt is in the archive": receiptsAreArchived,
  "every owed notice arrived": noticesArrived,
  "every open page has the right tools": pagesAgree,
  "nothing else went wrong": ({ surprises }) => ({ about: "crashes, server errors and refusals", problems: surprises }),
};
