// The committed page is what its sources build, and it cannot reach a network.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { runScript } from "./support.mjs";

const page = readFileSync(new URL("../verify.html", import.meta.url), "utf8");

test("verify.html is not stale", () => {
  const { status, stderr } = runScript("build.mjs", "--check");
  assert.deepEqual([status, stderr], [0, ""]);
});

test("the page's policy allows its own script and style, and nothing else", () => {
  const policy = page.match(/http-equiv="Content-Security-Policy" content="([^"]*)"/)[1];
  assert.equal(
    policy.replace(/'sha256-[^']+'/g, "HASH"),
    "default-src 'none'; script-src HASH; style-src HASH; base-uri 'none'; form-action 'none'",
  );
});

test("the page has a box for each flag, and none starts ticked", () => {
  for (const label of ["Require witnessed", "Require a paired device", "Require passkeys", "Allow clicks"]) assert.ok(page.includes(`>${label}</label>`), label);
  assert.doesNotMatch(page, /<input[^>]* checked/);
});

test("the page never turns text into markup", () => {
  assert.doesNotMatch(page, /innerHTML|outerHTML|insertAdjacentHTML|document\.write/);
});
