// The settings and the catalogue that both servers share.

import { ACTIONS, BUCKET } from "./outside.mjs";
import { RUNNER } from "./runner.mjs";

/** @import { Outside } from "./outside.mjs" */

/** An operator, who owns the tokens and the responders. */
export const OWNER = "Day shift";
export const SERVICES = Array.from({ length: 20 }, (_, index) => `service-${index}`);

/**
 * No deadline passes during a run, so none can free an incident that is stuck. No flood is summed up, so each opening is owed its notice.
 * The responders have as many places as they can, since an incident that queues for one would be taken for stuck.
 * @param {{ origin: string, databaseUrl: string, keyFile: string, outside: Outside, witness?: { url: string, key: string } }} site
 */
export const settings = ({ origin, databaseUrl, keyFile, outside, witness }) => `
public_url = "${origin}"
database_url = "${databaseUrl}"
action_secret = { env = "TEST_WEBHOOK_SECRET" }
signing.key_file = ${JSON.stringify(keyFile)}
memory.embeddings = false
prometheus.url = "${outside.metrics.url}"
deadlines = { approval = "12h", escalation = "6h", assessment = "6h" }
intake.quiet_for = "6h"
flood.openings = 1000000
models.main = { api = "openai", url = "${outside.model.url}/v1", model = "scripted" }
responders = { model = "main", owner = "${OWNER}", start = "on_request", critic = "off", at_once = 32, per_day.calls = 100000 }
${witness ? `witnesses.audit = { url = "${witness.url}", key = "${witness.key}" }` : ""}

[notify.log]
to.webhook = { url = "${outside.notifier.url}", secret = { env = "TEST_WEBHOOK_SECRET" } }

[archive.s3]
name = "${BUCKET}"
region = "us-east-1"
endpoint = "${outside.archive.url}"
access_key_id = "test"
secret_access_key = { env = "TEST_SECRET_ACCESS_KEY" }
`;

/**
 * JSON is also YAML.
 * @param {string} targetUrl
 */
export function catalogue(targetUrl) {
  const latency = { alerts: ["*"], query: 'max(latency_seconds{namespace="{{scope.namespace}}"})', below: 0.5 };
  const service = { recovery: { settle: "1s", window: "1s", step: "1s" }, checks: { latency } };
  const actions = Object.entries(ACTIONS).map(([name, { approvers, isScript }]) => {
    const request = { method: "POST", url: `${targetUrl}/${name}`, timeout: "2s" };
    const means = isScript ? { run: { runner: RUNNER, script: name } } : { request };
    return [name, { description: name, targets: SERVICES, risk: "medium", approvers, ...means }];
  });
  return JSON.stringify({
    services: Object.fromEntries(SERVICES.map((name) => [name, service])),
    actions: Object.fromEntries(actions),
  });
}
