// RFC 8785 canonical JSON, narrowed to safe integers. A text is canonical when writing back what
// it parses to gives the same text, which also rules out duplicate keys, `-0` and white space.

import { fromUtf8, toUtf8 } from "./bytes.mjs";
import { ensure } from "./refusal.mjs";

/** @import { Bytes } from "./bytes.mjs" */

const MAX_DEPTH = 31;
// `[{},{},…]` takes twenty times its size once parsed, so the limit on bytes does not bound memory.
// The largest honest document, the index of a full bundle, has 60,000 values.
const MAX_VALUES = 1_000_000;

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Throws if the value has no canonical form.
 * @param {unknown} value
 * @returns {string}
 */
export function canonicalText(value) {
  if (Array.isArray(value)) return `[${value.map(canonicalText).join(",")}]`;
  if (isObject(value)) {
    // The default order compares UTF-16 code units, as RFC 8785 asks.
    const names = Object.keys(value).sort();
    return `{${names.map((name) => `${canonicalText(name)}:${canonicalText(value[name])}`).join(",")}}`;
  }
  if (typeof value === "number" && !Number.isSafeInteger(value)) throw new RangeError("not a safe integer");
  if (typeof value === "string" && /\p{Surrogate}/u.test(value)) throw new RangeError("lone surrogate");
  return JSON.stringify(value);
}

/** @param {unknown} value */
export function canonicalBytes(value) {
  return toUtf8(canonicalText(value));
}

/**
 * Sizes up a JSON text without building anything from it.
 * @param {string} text
 */
function measure(text) {
  let open = 0;
  let depth = 0;
  let values = 0;
  let inString = false;
  for (let i = 0; i < text.length; i += 1) {
    const character = text[i];
    if (inString) {
      if (character === "\\") i += 1;
      else if (character === '"') inString = false;
    } else if (character === '"') {
      inString = true;
    } else if (character === "[" || character === "{") {
      open += 1;
      values += 1;
      depth = Math.max(depth, open);
    } else if (character === "]" || character === "}") {
      open -= 1;
    } else if (character === ",") {
      values += 1;
    }
  }
  return { depth, values };
}

/**
 * Reads JSON in any spelling.
 * @param {string | null} text
 * @returns {unknown} undefined if the text is not JSON of a bearable size
 */
export function parseLoose(text) {
  if (text === null || measure(text).values > MAX_VALUES) return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * @param {Bytes} bytes
 * @param {string} what names the bytes in a refusal
 * @returns {unknown}
 */
export function parseCanonical(bytes, what) {
  const text = fromUtf8(bytes);
  ensure(text !== null, "E_MALFORMED", `${what} is not UTF-8`);
  const { depth, values } = measure(text);
  ensure(depth <= MAX_DEPTH, "E_MALFORMED", `${what} is nested too deeply`);
  ensure(values <= MAX_VALUES, "E_TOO_LARGE", `${what} holds more than a million values`);
  let value;
  let canonical;
  try {
    value = JSON.parse(text);
    canonical = canonicalText(value) === text;
  } catch {
    canonical = false;
  }
  ensure(canonical, "E_MALFORMED", `${what} is not canonical JSON`);
  return value;
}
