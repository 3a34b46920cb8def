// The faults. One that is aimed at a request or a commit waits for it, so every fault that is counted has struck.

import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../support/process.mjs";
import { PATIENCE_MS } from "./client.mjs";

/** @import { Cluster } from "./cluster.mjs" */
/** @import { Outside } from "./outside.mjs" */
/** @import { Random } from "./random.mjs" */
/** @import { Runner } from "./runner.mjs" */
/** @import { Team } from "./team.mjs" */
/**
 * @typedef {object} Occasion
 * @property {Cluster} cluster
 * @property {Outside} outside
 * @property {Team} team
 * @property {Runner} runner
 * @property {Random} random
 * @property {number} round how many of this kind came before
 * @property {AbortSignal} signal
 */
/** @typedef {{ name: string, parts: string[], strike(occasion: Occasion): Promise<void> }} Fault Two that share a part never overlap. */

/** Something that only each kind of transaction sends. The cuts take them in turn, the most delicate first. */
const COMMITS = [
  ...[
    "dispatch_started", "proposal_approved", "dispatch_finished", "mitigation_proposed", "incident_opened",
    "postcheck_observed", "postcheck_assessed", "memory_certified", "hypothesis_recorded",
  ].map((type) => `"type":"${type}"`),
  // How a receipt's signature begins.
  Buffer.from('{"alg":"Ed25519"').toString("base64url").slice(0, 20),
];

/** The servers wait 15 seconds for the metrics source, the archive and the notifier. */
const BEYOND_PATIENCE_MS = 16_000;
const STALLED_SENDERS = 200;

/** @type {(occasion: Pick<Occasion, "random" | "round">) => number} A few seconds, and every fifth time longer than the servers wait. */
const stallMs = ({ random, round }) => (round % 5 === 2 ? BEYOND_PATIENCE_MS : random.between(1_000, 4_000));

/**
 * `sprung` resolves once `spring` has been called.
 * @param {string} what
 * @param {AbortSignal} signal
 */
function trap(what, signal) {
  let isSprung = false;
  const sprung = () => until(what, () => isSprung || signal.aborted, PATIENCE_MS / 1000).then(() => signal.throwIfAborted());
  return { spring: () => void (isSprung = true), sprung };
}

/** @type {(when: "before" | "after") => Fault} */
const cut = (when) => ({
  name: `connection cut ${when} COMMIT`,
  parts: ["proxy"],
  async strike({ cluster, round, signal }) {
    const text = COMMITS[round % COMMITS.length];
    const { spring, sprung } = trap(`a transaction with ${text}`, signal);
    cluster.proxy.aimAt({ when, text, onCut: spring });
    await sprung().finally(() => cluster.proxy.aimAt());
  },
});

/** @type {(name: string, mode: "fast" | "immediate") => Fault} */
const restartPostgres = (name, mode) => ({
  name,
  parts: ["postgres"],
  async strike({ cluster, random }) {
    await cluster.postgres.stop(mode);
    await sleep(random.between(0, 1_000));
    await cluster.postgres.start();
  },
});

/** @type {(part: "target" | "metrics" | "archive" | "notifier" | "model") => Fault} */
const stall = (part) => ({
  name: `${part} stalled`,
  parts: [part],
  async strike({ outside, random, round, signal }) {
    const { spring, sprung } = trap(`a request to the ${part}`, signal);
    const end = outside[part].hold(spring);
    const span = part === "target" ? random.between(1_000, 4_000) : stallMs({ random, round });
    await sprung().then(() => sleep(span)).finally(() => end(round % 2 === 1));
  },
});

/** @type {(part: "target" | "model", occasion: Occasion) => Promise<void>} */
async function killServersDuring(part, { cluster, outside, signal }) {
  const { spring, sprung } = trap(`a request to the ${part}`, signal);
  const end = outside[part].hold(spring);
  await sprung().then(() => Promise.all([0, 1].map(cluster.kill))).finally(() => end(true));
  await Promise.all([0, 1].map(cluster.restart));
}

/** @type {Fault} To a standby that has every commit, as a synchronous one does. */
export const FAILOVER = { name: "Postgres failed over", parts: ["postgres"], strike: ({ cluster }) => cluster.postgres.promote() };

/** @type {Fault[]} */
export const FAULTS = [
  {
    name: "one server killed",
    parts: ["servers"],
    async strike({ cluster, random }) {
      const index = random.between(0, 2);
      await cluster.kill(index);
      await sleep(random.between(0, 3_000));
      await cluster.restart(index);
    },
  },
  {
    name: "both servers killed during an action",
    parts: ["servers", "target"],
    strike: (occasion) => killServersDuring("target", occasion),
  },
  {
    name: "both servers killed while a model answers",
    parts: ["servers", "model"],
    strike: (occasion) => killServersDuring("model", occasion),
  },
  {
    name: "runner killed during a script",
    parts: ["target"],
    async strike({ runner, outside, signal }) {
      const { spring, sprung } = trap("a script", signal);
      const end = outside.target.hold(spring, "/prune");
      await sprung().then(runner.kill).finally(() => end(true));
      await runner.begin();
    },
  },
  restartPostgres("Postgres restarted", "fast"),
  restartPostgres("Postgres crashed", "immediate"),
  { name: "Postgres frozen", parts: ["postgres"], strike: (occasion) => occasion.cluster.postgres.frozen(() => sleep(stallMs(occasion))) },
  FAILOVER,
  {
    name: "witness killed",
    parts: ["witness"],
    async strike({ cluster, random }) {
      await cluster.witness.kill();
      await sleep(random.between(1_000, 4_000));
      await cluster.witness.begin();
    },
  },
  {
    name: "senders stalled",
    parts: ["servers"],
    async strike(occasion) {
      const sockets = Array.from({ length: STALLED_SENDERS }, occasion.team.stalledSender);
      await sleep(stallMs(occasion));
      for (const socket of sockets) socket.destroy();
    },
  },
  cut("before"),
  cut("after"),
  stall("target"),
  stall("metrics"),
  stall("archive"),
  stall("notifier"),
  stall("model"),
];
