// Checks that a WebAuthn assertion is a person's signature on exactly this event.

import { concat, fromBase64url, fromHex, fromUtf8, hash, sameBytes, sha256, toBase64url, toUtf8 } from "./bytes.mjs";
import { canonicalBytes, isObject, parseLoose } from "./canonical.mjs";
import { formatOf } from "./formats.mjs";
import { proves } from "./log/tree.mjs";
import { ensure } from "./refusal.mjs";
import { isSignedBy } from "./signatures.mjs";

/** @import { LedgerEvent, Signature } from "./schema.mjs" */

const MIN_AUTHENTICATOR_DATA = 37;
const FLAGS_AT = 32;
const PRESENT_AND_VERIFIED = 0x01 | 0x04;

/**
 * @param {unknown} condition
 * @param {string} message
 * @returns {asserts condition}
 */
function holds(condition, message) {
  ensure(condition, "E_BAD_ASSERTION", message);
}

/**
 * Whether the statement lists the event's act, or commits to it as one leaf of a batch.
 * @param {LedgerEvent} event
 * @param {Signature} signature
 */
async function covers({ tenant, chain, type, object, before }, { statement: { acts, batch }, place }) {
  const hasNoEpoch = type.startsWith("memory_") || chain === tenant;
  const act = canonicalBytes({ chain, type, object, epoch: hasNoEpoch ? null : (before?.epoch ?? null) });
  if (!batch && !place) return acts.some((listed) => sameBytes(canonicalBytes(listed), act));
  if (!batch || !place || acts.length > 0) return false;
  return proves({ index: place.index, path: place.path.map(fromHex) }, act, { size: batch.size, root: fromHex(batch.root) });
}

/**
 * @param {LedgerEvent} event
 * @param {Signature} signature
 */
async function checkStatement(event, signature) {
  const { statement } = signature;
  holds(statement.tenant === event.tenant, "the passkey signed for another tenant");
  holds(statement.person === event.actor.person, "the passkey signed for another person");
  holds(event.at <= statement.expires_at, "the signed statement had expired");
  holds(await covers(event, signature), "the passkey signed something other than this event");
}

/** @param {Signature} signature */
async function checkAssertion({ statement, key, rp_id: site, origin, ...encoded }) {
  const clientData = fromBase64url(encoded.client_data);
  const client = parseLoose(fromUtf8(clientData));
  holds(isObject(client) && client.type === "webauthn.get", "the client data is not that of a passkey assertion");
  holds(client.origin === origin, "the passkey was used at another origin");
  holds(client.crossOrigin === undefined || client.crossOrigin === false, "the passkey was used inside another site");
  const challenge = toBase64url(await hash("statement", canonicalBytes(statement)));
  holds(client.challenge === challenge, "the passkey signed another statement");

  holds(/:\/\/([^:]*)/.exec(origin)?.[1] === site, "the passkey's site is not the host of its origin");
  const authenticatorData = fromBase64url(encoded.authenticator_data);
  holds(authenticatorData.length >= MIN_AUTHENTICATOR_DATA, "the authenticator data is too short");
  const siteHash = authenticatorData.subarray(0, FLAGS_AT);
  holds(sameBytes(siteHash, await sha256(toUtf8(site))), "the passkey belongs to another site");
  const flags = authenticatorData[FLAGS_AT];
  holds((flags & PRESENT_AND_VERIFIED) === PRESENT_AND_VERIFIED, "the passkey did not verify that its owner was present");

  const signed = concat(authenticatorData, await sha256(clientData));
  holds(await isSignedBy(key, fromBase64url(encoded.value), signed), "the passkey's signature does not match");
}

/** @param {LedgerEvent} event */
export function isPaired({ signature }) {
  return signature?.statement.paired === true;
}

/** @param {LedgerEvent} event */
export async function checkSignature(event) {
  if (event.assurance !== "passkey") {
    holds(event.signature === null, "it has a signature but does not claim a passkey");
    return;
  }
  holds(event.signature !== null, "it claims a passkey but has no signature");
  holds(event.signature.key.kty !== "RSA" || formatOf(event).knowsDevices, "format 1 has no RSA passkeys");
  holds(!isPaired(event) || formatOf(event).knowsDevices, "format 1 has no paired devices");
  holds(!event.signature.statement.batch || formatOf(event).knowsBatches, "format 1 has no batches");
  await checkStatement(event, event.signature);
  await checkAssertion(event.signature);
}
