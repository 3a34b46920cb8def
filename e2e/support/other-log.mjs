// A transparency log that has nothing to do with Countersign, written from RFC 6962 and the C2SP specifications, and the
// cases that any witness must pass against it.

import assert from "node:assert/strict";
import { createHash, createPublicKey, generateKeyPairSync, sign, verify } from "node:crypto";

const sha256 = (...parts) => parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest();
const split = (size) => 2 ** Math.floor(Math.log2(size - 1));
const keyId = (name, material) => sha256(`${name}\n`, material).subarray(0, 4);

function root(leaves) {
  if (leaves.length <= 1) return leaves.length === 0 ? sha256() : sha256(Buffer.of(0), leaves[0]);
  const half = split(leaves.length);
  return sha256(Buffer.of(1), root(leaves.slice(0, half)), root(leaves.slice(half)));
}

function subproof(old, leaves, isWhole) {
  if (old === leaves.length) return isWhole ? [] : [root(leaves)];
  const half = split(leaves.length);
  if (old <= half) return [...subproof(old, leaves.slice(0, half), isWhole), root(leaves.slice(half))];
  return [...subproof(old - half, leaves.slice(half), false), root(leaves.slice(0, half))];
}

export function otherLog(origin = "example.org/another-log") {
  const { privateKey, publicKey } = generateKeyPairSync("ed25519");
  const material = Buffer.concat([Buffer.of(1), Buffer.from(publicKey.export({ format: "jwk" }).x, "base64url")]);
  const id = keyId(origin, material);
  const text = (leaves) => `${origin}\n${leaves.length}\n${root(leaves).toString("base64")}\n`;

  /** The body that asks a witness to move from `old` leaves to these. */
  function request(old, leaves) {
    const proof = old > 0 && old <= leaves.length ? subproof(old, leaves, true) : [];
    const signature = Buffer.concat([id, sign(null, Buffer.from(text(leaves)), privateKey)]).toString("base64");
    return `old ${old}\n${proof.map((hash) => `${hash.toString("base64")}\n`).join("")}\n${text(leaves)}\n— ${origin} ${signature}\n`;
  }
  return { origin, key: `${origin}+${id.toString("hex")}+${material.toString("base64")}`, text, request };
}

/** Whether one of these lines is the witness's cosignature on the text, made within the last minutes. */
function isCosigned(lines, text, witnessKey) {
  const [, name, encoded] = witnessKey.match(/^([^+]+)\+\w+\+(.*)$/);
  const material = Buffer.from(encoded, "base64");
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: material.subarray(1).toString("base64url") } });
  return lines.split("\n").filter((line) => line.startsWith(`— ${name} `)).some((line) => {
    const bytes = Buffer.from(line.split(" ")[2], "base64");
    if (!bytes.subarray(0, 4).equals(keyId(name, material))) return false;
    const time = Number(bytes.readBigUInt64BE(4));
    return Math.abs(time - Date.now() / 1000) < 600 && verify(null, Buffer.from(`cosignature/v1\ntime ${time}\n${text}`), key, bytes.subarray(12));
  });
}

/** `witness` has `url`, `key`, and `crash`, which kills it and starts it again. It follows `log`, and has seen nothing of it. */
export async function witnessCases(t, log, witness) {
  const leaves = (size, from = size) => Array.from({ length: size }, (_, index) => `${index < from ? "leaf" : "fork"} ${index}`);
  async function add(body) {
    const response = await fetch(`${witness.url}/add-checkpoint`, { method: "POST", body });
    return { status: response.status, type: response.headers.get("content-type"), text: await response.text() };
  }
  const status = async (body) => (await add(body)).status;

  await t.test("cosigns a log as it grows, and again while it stands still", async () => {
    for (const [old, size] of [[0, 1], [1, 2], [2, 7], [7, 7], [7, 8], [8, 13]]) {
      const answer = await add(log.request(old, leaves(size)));
      assert.equal(answer.status, 200, answer.text);
      assert.ok(isCosigned(answer.text, log.text(leaves(size)), witness.key), answer.text);
    }
  });

  async function refusesToGoBack() {
    assert.deepEqual(await add(log.request(0, leaves(20, 0))), { status: 409, type: "text/x.tlog.size", text: "13\n" });
    assert.equal(await status(log.request(8, leaves(10))), 409);
    assert.equal(await status(log.request(13, leaves(10))), 400);
    assert.equal(await status(log.request(13, leaves(13, 12))), 422);
    assert.equal(await status(log.request(13, leaves(20, 5))), 422);
  }
  await t.test("never cosigns a fork or a shorter log", refusesToGoBack);

  await t.test("refuses a stranger's key, an unknown log and a request that is none", async () => {
    assert.equal(await status(otherLog(log.origin).request(13, leaves(14))), 403);
    assert.equal(await status(otherLog("example.org/unknown").request(0, leaves(1))), 404);
    assert.equal(await status("old thirteen\n\n"), 400);
  });

  await t.test("forgets nothing when it is killed", async () => {
    await witness.crash();
    await refusesToGoBack();
  });

  await t.test("cosigns only one of several forks that arrive at once", async () => {
    const statuses = await Promise.all([13, 14, 15, 16, 17, 18].map((from) => status(log.request(13, leaves(20, from)))));
    assert.deepEqual(statuses.filter((answer) => answer === 200), [200]);
  });
}
