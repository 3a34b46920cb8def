// The tree, proofs, and the witnesses of a trust file.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import test from "node:test";
import { appended, frontierBefore, proves, rootOf } from "../lib/log/tree.mjs";
import { readTrust } from "../lib/trust.mjs";
import { verifyBundle } from "../lib/verify.mjs";
import { runScript, vectorFiles, vectorPath, vectorText } from "./support.mjs";

const TRUST = JSON.parse(vectorText("trust-witnessed.json"));
const PROOF = "receipt.tlog-proof";
const witnessed = vectorFiles("witnessed");
const proof = String(witnessed.get(PROOF));

const verify = (files, trust = TRUST) => verifyBundle(files, JSON.stringify(trust));
const withProof = (text) => new Map(witnessed).set(PROOF, Buffer.from(text));

// RFC 6962's own recursive definitions, which share nothing with the verifier's.
const sha256 = (...parts) => createHash("sha256").update(Buffer.concat(parts)).digest();
const splitOf = ({ length }) => 2 ** Math.floor(Math.log2(length - 1));
function treeHash(leaves) {
  if (leaves.length <= 1) return leaves.length === 0 ? sha256() : sha256(Buffer.of(0), leaves[0]);
  return sha256(Buffer.of(1), treeHash(leaves.slice(0, splitOf(leaves))), treeHash(leaves.slice(splitOf(leaves))));
}
function pathOf(index, leaves) {
  if (leaves.length === 1) return [];
  const [left, right] = [leaves.slice(0, splitOf(leaves)), leaves.slice(splitOf(leaves))];
  return index < left.length ? [...pathOf(index, left), treeHash(right)] : [...pathOf(index - left.length, right), treeHash(left)];
}

test("in every tree of up to 17 leaves, a path proves its own leaf and gives the roots before and after it", async () => {
  for (let size = 1; size <= 17; size += 1) {
    const leaves = Array.from({ length: size }, (_, i) => Buffer.of(i));
    const tree = { size, root: treeHash(leaves) };
    for (const [index, leaf] of leaves.entries()) {
      const path = pathOf(index, leaves);
      assert.equal(await proves({ index, path }, leaf, tree), true);
      assert.equal(await proves({ index: index + 1, path }, leaf, tree), false);
      const before = frontierBefore({ index, path }, size);
      assert.deepEqual(Buffer.from(await rootOf(before)), treeHash(leaves.slice(0, index)));
      assert.deepEqual(Buffer.from(await rootOf(await appended(before, leaf))), treeHash(leaves.slice(0, index + 1)));
    }
  }
});

test("a proof fails with any byte flipped in any hash of its path or in its root", async () => {
  assert.equal((await verify(withProof(proof))).code, "VERIFIED");
  const lines = proof.split("\n");
  const hashLines = [...lines.keys()].filter((i) => /^[A-Za-z0-9+/]{43}=$/.test(lines[i]));
  const gap = lines.indexOf("");
  assert.ok(gap > 3, "the path has several hashes");
  assert.deepEqual(hashLines, [...[...lines.keys()].slice(2, gap), gap + 3]);
  for (const line of hashLines) {
    for (let byte = 0; byte < 32; byte += 1) {
      const hash = Buffer.from(lines[line], "base64");
      hash[byte] ^= 1 << byte % 8;
      const { code } = await verify(withProof(lines.with(line, hash.toString("base64")).join("\n")));
      assert.equal(code, "E_BAD_PROOF", `line ${line}, byte ${byte}`);
    }
  }
});

test("a proof has one spelling, and a limit on its size", async () => {
  for (const text of [
    "",
    `\uFEFF${proof}`,
    `${proof}\n`,
    proof.trimEnd(),
    proof.replace("=\n", "\n"),
    proof.replace("index ", "extra a\nextra b\nindex "),
    proof.replace("index ", `extra ${"a".repeat(128 * 1024)}\nindex `),
    `${proof}— a+b AAAAAAA=\n`,
    `${proof}— stranger AAAAAA==\n`,
  ]) {
    assert.equal((await verify(withProof(text))).code, "E_BAD_PROOF", JSON.stringify(text.slice(-40)));
  }
});

test("a bundle may have 16 proofs and no more", async () => {
  const files = new Map(witnessed);
  for (let i = 2; i <= 16; i += 1) files.set(`${i}.tlog-proof`, files.get(PROOF));
  assert.equal((await verify(files)).code, "VERIFIED");
  assert.equal((await verify(files.set("17.tlog-proof", files.get(PROOF)))).code, "E_BAD_PROOF");
});

test("a receipt must be witnessed strictly before a leak, by every listing of its key", async () => {
  const leakedAt = (...times) => ({ ...TRUST, keys: times.map((time) => ({ ...TRUST.keys[0], leaked_at: time })) });
  assert.equal((await verify(witnessed, leakedAt(1772449220001))).code, "VERIFIED");
  assert.equal((await verify(witnessed, leakedAt(1772449220000))).code, "E_KEY_NOT_VALID");
  assert.equal((await verify(witnessed, leakedAt(null, 1772449220001, 1))).code, "E_KEY_NOT_VALID");
  assert.equal((await verify(witnessed, leakedAt("yesterday"))).code, "E_USAGE");
});

test("a trust file whose log cannot be read is refused", async () => {
  const [first, second] = TRUST.log.witnesses;
  for (const change of [
    { quorum: 0 },
    { quorum: 4 },
    { quorum: 1.5 },
    { quorum: undefined },
    { names: undefined },
    { names: [1] },
    { witnesses: [] },
    { witnesses: [first, first] },
    { witnesses: [first.replace("witness1", "witness9"), second] },
    { witnesses: ["witness1.example.com", second] },
  ]) {
    await assert.rejects(readTrust(JSON.stringify({ ...TRUST, log: { ...TRUST.log, ...change } })), { code: "E_USAGE" }, JSON.stringify(change));
  }
  for (const log of [null, { names: [], witnesses: [], quorum: 0 }]) await readTrust(JSON.stringify({ ...TRUST, log }));
});

test("the command takes --require witnessed, and names the witnesses", () => {
  const run = (name) => runScript("verify.mjs", vectorPath(name), "--trust", vectorPath("trust-witnessed.json"), "--require", "witnessed", "--json");
  const { logged, witnesses } = JSON.parse(run("witnessed.zip").stdout);
  assert.deepEqual([logged, witnesses], [true, ["witness1.example.com", "witness2.example.com", "witness3.example.com"]]);
  const { status, stdout } = run("no-quorum.zip");
  assert.deepEqual([status, JSON.parse(stdout).code], [1, "E_NOT_WITNESSED"]);
});
