// The incident list: offers an agent the one tool with which it finds a room to open.

import { post } from "./http.js";
import { Tools, modelContext } from "./webmcp.js";

/** @type {import("./webmcp.js").Definition} */
const definition = JSON.parse(document.body.dataset.tool ?? "");

if (modelContext) {
  const tools = new Tools(modelContext, [definition], (name, input, signal) => post(`/api/v1/tools/${name}`, input, signal));
  tools.offer([definition.name]);
}
