// A random system of services, simulated request by request, in which ten faults follow one another. It exports no
// counters and no labels, and its quantiles jump between a histogram's buckets as real ones do.

import { range } from "./figures.mjs";

export const FAULTS = /** @type {const} */ (["hog", "network", "errors", "no calls", "crash", "leak"]);
/** The minutes that pass before the first fault. */
export const HISTORY = 31;
const FAULTS_IN_A_SYSTEM = 10;
const BUCKETS = [0, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60];

/**
 * @typedef {ReturnType<typeof seeded>} Random
 * @typedef {{ name: string, calls: Map<Service, number>, seconds: number, scatter: number, memory: number }} Service
 *   `calls` has the share of its requests that call each other service.
 * @typedef {{ start: number, service: Service, kind: (typeof FAULTS)[number], size: number }} Fault
 * @typedef {{ served: number[], called: number[], failures: number, burst: number }} Work What a service did in a minute.
 */

/** @param {number} seed */
function seeded(seed) {
  const MODULUS = 2 ** 31 - 1;
  let state = (seed * 2654435761) % MODULUS || 1;
  const fraction = () => (state = (state * 48271) % MODULUS) / MODULUS;
  return {
    fraction,
    /** @type {(least: number, most: number) => number} */
    between: (least, most) => least + fraction() * (most - least),
    normal: () => Math.sqrt(-2 * Math.log(fraction())) * Math.cos(2 * Math.PI * fraction()),
    /** @type {<T>(items: readonly T[]) => T} */
    pick: (items) => items[Math.floor(fraction() * items.length)],
  };
}

/**
 * The first service takes all requests. Names are random, so that their order tells nothing.
 * @param {Random} random
 */
function build(random) {
  /** @type {Service[]} */
  const services = range(random.pick([8, 14, 25])).map(() => ({
    name: `s${random.fraction().toString(36).slice(2, 8)}`,
    calls: new Map(),
    seconds: 0.002 * 25 ** random.fraction(),
    scatter: random.between(0.3, 0.9),
    memory: random.between(20, 400),
  }));
  for (const [index, service] of [...services.entries()].slice(1)) {
    // The earlier a service is, the more it calls.
    const callers = range(random.pick([1, 1, 2, 3])).map(() => services[Math.floor((index + 1) ** random.fraction()) - 1]);
    for (const caller of callers) caller.calls.set(service, random.between(0.1, 0.8));
  }
  return services;
}

/**
 * As `histogram_quantile` estimates it, or NaN of no samples.
 * @param {number[]} samples
 * @param {number} share
 */
function quantile(samples, share) {
  const rank = share * samples.length;
  const counts = BUCKETS.map((bound) => samples.filter((sample) => Math.min(sample, 59) <= bound).length);
  const high = counts.findIndex((count) => count >= rank);
  const filled = (rank - counts[high - 1]) / (counts[high] - counts[high - 1]);
  return BUCKETS[high - 1] + filled * (BUCKETS[high] - BUCKETS[high - 1]);
}

/**
 * Sends one minute's requests through the services.
 * @param {Random} random
 * @param {Service[]} services
 * @param {number} requests
 * @param {Fault} [fault]
 * @returns {Work[]}
 */
function work(random, services, requests, fault) {
  /** @type {Work[]} */
  const done = services.map(() => ({ served: [], called: [], failures: 0, burst: random.fraction() < 0.03 ? random.between(2, 8) : 1 }));
  /** @type {(service: Service, kind: Fault["kind"]) => number} */
  const sizeOf = (service, kind) => (fault?.service === service && fault.kind === kind ? fault.size : 0);

  /** @type {(service: Service) => { seconds: number, failed: boolean }} */
  function serve(service) {
    if (sizeOf(service, "crash")) return { seconds: 0.001, failed: true };
    const own = done[services.indexOf(service)];
    let seconds = service.seconds * own.burst * Math.exp(service.scatter * random.normal()) * (12 * sizeOf(service, "hog") || 1);
    let failed = random.fraction() < (0.4 * sizeOf(service, "errors") || 0.0005);
    for (const [callee, share] of sizeOf(service, "no calls") ? [] : service.calls) {
      if (failed || random.fraction() >= share) continue;
      const reply = serve(callee);
      const waited = reply.seconds + 0.3 * sizeOf(callee, "network");
      own.called.push(waited);
      [seconds, failed] = [seconds + waited, reply.failed];
    }
    own.served.push(seconds);
    own.failures += Number(failed);
    return { seconds, failed };
  }
  for (let sent = 0; sent < requests; sent++) serve(services[0]);
  return done;
}

/**
 * @param {Random} random
 * @param {Service} service
 * @param {Work} work
 * @param {{ memory: number, isHogged: boolean, timesCalls: boolean }} state
 */
const measure = (random, service, { served, called, failures, burst }, { memory, isHogged, timesCalls }) => ({
  handled: served.length / 60,
  cpu_share: Math.min(1, (0.02 + (served.length * service.seconds) / 200) * Math.exp(0.2 * random.normal()) * Math.sqrt(burst) + (isHogged ? 0.8 : 0)),
  memory_mb: memory,
  received: (500 + 30 * served.length) * Math.exp(0.15 * random.normal()),
  ok_percent: 100 * (1 - failures / served.length),
  ...Object.fromEntries([50, 90, 99].map((percent) => [`served_${percent}`, quantile(served, percent / 100)])),
  ...Object.fromEntries((timesCalls ? [90, 99] : []).map((percent) => [`called_${percent}`, quantile(called, percent / 100)])),
});

/**
 * Gives a row for each minute, with a value for each `service|metric` that has one.
 * @param {number} seed
 * @param {{ apart: number, lasting: number }} minutes between the starts of two faults, and of each fault
 */
export function simulate(seed, { apart, lasting }) {
  const random = seeded(seed);
  const services = build(random);
  const [usualRequests, timesCalls] = [random.pick([120, 400, 1000]), random.fraction() < 0.6];
  /** @type {Fault[]} */
  const faults = range(FAULTS_IN_A_SYSTEM).map((number) => {
    const kind = random.pick(FAULTS);
    const able = services.filter((service, index) => (kind === "no calls" ? service.calls.size > 0 : index > 0));
    return { start: HISTORY + number * apart, service: random.pick(able), kind, size: random.between(0.5, 1.5) };
  });

  let [load, drifts] = [0, services.map(() => 0)];
  const rows = range(HISTORY + FAULTS_IN_A_SYSTEM * apart).map((minute) => {
    const fault = faults.find(({ start }) => start <= minute && minute < start + lasting);
    load = 0.9 * load + 0.04 * random.normal();
    drifts = drifts.map((drift) => 0.95 * drift + 0.01 * random.normal());
    const done = work(random, services, usualRequests * Math.exp(load) + Math.sqrt(usualRequests) * random.normal(), fault);
    const cells = services.flatMap((service, index) => {
      const own = fault?.service === service ? fault : undefined;
      if (own?.kind === "crash") return [];
      const leaked = own?.kind === "leak" ? 0.4 * own.size * (minute - own.start + 1) : 0;
      const memory = service.memory * (Math.exp(drifts[index]) + leaked);
      const values = measure(random, service, done[index], { memory, isHogged: own?.kind === "hog", timesCalls });
      return Object.entries(values).map(([metric, value]) => /** @type {const} */ ([`${service.name}|${metric}`, value]));
    });
    return new Map(cells.filter(([, value]) => Number.isFinite(value)));
  });
  return { services, faults, rows };
}
