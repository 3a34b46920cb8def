// Checks who has signed a checkpoint, which is the size and root of a tenant's log at one moment.

import { fromBase64url, toUtf8 } from "../bytes.mjs";
import { ensure } from "../refusal.mjs";
import { isTime } from "../shape.mjs";
import { isSignedBy } from "../signatures.mjs";
import { keyId, LOG_KEY, sound } from "./notes.mjs";

/** @import { Bytes } from "../bytes.mjs" */
/** @import { Trust } from "../trust.mjs" */
/** @import { Note } from "./notes.mjs" */
/** @import { Cosignature, Witness } from "./witnesses.mjs" */
/** @typedef {{size: number, root: Bytes, cosignatures: Cosignature[]}} Checkpoint */

const TIME_BYTES = 8;
const SIGNATURE_BYTES = 64;

/**
 * A key counts even if it is revoked, since a checkpoint gets its weight from its witnesses.
 * @param {Note} note
 * @param {Trust} trust
 */
async function checkLogSignatures({ name, text, signatures }, { keys }) {
  let signed = false;
  for (const { x } of keys) {
    const id = await keyId(name, LOG_KEY, fromBase64url(x));
    for (const signature of signatures) {
      if (signature.name !== name || signature.id !== id) continue;
      sound(await isSignedBy({ kty: "OKP", x }, signature.value, toUtf8(text)), "the server's signature does not match the checkpoint");
      signed = true;
    }
  }
  ensure(signed, "E_UNTRUSTED_KEY", "no key in the trust file signed the checkpoint");
}

/**
 * @param {Witness} witness
 * @param {Bytes} value
 * @param {string} text
 * @returns {Promise<Cosignature>}
 */
async function checkCosignature(witness, value, text) {
  sound(value.length === TIME_BYTES + SIGNATURE_BYTES, `the signature of the witness ${witness.name} has the wrong length`);
  const seconds = new DataView(value.buffer, value.byteOffset).getBigUint64(0);
  const at = Number(seconds) * 1000;
  sound(at > 0 && isTime(at), `the witness ${witness.name} gives no valid time`);
  const message = toUtf8(`cosignature/v1\ntime ${seconds}\n${text}`);
  const genuine = await isSignedBy({ kty: "OKP", x: witness.x }, value.subarray(TIME_BYTES), message);
  sound(genuine, `the signature of the witness ${witness.name} does not match the checkpoint`);
  return { witness, at };
}

/**
 * @param {Note} note
 * @param {string} tenant
 * @param {Trust} trust
 * @returns {Promise<Checkpoint>}
 */
export async function checkCheckpoint(note, tenant, trust) {
  const { name, size, root, text, signatures } = note;
  const { names, witnesses } = trust.log;
  ensure(`${name}/`.startsWith(`countersign/${tenant}/`), "E_UNKNOWN_LOG", `the log ${name} is not this tenant's`);
  ensure(names === null || names.includes(name), "E_UNKNOWN_LOG", `the trust file does not list the log ${name}`);
  await checkLogSignatures(note, trust);
  const cosignatures = [];
  for (const signature of signatures) {
    const witness = witnesses.find((trusted) => trusted.name === signature.name && trusted.id === signature.id);
    if (witness) cosignatures.push(await checkCosignature(witness, signature.value, text));
  }
  return { size, root, cosignatures };
}
