// Reads the text of checkpoints and proofs, as c2sp.org's signed-note, tlog-checkpoint and tlog-proof define it.

import { concat, fromBase64, fromUtf8, sha256, toHex, toUtf8 } from "../bytes.mjs";
import { ensure } from "../refusal.mjs";

/** @import { Bytes } from "../bytes.mjs" */
/** @typedef {{name: string, id: string, value: Bytes}} NoteSignature */
/** @typedef {{text: string, name: string, size: number, root: Bytes, signatures: NoteSignature[]}} Note a checkpoint that is not yet checked */

export const MAX_NOTE_BYTES = 128 * 1024;
export const LOG_KEY = 1;
export const WITNESS_KEY = 4;

const HASH_BYTES = 32;
const ID_BYTES = 4;
const MAX_PATH = 63;

/**
 * @param {unknown} condition
 * @param {string} message
 * @returns {asserts condition}
 */
export function sound(condition, message) {
  ensure(condition, "E_BAD_PROOF", message);
}

/** @param {string} name */
export function isKeyName(name) {
  return /^[^\p{White_Space}\p{Control}+]+$/u.test(name);
}

/**
 * @param {string} name
 * @param {number} type
 * @param {Bytes} publicBytes
 */
export async function keyId(name, type, publicBytes) {
  const hash = await sha256(concat(toUtf8(`${name}\n`), Uint8Array.of(type), publicBytes));
  return toHex(hash.subarray(0, ID_BYTES));
}

/** @param {Bytes} bytes */
function readText(bytes) {
  sound(bytes.length <= MAX_NOTE_BYTES, "it is larger than 128 KiB");
  const text = fromUtf8(bytes);
  sound(text !== null, "it is not UTF-8");
  sound(bytes.every((byte) => byte >= 0x20 || byte === 0x0a), "it holds a control character, such as a carriage return");
  return text;
}

/** @param {string} text */
function readNumber(text) {
  sound(/^(0|[1-9][0-9]*)$/.test(text) && Number.isSafeInteger(Number(text)), "it holds a size or an index that is not a plain number");
  return Number(text);
}

/** @param {string} text */
function readHash(text) {
  const hash = fromBase64(text);
  sound(hash?.length === HASH_BYTES, "it holds a hash that is not 32 bytes in base64");
  return hash;
}

/**
 * @param {string} line
 * @returns {NoteSignature}
 */
function readSignature(line) {
  const [dash, name = "", encoded = "", ...rest] = line.split(" ");
  const bytes = fromBase64(encoded);
  sound(dash === "\u2014" && isKeyName(name) && bytes && bytes.length > ID_BYTES && rest.length === 0, "it holds a line that is not a signature");
  return { name, id: toHex(bytes.subarray(0, ID_BYTES)), value: bytes.subarray(ID_BYTES) };
}

/**
 * @param {Bytes} bytes
 * @returns {Note}
 */
export function readCheckpoint(bytes) {
  const whole = readText(bytes);
  const gap = whole.lastIndexOf("\n\n");
  sound(gap >= 0 && whole.endsWith("\n"), "it is not a signed checkpoint");
  const lines = whole.slice(0, gap).split("\n");
  sound(lines.length >= 3 && !lines.includes(""), "it does not give a log's name, size and root");
  const signatures = whole.slice(gap + 2, -1).split("\n").map(readSignature);
  return { text: whole.slice(0, gap + 1), name: lines[0], size: readNumber(lines[1]), root: readHash(lines[2]), signatures };
}

/** @param {Bytes} bytes */
export function readProof(bytes) {
  const whole = readText(bytes);
  const gap = whole.indexOf("\n\n");
  const [version, ...lines] = whole.slice(0, gap).split("\n");
  sound(gap >= 0 && version === "c2sp.org/tlog-proof@v1", "it is not a proof");
  const [indexLine = "", ...hashes] = lines[0]?.startsWith("extra ") ? lines.slice(1) : lines;
  sound(indexLine.startsWith("index "), "it gives no index");
  sound(hashes.length <= MAX_PATH, `its path has more than ${MAX_PATH} hashes`);
  const place = { index: readNumber(indexLine.slice("index ".length)), path: hashes.map(readHash) };
  return { place, note: readCheckpoint(toUtf8(whole.slice(gap + 2))) };
}
