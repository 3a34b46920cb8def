// What the servers reach out to: the actions' target, the metrics source, a webhook receiver, an S3 bucket and a model.
// Each keeps its own record. An incident is known here by its namespace.

import { randomBytes } from "node:crypto";
import { signatureOf } from "../support/receivers.mjs";
import { startModel } from "./model.mjs";
import { startStandIn } from "./stand-in.mjs";

/** @import { Scope } from "./relay.mjs" */
/** @typedef {Awaited<ReturnType<typeof startOutside>>} Outside */
/** @typedef {{ digest: string, position: number, action: string, namespace: string, approvals: number, isAuthentic: boolean, status: number }} Run */

export const BUCKET = "receipts";
/** The one answer of the target which means that nothing ran. */
export const FORBIDDEN = 403;

/**
 * What the target answers to each action, and whether the action cures the fault.
 * @type {Record<string, { status: number, cures: boolean, approvers: number, isScript?: true }>}
 */
export const ACTIONS = {
  roll_back: { status: 200, cures: true, approvers: 1 },
  drop_traffic: { status: 200, cures: true, approvers: 2 },
  restart: { status: 200, cures: false, approvers: 1 },
  flush_cache: { status: 500, cures: true, approvers: 1 },
  prune: { status: 200, cures: true, approvers: 1, isScript: true },
  resize: { status: FORBIDDEN, cures: false, approvers: 1 },
};

/**
 * It does not drop repeats, as a careful target would.
 * @param {Scope} t
 * @param {string} secret
 * @param {(namespace: string) => void} cure
 */
async function startTarget(t, secret, cure) {
  /** @type {Run[]} */
  const runs = [];
  /** @type {Map<string, number>} How many operators have set out to approve each proposal. */
  const approving = new Map();
  /** @type {Map<string, string>} By incident, which is all that a script is told. */
  const namespaces = new Map();
  const standIn = await startStandIn(t, ({ headers, url = "" }, body) => {
    const action = url.slice(1);
    const { status, cures, isScript } = ACTIONS[action];
    const [digest, position = 0] = String(headers[isScript ? "script-run" : "webhook-id"]).split("-");
    const namespace = isScript ? namespaces.get(String(headers["script-incident"])) : JSON.parse(String(body)).scope.namespace;
    const isAuthentic = isScript || headers["webhook-signature"] === signatureOf({ headers, body }, secret);
    runs.push({ digest, position: Number(position), action, namespace, approvals: approving.get(digest) ?? 0, isAuthentic, status });
    if (cures) cure(namespace);
    return { status };
  });
  return { ...standIn, runs, approving, namespaces };
}

/** @param {Scope} t */
async function startMetrics(t) {
  /** @type {Map<string, number>} */
  const curedAt = new Map();
  /** @type {Set<string>} */
  const refused = new Set();
  const standIn = await startStandIn(t, (_, body) => {
    const form = new URLSearchParams(String(body));
    const namespace = form.get("query")?.match(/namespace="(.*?)"/)?.[1] ?? "";
    if (refused.has(namespace)) return { status: 400, body: JSON.stringify({ status: "error", error: "It cannot be read." }) };
    const since = curedAt.get(namespace) ?? Infinity;
    const [start, end, step] = ["start", "end", "step"].map((name) => Number(form.get(name)));
    const moments = Array.from({ length: Math.round((end - start) / step) + 1 }, (_, index) => start + index * step);
    const values = moments.map((at) => [at, at * 1000 >= since ? "0.2" : "2.4"]);
    return { body: JSON.stringify({ status: "success", data: { result: [{ metric: {}, values }] } }) };
  });
  /** @param {string} namespace */
  const cure = (namespace) => void curedAt.set(namespace, curedAt.get(namespace) ?? Date.now());
  return { ...standIn, cure, refused };
}

/**
 * A notice has arrived only once it has been answered, so one that was hung up on must come again.
 * @param {Scope} t
 */
async function startNotifier(t) {
  /** @type {Map<string, { incident: string, occasion: string }>} By id, which is the same on every try. */
  const notices = new Map();
  const standIn = await startStandIn(t, ({ headers }, body) => ({
    onSent: () => notices.set(String(headers["webhook-id"]), JSON.parse(String(body)).data),
  }));
  /** @type {(ids: string[], kind: string) => number} */
  const count = (ids, kind) => [...notices.values()].filter(({ incident, occasion }) => ids.includes(incident) && occasion === kind).length;
  return { ...standIn, notices, count };
}

/**
 * As much of a versioned bucket as the archive uses.
 * @param {Scope} t
 */
async function startArchive(t) {
  /** @type {Map<string, Buffer[]>} Every version, by the last part of its key. */
  const objects = new Map();
  /** @type {(status: number, code: string) => import("./stand-in.mjs").Answer} */
  const error = (status, code) => ({ status, body: `<Error><Code>${code}</Code></Error>` });

  const standIn = await startStandIn(t, ({ method, url, headers }, body) => {
    const { pathname, searchParams: query } = new URL(String(url), "http://127.0.0.1");
    if (query.has("versioning")) return { body: "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>" };
    if (query.has("object-lock")) return error(404, "ObjectLockConfigurationNotFoundError");
    const name = pathname.slice(pathname.lastIndexOf("/") + 1);
    const versions = objects.get(name) ?? [];
    if (method === "PUT") {
      if (versions.length > 0 && headers["if-none-match"] === "*") return error(412, "PreconditionFailed");
      objects.set(name, [...versions, body]);
      return { headers: { "x-amz-version-id": String(versions.length + 1) } };
    }
    const version = Number(query.get("versionId") ?? versions.length);
    if (!versions[version - 1]) return error(404, "NoSuchKey");
    return { headers: { "x-amz-version-id": String(version) }, body: versions[version - 1] };
  });
  return { ...standIn, objects };
}

/** @param {Scope} t */
export async function startOutside(t) {
  const [secret, metrics] = [`whsec_${randomBytes(32).toString("base64")}`, await startMetrics(t)];
  const [target, notifier, archive] = [await startTarget(t, secret, metrics.cure), await startNotifier(t), await startArchive(t)];
  return { secret, target, metrics, notifier, archive, model: await startModel(t) };
}
