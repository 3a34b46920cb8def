// The trust file: the only thing a verifier believes. A restriction that cannot be read is a usage
// error, because skipping it would trust more than its author meant to.

import { fromBase64url, isBase64url, sha256, toBase64url } from "./bytes.mjs";
import { canonicalBytes, isObject, parseLoose } from "./canonical.mjs";
import { readTrustedLog } from "./log/witnesses.mjs";
import { ensure } from "./refusal.mjs";
import { isTime } from "./shape.mjs";

/** @import { TrustedLog } from "./log/witnesses.mjs" */
/** @import { Signature } from "./schema.mjs" */
/** @typedef {{thumbprint: string, x: string, notBefore: number, notAfter: number, revoked: boolean, leakedAt: number | null}} TrustedKey */
/** @typedef {{person: string, key: Record<string, unknown>, paired?: unknown}} Pin */
/** @typedef {{keys: TrustedKey[], passkeys: Pin[], origins: string[], log: TrustedLog}} Trust */

export const MAX_TRUST_BYTES = 16 * 1024 * 1024;

const UNPINNED_ADVICE = "Confirm the decision with that person, then get a newer trust file (countersign keys export)";

/** @param {number} size */
export function checkTrustSize(size) {
  ensure(size <= MAX_TRUST_BYTES, "E_USAGE", "the trust file is larger than 16 MiB");
}

/**
 * @param {unknown} jwk
 * @returns {Promise<TrustedKey | null>} null for anything but an Ed25519 key
 */
async function readKey(jwk) {
  if (!isObject(jwk)) return null;
  const { kty, crv, x } = jwk;
  if (kty !== "OKP" || crv !== "Ed25519") return null;
  if (typeof x !== "string" || !isBase64url(x) || fromBase64url(x).length !== 32) return null;
  const notBefore = jwk.not_before ?? -Infinity;
  const notAfter = jwk.not_after ?? Infinity;
  const revoked = jwk.revoked ?? false;
  ensure(
    typeof notBefore === "number" && typeof notAfter === "number" && typeof revoked === "boolean",
    "E_USAGE",
    "in the trust file, not_before and not_after must be milliseconds, and revoked true or false",
  );
  const leakedAt = jwk.leaked_at ?? null;
  ensure(leakedAt === null || isTime(leakedAt), "E_USAGE", "in the trust file, leaked_at must be milliseconds since 1970");
  const thumbprint = toBase64url(await sha256(canonicalBytes({ crv, kty, x })));
  return { thumbprint, x, notBefore, notAfter, revoked, leakedAt };
}

/**
 * @param {unknown} pin
 * @returns {pin is Pin}
 */
function isPin(pin) {
  return isObject(pin) && typeof pin.person === "string" && /^per_[0-9a-f]{20}$/.test(pin.person) && isObject(pin.key);
}

/**
 * @param {string} text
 * @returns {Promise<Trust>}
 */
export async function readTrust(text) {
  checkTrustSize(text.length);
  // People edit this file, and some editors add a byte order mark.
  const file = parseLoose(text.replace(/^\uFEFF/, ""));
  ensure(isObject(file) && Array.isArray(file.keys), "E_USAGE", "the trust file is not JSON with a list of keys");
  const keys = [];
  for (const jwk of file.keys) {
    const key = await readKey(jwk);
    if (key) keys.push(key);
  }
  ensure(keys.length > 0, "E_USAGE", "the trust file has no usable Ed25519 key");
  const passkeys = file.passkeys ?? [];
  ensure(
    Array.isArray(passkeys) && passkeys.every(isPin),
    "E_USAGE",
    "in the trust file, each of the passkeys needs a person's id and a key",
  );
  ensure(
    passkeys.every(({ paired }) => typeof (paired ?? false) === "boolean"),
    "E_USAGE",
    "in the trust file, a passkey's paired must be true or false",
  );
  const origins = file.origins ?? [];
  ensure(
    Array.isArray(origins) && origins.every((origin) => typeof origin === "string"),
    "E_USAGE",
    "in the trust file, origins must be a list of strings",
  );
  return { keys, passkeys, origins, log: await readTrustedLog(file.log) };
}

/**
 * A trust file that lists any passkeys lists everyone who may decide.
 * @param {Trust} trust
 * @param {string | null} person
 */
export function checkListed({ passkeys }, person) {
  const listed = passkeys.length === 0 || passkeys.some((pin) => pin.person === person);
  ensure(listed, "E_NOT_PINNED", `the trust file lists passkeys, but none for ${person}. ${UNPINNED_ADVICE}`);
}

/**
 * @param {Trust} trust
 * @param {Signature} signature
 * @returns {boolean} whether the trust file vouches for the passkey
 */
export function checkPins(trust, { statement, key, origin }) {
  checkListed(trust, statement.person);
  const pins = trust.passkeys.filter((pin) => pin.person === statement.person);
  const listings = pins.filter((pin) => Object.entries(key).every(([name, value]) => pin.key[name] === value));
  const pinned = listings.length > 0;
  ensure(pinned || pins.length === 0, "E_NOT_PINNED", `the trust file lists other passkeys for ${statement.person}. ${UNPINNED_ADVICE}`);
  ensure(
    !pinned || !statement.paired || listings.some((pin) => pin.paired),
    "E_NOT_PINNED",
    `the trust file does not list this passkey of ${statement.person} as a paired device's. ${UNPINNED_ADVICE}`,
  );
  ensure(
    trust.origins.length === 0 || trust.origins.includes(origin),
    "E_NOT_PINNED",
    `the passkey was used at ${origin}, which the trust file does not list`,
  );
  return pinned;
}
