// Each linter passes the real file, and refuses a copy with one mistake in it.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import test from "node:test";
import { PROGRAM } from "../../e2e/support/countersign.mjs";
import { scratch } from "../../e2e/support/process.mjs";
import { CFN_LINT, read, succeed } from "./support.mjs";

/** For linters that exit with 0 after a warning. */
const SILENTLY = ["sh", "-c", 'said=$("$@" 2>&1) && [ -z "$said" ] || { echo "$said"; exit 1; }', "sh"];
const SHELLCHECK = ["shellcheck", "--external-sources"];

/** @type {[file: string, linter: string[], right: string, wrong: string, complaint: RegExp][]} */
const CHECKS = [
  ["infra/Dockerfile", [...SILENTLY, "dockerfile-utils", "lint"], "--start-period", "--start", /Unknown flag/],
  ["infra/compose.yaml", ["docker-compose", "--file", "FILE", "config"], "read_only", "readonly", /'readonly' not allowed/],
  ["infra/countersign.service", [...SILENTLY, "systemd-analyze", "verify"], "ProtectHome", "ProtectHouse", /Unknown key/],
  ["infra/countersign.service", ["systemd-analyze", "security", "--offline=true", "--threshold=15"], "User=", "#", /runs as root/],
  ["infra/aws.yaml", [join(CFN_LINT, "cfn-lint")], "EDWARDS25519", "ED25519", /E3030/],
  [".github/workflows/test.yml", ["actionlint"], "cancelled()", "canceled()", /undefined function/],
  ["infra/debian/postinst", SHELLCHECK, '"$1"', "$1", /SC2086/],
  ["infra/debian/prerm", SHELLCHECK, '"$1"', "$1", /SC2086/],
  ["infra/debian/postrm", SHELLCHECK, '"$1"', "$1", /SC2086/],
  ["scripts/check-dependencies", SHELLCHECK, '"$0"', "$0", /SC2086/],
  ["scripts/notices", SHELLCHECK, '"$0"', "$0", /SC2086/],
  ["scripts/package", SHELLCHECK, '"$0"', "$0", /SC2086/],
  ["scripts/test-infra", SHELLCHECK, '"$0"', "$0", /SC2086/],
  ["scripts/test-package", SHELLCHECK, '"$0"', "$0", /SC2086/],
];

for (const [file, linter, right, wrong, complaint] of CHECKS) {
  test(`${file}, against ${wrong} for ${right}`, async (t) => {
    const copy = join(await scratch(t), basename(file));
    /** @param {string} text */
    async function lint(text) {
      // systemd wants the program to exist.
      await writeFile(copy, text.replace("ExecStart=/usr/bin/countersign", `ExecStart=${PROGRAM}`));
      await succeed(linter.includes("FILE") ? linter.map((word) => (word === "FILE" ? copy : word)) : [...linter, copy]);
    }
    const text = await read(file);
    await lint(text);
    await assert.rejects(lint(text.replace(right, () => wrong)), complaint);
  });
}

// The program refuses an unknown key in its settings, but cannot notice an unknown variable.
test("every COUNTERSIGN_ variable is one that the manual lists", async () => {
  const known = (await read("docs/settings.md")).match(/COUNTERSIGN_\w+/g);
  const used = await succeed(["grep", "-rohE", "--exclude-dir=test", "COUNTERSIGN_\\w+", "infra"]);
  assert.deepEqual(used.trim().split("\n").filter((name) => !known.includes(name)), []);
});
