// The room: follows the incident's stream, and passes what it says to the page and to WebMCP.

import { post } from "./http.js";
import { refresh, showOffline } from "./morph.js";
import { Tools, modelContext } from "./webmcp.js";

/** @import { Call, Definition } from "./webmcp.js" */

const RECONNECT_MS = 1_000;

const { incident, tools: listed = "[]" } = document.body.dataset;
/** @type {Definition[]} */
const definitions = JSON.parse(listed);
const tools = modelContext && new Tools(modelContext, definitions, (...call) => callTool(...call), report);

let epoch = 0;
/** @type {EventSource | undefined} */
let stream;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let reconnect;

/** @param {{ epoch: number, available_tools: string[] }} standing */
function follow(standing) {
  epoch = standing.epoch;
  tools?.offer(standing.available_tools);
}

/** @type {Call} */
async function callTool(name, input, signal) {
  const reply = await post(`/api/v1/incidents/${incident}/tools/${name}`, input, signal);
  // A result can be older than the stream's last word, so it counts only if its epoch is newer.
  if (reply.epoch > epoch) follow({ epoch: reply.epoch, available_tools: reply.available_tools });
  return reply;
}

/** @param {string[]} names */
function report(names) {
  if (names.length > 0) post(`/incidents/${incident}/registrations`, { tools: names });
}

/** Every stream begins with how things stand, so connecting is also resynchronising. */
function connect() {
  clearTimeout(reconnect);
  stream?.close();
  stream = new EventSource(`/incidents/${incident}/live`);
  stream.addEventListener("message", ({ data }) => {
    const standing = JSON.parse(data);
    if (standing.epoch >= epoch) follow(standing);
    refresh();
  });
  stream.addEventListener("signed-out", () => {
    stream?.close();
    tools?.offer([]);
    refresh();
  });
  // A browser stops retrying after any answer but 200, as from a proxy during a restart.
  stream.addEventListener("error", () => {
    stream?.close();
    showOffline(true);
    refresh();
    reconnect = setTimeout(connect, RECONNECT_MS * (1 + Math.random()));
  });
}

// Back restores a page with the tools that it had, and a sleeping phone's stream dies unnoticed.
addEventListener("pageshow", ({ persisted }) => persisted && connect());
addEventListener("pagehide", () => stream?.close());
addEventListener("focus", connect);
addEventListener("online", connect);
connect();

document.getElementById(modelContext ? "webmcp-on" : "webmcp-off")?.removeAttribute("hidden");

const byHand = document.getElementById("by-hand-form");
if (byHand instanceof HTMLFormElement) {
  const result = /** @type {HTMLElement} */ (document.getElementById("by-hand-result"));
  byHand.tool.addEventListener("change", () => {
    const { required = [] } = /** @type {{ required?: string[] }} */ (definitions[byHand.tool.selectedIndex].inputSchema);
    const blank = (/** @type {string} */ name) => [name, { epoch, params: {} }[name] ?? ""];
    byHand.input.value = JSON.stringify(Object.fromEntries(required.map(blank)), null, 2);
  });
  byHand.addEventListener("submit", async (event) => {
    event.preventDefault();
    result.hidden = false;
    try {
      result.textContent = JSON.stringify(await callTool(byHand.tool.value, JSON.parse(byHand.input.value)), null, 2);
    } catch (error) {
      result.textContent = `The arguments are not JSON. ${error}`;
    }
  });
}
