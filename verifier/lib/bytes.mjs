// Byte strings: UTF-8, base64, hex and the format's labelled hash.

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */
/** @typedef {"event" | "object" | "memory" | "statement" | "text" | "file" | "manifest" | "passkey"} Label */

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

/**
 * @param {string} text
 * @returns {Bytes | null} null unless the text is standard base64, with padding and no stray trailing bits
 */
export function fromBase64(text) {
  if (text.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(text)) return null;
  const bare = text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return isBase64url(bare) ? fromBase64url(bare) : null;
}

/** @param {Bytes} bytes */
export function toHex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {string} text pairs of hex digits */
export function fromHex(text) {
  return Uint8Array.from(text.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

/**
 * Orders texts by their UTF-8 bytes. JavaScript's own order, by UTF-16 code units, differs above U+D7FF.
 * @param {string} left
 * @param {string} right
 */
export function byUtf8(left, right) {
  const leftHex = toHex(toUtf8(left));
  const rightHex = toHex(toUtf8(right));
  return Number(leftHex > rightHex) - Number(leftHex < rightHex);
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
  return toHex(await hash(label, bytes));
}
