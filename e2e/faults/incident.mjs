// Takes one incident from its alert to its end. The agent, the operators and the reviewer each act only in
// their own turn, so nobody rescues an incident that the application has dropped.

import assert from "node:assert/strict";
import { until } from "../support/process.mjs";
import { PATIENCE_MS } from "./client.mjs";
import { ACTIONS, FORBIDDEN } from "./outside.mjs";
import { deal, seeded } from "./random.mjs";
import { SERVICES } from "./settings.mjs";

/** @import { Client, Reply } from "./client.mjs" */
/** @import { Outside } from "./outside.mjs" */
/** @import { Team } from "./team.mjs" */
/** @typedef {{ incident: string, type: string, epoch: number, subject?: string, isAcknowledged: boolean }} Write */
/** @typedef {{ alerts: string[], writes: Write[] }} Journal What the clients did. An alert is noted as its namespace. */
/** @typedef {{ seed: number, team: Team, outside: Outside, journal: Journal, lastStarted(incident: string): Promise<number | undefined> }} World */

/**
 * What the agent proposes, in turn. After the last, the incident is closed. `rejected` is a cure that the operator refuses,
 * `then` joins the steps of a plan, and `responders` leaves the rest to those.
 */
export const STORIES = [
  ...Array(5).fill(["roll_back"]),
  ["drop_traffic"],
  ["manual_steps"],
  ["flush_cache"],
  ["rejected", "roll_back"],
  ["restart", "roll_back"],
  ["resize", "roll_back"],
  ["rejected"],
  ["prune"],
  ["restart then roll_back"],
  ["restart then prune"],
  ["responders"],
  ["responders"],
];
/** Of the faults, the share that raises a second alert, whose incident is then in the same group. */
const ECHOING = 0.2;

const FINAL = ["REVIEWED", "CLOSED"];

/** @param {Reply} reply */
function accepted({ status, text }) {
  assert.equal(status, 200, `Refused with ${status} ${text}`);
  return text;
}

/**
 * Sends a fault's alerts, and finds the incidents that they opened.
 * @param {World} world
 * @param {number} index
 * @param {{ echoes?: boolean }} [options]
 */
export async function raise({ seed, team, outside, journal }, index, { echoes = seeded(seed, "echo", index).chance(ECHOING) } = {}) {
  const [service, namespace] = [SERVICES[index % SERVICES.length], `shop-${index}`];
  const names = echoes ? ["LatencyHigh", "QueueLong"] : ["LatencyHigh"];
  const alerts = names.map((alertname) => ({
    status: "firing",
    startsAt: new Date().toISOString(),
    labels: { alertname, severity: "critical", service, namespace },
    annotations: { summary: "Requests are slow" },
  }));
  accepted(await team.intake("/api/v1/intake/alertmanager", { version: "4", status: "firing", alerts }));
  journal.alerts.push(...names.map(() => namespace));

  /** @type {{ id: string, scope: { namespace: string } }[]} */
  const listed = JSON.parse(accepted(await team.agent(`/api/v1/incidents?service=${service}`))).incidents;
  const group = listed.filter(({ scope }) => scope.namespace === namespace).map(({ id }) => id).reverse();
  assert.equal(group.length, names.length, `The alerts of ${namespace} were acknowledged, but have no incidents`);
  outside.target.namespaces.set(group[0], namespace);
  return { index, id: group[0], group, namespace };
}

/**
 * @param {World} world
 * @param {Awaited<ReturnType<typeof raise>>} incident
 * @param {{ story?: string[], beforeTurn?(state: string): Promise<void> }} [options]
 */
export async function drive(world, incident, { story, beforeTurn } = {}) {
  const [{ seed, team, outside, journal }, { index, id, group, namespace }] = [world, incident];
  const random = seeded(seed, "incident", index);
  const plan = [...(story ?? deal(STORIES, index, seed, "stories"))];
  const operators = random.shuffle(team.operators).map(({ send }) => send);
  const [clicksTwice, ruling] = [random.chance(0.25), random.chance(0.9) ? "memory_certified" : "memory_rejected"];

  /** @type {(tool: string, input: object) => Promise<any>} */
  const call = async (tool, input) => JSON.parse(accepted(await team.agent(`/api/v1/incidents/${id}/tools/${tool}`, input)));
  let seen = await call("inspect_incident", {});
  /** @type {string | undefined} */
  let lastProposal;

  /** @type {(type: string, subject: string | undefined, isAcknowledged?: boolean) => void} */
  const note = (type, subject, isAcknowledged = true) =>
    void journal.writes.push({ incident: id, type, epoch: seen.epoch, subject, isAcknowledged });

  /**
   * Unlike a tool, a form refuses a repeat. That is right only if another copy of it was stored, which the checks confirm.
   * @param {string} type the event that it causes
   * @param {string | undefined} subject
   * @param {Promise<Reply>[]} copies
   */
  async function submit(type, subject, ...copies) {
    const replies = await Promise.all(copies);
    const isRepeat = copies.length > 1 || replies[0].wasRepeated;
    const stored = replies.filter(({ status, text }) => !(isRepeat && (status === 409 || text.includes("SEPARATION_OF_DUTIES"))));
    stored.forEach(accepted);
    assert.ok(stored.length <= 1, `Both copies of one ${type} were accepted`);
    note(type, subject, stored.length === 1);
  }

  /** @type {(name: string, type: string, options?: { by?: Client, copies?: number }) => Promise<void>} */
  function command(name, type, { by = operators[0], copies = 1 } = {}) {
    const digest = seen.proposal?.digest;
    const form = new URLSearchParams({ epoch: seen.epoch, reason: "As agreed on the call.", ...(digest && { digest }) });
    return submit(type, digest, ...Array.from({ length: copies }, () => by(`/incidents/${id}/commands/${name}`, form)));
  }

  /** @type {Record<string, number>} */
  const heeded = {};
  /**
   * People answer a call only once it has reached them. One that failed and was answered meanwhile would be dropped.
   * @param {string} occasion
   * @param {string[]} [about]
   */
  function called(occasion, about = [id]) {
    const count = (heeded[occasion] = (heeded[occasion] ?? 0) + 1);
    return until(`the notice ${occasion} of ${id}`, () => outside.notifier.count(about, occasion) >= count, PATIENCE_MS / 1000);
  }

  const runs = () => outside.target.runs.filter(({ digest }) => digest === lastProposal);
  const steps = () => (plan[0] === "rejected" ? ["roll_back"] : plan[0].split(" then "));

  /** @type {Record<string, (() => Promise<unknown>) | undefined>} */
  const turns = {
    async INVESTIGATING() {
      const { epoch } = seen;
      // A proposal that a fault kept from reaching the target, or from its last step, is made again.
      if (plan.length > 0 && runs().length === steps().length) plan.shift();
      if (plan.length === 0) return command("close", "incident_closed");
      if (plan[0] === "responders") {
        [turns.INVESTIGATING, turns.POSTCHECK_READY] = [undefined, undefined];
        return void accepted(await operators[0](`/incidents/${id}/responders`, new URLSearchParams()));
      }
      const guess = { statement: "The last deployment is slow.", claim_type: "causal", confidence: "plausible" };
      const { claim } = await call("record_hypothesis", { epoch, ...guess, falsifying_test: "Roll it back." });
      note("hypothesis_recorded", claim.id);
      const [first, ...then] = steps().map((action) => ({ action, params: action === "manual_steps" ? { steps: "Promote the standby." } : {} }));
      lastProposal = (await call("propose_mitigation", { epoch, ...first, ...(then.length > 0 && { then }), rationale: guess.statement })).proposal.digest;
      note("mitigation_proposed", lastProposal);
    },
    async AWAITING_OPERATOR_APPROVAL() {
      lastProposal = seen.proposal.digest;
      await called("approval_wanted");
      if (plan[0] === "rejected") return command("reject", "proposal_rejected").then(() => plan.shift());
      const approvers = ACTIONS[plan[0]]?.approvers ?? 1;
      for (const [earlier, by] of operators.slice(0, approvers).entries()) {
        if (earlier > 0) await called("approval_wanted");
        outside.target.approving.set(seen.proposal.digest, earlier + 1);
        await command("approve", "proposal_approved", { by, copies: clicksTwice ? 2 : 1 });
      }
    },
    async APPROVED_AWAITING_EXECUTION() {
      outside.metrics.cure(namespace);
      plan.shift();
      await command("attest", "action_attested");
    },
    async EXECUTION_UNKNOWN() {
      await called("operator_wanted");
      // The step in doubt is the last one that the ledger has a start of.
      const position = await world.lastStarted(id);
      const hasRun = runs().some((run) => run.position === position && run.status !== FORBIDDEN);
      return hasRun ? command("attest", "action_attested") : command("abandon", "attempt_abandoned");
    },
    POSTCHECK_UNAVAILABLE: () => called("operator_wanted").then(() => command("retry", "postcheck_retried")),
    async POSTCHECK_READY() {
      const input = { epoch: seen.epoch, observation_id: seen.observation.id, classification: seen.verdict, rationale: "As measured." };
      note("postcheck_assessed", (await call("record_postcheck_assessment", input)).memory.id);
    },
    async PENDING_REVIEW() {
      const [{ send }, memory] = [team.reviewer, seen.last_memory.id];
      const revision = accepted(await send(`/review/${memory}`)).match(/name="revision" value="(\d+)"/)?.[1] ?? "";
      await submit(ruling, memory, send(`/review/${memory}`, new URLSearchParams({ ruling, revision, reason: "Read in full." })));
    },
  };

  await called("opened", group);
  // An operator closes the echoes, and works on the first.
  if (id === group[0]) for (const echo of group.slice(1)) await drive(world, { ...incident, id: echo }, { story: [] });
  for (let since = Date.now(); !FINAL.includes(seen.state); ) {
    const [{ state, epoch }, turn] = [seen, turns[seen.state]];
    if (turn) await beforeTurn?.(state);
    await turn?.();
    seen = await call("inspect_incident", turn ? {} : { wait_seconds: 1 });
    assert.ok(seen.epoch >= epoch + (turn && turns[state] ? 1 : 0), `${id} went from ${state} at epoch ${epoch} to ${seen.state} at ${seen.epoch}`);
    assert.ok(seen.epoch < 200, `${id} goes round in circles`);
    if (seen.epoch > epoch) since = Date.now();
    assert.ok(Date.now() - since < PATIENCE_MS, `${id} is stuck in ${state}`);
  }
}
