// The format's basic types, and ways to combine them. A shape returns its input with a precise
// type, or refuses it as malformed.

import { isBase64url } from "./bytes.mjs";
import { isObject } from "./canonical.mjs";
import { ensure } from "./refusal.mjs";

/**
 * @template T
 * @typedef {(value: unknown, path: string) => T} Shape
 */

/**
 * @param {string} description
 * @param {(text: string) => boolean} test
 * @returns {Shape<string>}
 */
function textual(description, test) {
  return (value, path) => {
    ensure(typeof value === "string" && test(value), "E_MALFORMED", `${path} is not ${description}`);
    return value;
  };
}

/**
 * @param {string} description
 * @param {number} most
 * @returns {Shape<number>}
 */
function whole(description, most) {
  return (value, path) => {
    const fits = typeof value === "number" && Number.isInteger(value) && value >= 0 && value <= most;
    ensure(fits, "E_MALFORMED", `${path} is not ${description}`);
    return value;
  };
}

/** @param {string} text */
export function isSealed(text) {
  return /^sealed:[0-9a-f]{64}$/.test(text);
}

/** @param {string} text */
export function isDecimal(text) {
  return /^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$/.test(text) && Number.isFinite(Number(text));
}

const MAX_TIME = 253402300799999;

/**
 * @param {unknown} value
 * @returns {value is number}
 */
export function isTime(value) {
  return typeof value === "number" && Number.isInteger(value) && value >= 0 && value <= MAX_TIME;
}

export const count = whole("a count", 2 ** 32 - 1);
export const exitCode = whole("an exit code", 255);
export const time = whole("a time", MAX_TIME);
export const string = textual("a string", () => true);
export const digest = textual("a digest", (text) => /^[0-9a-f]{64}$/.test(text));
export const sealed = textual("sealed text", isSealed);
export const bytes = textual("base64url", isBase64url);
export const decimal = textual("a decimal", isDecimal);

/** @param {"ten" | "inc" | "per" | "tok" | "mem" | "obs" | "clm" | "grt"} prefix */
export function id(prefix) {
  const pattern = new RegExp(`^${prefix}_[0-9a-f]{20}$`);
  return textual(`an id that starts with ${prefix}_`, (text) => pattern.test(text));
}

/** @type {Shape<boolean>} */
export const boolean = (value, path) => {
  ensure(typeof value === "boolean", "E_MALFORMED", `${path} is not a boolean`);
  return value;
};

/** @type {Shape<number>} */
export const integer = (value, path) => {
  ensure(typeof value === "number" && Number.isSafeInteger(value), "E_MALFORMED", `${path} is not an integer`);
  return value;
};

/** @type {Shape<number | boolean | string>} */
export const scalar = (value, path) => {
  const fits = typeof value === "number" || typeof value === "boolean" || typeof value === "string";
  ensure(fits, "E_MALFORMED", `${path} is not an integer, a boolean or a string`);
  return value;
};

/**
 * @template {string} T
 * @param {readonly T[]} choices
 * @returns {Shape<T>}
 */
export function oneOf(...choices) {
  return (value, path) => {
    const choice = choices.find((candidate) => candidate === value);
    ensure(choice !== undefined, "E_MALFORMED", `${path} is not ${choices.join(" or ")}`);
    return choice;
  };
}

/**
 * @template T
 * @param {Shape<T>} shape
 * @returns {Shape<T | null>}
 */
export function nullable(shape) {
  return (value, path) => (value === null ? null : shape(value, path));
}

/**
 * A member that a record may leave out.
 * @template T
 * @param {Shape<T>} shape
 * @returns {Shape<T | undefined>}
 */
export function optional(shape) {
  /** @type {Shape<T | undefined>} */
  const unlessAbsent = (value, path) => (value === undefined ? undefined : shape(value, path));
  return Object.assign(unlessAbsent, { optional: true });
}

/**
 * An optional count, boolean or list, which is left out when it is 0, `false` or empty.
 * @template {number | boolean | unknown[]} T
 * @param {Shape<T>} shape
 */
export function unlessEmpty(shape) {
  return optional((value, path) => {
    const read = shape(value, path);
    ensure(Array.isArray(read) ? read.length > 0 : read, "E_MALFORMED", `${path} must be left out when it is ${JSON.stringify(read)}`);
    return read;
  });
}

/**
 * @template T
 * @param {Shape<T>} shape
 * @returns {Shape<T[]>}
 */
export function list(shape) {
  return (value, path) => {
    ensure(Array.isArray(value), "E_MALFORMED", `${path} is not a list`);
    value.forEach((item, i) => shape(item, `${path}[${i}]`));
    return value;
  };
}

/**
 * A list in ascending order, without repeats.
 * @template T
 * @param {Shape<T>} shape
 * @param {(left: T, right: T) => number} compare
 * @returns {Shape<T[]>}
 */
export function ascending(shape, compare) {
  return (value, path) => {
    const items = list(shape)(value, path);
    const inOrder = items.every((item, i) => i === 0 || compare(items[i - 1], item) < 0);
    ensure(inOrder, "E_MALFORMED", `${path} is out of order, or repeats an item`);
    return items;
  };
}

/**
 * An object with any member names that fit `nameShape`.
 * @template T
 * @param {Shape<T>} shape
 * @param {Shape<string>} nameShape
 * @returns {Shape<Record<string, T>>}
 */
export function dictionary(shape, nameShape = string) {
  return (value, path) => {
    ensure(isObject(value), "E_MALFORMED", `${path} is not an object`);
    for (const name of Object.keys(value)) {
      nameShape(name, `a name in ${path}`);
      shape(value[name], `${path}.${name}`);
    }
    return /** @type {Record<string, T>} */ (value);
  };
}

/**
 * An object with exactly these members, less any optional ones.
 * @template {Record<string, Shape<unknown>>} M
 * @param {M} members
 * @returns {Shape<{[K in keyof M]: ReturnType<M[K]>}>}
 */
export function record(members) {
  return (value, path) => {
    ensure(isObject(value), "E_MALFORMED", `${path} is not an object`);
    for (const name of Object.keys(value)) {
      ensure(Object.hasOwn(members, name), "E_MALFORMED", `${path} has the unknown member ${name}`);
    }
    for (const [name, shape] of Object.entries(members)) {
      ensure(Object.hasOwn(value, name) || "optional" in shape, "E_MALFORMED", `${path} lacks the member ${name}`);
      shape(value[name], `${path}.${name}`);
    }
    return /** @type {{[K in keyof M]: ReturnType<M[K]>}} */ (value);
  };
}

/**
 * An object whose member `tag` says which other members it has.
 * @template {string} Tag
 * @template {Record<string, Record<string, Shape<unknown>>>} V
 * @param {Tag} tag
 * @param {V} variants
 * @returns {Shape<{[N in keyof V]: Record<Tag, N> & {[K in keyof V[N]]: ReturnType<V[N][K]>}}[keyof V]>}
 */
export function tagged(tag, variants) {
  return (value, path) => {
    ensure(isObject(value), "E_MALFORMED", `${path} is not an object`);
    const name = string(value[tag], `${path}.${tag}`);
    ensure(Object.hasOwn(variants, name), "E_MALFORMED", `${path} has an unknown ${tag}`);
    return /** @type {never} */ (record({ ...variants[name], [tag]: string })(value, path));
  };
}
