// The built-in responders in the built program: the demo's recording, the room, a killed server, doctor and the spans.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import test from "node:test";
import { startSite } from "./support/browser-site.mjs";
import { collectErrors, download, newDevice, PHONE, press, shows, startBrowser } from "./support/browser.mjs";
import { countersign, startDemo, startServer, verifyWithBoth } from "./support/countersign.mjs";
import { examine } from "./support/examine.mjs";
import { startCollector } from "./support/otlp.mjs";
import { defer, scratch, until } from "./support/process.mjs";

const KEY = "words-that-no-pattern-finds";

/** Serves OpenAI's chat API. `script` gives a call as `[name, arguments]`, a text, or a status to fail with. */
async function startModel(t, script) {
  const server = createServer(async (request, response) => {
    const { messages } = await json(request);
    const role = messages[1].content.match(/^\{"role":"(\w+)"/m)?.[1];
    const step = messages.filter((message) => message.role === "assistant").length;
    const turn = await script({ role, step, seen: JSON.stringify(messages) });
    if (typeof turn === "number") return response.writeHead(turn).end(JSON.stringify({ error: { message: `Bad key ${KEY}` } }));
    const call = (name, given) => ({ index: 0, id: `call_${step}`, function: { name, arguments: JSON.stringify(given) } });
    const delta = Array.isArray(turn) ? { tool_calls: [call(...turn)] } : { content: turn };
    response.end(`data: ${JSON.stringify({ choices: [{ delta, finish_reason: "stop" }] })}\n\ndata: [DONE]\n\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(t, () => server.close().closeAllConnections());
  return `[models.main]\napi = "openai"\nurl = "http://127.0.0.1:${server.address().port}/v1"\nmodel = "scripted"\napi_key.env = "MODEL_KEY"\n`;
}

const claim = { statement: "Zorblax is slow.", claim_type: "causal", confidence: "plausible", falsifying_test: "It is quick." };
const byHand = { action: "manual_steps", params: { steps: "Restart it." }, rationale: "Its queue is stuck." };

test("the demo's responders play a labelled recording on an incident of their own", async (t) => {
  const demo = await startDemo(t);
  const page = await newDevice(await startBrowser(t));
  const errors = collectErrors(page);
  await page.goto(demo.operator_url);
  await page.goto(`${demo.url}/incidents`);
  await press(page, "Watch the responders");
  await page.getByText("This is a recording: no model is running.").waitFor();
  await page.getByRole("heading", { name: "The responders are investigating" }).waitFor();
  await shows(page, "AWAITING_OPERATOR_APPROVAL");
  await page.getByText("It proposed use_standby_database.").waitFor();
  assert.match(await page.locator("#responders").innerText(), /Suspects stock-db[^]*No objection/);
  await examine(t, page, "responders-proposal");

  const room = page.url();
  await page.getByRole("link", { name: "Investigator" }).click();
  await page.getByText("a recording of a model").waitFor();
  await examine(t, page, "responders-transcript");

  await page.goto(room);
  await press(page, "Approve");
  await page.getByText("It drafted the postmortem's narrative").waitFor();
  assert.match(await (await page.request.get(`${room}/postmortem.md`)).text(), /A model wrote this section \(a recording of a model\)/);
  await press(page, "Go on as the demo’s reviewer");
  await press(page, "Certify");
  await page.getByRole("link", { name: "Back to the incident" }).waitFor();
  await page.goto(room);
  const receipt = await download(t, page, "Download the receipt");
  assert.deepEqual(await verifyWithBoth(receipt, demo.trust_file, "--allow-clicks"), ["VERIFIED", "VERIFIED"]);

  const first = await demo.agent.call(demo.incident_id, "inspect_incident", { section: "board" });
  assert.deepEqual([first.state, first.epoch, first.board], ["INVESTIGATING", 1, []], "it still waits for the visitor's agent");
  assert.deepEqual(errors, []);
});

test("with a model set, the demo uses it, and a question and an objection reach the room", async (t) => {
  const models = await startModel(t, ({ role, step, seen }) => {
    if (role === "critic") return ["rule_on_draft", { checked: "The logs.", objection: "Nothing shows a stuck queue. The database's lock fits better." }];
    if (role !== "remediation") return "Nothing to add.";
    if (seen.includes("the answer is: Yes")) return ["propose_mitigation", byHand];
    return step === 0 ? ["ask_operator", { question: "May the shop be down for a minute?", choices: ["Yes", "No"] }] : "That depends on the answer.";
  });
  const config = join(await scratch(t), "demo.toml");
  await writeFile(config, models);
  const demo = await startDemo(t, { args: ["--config", config], env: { MODEL_KEY: KEY } });
  const page = await newDevice(await startBrowser(t));
  await page.goto(demo.operator_url);
  await press(page, "Call the responders in");
  await page.getByText("That depends on the answer.").waitFor();
  assert.equal(await page.locator("#recording").count(), 0);
  await examine(t, page, "responders-question");

  await press(page, "Yes");
  await shows(page, "AWAITING_OPERATOR_APPROVAL");
  await examine(t, page, "responders-objection");
  await page.setViewportSize(PHONE);
  const [objection, approve] = await Promise.all([page.locator(".objection").boundingBox(), page.locator("#approve").boundingBox()]);
  assert.ok(objection.y < approve.y && approve.y + approve.height <= PHONE.height, "both are on the first screen");
});

test("a server that is killed is followed by another, and spans and logs hold no content", async (t) => {
  let [site, raised, hasKilled] = [undefined, undefined, false];
  const models = await startModel(t, async ({ role, step }) => {
    if (role === "triage") return 401;
    if (role === "investigator" && step === 1 && !hasKilled) {
      hasKilled = true;
      await raised;
      await site.server.stop("SIGKILL");
    }
    if (role === "investigator") return step === 0 ? ["record_hypothesis", claim] : "It is Zorblax.";
    return role === "remediation" ? ["propose_mitigation", byHand] : ["report_ready", { ready: true }];
  });
  const collector = await startCollector(t);
  const settings = `memory.embeddings = false\n${models}\n[responders]\nmodel = "main"\nowner = "Platform team"\ncritic = "off"\n`;
  const env = { MODEL_KEY: KEY, COUNTERSIGN_LOG: "trace,tokio_postgres=off,hyper_util=off" };
  site = await startSite(t, { settings, env });
  raised = site.raise("checkout");
  const id = await raised;
  await site.server.exited;
  assert.ok(!site.server.output().includes(KEY));

  const traced = { MODEL_KEY: KEY, OTEL_EXPORTER_OTLP_ENDPOINT: collector.url };
  const second = await startServer(t, { settings, dataDir: site.dataDir, port: site.port, env: traced });
  await site.agent.reach(id, "AWAITING_OPERATOR_APPROVAL");
  assert.equal((await site.agent.call(id, "inspect_incident", { section: "board" })).board.length, 1);

  await until("the spans", () => collector.spans().some(({ name }) => name === "invoke_agent remediation"));
  const chat = collector.spans().find(({ name }) => name === "chat scripted");
  assert.deepEqual([chat["gen_ai.operation.name"], chat["gen_ai.provider.name"], chat["gen_ai.request.model"]], ["chat", "openai", "scripted"]);
  assert.ok(chat["gen_ai.usage.input_tokens"] > 1000);
  assert.ok(collector.requests.every(({ body }) => !body.includes("Zorblax") && !body.includes(KEY)));

  await t.test("doctor tries the model with a tool call, and names what is missing", async () => {
    const doctor = async (env) => (await countersign(["doctor", ...second.where], { env })).stdout;
    assert.match(await doctor({ MODEL_KEY: KEY }), /^ok +model main\nok +responders' owner$/m);
    assert.match(await doctor({}), /^FAILED +model main: The variable MODEL_KEY is not set/m);
  });

  await t.test("a team edits the role files that init writes, and applies them", async () => {
    const folder = join(await scratch(t), "ours");
    await second.cli("responders", "init", folder);
    const before = await second.cli("responders", "list");
    const critic = join(folder, "roles/critic.md");
    await writeFile(critic, `${await readFile(critic, "utf8")}\nDistrust restarts.\n`);
    await mkdir(join(folder, "skills"));
    await writeFile(join(folder, "skills/locks.md"), "---\ndescription: Finding a lock's holder.\nroles: [investigator]\n---\nLook.\n");
    assert.equal(await second.cli("responders", "apply", folder), "Applied 10 role files and 1 skill.");
    const digests = (listed) => listed.split("\n").slice(1).map((line) => line.split(/ +/).slice(0, 3).join(" "));
    const changed = digests(await second.cli("responders", "list")).filter((line) => !digests(before).includes(line));
    assert.deepEqual(changed.map((line) => line.split(" ")[0]), ["investigator", "critic"]);
    assert.match(await second.cli("audit", "ledger"), /VERIFIED/);
  });
});
