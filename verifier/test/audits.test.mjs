// Audits of a folder: the vectors in tests/vectors/audits.json, and the command on disk.

import assert from "node:assert/strict";
import { join } from "node:path";
import test from "node:test";
import { auditFolder } from "../lib/audit/audit.mjs";
import { chooseFiles } from "../lib/audit/folder.mjs";
import { auditReportOf } from "../lib/report/audit.mjs";
import { reportText } from "../lib/report/layout.mjs";
import { runScript, scratch, unpack, vectorFiles, vectorPath, vectorText } from "./support.mjs";

const TRUST = "trust-witnessed.json";

function audit(files, trust = TRUST, requirements = {}) {
  const sourceOf = (name) => ({ name, load: () => files.get(name) });
  const folder = {
    bundles: chooseFiles([...files.keys()]).bundles.map(sourceOf),
    closing: files.get("checkpoint") ?? null,
    kept: files.has("kept") ? sourceOf("kept") : null,
    own: files.get("own") ?? null,
  };
  return auditFolder(folder, vectorText(trust), requirements);
}

const codesOf = ({ findings }) => findings.map(({ code }) => code);
const run = (folder, ...flags) => runScript("verify.mjs", folder, "--trust", vectorPath(TRUST), ...flags);

for (const vector of JSON.parse(vectorText("audits.json"))) {
  test(`the audit ${vector.name} finds ${vector.codes.join(", ") || "nothing"}`, async () => {
    const files = vectorFiles(vector.folder.replace(/\.zip$/, ""));
    const audited = await audit(files, vector.trust, { requireWitnessed: vector.require_witnessed });
    const { summary } = audited;
    assert.deepEqual(codesOf(summary), vector.codes, JSON.stringify(summary.findings));
    assert.equal(summary.code, vector.codes[0] ?? "VERIFIED");
    assert.equal(summary.complete?.witnessed_at ?? null, vector.witnessed_at);
    const text = reportText(auditReportOf(audited));
    assert.doesNotMatch(text, /failed unexpectedly|undefined|null|NaN/);
    assert.equal(text.includes("What to do next"), vector.codes.length > 0);
    if (vector.codes.length > 0) assert.doesNotMatch(text, /It is complete|What is proved/);
  });
}

test("a bundle that fails is set aside, and leaves a gap", async () => {
  const { summary } = await audit(vectorFiles("audit-whole").set("3.zip", Buffer.from("not a ZIP file")));
  assert.deepEqual([codesOf(summary), summary.verified, summary.complete], [["E_BAD_ARCHIVE", "E_RECEIPT_MISSING"], 5, null]);
});

test("a second copy of a receipt counts once", async () => {
  const files = vectorFiles("audit-whole");
  const { summary } = await audit(files.set("copy.zip", files.get("2.zip")).set("kept", files.get("6.zip")));
  assert.deepEqual([summary.code, summary.verified], ["VERIFIED", 6]);
});

test("the command audits a folder, looks into its subfolders and passes over hidden files", (t) => {
  const files = vectorFiles("audit-whole");
  files.set("march/3.zip", files.get("3.zip")).delete("3.zip");
  for (const name of ["._1.zip", ".trash/9.zip", "index.csv"]) files.set(name, "not a receipt");
  const folder = unpack(files, scratch(t));
  const { status, stdout, stderr } = run(folder, "--require", "witnessed", "--json");
  assert.deepEqual([status, stderr], [0, ""]);
  assert.deepEqual(JSON.parse(stdout), {
    code: "VERIFIED",
    findings: [],
    verified: 6,
    numbers: [1, 6],
    complete: { size: 6, witnessed_at: 1772449600000 },
    succeeded: [[2, 5]],
  });
  assert.match(run(folder).stdout, /^VERIFIED: receipts 1 to 6 .*\n\nTAKE NOTE\n {2}! Receipt 2: .* Read receipt 5[^]*It is complete\. Until 2026-03-02 11:06:40 UTC/);
});

test("the command compares a folder with a kept receipt and with the auditor's checkpoint", (t) => {
  for (const [vector, flag, file, code] of [
    ["audit-rewritten-since-the-kept-one", "--since", "kept", "E_RECEIPT_REWRITTEN"],
    ["audit-another-auditors-history", "--checkpoint", "own", "E_LOG_FORKED"],
  ]) {
    const folder = unpack(vectorFiles(vector), scratch(t));
    assert.equal(run(folder).status, 0, vector);
    const { status, stdout } = run(folder, flag, join(folder, file));
    assert.deepEqual([status, stdout.split(":")[0]], [1, code]);
    assert.match(stdout, /\n\nFINDINGS\n[^]*\n\nWhat to do next\n/);
  }
});

test("an unpacked bundle that has lost its signature does not pass as an empty audit", (t) => {
  const files = vectorFiles("valid-passkey");
  files.delete("receipt.jws");
  const { status, stdout } = run(unpack(files, scratch(t)), "--json");
  assert.deepEqual([status, JSON.parse(stdout).code], [2, "E_USAGE"]);
});
