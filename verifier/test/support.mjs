// What several test files need: a ZIP writer that can lie, a scratch folder, the command and the vectors.

import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { readZip } from "../lib/zip.mjs";

/** Bit by bit, so that it shares no table with the reader. */
function crc32(bytes) {
  let crc = 0xffffffff;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit += 1) crc = crc & 1 ? (crc >>> 1) ^ 0xedb88320 : crc >>> 1;
  }
  return ~crc >>> 0;
}

function fields(length, values) {
  const buffer = Buffer.alloc(length);
  for (const [offset, width, value] of values) buffer.writeUIntLE(value, offset, width);
  return buffer;
}

/** Each entry has a `name` and `content`, and may override any field that would follow from them. */
export function zipOf(entries, { count = entries.length, comment = "" } = {}) {
  const locals = [];
  const centrals = [];
  let offset = 0;
  for (const entry of entries) {
    const content = Buffer.from(entry.content ?? "");
    const { flags = 0, method = 0, crc = crc32(content), size = content.length, start = offset } = entry;
    const name = Buffer.from(entry.name);
    const localName = Buffer.from(entry.localName ?? entry.name);
    const shared = (at) => [[at, 2, flags], [at + 2, 2, method], [at + 8, 4, crc], [at + 12, 4, size], [at + 16, 4, size]];
    locals.push(fields(30, [[0, 4, 0x04034b50], ...shared(6), [26, 2, localName.length]]), localName, content);
    centrals.push(fields(46, [[0, 4, 0x02014b50], ...shared(8), [28, 2, name.length], [42, 4, start]]), name);
    offset += 30 + localName.length + content.length;
  }
  const directory = Buffer.concat(centrals);
  const end = fields(22, [
    [0, 4, 0x06054b50],
    [8, 2, count],
    [10, 2, count],
    [12, 4, directory.length],
    [16, 4, offset],
    [20, 2, comment.length],
  ]);
  return Buffer.concat([...locals, directory, end, Buffer.from(comment)]);
}

/** A folder that is removed when the test ends. */
export function scratch(t) {
  const folder = mkdtempSync(join(tmpdir(), "countersign-verifier-"));
  t.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

export function runScript(script, ...args) {
  const path = fileURLToPath(new URL(`../${script}`, import.meta.url));
  return spawnSync(process.execPath, [path, ...args], { encoding: "utf8" });
}

/** The example key of RFC 8037. */
export const PUBLIC_KEY = { kty: "OKP", crv: "Ed25519", x: "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo" };

export const vectorPath = (name) => fileURLToPath(new URL(`../../tests/vectors/${name}`, import.meta.url));
export const vectorText = (name) => readFileSync(vectorPath(name), "utf8");
export const vectorFiles = (name) => readZip(readFileSync(vectorPath(`${name}.zip`)));

/** Writes files under a folder, and gives that folder. */
export function unpack(files, folder) {
  for (const [path, bytes] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes);
  }
  return folder;
}
