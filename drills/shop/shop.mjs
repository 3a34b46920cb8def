// The running shop, with what its platform can do to it: deploy, restart and change settings.

import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { defer, freePort, scratch } from "../../benches/support/e2e.mjs";
import { startCustomers } from "./customers.mjs";
import { Host } from "./host.mjs";
import { startOutside, VENDORS } from "./outside.mjs";
import { HttpError } from "./runtime/http.mjs";
import { CERTIFICATE } from "./services/payments.mjs";

/** @import { Scope } from "../../benches/support/scope.mjs" */
/** @import { Settings } from "./runtime/app.mjs" */
/** @typedef {(service: string, summary: string, at: Date) => Promise<void>} ReportChange */

export const ENV = "production";

const HOUR_MS = 3_600_000;

/** The last of a service's `releases` runs at the start. `last` says what it changed, and how many hours ago. */
export const SERVICES = {
  "stock-db": {
    hosts: 2,
    dependencies: [],
    releases: ["16.3", "16.4"],
    last: { hours: 400, note: "minor upgrade" },
  },
  inventory: {
    hosts: 1,
    dependencies: ["stock-db"],
    releases: ["5.2.0", "5.2.1"],
    last: { hours: 6, note: "update dependencies" },
  },
  payments: {
    hosts: 1,
    dependencies: VENDORS,
    releases: ["3.7.2", "3.8.0"],
    last: { hours: 11, note: "show the card's brand in the wallet" },
  },
  orders: {
    hosts: 1,
    dependencies: [],
    releases: ["0.9.6", "0.9.7"],
    last: { hours: 3, note: "larger barcodes on labels" },
  },
  checkout: {
    hosts: 2,
    dependencies: ["inventory", "payments", "orders"],
    releases: ["2.13.4", "2.14.0"],
    last: { hours: 30, note: "gift messages" },
  },
  gateway: {
    hosts: 1,
    dependencies: ["checkout", "inventory", "payments"],
    releases: ["1.30.2", "1.31.0"],
    last: { hours: 20, note: "compress responses with Brotli" },
  },
};

/** @param {keyof typeof SERVICES} service */
export const hostNames = (service) => Array.from({ length: SERVICES[service].hosts }, (_, index) => `${service}-${index + 1}`);

export class Shop {
  /** @type {Host[]} */
  hosts = [];
  /** @type {Settings} */
  settings = { poolSize: 20, database: "stock-db-1", vendor: "cardgate" };
  /** @type {ReportChange} */
  #report = async () => {};
  #releases = new Map(Object.entries(SERVICES).map(([name, { releases }]) => [name, [...releases]]));
  #closing = new AbortController();

  /**
   * @param {string} folder
   * @param {Awaited<ReturnType<typeof startOutside>>} outside
   */
  constructor(folder, outside) {
    this.logs = join(folder, "logs");
    this.disks = join(folder, "disks");
    this.outside = outside;
  }

  /**
   * Returns once every host listens and customers are arriving.
   * @param {Scope} t
   */
  static async start(t) {
    const folder = await scratch(t);
    const shop = new Shop(folder, await startOutside());
    defer(t, () => shop.#close());
    await mkdir(shop.logs);

    // A service starts after those that it calls.
    const peers = { ...shop.outside.peers };
    for (const service of /** @type {(keyof typeof SERVICES)[]} */ (Object.keys(SERVICES))) {
      peers[service] = {};
      for (const name of hostNames(service)) {
        const host = new Host({
          service,
          host: name,
          port: await freePort(),
          version: String(SERVICES[service].releases.at(-1)),
          logFile: join(shop.logs, `${service}.log`),
          diskFolder: join(shop.disks, name),
          peers,
          settings: shop.settings,
        });
        shop.#closing.signal.throwIfAborted();
        shop.hosts.push(host);
        await host.restart();
        peers[service][name] = host.url;
      }
    }
    shop.installCertificate(90 * 24 * HOUR_MS);
    defer(t, startCustomers(shop.host("gateway-1").url));
    return shop;
  }

  /** @param {string} name */
  host(name) {
    const host = this.hosts.find(({ config }) => config.host === name);
    if (!host) throw new HttpError(404, `There is no host ${name}.`);
    return host;
  }

  /**
   * Reports the deployments of the past, and from now on each new one.
   * @param {ReportChange} report
   */
  async reportChangesTo(report) {
    this.#report = report;
    for (const [service, { releases, last }] of Object.entries(SERVICES)) {
      await report(service, `Deployed ${service} ${releases.at(-1)}: ${last.note}`, new Date(Date.now() - last.hours * HOUR_MS));
    }
  }

  /**
   * @param {string} service
   * @param {string} version
   * @param {string} note
   */
  async deploy(service, version, note) {
    this.#releases.get(service)?.push(version);
    await this.#report(service, `Deployed ${service} ${version}: ${note}`, new Date());
    await this.restart(service);
  }

  /** @param {string} service */
  async rollBack(service) {
    const releases = this.#releases.get(service) ?? [];
    if (releases.length < 2) throw new HttpError(409, `No earlier release of ${service} is kept.`);
    releases.pop();
    await this.restart(service);
  }

  /**
   * Replaces its processes, one host at a time.
   * @param {string} service
   */
  async restart(service) {
    for (const host of this.#hostsOf(service)) {
      this.#closing.signal.throwIfAborted();
      host.config.version = String(this.#releases.get(service)?.at(-1));
      await host.restart();
    }
  }

  /**
   * @param {string} service
   * @param {Partial<Settings>} changes
   */
  configure(service, changes) {
    Object.assign(this.settings, changes);
    for (const host of this.#hostsOf(service)) host.reload();
  }

  /** @param {number} lifeMs */
  installCertificate(lifeMs) {
    const certificate = { subject: "CN=payments.shop.example", notAfter: new Date(Date.now() + lifeMs) };
    this.host("payments-1").disk.replace(CERTIFICATE, JSON.stringify(certificate));
  }

  /**
   * Stands for a job that runs beside the shop until it closes. After a failure the job tries again in a second.
   * @param {() => Promise<{ status: number }>} request
   */
  async keepSending(request) {
    while (!this.#closing.signal.aborted) {
      const reply = await request().catch(() => undefined);
      if (reply?.status !== 200) await sleep(1000);
    }
  }

  /** @param {string} service */
  #hostsOf(service) {
    return this.hosts.filter(({ config }) => config.service === service);
  }

  async #close() {
    this.#closing.abort();
    await Promise.all(this.hosts.map((host) => host.stop()));
    this.outside.close();
  }
}
