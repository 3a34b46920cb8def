// The resident memory of another process.

import { run } from "./e2e.mjs";

/**
 * In MB.
 * @param {number} pid
 */
export const resident = async (pid) => Number((await run("ps", ["-o", "rss=", "-p", String(pid)])).stdout) * 0.001024;

/**
 * The most that it holds until `work` has ended.
 * @param {number} pid
 * @param {Promise<unknown>} work
 */
export async function mostResident(pid, work) {
  let [most, isWorking] = [0, true];
  const watch = async () => {
    do most = Math.max(most, await resident(pid));
    while (isWorking);
  };
  await Promise.all([work.finally(() => (isWorking = false)), watch()]);
  return most;
}
