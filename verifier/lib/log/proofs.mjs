// Checks a bundle's proofs that its receipt is in the tenant's log, and works out when it was witnessed.

import { fileOf } from "../bundle.mjs";
import { about, ensure } from "../refusal.mjs";
import { counted } from "../text.mjs";
import { checkCheckpoint } from "./checkpoints.mjs";
import { readProof, sound } from "./notes.mjs";
import { proves } from "./tree.mjs";
import { quorumTime } from "./witnesses.mjs";

/** @import { Files } from "../bundle.mjs" */
/** @import { Manifest } from "../schema.mjs" */
/** @import { Trust } from "../trust.mjs" */
/** @import { Checkpoint } from "./checkpoints.mjs" */
/** @import { Place } from "./tree.mjs" */

/**
 * @typedef {object} Logging
 * @property {{place: Place, checkpoint: Checkpoint}[]} proofs in the order of their paths
 * @property {string[]} witnesses the names of the trusted ones that have cosigned any proof
 * @property {number | null} witnessedAt
 */

const MAX_PROOFS = 16;

/** @param {string} path */
export function isProof(path) {
  return path.endsWith(".tlog-proof") && !path.includes("/");
}

/**
 * @param {Files} files
 * @param {string} path
 * @param {Manifest} manifest
 * @param {Trust} trust
 */
async function checkProof(files, path, { tenant, number }, trust) {
  const { place, note } = readProof(fileOf(files, path));
  const checkpoint = await checkCheckpoint(note, tenant, trust);
  sound(place.index === number - 1, `it is the proof of receipt ${place.index + 1}, not of receipt ${number}`);
  sound(await proves(place, fileOf(files, "receipt.jws"), checkpoint), "it does not show that this receipt is in the log");
  return { place, checkpoint };
}

/**
 * @param {Files} files
 * @param {Manifest} manifest
 * @param {Trust} trust
 * @returns {Promise<Logging>}
 */
export async function checkProofs(files, manifest, trust) {
  const paths = [...files.keys()].filter(isProof).sort();
  sound(paths.length <= MAX_PROOFS, `the bundle has more than ${MAX_PROOFS} proofs`);
  const proofs = [];
  for (const path of paths) proofs.push(await about(path, () => checkProof(files, path, manifest, trust)));
  const cosignatures = proofs.flatMap(({ checkpoint }) => checkpoint.cosignatures);
  const cosigners = trust.log.witnesses.filter((trusted) => cosignatures.some(({ witness }) => witness === trusted));
  return { proofs, witnesses: cosigners.map(({ name }) => name), witnessedAt: quorumTime(cosignatures, trust.log, "earliest") };
}

/**
 * @param {Logging} logging
 * @param {Trust} trust
 */
export function checkWitnessed({ proofs, witnesses, witnessedAt }, { log }) {
  ensure(log.witnesses.length > 0, "E_NOT_WITNESSED", "the trust file lists no witnesses");
  ensure(proofs.length > 0, "E_NOT_WITNESSED", "the bundle has no proof that the receipt is in the log");
  const shortfall = `the trust file asks for ${counted(log.quorum, "signature")} of witnesses, and the receipt has ${witnesses.length}`;
  ensure(witnessedAt !== null, "E_NOT_WITNESSED", shortfall);
}
