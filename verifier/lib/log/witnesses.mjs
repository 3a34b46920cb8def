// The `log` member of the trust file: which logs and witnesses the auditor believes, and how many must agree.

import { fromBase64, toBase64url } from "../bytes.mjs";
import { isObject } from "../canonical.mjs";
import { ensure } from "../refusal.mjs";
import { isKeyName, keyId, WITNESS_KEY } from "./notes.mjs";

/** @typedef {{name: string, id: string, x: string}} Witness */
/** @typedef {{names: string[] | null, witnesses: Witness[], quorum: number}} TrustedLog with null for names if any will do */
/** @typedef {{witness: Witness, at: number}} Cosignature */

const TYPED_KEY_BYTES = 33;

/**
 * @param {unknown} condition
 * @param {string} message
 * @returns {asserts condition}
 */
function usable(condition, message) {
  ensure(condition, "E_USAGE", `in the trust file, ${message}`);
}

/**
 * @param {unknown} verifierKey
 * @returns {Promise<Witness>}
 */
async function readWitness(verifierKey) {
  usable(typeof verifierKey === "string", "each witness must be a string");
  // Base64 can hold plus signs of its own.
  const [name, id, ...encoded] = verifierKey.split("+");
  const typed = fromBase64(encoded.join("+"));
  usable(isKeyName(name) && typed?.length === TYPED_KEY_BYTES && typed[0] === WITNESS_KEY, `${verifierKey} is not a witness's key`);
  const publicBytes = typed.subarray(1);
  usable(id === (await keyId(name, WITNESS_KEY, publicBytes)), `the id of the witness ${name} does not match its key`);
  return { name, id, x: toBase64url(publicBytes) };
}

/**
 * @param {unknown} log
 * @returns {Promise<TrustedLog>}
 */
export async function readTrustedLog(log) {
  if (log === undefined || log === null) return { names: null, witnesses: [], quorum: 0 };
  usable(isObject(log) && Array.isArray(log.names) && Array.isArray(log.witnesses), "log needs names, witnesses and a quorum");
  const { names, quorum } = log;
  usable(names.every((name) => typeof name === "string"), "the log's names must be strings");
  const witnesses = [];
  for (const verifierKey of log.witnesses) witnesses.push(await readWitness(verifierKey));
  usable(new Set(witnesses.map(({ x }) => x)).size === witnesses.length, "two witnesses have the same key, so one could count twice");
  usable(
    typeof quorum === "number" && Number.isInteger(quorum) && quorum >= Math.min(1, witnesses.length) && quorum <= witnesses.length,
    "the quorum must be from 1 to the number of witnesses, or 0 if there are none",
  );
  return { names, witnesses, quorum };
}

/**
 * When a quorum had signed. Each witness counts once, with its earliest or its latest cosignature.
 * @param {Cosignature[]} cosignatures
 * @param {TrustedLog} log
 * @param {"earliest" | "latest"} first
 * @returns {number | null} null if too few have signed
 */
export function quorumTime(cosignatures, { quorum }, first) {
  const sorted = [...cosignatures].sort((left, right) => (first === "earliest" ? left.at - right.at : right.at - left.at));
  const signers = new Set();
  for (const { witness, at } of sorted) {
    signers.add(witness);
    if (signers.size === quorum) return at;
  }
  return null;
}
