// A runner with one script, which tells the actions' target that it ran.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { countersign, PROGRAM } from "../support/countersign.mjs";
import { scratch, start } from "../support/process.mjs";

/** @import { Cluster } from "./cluster.mjs" */
/** @import { Outside } from "./outside.mjs" */
/** @import { Scope } from "./relay.mjs" */
/** @typedef {Awaited<ReturnType<typeof startRunner>>} Runner */

export const RUNNER = "host1";

/** @param {string} url */
const script = (url) => `#!${process.execPath}
const headers = { "script-run": process.env.COUNTERSIGN_RUN, "script-incident": process.env.COUNTERSIGN_INCIDENT };
fetch("${url}", { method: "POST", headers }).catch(() => {}).then(() => process.exit(0));
`;

/**
 * The operators must have their passkeys by now.
 * @param {Scope} t
 * @param {Cluster} cluster
 * @param {Outside} outside
 */
export async function startRunner(t, { origin, cli }, { target }) {
  const folder = await scratch(t);
  await writeFile(join(folder, "prune"), script(`${target.url}/prune`));
  await writeFile(join(folder, "token"), await cli("token", "create", RUNNER, "--scope", "runner"));
  await writeFile(join(folder, "trust.json"), await cli("keys", "export", "--approvers"));
  const pinned = await countersign(["runner", "pin", "prune"], { cwd: folder });
  assert.equal(pinned.status, 0, pinned.stderr);
  const file = join(folder, "runner.toml");
  await writeFile(file, `name = "${RUNNER}"\nserver = "${origin}"\ntoken.file = "token"\ntrust = "trust.json"\n${pinned.stdout}`);

  /** @type {ReturnType<typeof start>} */
  let running;
  async function begin() {
    running = start(t, PROGRAM, ["runner", file]);
    await running.waitFor("the runner", () => /is connected|no contact/.test(running.output()));
  }
  await begin();
  return { begin, kill: () => running.stop("SIGKILL") };
}
