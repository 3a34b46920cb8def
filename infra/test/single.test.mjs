// The one server of systemd and of Compose.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "node:test";
import { scratch } from "../../e2e/support/process.mjs";
import { launch, read } from "./support.mjs";

test("their settings, with the examples switched on, start a private Postgres", async (t) => {
  const cwd = await scratch(t);
  const settings = (await read("infra/countersign.toml")).replace(/^# (?=\[|\w+ = )/gm, "");
  await writeFile(join(cwd, "countersign.toml"), settings.replace(/(?<=^url = ).*/m, '"http://127.0.0.1:1"'));
  const server = await launch(t, ["serve", "--data-dir=data"], { cwd });
  await server.waitFor("its address", () => server.output().includes("is at https://countersign.example.com"));
  assert.deepEqual(await server.stop(), [0, null]);
});
