// An agent in the browser. It sees and calls tools through Chromium's own WebMCP, by the DevTools protocol.

import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { until } from "./process.mjs";

export async function attachAgent(page) {
  const cdp = await page.context().newCDPSession(page);
  const tools = new Set();
  const responses = new Map();
  /** Each registration as "+name", and each withdrawal as "-name". */
  const changes = [];
  /** The text of every result. */
  const results = [];

  cdp.on("WebMCP.toolsAdded", (event) => {
    for (const { name } of event.tools) tools.add(name);
    changes.push(...event.tools.map(({ name }) => `+${name}`));
  });
  cdp.on("WebMCP.toolsRemoved", (event) => {
    for (const { name } of event.tools) tools.delete(name);
    changes.push(...event.tools.map(({ name }) => `-${name}`));
  });
  cdp.on("WebMCP.toolResponded", (event) => responses.set(event.invocationId, event));
  // A navigation drops the tools without saying so.
  cdp.on("Page.frameNavigated", () => tools.clear());
  await cdp.send("Page.enable");
  await cdp.send("WebMCP.enable");

  const listed = () => [...tools].sort();

  /** Waits until the browser lists exactly these tools, given in alphabetical order. */
  async function sees(expected) {
    const matches = () => isDeepStrictEqual(listed(), expected);
    await until("the tool list", matches).catch(() => assert.deepEqual(listed(), expected));
  }

  /** Gives the tool's result, or its refusal. */
  async function call(toolName, input = {}) {
    const { frameTree } = await cdp.send("Page.getFrameTree");
    const { invocationId } = await cdp.send("WebMCP.invokeTool", { frameId: frameTree.frame.id, toolName, input });
    const { status, output, errorText } = await until(toolName, () => responses.get(invocationId));
    assert.equal(status, "Completed", errorText);
    const [{ text }] = output.content;
    results.push(text);
    return JSON.parse(text);
  }

  /** Proposes at the current epoch. */
  async function propose(action, params = {}) {
    const { epoch } = await call("inspect_incident");
    return call("propose_mitigation", { epoch, action, params, rationale: "Requests queue for the database." });
  }

  /** Agrees with the verdict. */
  async function assess() {
    const { epoch, observation, verdict } = await call("inspect_incident");
    const input = { epoch, observation_id: observation.id, classification: verdict, rationale: "As measured." };
    return call("record_postcheck_assessment", input);
  }

  return { changes, results, listed, sees, call, propose, assess };
}
