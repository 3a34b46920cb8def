// One host of the shop, as its platform sees it: a process that can be replaced, and a disk that outlasts it.

import { fork } from "node:child_process";
import { once } from "node:events";
import { Disk } from "./runtime/disk.mjs";

/** @import { ChildProcess } from "node:child_process" */
/** @import { Config } from "./runtime/app.mjs" */

/** A small young generation keeps a healthy process's memory level, so that real growth shows. The rest saves CPU. */
const NODE_FLAGS = ["--max-semi-space-size=1", "--no-opt", "--single-threaded"];

export class Host {
  /** @type {ChildProcess | undefined} */
  #process;
  /** @type {Set<ChildProcess>} During a restart there are two. */
  #living = new Set();

  /** @param {Config} config */
  constructor(config) {
    this.config = config;
    this.disk = new Disk(config.diskFolder);
  }

  get url() {
    return `http://127.0.0.1:${this.config.port}`;
  }

  /** The new process loads before the old one ends, so the port is closed only for a moment. */
  async restart() {
    const next = fork(new URL("main.mjs", import.meta.url), [this.config.service], { execArgv: NODE_FLAGS });
    this.#living.add(next.once("exit", () => this.#living.delete(next)));
    await this.#reportOf(next);
    const old = this.#process;
    this.#process = next;
    if (old) await this.#end(old);
    next.send(this.config);
    await this.#reportOf(next);
  }

  /** Has the running process read its settings again. */
  reload() {
    this.#process?.send(this.config);
  }

  /** @param {NodeJS.Signals} signal */
  signal(signal) {
    this.#process?.kill(signal);
  }

  async stop() {
    await Promise.all([...this.#living].map((child) => this.#end(child)));
  }

  /** @param {ChildProcess} child */
  async #end(child) {
    // No other signal ends a process that is frozen.
    if (this.#living.has(child) && child.kill("SIGKILL")) await once(child, "exit");
  }

  /** @param {ChildProcess} child */
  #reportOf(child) {
    return new Promise((resolve, reject) => {
      child.once("message", resolve).once("exit", () => reject(new Error(`${this.config.host} ended while it was starting.`)));
    });
  }
}
