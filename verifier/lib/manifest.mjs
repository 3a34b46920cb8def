// Opens `receipt.jws`: checks the server's signature, and only then reads the manifest.

import { digestOf, fromBase64url, fromUtf8, isBase64url, toUtf8 } from "./bytes.mjs";
import { isObject, parseCanonical } from "./canonical.mjs";
import { formatNumbered } from "./formats.mjs";
import { ensure } from "./refusal.mjs";
import { headerShape, manifestShape } from "./schema.mjs";
import { isSignedBy } from "./signatures.mjs";
import { moment } from "./text.mjs";

/** @import { Bytes } from "./bytes.mjs" */
/** @import { Manifest } from "./schema.mjs" */
/** @import { Trust, TrustedKey } from "./trust.mjs" */

// A real one is under a kilobyte, and this is the one file that is decoded before anyone vouches for it.
const MAX_JWS_BYTES = 1024 * 1024;

/**
 * @param {string} part
 * @param {string} what
 */
function readPart(part, what) {
  const value = parseCanonical(fromBase64url(part), what);
  ensure(isObject(value), "E_MALFORMED", `${what} is not an object`);
  return value;
}

/**
 * @param {Bytes} jws
 * @param {Trust} trust
 */
export async function openManifest(jws, trust) {
  ensure(jws.length <= MAX_JWS_BYTES, "E_MALFORMED", "receipt.jws is too long to be a signed manifest");
  const parts = fromUtf8(jws)?.split(".") ?? [];
  ensure(parts.length === 3 && parts.every(isBase64url), "E_MALFORMED", "receipt.jws is not a compact JWS");
  const [headerPart, payloadPart, signaturePart] = parts;

  const header = readPart(headerPart, "the receipt's header");
  ensure(header.alg === "Ed25519", "E_UNSUPPORTED_ALGORITHM", "the receipt is not signed with Ed25519");
  const { kid } = headerShape(header, "header");
  const listings = trust.keys.filter((key) => key.thumbprint === kid);
  ensure(listings.length > 0, "E_UNTRUSTED_KEY", `the trust file does not list the signing key ${kid}`);
  const signed = toUtf8(`${headerPart}.${payloadPart}`);
  const genuine = await isSignedBy({ kty: "OKP", x: listings[0].x }, fromBase64url(signaturePart), signed);
  ensure(genuine, "E_BAD_SIGNATURE", "the server's signature does not match the receipt");

  const payload = readPart(payloadPart, "the manifest");
  const format = formatNumbered(payload.format);
  const manifest = manifestShape(payload, "manifest");
  const ofEndedIncident = manifest.incident !== undefined && !manifest.open;
  ensure(ofEndedIncident || format.knowsUnended, "E_MALFORMED", "format 1 has receipts only of incidents that have ended");
  return { manifest, format, key: kid, listings, digest: await digestOf("manifest", fromBase64url(payloadPart)) };
}

/**
 * Merged trust files can list a key twice, and an older copy must not undo a revocation, so every listing must agree.
 * @param {TrustedKey[]} listings of the signing key
 * @param {Manifest} manifest
 * @param {number | null} witnessedAt
 */
export function checkKeyValid(listings, { issued_at: issuedAt }, witnessedAt) {
  for (const { revoked, leakedAt, notBefore, notAfter } of listings) {
    if (leakedAt === null) {
      ensure(!revoked, "E_KEY_NOT_VALID", "the signing key is revoked");
    } else {
      // A thief can write any `issued_at`, so only the witnesses' time shows that a receipt is older than the leak.
      const older = witnessedAt !== null && witnessedAt < leakedAt;
      ensure(older, "E_KEY_NOT_VALID", `the signing key leaked at ${moment(leakedAt)}, and the receipt was not witnessed before then`);
    }
    ensure(notBefore <= issuedAt && issuedAt <= notAfter, "E_KEY_NOT_VALID", "the receipt is dated outside the signing key's lifetime");
  }
}
