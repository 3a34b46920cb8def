// The ZIP reader takes stored entries with safe names, and refuses the rest.

import assert from "node:assert/strict";
import test from "node:test";
import { readZip } from "../lib/zip.mjs";
import { zipOf } from "./support.mjs";

const MIB = 1024 * 1024;
const file = { name: "index.json", content: "123456789" };

test("stored entries are read, and folder entries and a comment are skipped", () => {
  const entries = [{ ...file, crc: 0xcbf43926 }, { name: "evidence/" }, { name: "evidence/0001-a.json", content: "{}" }];
  const files = [...readZip(zipOf(entries, { comment: "hello" }))].map(([name, bytes]) => [name, String(bytes)]);
  assert.deepEqual(files, [["index.json", "123456789"], ["evidence/0001-a.json", "{}"]]);
});

for (const [what, zip] of Object.entries({
  "two entries of one name": zipOf([file, file]),
  "a compressed entry": zipOf([{ ...file, method: 8 }]),
  "an encrypted entry": zipOf([{ ...file, flags: 1 }]),
  "a wrong CRC": zipOf([{ ...file, crc: 0xcbf43927 }]),
  "a local name that differs from the central one": zipOf([{ ...file, localName: "other.json" }]),
  "an entry that runs past the end": zipOf([{ ...file, size: 5000 }]),
  "an entry that starts past the end": zipOf([{ ...file, start: 0xffffffff }]),
  "an entry hidden past the declared count": zipOf([file, { name: "hidden" }], { count: 1 }),
  "fewer entries than declared": zipOf([file], { count: 2 }),
  "bytes after its end": Buffer.concat([zipOf([file]), Buffer.from("x")]),
})) {
  test(`an archive with ${what} is refused`, () => assert.throws(() => readZip(zip), { code: "E_BAD_ARCHIVE" }));
}

test("a name cannot escape the bundle, hide or go three deep", () => {
  for (const name of ["../a", "a/..", "/a", "a//b", "a\\b", "C:a", ".a", "-a", "a/b/c", "a\0", "a\n", "é", "", [0xff]]) {
    assert.throws(() => readZip(zipOf([{ name }])), { code: "E_BAD_ARCHIVE" }, JSON.stringify(name));
  }
});

test("an archive cut short anywhere is refused", () => {
  const zip = zipOf([file]);
  for (let length = 0; length < zip.length; length += 1) {
    assert.throws(() => readZip(zip.subarray(0, length)), { code: "E_BAD_ARCHIVE" });
  }
});

test("an archive over 128 MiB is too large", () => {
  assert.throws(() => readZip(new Uint8Array(128 * MIB)), { code: "E_BAD_ARCHIVE" });
  assert.throws(() => readZip(new Uint8Array(128 * MIB + 1)), { code: "E_TOO_LARGE" });
});

test("contents over 128 MiB in all are too large", () => {
  assert.throws(() => readZip(zipOf([file, { name: "big", size: 128 * MIB - 8 }])), { code: "E_TOO_LARGE" });
});

test("more than 60,000 entries are too many", () => {
  assert.throws(() => readZip(zipOf([file], { count: 60_000 })), { code: "E_BAD_ARCHIVE" });
  assert.throws(() => readZip(zipOf([file], { count: 60_001 })), { code: "E_TOO_LARGE" });
});
