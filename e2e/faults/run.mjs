// One run: drives the incidents, spreads the faults among them, and gathers the evidence.

import { setTimeout as sleep } from "node:timers/promises";
import { scratch } from "../support/process.mjs";
import { startCluster } from "./cluster.mjs";
import { gather, lastStarted } from "./evidence.mjs";
import { FAILOVER, FAULTS } from "./faults.mjs";
import { drive, raise } from "./incident.mjs";
import { startOutside } from "./outside.mjs";
import { openRoom } from "./pages.mjs";
import { deal, seeded } from "./random.mjs";
import { startRunner } from "./runner.mjs";
import { enrolTeam } from "./team.mjs";

/** @import { World } from "./incident.mjs" */
/** @import { Comparison } from "./pages.mjs" */
/** @import { Scope } from "./relay.mjs" */

/** The incidents whose rooms are open. Each has at most this many turns, unless a fault adds some. */
const WATCHED = [["roll_back"], ["restart", "roll_back"], ["rejected", "manual_steps"], ["rejected", "flush_cache"]];
const WATCHED_TURNS = 7;

/**
 * The seed fixes each incident's story and the faults' order, but not how they interleave. Incidents keep coming until
 * the last fault is over, so there can be more than were asked for. After a failure, nothing new begins.
 * @param {Scope} t
 * @param {{ seed: number, incidents: number, faults: number, stop?: AbortController }} options
 */
export async function runFaults(t, { seed, incidents, faults, stop = new AbortController() }) {
  /** @type {string[]} */
  const surprises = [];
  /** @type {Comparison[]} */
  const comparisons = [];
  const struck = new Map(FAULTS.map(({ name }) => [name, 0]));
  const [{ signal }, outside] = [stop, await startOutside(t)];
  const cluster = await startCluster(t, outside, surprises);
  const team = await enrolTeam(t, cluster, surprises);
  const runner = await startRunner(t, cluster, outside);
  /** @type {World} */
  const world = { seed, team, outside, journal: { alerts: [], writes: [] }, lastStarted: (id) => lastStarted(cluster, id) };
  let [begun, faultsOver] = [0, 0];

  /** @param {Error} error */
  function fail(error) {
    if (error !== signal.reason) surprises.push(error.message + (error.cause ? `: ${error.cause}` : ""));
    stop.abort();
  }

  /** @param {() => boolean} hasCome */
  async function waitUntil(hasCome) {
    while (!hasCome() && !signal.aborted) await sleep(50);
  }

  async function work() {
    while ((begun < incidents || faultsOver < faults) && !signal.aborted) await drive(world, await raise(world, begun++));
  }

  async function strikeAll() {
    /** @type {Map<string, Promise<void>>} The latest fault of each part. */
    const latest = new Map();
    for (let index = 0; index < faults; index++) {
      await waitUntil(() => begun >= ((index + 1) / faults) * incidents);
      const { name, parts, strike } = deal(FAULTS, index, seed, "faults");
      const over = Promise.all(parts.map((part) => latest.get(part))).then(async () => {
        signal.throwIfAborted();
        await strike({ cluster, outside, team, runner, random: seeded(seed, "fault", index), round: Math.floor(index / FAULTS.length), signal });
        struck.set(name, Number(struck.get(name)) + 1);
        faultsOver += 1;
      }).catch(fail);
      for (const part of parts) latest.set(part, over);
    }
    await Promise.all(latest.values());
  }

  /**
   * Its turns are spread over the faults, and the review comes after them all. The page is compared before each turn.
   * @param {(typeof rooms)[number]} room
   */
  function watch({ incident, story, compare }) {
    let turn = 0;
    /** @param {string} state */
    async function beforeTurn(state) {
      const share = state === "PENDING_REVIEW" ? 1 : Math.min(++turn / WATCHED_TURNS, 1);
      await waitUntil(() => faultsOver >= share * faults);
      comparisons.push(await compare());
    }
    return drive(world, incident, { story, beforeTurn });
  }

  const rooms = [];
  for (const [index, story] of WATCHED.entries()) {
    const incident = await raise(world, begun++);
    rooms.push({ incident, story, compare: await openRoom(team.operators[index % 2].device, cluster.origin, team.agent, incident.id) });
  }
  const workers = Array.from({ length: Math.min(Math.ceil(incidents / 3), 48) }, work);
  await Promise.all([...workers, ...rooms.map(watch), strikeAll()].map((task) => task.catch(fail)));

  const gathered = await gather(cluster, outside, await scratch(t));
  comparisons.push(...(await Promise.all(rooms.map(({ compare }) => compare()))));
  const evidence = { ...gathered, ...world.journal, comparisons, surprises: [...surprises], failovers: Number(struck.get(FAILOVER.name)) };
  return { struck, log: cluster.log, evidence };
}
