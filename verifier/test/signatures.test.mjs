// ECDSA signatures are read as strict DER, and a bad key fails the check without throwing.

import assert from "node:assert/strict";
import { generateKeyPairSync, sign } from "node:crypto";
import test from "node:test";
import { derToRaw, isSignedBy } from "../lib/signatures.mjs";

const fromHex = (hex) => Buffer.from(hex.replaceAll(" ", ""), "hex");

test("short integers are widened, and a sign byte is dropped", () => {
  const raw = derToRaw(fromHex(`3026 0201 05 0221 00${"ff".repeat(32)}`));
  assert.equal(Buffer.from(raw).toString("hex"), `${"00".repeat(31)}05${"ff".repeat(32)}`);
});

for (const [what, hex] of Object.entries({
  "no bytes": "",
  "another outer tag": "3106 020101 020101",
  "another inner tag": "3006 020101 030101",
  "a wrong outer length": "3007 020101 020101",
  "a long-form length": "308106 020101 020101",
  "one integer": "3003 020101",
  "three integers": "3009 020101 020101 020101",
  "an empty integer": "3005 0200 020101",
  "a zero": "3006 020100 020101",
  "a negative integer": "3006 020180 020101",
  "needless padding": "3007 02020001 020101",
  "an integer that overruns": "3006 020101 020201",
  "a 33-byte integer": `3026 0221 ${"01".repeat(33)} 020101`,
})) {
  test(`DER with ${what} is refused`, () => assert.equal(derToRaw(fromHex(hex)), null));
}

for (const [type, options, digest] of [["ec", { namedCurve: "P-256" }, "sha256"], ["ed25519", {}, null]]) {
  test(`an ${type} signature holds for its own message and key alone`, async () => {
    const { publicKey, privateKey } = generateKeyPairSync(type, options);
    const key = publicKey.export({ format: "jwk" });
    const signature = sign(digest, Buffer.from("yes"), privateKey);
    assert.equal(await isSignedBy(key, signature, Buffer.from("yes")), true);
    assert.equal(await isSignedBy(key, signature, Buffer.from("no")), false);
    assert.equal(await isSignedBy(key, signature.subarray(1), Buffer.from("yes")), false);
    assert.equal(await isSignedBy({ ...key, x: "Q".repeat(43) }, signature, Buffer.from("yes")), false);
    assert.equal(await isSignedBy({ ...key, x: "AQ" }, signature, Buffer.from("yes")), false);
  });
}
