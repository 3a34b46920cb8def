// Reads a ZIP of stored entries by its central directory. Nothing is inflated or copied: each file
// is a view of the archive.

import { checkEntryCount, checkName, checkSize } from "./bundle.mjs";
import { fromUtf8, sameBytes } from "./bytes.mjs";
import { ensure, Refusal } from "./refusal.mjs";

/** @import { Files } from "./bundle.mjs" */
/** @import { Bytes } from "./bytes.mjs" */

const END = { magic: 0x06054b50, length: 22 };
const CENTRAL = { magic: 0x02014b50, length: 46 };
const LOCAL = { magic: 0x04034b50, length: 30 };
const MAX_COMMENT = 0xffff;
const ENCRYPTED = 0x0001;
const SLASH = 0x2f;

const CRC_TABLE = new Uint32Array(256).map((_, byte) => {
  let remainder = byte;
  for (let bit = 0; bit < 8; bit += 1) remainder = (remainder >>> 1) ^ (remainder & 1 ? 0xedb88320 : 0);
  return remainder;
});

/** @param {Bytes} bytes */
function crc32(bytes) {
  let crc = -1;
  for (let i = 0; i < bytes.length; i += 1) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[i]) & 0xff];
  return ~crc >>> 0;
}

/**
 * @param {Bytes} bytes
 * @param {number} start
 * @param {number} length
 */
function span(bytes, start, length) {
  ensure(start + length <= bytes.length, "E_BAD_ARCHIVE", "the ZIP file is cut short");
  return bytes.subarray(start, start + length);
}

/**
 * The little-endian fields of the header that begins at `start`.
 * @param {Bytes} bytes
 * @param {number} start
 * @param {{magic: number, length: number}} kind
 */
function header(bytes, start, { magic, length }) {
  const view = new DataView(bytes.buffer, span(bytes, start, length).byteOffset, length);
  ensure(view.getUint32(0, true) === magic, "E_BAD_ARCHIVE", "the ZIP file is damaged");
  return {
    u16: (/** @type {number} */ offset) => view.getUint16(offset, true),
    u32: (/** @type {number} */ offset) => view.getUint32(offset, true),
  };
}

/**
 * The end record is the one whose comment runs exactly to the end of the file.
 * @param {Bytes} zip
 */
function findEnd(zip) {
  const view = new DataView(zip.buffer, zip.byteOffset, zip.length);
  for (let comment = 0; comment <= Math.min(MAX_COMMENT, zip.length - END.length); comment += 1) {
    const start = zip.length - END.length - comment;
    if (view.getUint32(start, true) === END.magic && view.getUint16(start + 20, true) === comment) return start;
  }
  throw new Refusal("E_BAD_ARCHIVE", "the bundle is not a ZIP file");
}

/** @param {Bytes} zip */
function* centralDirectory(zip) {
  const endStart = findEnd(zip);
  const end = header(zip, endStart, END);
  const entries = end.u16(10);
  checkEntryCount(entries);
  const oneDisk = end.u16(4) === 0 && end.u16(6) === 0 && end.u16(8) === entries;
  let offset = end.u32(16);
  ensure(oneDisk && offset + end.u32(12) === endStart, "E_BAD_ARCHIVE", "the ZIP file's directory is damaged");
  for (let i = 0; i < entries; i += 1) {
    const central = header(zip, offset, CENTRAL);
    yield {
      flags: central.u16(8),
      method: central.u16(10),
      crc: central.u32(16),
      storedSize: central.u32(20),
      size: central.u32(24),
      localStart: central.u32(42),
      rawName: span(zip, offset + CENTRAL.length, central.u16(28)),
    };
    offset += CENTRAL.length + central.u16(28) + central.u16(30) + central.u16(32);
  }
  // Entries past the declared count would go unchecked here, yet some tools unpack them.
  ensure(offset === endStart, "E_BAD_ARCHIVE", "the ZIP file's directory is damaged");
}

/**
 * @param {Bytes} zip
 * @returns {Files}
 */
export function readZip(zip) {
  checkSize(zip.length);
  /** @type {Files} */
  const files = new Map();
  let total = 0;
  for (const { flags, method, crc, storedSize, size, localStart, rawName } of centralDirectory(zip)) {
    if (rawName.at(-1) === SLASH) continue;
    const name = fromUtf8(rawName);
    ensure(name !== null, "E_BAD_ARCHIVE", "the bundle holds a name that is not text");
    checkName(name);
    ensure(!files.has(name), "E_BAD_ARCHIVE", `the bundle holds ${name} twice`);
    ensure((flags & ENCRYPTED) === 0, "E_BAD_ARCHIVE", `${name} is encrypted`);
    ensure(method === 0, "E_BAD_ARCHIVE", `${name} is compressed, so this is not the ZIP file that the server wrote`);
    // Entries can overlap, so a small archive can still declare large contents.
    total += size;
    checkSize(total);
    ensure(storedSize === size, "E_BAD_ARCHIVE", `${name} has two sizes`);

    const local = header(zip, localStart, LOCAL);
    const nameStart = localStart + LOCAL.length;
    ensure(sameBytes(span(zip, nameStart, local.u16(26)), rawName), "E_BAD_ARCHIVE", `${name} has two names`);
    const content = span(zip, nameStart + local.u16(26) + local.u16(28), size);
    ensure(crc32(content) === crc, "E_BAD_ARCHIVE", `${name} does not match its checksum`);
    files.set(name, content);
  }
  return files;
}
