// `countersign witness`, and a demo that is set up to use a witness.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PROGRAM, startDemo } from "./countersign.mjs";
import { signIn } from "./operator.mjs";
import { freePort, scratch, start, until } from "./process.mjs";

export async function startWitness(t, ...args) {
  const [folder, port] = [await scratch(t), await freePort()];
  let process;
  async function begin() {
    process = start(t, PROGRAM, ["witness", "--folder", folder, "--port", String(port), "--name", "witness.example.com", ...args]);
    return process.waitFor("the witness", () => process.output().match(/key = "(.*)"/)?.[1]);
  }
  const kill = () => process.stop("SIGKILL");
  return { folder, url: `http://127.0.0.1:${port}`, key: await begin(), output: process.output(), begin, kill, crash: () => kill().then(begin) };
}

/** Starts the demo on this folder, with this witness in its settings. */
export async function startWitnessedDemo(t, { dataDir, port }, { url, key }) {
  const config = join(await scratch(t), "countersign.toml");
  await writeFile(config, `[witnesses.audit]\nurl = "${url}"\nkey = "${key}"\n`);
  const demo = await startDemo(t, { dataDir, port, args: ["--config", config] });
  const operator = await signIn(demo.operator_url);
  const read = async (path) => (await operator.send(path)).json();

  /** Declares and closes an incident, and gives the number of its receipt. */
  async function another(title) {
    const id = (await operator.post("/incidents", { service: "search", title, severity: "warning" })).next.split("/").at(-1);
    await operator.command(id, "close", { reason: "A false alarm." });
    return until("the receipt", async () => (await read(`/api/v1/receipts?incident=${id}`)).receipts[0].number);
  }

  /** Waits until the team's changes have their receipt and the witness has cosigned every receipt. */
  const witnessed = () =>
    until("the witness", async () => {
      const { receipts } = await read("/api/v1/receipts");
      return receipts.some(({ incident }) => !incident) && receipts[0].witnesses === 1;
    });
  const cli = (...words) => demo.cli(...words, "--config", config);
  return { ...demo, config, cli, operator, read, another, witnessed };
}
