// The built program, as a user runs it.

import assert from "node:assert/strict";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { freePort, ROOT, run, scratch, start, until } from "./process.mjs";

export const PROGRAM = process.env.COUNTERSIGN_PROGRAM ?? resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug/countersign");

/** Nothing of the developer's own set-up may reach a test, and no AWS client may look for a real account. */
function environment(extra) {
  const kept = ["COUNTERSIGN_MODEL_DIR", "COUNTERSIGN_POSTGRES_BIN"];
  const own = Object.entries(process.env).filter(([name]) => kept.includes(name) || !/^(COUNTERSIGN|AWS)_/.test(name));
  return { ...Object.fromEntries(own), AWS_EC2_METADATA_DISABLED: "true", ...extra };
}

export const countersign = (args, { env, program = PROGRAM, ...options } = {}) => run(program, args, { env: environment(env), ...options });

/** Starts `countersign demo`. Gives the members of demo.json, with the process and an agent's view of the API. */
export async function startDemo(t, { args = [], dataDir, port, env } = {}) {
  dataDir ??= await scratch(t);
  port ??= await freePort();
  const ready = join(dataDir, "demo.json");
  await rm(ready, { force: true });
  const server = start(t, PROGRAM, ["demo", "--port", String(port), "--data-dir", dataDir, ...args], { env: environment(env) });
  const demo = await server.waitFor("the demo", async () => JSON.parse(await readFile(ready, "utf8")));
  const cli = (...words) => succeed([...words, "--data-dir", dataDir], { env });
  return { ...demo, server, dataDir, port, cli, agent: api(demo.url, demo.agent_token) };
}

/** Starts `countersign serve` with this settings file. `cli` runs a command against it and gives its output. */
export async function startServer(t, { settings = "", args = [], dataDir, port, env, program = PROGRAM } = {}) {
  dataDir ??= await scratch(t);
  port ??= await freePort();
  await writeFile(join(dataDir, "countersign.toml"), settings);
  const where = ["--config", join(dataDir, "countersign.toml"), "--data-dir", dataDir];
  const server = start(t, program, ["serve", "--port", String(port), ...where, ...args], { env: environment(env) });
  await server.waitFor("the server", () => server.output().includes("Countersign is at"));
  const cli = (...words) => succeed([...words, ...where], { env, program });
  return { url: `http://localhost:${port}`, server, dataDir, port, where, cli };
}

async function succeed(args, options) {
  const { status, stdout, stderr } = await countersign(args, options);
  assert.equal(status, 0, `countersign ${args.join(" ")}\n${stdout}${stderr}`);
  return stdout.trim();
}

/** The HTTP API under one token. JSON bodies are given with `status` added. */
export function api(url, token) {
  const send = (path, init) => fetch(url + path, { ...init, headers: { authorization: `Bearer ${token}`, "content-type": "application/json" } });
  const json = async (response) => ({ ...(await response.json()), status: response.status });
  const get = async (path) => json(await send(path));
  const post = async (path, body) => json(await send(path, { method: "POST", body: JSON.stringify(body) }));
  const capabilities = (id) => get(`/api/v1/incidents/${id}/capabilities`);
  return {
    send,
    get,
    post,
    capabilities,
    call: (id, tool, input = {}) => post(`/api/v1/incidents/${id}/tools/${tool}`, input),
    reach: (id, state) => until(state, () => capabilities(id).then((now) => now.state === state && now)),
  };
}

/** The code that each of the two verifiers gives. */
export async function verifyWithBoth(bundle, trustFile, ...flags) {
  const args = [bundle, "--trust", trustFile, "--json", ...flags];
  const results = [await countersign(["verify", ...args]), await run(process.execPath, [join(ROOT, "verifier/verify.mjs"), ...args])];
  return results.map(({ stdout }) => JSON.parse(stdout).code);
}
