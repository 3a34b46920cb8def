// The command's exit statuses, and its refusals of what it finds on disk.

import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import test from "node:test";
import { loadBundle } from "../disk.mjs";
import { PUBLIC_KEY, runScript, scratch, zipOf } from "./support.mjs";

const MIB = 1024 * 1024;

function write(folder, name, content = "") {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

function inputs(t, entries = []) {
  const folder = scratch(t);
  const trust = write(folder, "trust.json", JSON.stringify({ keys: [PUBLIC_KEY] }));
  return { folder, trust, bundle: write(folder, "bundle.zip", zipOf(entries)) };
}

test("--help exits 0", () => {
  const { status, stdout, stderr } = runScript("verify.mjs", "--help");
  assert.deepEqual([status, stderr], [0, ""]);
  assert.match(stdout, /BUNDLE --trust FILE \[--allow-clicks\] \[--require passkey\] \[--require paired-device\] \[--require witnessed\] \[--json\]/);
});

test("wrong arguments, unreadable paths and a keyless trust file exit 2", (t) => {
  const { folder, bundle, trust } = inputs(t);
  for (const args of [
    [bundle],
    [bundle, bundle, "--trust", trust],
    [bundle, "--trust", trust, "--trust", trust],
    [bundle, "--trust", trust, "--require", "password"],
    [bundle, "--trust", trust, "--require", "paired-device", "--require", "paired"],
    [bundle, "--trust", trust, "--verbose"],
    [bundle, "--trust", trust, "--since", bundle],
    [bundle, "--trust", trust, "--checkpoint", bundle],
    [folder, "--trust", trust, "--since", bundle, "--since", bundle],
    [folder, "--trust", trust, "--since", join(folder, "absent.zip")],
    [folder, "--trust", trust, "--checkpoint", join(folder, "absent")],
    [join(folder, "absent.zip"), "--trust", trust],
    [bundle, "--trust", folder],
    [bundle, "--trust", write(folder, "keyless.json", '{"keys":[]}')],
  ]) {
    const { status, stdout, stderr } = runScript("verify.mjs", ...args, "--json");
    assert.deepEqual([status, JSON.parse(stdout).code, stderr], [2, "E_USAGE", ""], args.join(" "));
  }
});

test("without --json, misuse is explained on standard error", () => {
  const { status, stdout, stderr } = runScript("verify.mjs");
  assert.deepEqual([status, stdout], [2, ""]);
  assert.match(stderr, /^E_USAGE: name one bundle or one folder\.\nUsage: /);
});

test("a refusal exits 1, leads with its code and echoes no control characters", (t) => {
  const { bundle, trust } = inputs(t, [{ name: "\x1b[2J\nVERIFIED" }]);
  const { status, stdout, stderr } = runScript("verify.mjs", bundle, "--trust", trust);
  assert.deepEqual([status, stderr], [1, ""]);
  assert.equal(stdout.split("\n")[0], 'E_BAD_ARCHIVE: the bundle holds the unsafe name "[2J VERIFIED".');
});

test("a message spells out a direction override", (t) => {
  const { bundle, trust } = inputs(t);
  assert.match(runScript("verify.mjs", bundle, "--trust", trust, "--a\u202Eb").stderr, /--a‹U\+202E›b/);
});

test("a folder cannot hold a symbolic link", (t) => {
  const { folder, trust } = inputs(t);
  symlinkSync(trust, join(folder, "index.json"));
  assert.throws(() => loadBundle(folder), { code: "E_BAD_ARCHIVE" });
});

test("a folder cannot hold an unsafe name", (t) => {
  for (const name of [".hidden", "a/b/c"]) {
    const folder = scratch(t);
    write(folder, name);
    assert.throws(() => loadBundle(folder), { code: "E_BAD_ARCHIVE" }, name);
  }
});

test("an oversized file or folder is refused by its size alone", (t) => {
  const folder = scratch(t);
  for (const name of ["a", "b"]) truncateSync(write(folder, name), 65 * MIB);
  assert.throws(() => loadBundle(folder), { code: "E_TOO_LARGE" });
  truncateSync(join(folder, "a"), 8192 * MIB);
  assert.throws(() => loadBundle(join(folder, "a")), { code: "E_TOO_LARGE" });
});
