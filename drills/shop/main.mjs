// One process of the shop. Its parent sends a `Config` to start it, and another whenever the settings change.
// It reports to the parent when it has loaded, and then when it listens.

import { once } from "node:events";
import { App } from "./runtime/app.mjs";
import { listen } from "./runtime/http.mjs";

/** @import { Config } from "./runtime/app.mjs" */

// It must not outlive a parent that was killed.
process.on("disconnect", () => process.exit());

const service = await import(`./services/${process.argv[2]}.mjs`);
process.send?.("loaded");
const [config] = /** @type {[Config]} */ (await once(process, "message"));
const app = new App(config, service.LOG_FORMAT);
service.start(app);
await listen(config.port, (request, body) => app.answer(`${request.method} ${request.url}`, body));
app.log.info(`${config.service} started`, { version: config.version, pid: process.pid });

process.on("message", (message) => {
  config.settings = /** @type {Config} */ (message).settings;
  app.log.info("configuration reloaded");
});
process.send?.("listening");
