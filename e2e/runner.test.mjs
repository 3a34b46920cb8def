// The runner as a team uses it: set up from its manual, seen in the room, and killed at the worst moments.

import assert from "node:assert/strict";
import { once } from "node:events";
import { appendFile, cp, mkdir, readdir, readFile, utimes, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import test from "node:test";
import { signIn } from "../benches/support/http.mjs";
import { enrol } from "./support/browser-passkeys.mjs";
import { invitationIn } from "./support/browser-site.mjs";
import { collectErrors, DESKTOP, newDevice, PHONE, press, shows, startBrowser } from "./support/browser.mjs";
import { api, countersign, PROGRAM, startServer, verifyWithBoth } from "./support/countersign.mjs";
import { startPrometheus } from "./support/monitoring.mjs";
import { defer, freePort, ROOT, run, scratch, start, until } from "./support/process.mjs";

const EXAMPLE = join(ROOT, "examples/runner");
const SETTINGS = "first_look = false\n[memory]\nembeddings = false\n";
const QUICK = "recovery: { settle: 3s, window: 2s, step: 1s }";

/** A server and a copy of the example's folder, with an alert of `batch` firing. */
async function setUp(t, { settings = SETTINGS, catalogue }) {
  const [site, folder] = [await startServer(t, { settings }), await scratch(t)];
  await cp(EXAMPLE, folder, { recursive: true });
  const at = (name) => join(folder, name);
  const edit = async (name, change) => writeFile(at(name), change(await readFile(at(name), "utf8")));
  await edit("runner.toml", (text) => text.replace("https://countersign.example.com", site.url));
  await edit("catalog.yaml", catalogue);
  await site.cli("catalog", "apply", at("catalog.yaml"));
  await writeFile(at("runner.token"), await site.cli("token", "create", "batch1", "--scope", "runner"));

  await site.cli("user", "invite", "Platform", "--role", "operator");
  const token = async (scope) => api(site.url, await site.cli("token", "create", scope, "--scope", scope, "--owner", "Platform"));
  const [intake, agent] = [await token("intake"), await token("agent")];
  const labels = { alertname: "SpoolFull", service: "batch", severity: "critical" };
  const alert = { status: "firing", startsAt: new Date().toISOString(), labels, annotations: { summary: "The spool is full" } };
  await intake.post("/api/v1/intake/alertmanager", { version: "4", alerts: [alert] });
  const [{ id }] = (await agent.get("/api/v1/incidents")).incidents;

  async function propose(fix) {
    const { epoch } = await agent.capabilities(id);
    const proposed = await agent.call(id, "propose_mitigation", { epoch, params: {}, rationale: "Old files fill it.", ...fix });
    assert.equal(proposed.error, undefined);
    return { epoch: proposed.epoch, digest: proposed.proposal.digest };
  }

  /** Adds a script to the runner's file, as the manual says to. */
  async function addScript(name, body) {
    await writeFile(at(`${name}.sh`), `#!/bin/sh\n${body}\n`);
    await appendFile(at("runner.toml"), (await countersign(["runner", "pin", `${name}.sh`], { cwd: folder })).stdout);
  }

  async function startRunner() {
    const runner = start(t, PROGRAM, ["runner", at("runner.toml")]);
    await runner.waitFor("the runner", () => /is connected|no contact/.test(runner.output()));
    return runner;
  }
  const pinApprovers = async () => writeFile(at("trust.json"), await site.cli("keys", "export", "--approvers"));
  return { site, agent, id, at, propose, addScript, pinApprovers, startRunner };
}

async function screenshots(page, name) {
  if (!process.env.SCREENSHOTS) return;
  for (const size of [PHONE, DESKTOP]) {
    await page.setViewportSize(size);
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${size.width}.png`), fullPage: true });
  }
}

test("the manual shows the example's files, whose configuration is under twenty lines", async () => {
  const manual = await readFile(join(ROOT, "docs/runner.md"), "utf8");
  const files = await Promise.all(["runner.toml", "catalog.yaml", "prune.sh"].map((name) => readFile(join(EXAMPLE, name), "utf8")));
  for (const text of files) assert.ok(manual.includes(text), text);
  assert.equal(files.slice(0, 2).join("").split("\n").filter(Boolean).length, 19);
  const pinned = await countersign(["runner", "pin", "prune.sh"], { cwd: EXAMPLE });
  assert.ok(pinned.stdout.includes("sha256") && files[0].includes(pinned.stdout), pinned.stdout);
});

test("the example's script is approved, run and measured, and both verifiers accept its receipt", async (t) => {
  const port = await freePort();
  const settings = `${SETTINGS}[prometheus]\nurl = "http://127.0.0.1:${port}"\n`;
  // On a busy machine a scrape can time out, which leaves a gap, or come after the first window has begun.
  const patient = `'max(last_over_time(spool_files{service="batch"}[1m]))', takes_up_to: 1m`;
  const catalogue = (text) => text.replace("checks:", `${QUICK}\n    checks:`).replace(/'max\(.*\)'/, patient);
  const team = await setUp(t, { settings, catalogue });
  const { site, agent, id, at } = team;
  await mkdir(at("spool"));
  await writeFile(at("spool/new"), "");
  for (let number = 0; number < 120; number++) await writeFile(at(`spool/${number}`), "").then(() => utimes(at(`spool/${number}`), 0, 0));
  const exporter = createServer(async (_, response) => {
    response.setHeader("content-type", "text/plain; version=0.0.4");
    response.end(`spool_files{service="batch"} ${(await readdir(at("spool"))).length}\n`);
  });
  await once(exporter.listen(0, "127.0.0.1"), "listening");
  defer(t, () => exporter.close().closeAllConnections());
  const prometheus = await startPrometheus(t, { port, scrape: `http://127.0.0.1:${exporter.address().port}/metrics`, rules: [] });
  await until("the first scrapes", () => prometheus.finds("count_over_time(spool_files[1m]) > 2"));

  const [operator, doctor] = [await signIn(site, "On call", "operator"), async () => (await countersign(["doctor", ...site.where])).stdout];
  await team.pinApprovers();
  assert.match(await doctor(), /^FAILED {2}script of prune: The runner batch1 is not alive/m);
  await team.startRunner();
  assert.match(await doctor(), /^ok +runner batch1\nok +script of prune$/m);

  await operator.order(`/incidents/${id}/commands/approve`, await team.propose({ action: "prune", params: { days: 7 } }));
  const { epoch } = await agent.reach(id, "POSTCHECK_READY");
  const { verdict, observation } = await agent.call(id, "inspect_incident");
  assert.deepEqual([verdict, await readdir(at("spool"))], ["recovered", ["new"]]);

  const assessment = { epoch, observation_id: observation.id, classification: "recovered", rationale: "It is empty." };
  const { memory } = await agent.call(id, "record_postcheck_assessment", assessment);
  const reviewer = await signIn(site, "Reviewer", "reviewer");
  const [, revision] = (await reviewer.get(`/review/${memory.id}`)).match(/id="ruling-(\d+)/);
  await reviewer.order(`/review/${memory.id}`, { revision, ruling: "memory_certified", reason: "It worked." });
  const receipt = await until("the receipt", () => agent.send(`/api/v1/incidents/${id}/receipt.zip`).then((sent) => sent.status === 200 && sent));
  await writeFile(at("receipt.zip"), Buffer.from(await receipt.arrayBuffer()));
  await writeFile(at("auditor.json"), await site.cli("keys", "export"));
  assert.deepEqual(await verifyWithBoth(at("receipt.zip"), at("auditor.json"), "--require", "passkey"), ["VERIFIED", "VERIFIED"]);
});

test("the room warns of a runner that is not alive, and then follows its script's output", async (t) => {
  const team = await setUp(t, { catalogue: (text) => `${text}  drain: { description: Drain the spool., targets: [batch], risk: low, run: { runner: batch1, script: drain } }\n` });
  const lines = 'for n in $(seq 40); do echo "moved /var/spool/batch/incoming/2026/12/31/report-$n.csv.gz to cold storage"; done';
  await team.addScript("drain", `${lines}; until [ -e go ]; do sleep 0.1; done; echo '<b>halfway</b>'; until [ -e end ]; do sleep 0.1; done; exit 4`);
  const page = await newDevice(await startBrowser(t));
  const errors = collectErrors(page);
  await enrol(page, invitationIn(await team.site.cli("user", "invite", "On call", "--role", "operator")));
  await team.pinApprovers();
  await team.propose({ action: "drain" });
  await page.goto(`${team.site.url}/incidents/${team.id}`);
  const warning = page.getByText("The runner batch1 is not alive");
  await warning.waitFor();
  await screenshots(page, "runner-warning");
  await team.startRunner();
  await warning.waitFor({ state: "detached" });
  await page.locator("#runners").getByText("Alive", { exact: true }).waitFor();

  await press(page, "Approve");
  const output = page.getByRole("region", { name: "What the script has printed so far" });
  await output.getByText("report-40").waitFor();
  await writeFile(team.at("go"), "");
  await output.getByText("<b>halfway</b>").waitFor();
  await screenshots(page, "runner-running");
  await page.setViewportSize(PHONE);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width);
  await writeFile(team.at("end"), "");
  await shows(page, "INVESTIGATING");
  await page.locator("#now").getByText("The script exited with 4.").first().waitFor();
  assert.deepEqual(errors, []);
});

/** In the order in which they run: two steps, and then their undos. */
const RUNS = ["pause", "shrink", "grow", "resume"];
const PLAN = `services: { batch: { ${QUICK} } }
x-action: &action { description: One step., targets: [batch], risk: low }
actions:
  pause: { <<: *action, run: { runner: batch1, script: pause }, undo: { action: resume } }
  shrink: { <<: *action, run: { runner: batch1, script: shrink }, undo: { action: grow } }
  grow: { <<: *action, run: { runner: batch1, script: grow } }
  resume: { <<: *action, run: { runner: batch1, script: resume } }
`;

/** A plan and its undos are approved, and its alert goes on firing. Each script waits until it is let go. */
async function approvePlan(t) {
  const team = await setUp(t, { settings: `${SETTINGS}[intake]\nresolution_lag = "1s"\n`, catalogue: () => PLAN });
  for (const name of RUNS) {
    await team.addScript(name, `echo $$ > ${name}.pid; echo "began ${name}" >> ran; until [ -e ${name}.go ]; do sleep 0.1; done; echo "ended ${name}" >> ran`);
  }
  const operator = await signIn(team.site, "On call", "operator");
  await team.pinApprovers();
  const seen = await team.propose({ action: "pause", then: [{ action: "shrink", params: {} }] });
  await operator.order(`/incidents/${team.id}/commands/approve`, { ...seen, undo: "on" });
  const ran = async () => (await readFile(team.at("ran"), "utf8")).trim().split("\n");
  return {
    ...team,
    ran,
    logs: (line) => until(line, async () => (await ran()).includes(line)),
    letGo: (name) => writeFile(team.at(`${name}.go`), ""),
    attest: ({ epoch }) => operator.order(`/incidents/${team.id}/commands/attest`, { epoch, digest: seen.digest }),
  };
}

test("killing the server, in each step and undo and before any, repeats nothing and loses no result", async (t) => {
  const plan = await approvePlan(t);
  let { server } = plan.site;
  const restart = async () => ({ server } = await startServer(t, { ...plan.site, settings: await readFile(plan.site.where[1], "utf8") }));
  await server.stop("SIGKILL");
  let runner = await plan.startRunner();
  await restart();

  for (const [position, name] of RUNS.entries()) {
    await plan.logs(`began ${name}`);
    await server.stop("SIGKILL");
    const logged = runner.output().length;
    await plan.letGo(name);
    await runner.waitFor("the result", () => runner.output().slice(logged).includes("has not taken its result"));
    // The result is then only on the runner's disk.
    if (position % 2 === 1) runner = await runner.stop("SIGKILL").then(plan.startRunner);
    await restart();
  }
  await plan.agent.reach(plan.id, "POSTCHECK_READY");
  assert.deepEqual(await plan.ran(), RUNS.flatMap((name) => [`began ${name}`, `ended ${name}`]));
});

test("killing the runner in each step and undo ends its script, is unknown, and repeats nothing", async (t) => {
  const plan = await approvePlan(t);
  let runner = await plan.startRunner();
  for (const name of RUNS) {
    await plan.logs(`began ${name}`);
    await runner.stop("SIGKILL");
    const pid = (await readFile(plan.at(`${name}.pid`), "utf8")).trim();
    await until("the script to end", async () => /^Z?$/.test((await run("ps", ["-o", "stat=", "-p", pid])).stdout.trim().slice(0, 1)));
    runner = await plan.startRunner();
    await plan.attest(await plan.agent.reach(plan.id, "EXECUTION_UNKNOWN"));
  }
  await plan.agent.reach(plan.id, "POSTCHECK_READY");
  assert.deepEqual(await plan.ran(), RUNS.map((name) => `began ${name}`));
});

test("a runner that is asked to stop finishes its script, reports it, and takes no more", async (t) => {
  const plan = await approvePlan(t);
  const runner = await plan.startRunner();
  await plan.logs("began pause");
  const second = await countersign(["runner", plan.at("runner.toml")]);
  assert.deepEqual([second.status, /Another runner is using/.test(second.stderr)], [1, true]);

  const stopped = runner.stop();
  await runner.waitFor("its word", () => runner.output().includes("waiting for the running scripts"));
  await plan.letGo("pause");
  assert.deepEqual(await stopped, [0, null]);
  assert.deepEqual(await plan.ran(), ["began pause", "ended pause"]);
  await plan.startRunner();
  await plan.logs("began shrink");
  await Promise.all(RUNS.map(plan.letGo));
});
