#!/usr/bin/env node
// The command that verifies a Countersign receipt, or audits a folder of them, offline.

import { parseArgs } from "node:util";
import { isFolderOfReceipts, loadBundle, loadFolder, loadTrustText } from "./disk.mjs";
import { auditFolder } from "./lib/audit/audit.mjs";
import { ensure, Refusal } from "./lib/refusal.mjs";
import { auditReportOf } from "./lib/report/audit.mjs";
import { reportText } from "./lib/report/layout.mjs";
import { reportOf } from "./lib/report/receipt.mjs";
import { readTrust } from "./lib/trust.mjs";
import { refused, verifyBundle } from "./lib/verify.mjs";

/** @import { Report } from "./lib/report/layout.mjs" */
/** @import { Result } from "./lib/verify.mjs" */
/** @typedef {{json: object, report: Report}} Output */

const REQUIRABLE = ["passkey", "paired-device", "witnessed"];

const USAGE = `Usage: node verify.mjs BUNDLE --trust FILE [--allow-clicks] [--require passkey] [--require paired-device] [--require witnessed] [--json]
       node verify.mjs FOLDER --trust FILE [--since BUNDLE] [--checkpoint FILE] [the same flags]`;

const HELP = `Verifies a Countersign receipt, or audits a folder of them, offline.

${USAGE}

  BUNDLE                   the receipt's ZIP file, or the folder it unpacks to
  FOLDER                   an export of many receipts, with its file "checkpoint" if it has one
  --trust FILE             the keys and witnesses that you trust, and any passkeys and origins that you pin
  --allow-clicks           accept decisions with no passkey behind them, as in a demo's receipts
  --require passkey        refuse even decisions made on the server's command line; wins over --allow-clicks
  --require paired-device  refuse every decision that was not signed on a paired device; wins over both
  --require witnessed      refuse a receipt that too few of your witnesses have signed, and a folder that they do not show to be complete
  --since BUNDLE           a receipt that you kept from an earlier audit, which the folder must continue
  --checkpoint FILE        a checkpoint of your own, such as your witness's latest, with which the folder must agree
  --json                   print one JSON object in place of the report
  --help                   print this text

Exit status: 0 verified, 1 not verified, 2 wrong arguments or unreadable input.`;

/** @param {string[]} args */
function parse(args) {
  try {
    return parseArgs({
      args,
      allowPositionals: true,
      options: {
        trust: { type: "string", multiple: true, default: [] },
        "allow-clicks": { type: "boolean" },
        require: { type: "string", multiple: true, default: [] },
        since: { type: "string", multiple: true, default: [] },
        checkpoint: { type: "string", multiple: true, default: [] },
        json: { type: "boolean" },
        help: { type: "boolean", short: "h" },
      },
    });
  } catch (error) {
    // Only the first sentence names the mistake; the rest is advice on parseArgs' own syntax.
    throw new Refusal("E_USAGE", /** @type {Error} */ (error).message.split(/\.\s/)[0]);
  }
}

/**
 * @param {Result} result
 * @returns {Output}
 */
function outputOf(result) {
  return { json: result, report: reportOf(result) };
}

/**
 * @param {string[]} args
 * @returns {Promise<Output | null>} null if only help was asked for
 */
async function run(args) {
  const { values, positionals } = parse(args);
  if (values.help) return null;
  ensure(positionals.length === 1, "E_USAGE", "name one bundle or one folder");
  ensure(values.trust.length === 1, "E_USAGE", "name one trust file with --trust");
  ensure(values.since.length <= 1 && values.checkpoint.length <= 1, "E_USAGE", "give --since and --checkpoint at most once each");
  ensure(values.require.every((value) => REQUIRABLE.includes(value)), "E_USAGE", "--require takes passkey, paired-device or witnessed");
  const trustText = loadTrustText(values.trust[0]);
  // An unusable trust file is reported first, whether the bundle fails while loading or later.
  await readTrust(trustText);
  const requirements = {
    allowClicks: values["allow-clicks"],
    requirePasskey: values.require.includes("passkey"),
    requirePairedDevice: values.require.includes("paired-device"),
    requireWitnessed: values.require.includes("witnessed"),
  };
  const [path] = positionals;
  if (isFolderOfReceipts(path)) {
    const audit = await auditFolder(loadFolder(path, { since: values.since[0], checkpoint: values.checkpoint[0] }), trustText, requirements);
    return { json: audit.summary, report: auditReportOf(audit) };
  }
  ensure(values.since.length + values.checkpoint.length === 0, "E_USAGE", "--since and --checkpoint go with a folder of receipts, not with one bundle");
  return outputOf(await verifyBundle(loadBundle(path), trustText, requirements));
}

// Early releases of Node 20 warn that Ed25519 in WebCrypto is experimental.
process.removeAllListeners("warning");

const args = process.argv.slice(2);
const output = await run(args).catch((error) => outputOf(refused(error)));
if (output === null) {
  console.log(HELP);
} else {
  const { json, report } = output;
  const misused = report.code === "E_USAGE";
  if (args.includes("--json")) console.log(JSON.stringify(json));
  else if (misused) console.error(`${reportText(report)}\n${USAGE}`);
  else console.log(reportText(report));
  if (report.code !== "VERIFIED") process.exitCode = misused ? 2 : 1;
}
