// Byte strings: UTF-8, base64url and the format's labelled hash.

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */
/** @typedef {"event" | "object" | "memory" | "statement" | "text" | "file" | "manifest"} Label */

const encoder = new TextEncoder();
// By default a decoder drops a byte order mark, which would give one value two spellings.
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** @param {string} text */
export function toUtf8(text) {
  return encoder.encode(text);
}

/**
 * @param {Bytes} bytes
 * @returns {string | null} null unless the bytes are UTF-8
 */
export function fromUtf8(bytes) {
  try {
    return decoder.decode(bytes);
  } catch {
    return null;
  }
}

/** @param {Bytes[]} parts */
export function concat(...parts) {
  const joined = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}

/**
 * @param {Bytes} left
 * @param {Bytes} right
 */
export function sameBytes(left, right) {
  return left.length === right.length && left.every((byte, i) => byte === right[i]);
}

/**
 * Whether the text is the only base64url spelling of some bytes: no padding, no stray trailing bits.
 * @param {string} text
 */
export function isBase64url(text) {
  if (/[^A-Za-z0-9_-]/.test(text)) return false;
  const spare = text.length % 4;
  if (spare === 2) return "AQgw".includes(text.slice(-1));
  if (spare === 3) return "AEIMQUYcgkosw048".includes(text.slice(-1));
  return spare === 0;
}

/** @param {string} text which must pass `isBase64url` */
export function fromBase64url(text) {
  const binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  return new Uint8Array(binary.length).map((_, i) => binary.charCodeAt(i));
}

/** @param {Bytes} bytes */
export function toBase64url(bytes) {
  const binary = Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
  return btoa(binary).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** @param {Bytes} bytes */
export async function sha256(bytes) {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
}

/**
 * The format's `H(label, bytes)`.
 * @param {Label} label
 * @param {Bytes} bytes
 */
export function hash(label, bytes) {
  return sha256(concat(toUtf8(`countersign/v1/${label}\0`), bytes));
}

/**
 * `H(label, bytes)` in hex.
 * @param {Label} label
 * @param {Bytes} bytes
 */
export async function digestOf(label, bytes) {
  return Array.from(await hash(label, bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
